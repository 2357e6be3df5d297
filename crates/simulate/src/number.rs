//! What bits mean.

use half::{bf16, f16};
use matforge_ir::{Element, Scalar};

/// The lowest `width` bits set.
pub fn mask(width: u32) -> u64 {
    u64::MAX >> (64 - width)
}

/// The lowest `width` bits in two's complement.
pub fn signed(bits: u64, width: u32) -> i64 {
    (bits as i64) << (64 - width) >> (64 - width)
}

/// An encoding of numbers, each of which an `f64` holds exactly.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    F64,
    F32,
    F16,
    BF16,
    E4M3,
    E5M2,
    Signed(u32),
    Unsigned(u32),
}

impl Format {
    pub fn width(self) -> u32 {
        match self {
            Self::F64 => 64,
            Self::F32 => 32,
            Self::F16 | Self::BF16 => 16,
            Self::E4M3 | Self::E5M2 => 8,
            Self::Signed(width) | Self::Unsigned(width) => width,
        }
    }

    pub fn sign_bit(self) -> u64 {
        1 << (self.width() - 1)
    }

    pub fn is_integer(self) -> bool {
        matches!(self, Self::Signed(_) | Self::Unsigned(_))
    }

    pub fn read(self, bits: u64) -> f64 {
        match self {
            Self::F64 => f64::from_bits(bits),
            Self::F32 => f32::from_bits(bits as u32).into(),
            Self::F16 => f16::from_bits(bits as u16).into(),
            Self::BF16 => bf16::from_bits(bits as u16).into(),
            Self::E4M3 if bits & 0x7f == 0x7f => f64::NAN,
            // In the place of an f16's lower exponent bits, the bias is 8 too large.
            Self::E4M3 => 256.0 * Self::F16.read((bits & 0x80) << 8 | (bits & 0x7f) << 7),
            Self::E5M2 => Self::F16.read(bits << 8),
            Self::Signed(width) => signed(bits, width) as f64,
            Self::Unsigned(_) => bits as f64,
        }
    }

    /// Rounds a float to nearest, and wraps an integer. No instruction that is simulated writes an 8-bit float.
    pub fn write(self, value: f64) -> u64 {
        match self {
            Self::F64 => value.to_bits(),
            Self::F32 => (value as f32).to_bits().into(),
            Self::F16 => Scalar::Float(value).to_bits(Element::F16),
            Self::BF16 => Scalar::Float(value).to_bits(Element::BF16),
            Self::E4M3 | Self::E5M2 => unreachable!("an 8-bit float as a result"),
            Self::Signed(width) | Self::Unsigned(width) => value as i64 as u64 & mask(width),
        }
    }
}
