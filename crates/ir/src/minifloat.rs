//! Floats with fewer exponent bits than f32.

use crate::Element;

/// How such a float is encoded.
#[derive(Clone, Copy, Debug)]
pub struct Minifloat {
    /// The bits after the leading one.
    pub fraction_bits: u32,
    /// The exponent field of 1.0.
    pub bias: u32,
    /// The least magnitude, as bits, that is not a number. Overflow gives it. It is infinity, if there is one.
    pub overflow: u32,
    /// The bits of a quiet NaN.
    pub nan: u32,
}

impl Element {
    /// Its encoding, if it is f16 or an 8-bit float.
    pub fn minifloat(self) -> Option<Minifloat> {
        let (fraction_bits, bias, overflow, nan) = match self {
            Self::F16 => (10, 15, 0x7c00, 0x7e00),
            Self::F8E5M2 => (2, 15, 0x7c, 0x7e),
            Self::F8E4M3 => (3, 7, 0x7f, 0x7f),
            _ => return None,
        };
        Some(Minifloat { fraction_bits, bias, overflow, nan })
    }
}

impl Minifloat {
    /// The sign bit.
    pub fn sign(self) -> u32 {
        self.nan.next_power_of_two()
    }

    /// The distance between neighbours that have this exponent field, from 1.
    fn spacing(self, exponent: u32) -> f64 {
        (f64::from(exponent) - f64::from(self.bias + self.fraction_bits)).exp2()
    }

    /// The bits of the nearest, with ties to even.
    pub(crate) fn encode(self, value: f64) -> u32 {
        let exponent = ((value.abs().to_bits() >> 52) as u32 + self.bias).saturating_sub(1023).max(1);
        let units = (value.abs() / self.spacing(exponent)).round_ties_even() as u32;
        let magnitude = ((exponent - 1) << self.fraction_bits).saturating_add(units).min(self.overflow);
        (if value.is_nan() { self.nan } else { magnitude })
            | if value.is_sign_negative() { self.sign() } else { 0 }
    }

    pub(crate) fn decode(self, bits: u32) -> f64 {
        let magnitude = bits % self.sign();
        let exponent = (magnitude >> self.fraction_bits).max(1);
        let value = match magnitude {
            _ if magnitude < self.overflow => {
                f64::from(magnitude - ((exponent - 1) << self.fraction_bits)) * self.spacing(exponent)
            }
            _ if magnitude == self.overflow && self.overflow != self.nan => f64::INFINITY,
            _ => f64::NAN,
        };
        if bits & self.sign() == 0 { value } else { -value }
    }
}

#[cfg(test)]
mod tests {
    use half::f16;

    use super::*;

    #[test]
    fn the_general_rule_gives_ieee_halves() {
        let format = Element::F16.minifloat().unwrap();
        for bits in (0..0x7c00).chain(0x8000..0xfc00) {
            let [value, next] = [bits, bits + 1].map(|bits| f16::from_bits(bits).to_f64());
            assert_eq!(format.decode(bits.into()).to_bits(), value.to_bits());
            for value in [value, (value + next) / 2.0, (3.0 * value + next) / 4.0] {
                assert_eq!(format.encode(value), f16::from_f64(value).to_bits().into(), "{value}");
            }
        }
    }

    #[test]
    fn eight_bit_floats_have_their_limits() {
        let round =
            |element: Element, value| element.minifloat().map(|own| own.decode(own.encode(value))).unwrap();
        assert_eq!(
            [464.0, 0.002, 0.0009].map(|value| round(Element::F8E4M3, value)),
            [448.0, 0.001953125, 0.0]
        );
        assert!(round(Element::F8E4M3, 465.0).is_nan());
        assert_eq!([61439.0, 61440.0].map(|value| round(Element::F8E5M2, value)), [57344.0, f64::INFINITY]);
    }
}
