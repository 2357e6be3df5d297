//! The GPUs that kernels compile for.

use std::path::Path;

use matforge_compile::{Format, Target};
use matforge_ir::{Error, Result};

/// Who makes a GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vendor {
    /// Code objects, launched through HIP.
    Amd,
    /// PTX, launched through the CUDA driver.
    Nvidia,
}

/// GPUs that have the same matrix instructions.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Family {
    /// gfx11, with WMMA.
    Rdna3,
    /// gfx12, with WMMA in other layouts, and 8-bit floats.
    Rdna4,
    /// `mma.sync`.
    Ampere,
    /// `wgmma` too.
    Hopper,
}

/// One target.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Gpu {
    /// What `--target` calls it.
    pub name: &'static str,
    /// Its matrix instructions.
    pub family: Family,
}

impl Gpu {
    /// Every target.
    pub const ALL: [Self; 6] = [
        Self { name: "gfx1100", family: Family::Rdna3 },
        Self { name: "gfx1151", family: Family::Rdna3 },
        Self { name: "gfx1200", family: Family::Rdna4 },
        Self { name: "gfx1201", family: Family::Rdna4 },
        Self { name: "sm_80", family: Family::Ampere },
        Self { name: "sm_90", family: Family::Hopper },
    ];

    /// The target of this name.
    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|gpu| gpu.name == name)
    }

    /// The format that a file's extension asks for. A code object is a shared library, and PTX is assembly.
    pub fn format_of(self, path: &Path) -> Result<Format> {
        let formats: &[_] = match self.vendor() {
            Vendor::Amd => &[
                ("hsaco", Format::SharedLibrary),
                ("o", Format::Object),
                ("s", Format::Assembly),
                ("ll", Format::Ir),
            ],
            Vendor::Nvidia => &[
                ("ptx", Format::Assembly),
                ("s", Format::Assembly),
                ("json", Format::Assembly),
                ("ll", Format::Ir),
            ],
        };
        let found = formats.iter().find(|(extension, _)| path.extension() == Some(extension.as_ref()));
        found.map(|&(_, format)| format).ok_or_else(|| {
            let extensions: Vec<_> = formats.iter().map(|(extension, _)| format!(".{extension}")).collect();
            let (path, name, extensions) = (path.display(), self.name, extensions.join(", "));
            Error::Invalid(format!(
                "cannot tell what to write to {path}: for {name} its name must end in one of {extensions}"
            ))
        })
    }

    /// The target as LLVM names it.
    pub(crate) fn llvm_target(self) -> Target {
        let (triple, cpu, features) = match self.family {
            // With 16-bit registers, LLVM transposes by moving halves one at a time.
            Family::Rdna3 | Family::Rdna4 => {
                ("amdgcn-amd-amdhsa", self.name, "+wavefrontsize32,-real-true16")
            }
            Family::Ampere => ("nvptx64-nvidia-cuda", self.name, "+ptx80"),
            Family::Hopper => ("nvptx64-nvidia-cuda", "sm_90a", "+ptx80"),
        };
        Target { triple: triple.to_owned(), cpu: cpu.to_owned(), features: features.to_owned() }
    }

    /// Who makes it.
    pub fn vendor(self) -> Vendor {
        match self.family {
            Family::Rdna3 | Family::Rdna4 => Vendor::Amd,
            Family::Ampere | Family::Hopper => Vendor::Nvidia,
        }
    }
}
