//! Black-box test support: a shell that knows the built artefacts, and a random differential tester.

pub mod isa;
pub mod random;
pub mod shell;
