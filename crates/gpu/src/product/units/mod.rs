//! What multiplies: each vendor's matrix instructions, or ordinary arithmetic.

mod amd;
mod nvidia;
mod scalar;

use std::rc::Rc;

use matforge_ir::Element;
use matforge_llvm::Value;

use super::shared::SharedTile;
use super::tile::Place;
use crate::int::Int;
use crate::kernel::Kernel;
use crate::{Family, Gpu, Vendor};

/// The address in shared memory of a fragment's element, given the lane's row and depth, and a further depth.
pub type Address<'a, 'k> = &'a dyn Fn([Int<'k>; 2], usize) -> Value;

/// How a wave adds the product of two fragments to a fragment of sums, and which lane holds what.
pub trait Unit {
    fn name(&self) -> String;

    /// The types that it multiplies, which have one size.
    fn factors(&self) -> [Element; 2];

    /// The type that it adds in.
    fn accumulator(&self) -> Element;

    /// The rows, the columns and the depth of one product.
    fn shape(&self) -> [usize; 3];

    /// A lane's sums are runs of this many neighbours along a row.
    fn run_length(&self) -> usize;

    /// Where each of a lane's runs starts in the fragment.
    fn places<'k>(&self, lane: Int<'k>) -> Vec<Place<'k>>;

    /// The lane's part of a fragment of the first factor or of the second.
    fn load<'k>(&self, kernel: &'k Kernel, side: usize, tile: SharedTile, address: Address<'_, 'k>) -> Value;

    /// Adds the product to the runs. It `subtracts` instead only if it has modifiers.
    fn multiply(&self, kernel: &Kernel, factors: [Value; 2], sums: &mut [Value], subtracts: bool);

    fn is_matrix_unit(&self) -> bool {
        true
    }

    /// Whether signs and constants cost it nothing.
    fn has_modifiers(&self) -> bool {
        false
    }

    /// Whether it can load from a tile that does not lie along the depth.
    fn can_transpose(&self) -> bool {
        false
    }

    /// A run as [`Unit::multiply`] holds it.
    fn pack(&self, _: &Kernel, run: Value) -> Value {
        run
    }

    /// The reverse of [`Unit::pack`].
    fn unpack(&self, _: &Kernel, held: Value) -> Value {
        held
    }
}

/// The matrix instruction for factors of these types and a sum of that type, if there is one.
/// It may add in a wider type: floats are then rounded once, and integers wrap the same.
pub fn matrix_unit(gpu: Gpu, factors: [Element; 2], sum: Element) -> Option<Rc<dyn Unit>> {
    use Element::{BF16, F8E4M3, F8E5M2, F16, F32, Int, UInt};
    let is_byte_float = |element: &Element| matches!(element, F8E4M3 | F8E5M2);
    let has_byte_floats = gpu.family == Family::Rdna4 && factors.iter().all(is_byte_float);
    // Elsewhere they become f16, which has all their values.
    let factors =
        factors.map(|element| if is_byte_float(&element) && !has_byte_floats { F16 } else { element });
    let accumulator = match (factors, sum) {
        (_, F32) if has_byte_floats => F32,
        ([F16, F16], F16 | F32) | ([BF16, BF16], BF16 | F32) => sum,
        ([Int(8) | UInt(8), Int(8) | UInt(8)], Int(..=32) | UInt(..=32)) => Int(32),
        _ => return None,
    };
    Some(match gpu.vendor() {
        Vendor::Amd => Rc::new(amd::Wmma { family: gpu.family, factors, accumulator }),
        Vendor::Nvidia => Rc::new(nvidia::Mma { factors }),
    })
}

/// Ordinary multiplications of one type.
pub fn scalar_unit(element: Element) -> Option<Rc<dyn Unit>> {
    (element.bytes() >= 2).then(|| Rc::new(scalar::Multiply { element }) as _)
}
