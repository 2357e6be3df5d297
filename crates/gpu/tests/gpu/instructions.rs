//! AMD's machine code, as `llvm-objdump-22` shows it.

use std::process::Command;

use itertools::{Itertools, iproduct};
use matforge_compile::Format;

use crate::{gpu, parse};

const GENERATIONS: [&str; 2] = ["gfx1100", "gfx1201"];

struct Instruction {
    address: usize,
    text: String,
}

/// The instructions of the first kernel.
fn disassemble(source: &str, target: &str) -> Vec<Instruction> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(
        &file,
        matforge_gpu::build_as(&[parse(source)], gpu(target), Format::Object).unwrap().code,
    )
    .unwrap();
    let output =
        Command::new("llvm-objdump-22").arg("--disassemble-symbols=f_0").arg(file.path()).output().unwrap();
    let instruction = |line: &str| {
        let (text, encoding) = line.split_once("// ")?;
        Some(Instruction {
            address: usize::from_str_radix(encoding.split_once(':')?.0, 16).ok()?,
            text: text.trim().to_owned(),
        })
    };
    String::from_utf8_lossy(&output.stdout).lines().filter_map(instruction).collect()
}

fn count(instructions: &[Instruction], prefix: &str) -> usize {
    instructions.iter().filter(|instruction| instruction.text.starts_with(prefix)).count()
}

#[test]
fn signs_and_constants_cost_no_vector_instructions() {
    let forms =
        ["(-A) @ B + C", "A @ (-B) - C", "C - A @ B", "A @ B + abs(C)", "A @ B - abs(C)", "A @ B + 1.0"];
    for (target, element) in iproduct!(GENERATIONS, ["f16", "bf16"]) {
        let cost = |form: &str| {
            let source = format!(
                "fn f(X: {element}[64, 96], Y: {element}[96, 64], C: f32[64, 64]) -> (D: f32[64, 64]) {{
                    A = X.astype(f32); B = Y.astype(f32); D = {form}
                }}"
            );
            let instructions = disassemble(&source, target);
            assert!(count(&instructions, "v_wmma") > 0);
            count(&instructions, "v_")
        };
        let plain = cost("A @ B + C");
        for form in forms {
            let own = cost(form);
            assert!(own <= plain, "{form} of {element} on {target}: {own} against {plain}");
        }
    }
}

/// From the target of the only backward branch to that branch.
fn main_loop(instructions: &[Instruction]) -> &[Instruction] {
    let backward = |(end, branch): (usize, &Instruction)| {
        let (name, words) = branch.text.split_once(' ')?;
        let words = words.parse::<u16>().ok().filter(|_| name.contains("branch"))?.cast_signed();
        let target = (branch.address + 4).wrapping_add_signed(4 * isize::from(words));
        Some(instructions[..end].iter().position(|instruction| instruction.address == target)?..=end)
    };
    &instructions
        [instructions.iter().enumerate().filter_map(backward).exactly_one().ok().expect("there is one loop")]
}

#[test]
fn the_large_product_keeps_the_matrix_unit_busy() {
    for (target, sum) in iproduct!(["gfx1100", "gfx1151", "gfx1200", "gfx1201"], ["f16", "f32"]) {
        let source = format!(
            "fn f(A: f16[4096, 4096], B: f16[4096, 4096]) -> (D: {sum}[4096, 4096]) {{
                D = A.astype({sum}) @ B.astype({sum})
            }}"
        );
        let instructions = disassemble(&source, target);
        assert_eq!(count(&instructions, "scratch_"), 0, "{target}");
        let body = main_loop(&instructions);
        let (products, barriers) =
            (count(body, "v_wmma"), count(body, "s_barrier") - count(body, "s_barrier_wait"));
        assert!(
            barriers > 0 && products >= 16 * barriers,
            "{target}: {products} WMMAs for {barriers} barriers"
        );
        let others = count(body, "v_") - products;
        assert!(others <= products, "{target}: {others} other vector instructions for {products} WMMAs");
        assert!(
            count(body, "global_load") > 0 && count(body, "global_load") == count(body, "global_load_b128")
        );
    }
}
