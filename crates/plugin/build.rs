//! Compiles the C++ that registers the pass, with the flags that the LLVM crate found.

fn main() {
    println!("cargo::rerun-if-changed=cpp");
    let flags = std::env::var("DEP_MATFORGE_LLVM_CXXFLAGS").expect("matforge-llvm's build script sets it");
    cc::Build::new().cpp(true).flags(flags.split_whitespace()).file("cpp/pass.cpp").compile("pass");
}
