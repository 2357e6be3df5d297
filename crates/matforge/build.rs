//! Lets the program find an LLVM that is outside the system's library path.

fn main() {
    let libraries = std::env::var("DEP_MATFORGE_LLVM_LIBDIR").expect("matforge-llvm's build script sets it");
    println!("cargo::rustc-link-arg=-Wl,-rpath,{libraries}");
}
