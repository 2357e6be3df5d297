//! The instruction sets under test, and how this host builds and runs code for each.

use clap::ValueEnum;

/// An instruction set for which matforge plans.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Isa {
    /// Baseline x86-64.
    Sse2,
    /// x86-64-v3.
    Avx2,
    /// x86-64-v4.
    Avx512,
    /// Baseline AArch64, under qemu-user on other hosts.
    Neon,
    /// The plans for Zen 5 without its dot-product instructions, recompiled to run on any host.
    Znver5Plans,
    /// The plans for Skylake with AVX-512, recompiled to run on any host.
    SkylakePlans,
}

impl Isa {
    /// The widest of the sets that the host runs without an emulator.
    pub fn host() -> Self {
        [Self::Avx512, Self::Avx2, Self::Sse2].into_iter().find(|isa| isa.runs_here()).unwrap_or(Self::Neon)
    }

    /// The name on the command line.
    pub fn name(self) -> String {
        self.to_possible_value().expect("no variant is hidden").get_name().into()
    }

    /// Clang's flags for the target that the plugin sees.
    pub fn flags(self) -> &'static str {
        match self {
            Self::Sse2 => "--target=x86_64-linux-gnu -march=x86-64",
            Self::Avx2 => "--target=x86_64-linux-gnu -march=x86-64-v3",
            Self::Avx512 => "--target=x86_64-linux-gnu -march=x86-64-v4",
            Self::Neon => "--target=aarch64-linux-gnu",
            Self::Znver5Plans => "--target=x86_64-linux-gnu -march=znver5 -mno-avx512vnni -mno-avxvnni",
            Self::SkylakePlans => "--target=x86_64-linux-gnu -march=skylake-avx512",
        }
    }

    /// The set whose instructions are executed in the end.
    pub fn executed_as(self) -> Self {
        match self {
            Self::Znver5Plans | Self::SkylakePlans => Self::host(),
            _ => self,
        }
    }

    /// Whether the host can run the code, if need be under an emulator.
    pub fn runs_here(self) -> bool {
        match self {
            #[cfg(target_arch = "x86_64")]
            Self::Avx2 => is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma"),
            #[cfg(target_arch = "x86_64")]
            Self::Avx512 => is_x86_feature_detected!("avx512vl") && is_x86_feature_detected!("avx512bw"),
            #[cfg(not(target_arch = "x86_64"))]
            Self::Sse2 | Self::Avx2 | Self::Avx512 => false,
            _ => true,
        }
    }

    /// The command that links objects, given after it, into a program.
    pub fn linker(self) -> String {
        let executed = self.executed_as();
        // Older versions of libgcc lack x86's bfloat conversions.
        let runtime = if executed == Self::Neon { "-static" } else { "--rtlib=compiler-rt" };
        format!("clang {} -fuse-ld=lld {runtime} -lm", executed.flags())
    }

    /// What goes before a program's path to run it.
    pub fn emulator(self) -> &'static str {
        if self == Self::Neon && !cfg!(target_arch = "aarch64") { "qemu-aarch64 " } else { "" }
    }
}
