//! Measures the most arithmetic that one core can do.

use anyhow::Result;

use super::harness::Harness;
use super::operands::Operands;
use super::recipe::Recipe;
use crate::toolchain::Toolchain;
use crate::workload::Element;

/// Dwarfs the cost of a call, and divides by every number of sums and lanes in native/peak.cpp.
const MULTIPLY_ADDS: u32 = 3 << 20;

/// In GFLOP/s, with the widest vectors that the flags allow.
pub struct Peak {
    pub f32: f64,
    pub f64: f64,
}

impl Peak {
    pub fn measure(toolchain: &Toolchain, harness: &Harness, flags: &str) -> Result<Self> {
        let build = |element: Element| {
            Recipe::library(
                toolchain.llvm_tool("clang++"),
                flags,
                include_str!("../../native/peak.cpp").into(),
            )
            .with([format!("-DELEMENT={}", element.c_type()), format!("-DMULTIPLY_ADDS={MULTIPLY_ADDS}")])
            .build(&toolchain.cache)
        };
        let times = harness.time(&Operands::none(), &[&build(Element::F32)?, &build(Element::F64)?])?;
        let flops = 2.0 * f64::from(MULTIPLY_ADDS);
        Ok(Self { f32: flops / times[0], f64: flops / times[1] })
    }

    pub fn of(&self, element: Element) -> Option<f64> {
        match element {
            Element::F32 => Some(self.f32),
            Element::F64 => Some(self.f64),
            Element::I32 => None,
        }
    }
}
