//! Element types. `runtime/elements.h` defines their names in C.

use std::fmt;

use fastrand::Rng;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Element {
    Signed(u8),
    Unsigned(u8),
    Float(u8),
    BFloat,
}

use Element::{BFloat, Float, Signed, Unsigned};

impl Element {
    /// Any type, but mostly the three that are tuned.
    pub fn random(rng: &mut Rng) -> Self {
        match rng.u8(..20) {
            0..5 => Float(32),
            5..10 => Float(64),
            10..13 => Signed(32),
            13..15 => Signed(8 << rng.u8(..5)),
            15..17 => Unsigned(8 << rng.u8(..5)),
            17 => Float(16),
            18 => BFloat,
            _ => Float(128),
        }
    }

    pub fn is_float(self) -> bool {
        matches!(self, Float(_) | BFloat)
    }

    /// Whether common vector units have arithmetic on the type.
    pub fn is_native(self) -> bool {
        !matches!(self, Float(16 | 128) | BFloat | Signed(128) | Unsigned(128))
    }

    /// The largest relative error of one rounding.
    pub fn unit_roundoff(self) -> f64 {
        match self {
            BFloat => 0.5f64.powi(8),
            Float(16) => 0.5f64.powi(11),
            Float(32) => 0.5f64.powi(24),
            Float(64) => 0.5f64.powi(53),
            Float(_) => 0.5f64.powi(113),
            Signed(_) | Unsigned(_) => 0.0,
        }
    }

    /// A power of two that is safely within the range of a float, or just beyond that of an integer.
    pub fn range(self) -> f64 {
        2f64.powi(match self {
            Float(16) => 15,
            Float(32) | BFloat => 120,
            Float(_) => 1000,
            Signed(bits) => i32::from(bits) - 1,
            Unsigned(bits) => i32::from(bits),
        })
    }

    /// Whether a cast has one right answer. LLVM's back ends round the other casts twice on some targets,
    /// and a negative float has no unsigned value.
    pub fn casts_to(self, target: Self) -> bool {
        match (self, target) {
            _ if self == target => false,
            (Signed(_) | Unsigned(_), Signed(_) | Unsigned(_)) => true,
            (Signed(..=64) | Unsigned(..=64), Float(32 | 64)) | (Float(32 | 64), Signed(..=64)) => true,
            (Float(32), Float(16 | 64) | BFloat) | (Float(16 | 64) | BFloat, Float(32)) => true,
            (Float(64), Float(128)) | (Float(128), Float(64)) => true,
            _ => false,
        }
    }
}

impl fmt::Display for Element {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Signed(bits) => write!(f, "i{bits}"),
            Unsigned(bits) => write!(f, "u{bits}"),
            Float(bits) => write!(f, "f{bits}"),
            BFloat => write!(f, "bf16"),
        }
    }
}
