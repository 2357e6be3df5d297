//! The Rust API and the commands that are built on it, as their users meet them.

mod calls;
mod commands;
mod definitions;
mod operations;
mod solves;
mod strides;
mod subscripts;
mod threads;

use std::fmt::Display;

#[track_caller]
fn assert_fails<T>(outcome: Result<T, impl Display>, expected: &str) {
    let message = outcome.err().expect("it succeeded").to_string();
    assert!(message.contains(expected), "{message}");
}
