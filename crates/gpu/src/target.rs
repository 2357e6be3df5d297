//! The GPUs that kernels compile for.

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

    /// Who makes it.
    pub fn vendor(self) -> Vendor {
        match self.family {
            Family::Rdna3 | Family::Rdna4 => Vendor::Amd,
            Family::Ampere | Family::Hopper => Vendor::Nvidia,
        }
    }
}
