//! Runs the example.

use std::process::Command;

const PROGRAM: &str = env!("CARGO_BIN_EXE_matforge-stiffness");

fn output_of(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn the_bar_obeys_hookes_law() {
    let expected = "Pull on the end face: 4200.000 kN\nBy Hooke's law:       4200.000 kN\n";
    assert_eq!(output_of(&mut Command::new(PROGRAM)), expected);
}

#[test]
fn the_program_needs_no_llvm() {
    let libraries = output_of(Command::new("ldd").arg(PROGRAM));
    assert!(libraries.contains("libc.so") && !libraries.contains("LLVM"), "{libraries}");
}
