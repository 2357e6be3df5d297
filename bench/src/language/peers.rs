//! Builds every nalgebra and faer kernel into one library.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result};
use itertools::iproduct;

use crate::machine;
use crate::source::RustPeer;
use crate::speed::Library;
use crate::toolchain::{Toolchain, output_of};
use crate::workload::Kernel;

pub struct Peers(PathBuf);

impl Peers {
    /// Copies bench/peers into the cache, adds the kernels, and leaves it to Cargo to know what is up to date.
    pub fn build(toolchain: &Toolchain, kernels: &[Kernel]) -> Result<Self> {
        let folder = toolchain.cache.join("peers");
        fs::create_dir_all(folder.join("src"))?;
        let folder = folder.canonicalize()?;
        // Cargo does not know what `native` means.
        let cpu = machine::describe() + &machine::features();
        if fs::read_to_string(folder.join("cpu")).is_ok_and(|built_for| built_for != cpu) {
            fs::remove_dir_all(folder.join("release")).ok();
        }
        let sources = iproduct!(kernels.iter().enumerate(), RustPeer::ALL)
            .filter(|&((_, kernel), peer)| peer.accepts(kernel))
            .map(|((number, kernel), peer)| peer.source(kernel, number));
        for (name, text) in [
            ("cpu", cpu.as_str()),
            ("Cargo.toml", include_str!("../../peers/Cargo.toml")),
            ("Cargo.lock", include_str!("../../peers/Cargo.lock")),
            ("src/lib.rs", include_str!("../../peers/src/lib.rs")),
            ("src/kernels.rs", &sources.collect::<String>()),
        ] {
            if fs::read_to_string(folder.join(name)).ok().as_deref() != Some(text) {
                fs::write(folder.join(name), text)?;
            }
        }

        eprintln!("Building the nalgebra and faer kernels, which takes minutes the first time.");
        let mut cargo = Command::new("cargo");
        cargo.args(["build", "--release", "--locked", "--target-dir", "."]).current_dir(&folder);
        output_of(cargo.env("RUSTFLAGS", "-C target-cpu=native"))
            .with_context(|| format!("in {}", folder.display()))?;
        Ok(Self(folder.join("release/libmatforge_bench_peers.so")))
    }

    /// The builds of the kernel of this number.
    pub fn of(&self, kernel: &Kernel, number: usize) -> Vec<(RustPeer, Library)> {
        let peers = RustPeer::ALL.into_iter().filter(|peer| peer.accepts(kernel));
        peers.map(|peer| (peer, Library { path: self.0.clone(), symbol: peer.symbol(number) })).collect()
    }
}
