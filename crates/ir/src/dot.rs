//! The instructions that multiply and add several narrow terms in each 32-bit lane.

use serde::{Deserialize, Serialize};

use crate::Element;

/// A dot-product instruction, by the types of its factors.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Dot {
    /// u8 by i8, as in VNNI.
    Mixed,
    /// i8 by i8, as in Arm's `sdot`.
    Signed,
    /// u8 by u8, as in Arm's `udot`.
    Unsigned,
    /// bf16 by bf16, as in AVX-512 BF16. It takes subnormal numbers for zeros.
    BF16,
}

impl Dot {
    /// The types of the two factors.
    pub fn factors(self) -> [Element; 2] {
        match self {
            Self::Mixed => [Element::UInt(8), Element::Int(8)],
            Self::Signed => [Element::Int(8); 2],
            Self::Unsigned => [Element::UInt(8); 2],
            Self::BF16 => [Element::BF16; 2],
        }
    }

    /// The type of the sum, and of the words that hold the factors.
    pub fn sum(self) -> Element {
        if self == Self::BF16 { Element::F32 } else { Element::Int(32) }
    }

    /// The terms in a word.
    pub fn terms(self) -> usize {
        self.sum().bytes() / self.factors()[0].bytes()
    }
}
