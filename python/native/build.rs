//! Lets the module find a shared LLVM that is outside the system's library path.

fn main() {
    if !cfg!(feature = "static-llvm") {
        let libraries =
            std::env::var("DEP_MATFORGE_LLVM_LIBDIR").expect("matforge-llvm's build script sets it");
        println!("cargo::rustc-link-arg=-Wl,-rpath,{libraries}");
    }
}
