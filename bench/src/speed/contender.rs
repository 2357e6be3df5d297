//! The ways to build a kernel. Anything that makes a shared library with a `kernel` function can be one.

use std::env;

use anyhow::Result;
use clap::ValueEnum;

use super::recipe::Recipe;
use crate::source::{CLANG_MATRIX, EIGEN, EIGEN_LAZY, libxsmm_source};
use crate::toolchain::Toolchain;
use crate::workload::{Element, Kernel};

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
pub enum Contender {
    Clang,
    Eigen,
    EigenLazy,
    EigenGcc,
    Libxsmm,
    #[value(skip)]
    Matforge,
}

impl Contender {
    pub fn peers() -> &'static [Self] {
        Self::value_variants()
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Clang => "Clang",
            Self::Eigen => "Eigen",
            Self::EigenLazy => "Eigen lazy",
            Self::EigenGcc => "Eigen g++",
            Self::Libxsmm => "libxsmm",
            Self::Matforge => "matforge",
        }
    }

    pub fn accepts(self, kernel: &Kernel) -> bool {
        match self {
            Self::Clang | Self::Eigen | Self::EigenLazy | Self::EigenGcc => !kernel.is_large(),
            Self::Libxsmm => cfg!(target_arch = "x86_64") && kernel.element != Element::I32,
            Self::Matforge => true,
        }
    }

    pub fn recipe(self, toolchain: &Toolchain, flags: &str, kernel: &Kernel) -> Result<Recipe> {
        let eigen = eigen_flag();
        let with_clang = |source| Recipe::library(toolchain.llvm_tool("clang++"), flags, source);
        let with_matrices = |source| with_clang(source).with(["-fenable-matrix"]);
        Ok(match self {
            Self::Clang => with_matrices(CLANG_MATRIX.source(kernel)),
            Self::Eigen => with_clang(EIGEN.source(kernel)).with([eigen]),
            Self::EigenLazy => with_clang(EIGEN_LAZY.source(kernel)).with([eigen]),
            Self::EigenGcc => Recipe::library("g++".into(), flags, EIGEN.source(kernel)).with([eigen]),
            Self::Libxsmm => {
                with_matrices(libxsmm_source(kernel)).with(["-lxsmm", "-lxsmmnoblas", "-pthread", "-ldl"])
            }
            Self::Matforge => {
                with_matrices(CLANG_MATRIX.source(kernel)).with([toolchain.plugin_flag()?]).uncached()
            }
        })
    }
}

/// The compiler option that finds Eigen.
pub fn eigen_flag() -> String {
    format!("-I{}", env::var("EIGEN_INCLUDE").as_deref().unwrap_or("/usr/include/eigen3"))
}
