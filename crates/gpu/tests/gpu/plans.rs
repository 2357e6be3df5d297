//! Which kernels a function becomes.

use crate::{gpu, parse};

fn plan(source: &str, target: &str) -> Result<Vec<String>, String> {
    let reports = matforge_gpu::explain(&[parse(source)], gpu(target)).map_err(|error| error.to_string())?;
    Ok(reports[0].expressions[0].plan.iter().filter(|line| !line.contains("for ragged")).cloned().collect())
}

#[track_caller]
fn check(source: &str, target: &str, kernels: &[&str]) {
    let plan = plan(source, target).unwrap();
    let fits =
        plan.len() == kernels.len() && plan.iter().zip(kernels).all(|(line, kernel)| line.contains(kernel));
    assert!(fits, "{plan:#?}");
}

#[test]
fn each_type_takes_its_instruction() {
    for (a, b, sum, target, instruction) in [
        ("f16", "f16", "f32", "gfx1151", "v_wmma_f32_16x16x16_f16"),
        ("bf16", "bf16", "f32", "gfx1200", "v_wmma_f32_16x16x16_bf16"),
        ("i8", "u8", "i32", "gfx1100", "v_wmma_i32_16x16x16_iu8"),
        ("f8e4m3", "f8e5m2", "f32", "gfx1201", "v_wmma_f32_16x16x16_bf8_fp8"),
        ("f8e4m3", "f8e4m3", "f32", "gfx1100", "v_wmma_f32_16x16x16_f16"),
        ("bf16", "bf16", "f32", "sm_80", "mma.sync.m16n8k16"),
        ("bf16", "bf16", "f32", "sm_90", "wgmma"),
        ("u8", "i8", "i32", "sm_80", "mma.sync.m16n8k32"),
        ("f32", "f32", "f32", "sm_90", "f32 multiply-adds"),
        ("f16", "bf16", "f32", "sm_80", "f32 multiply-adds"),
    ] {
        // With so short a sum, scaling a factor would take the fewest multiplications.
        let source = format!(
            "fn f(A: {a}[256, 16], B: {b}[16, 256], k: {sum}) -> (D: {sum}[256, 256]) {{
                D = k * (A.astype({sum}) @ B.astype({sum}))
            }}"
        );
        check(&source, target, &[instruction]);
    }
}

#[test]
fn elementwise_work_joins_the_products_of_a_chain() {
    let source = "fn f(X: f16[M, 64], W: f16[64, 96], b: f16[96], V: f16[96, 32]) -> (Y: f16[M, 32]) {
        Y = tanh(maximum(abs(X * 2) @ W + b, 0) @ V)
    }";
    check(source, "gfx1201", &["wmma", "wmma"]);
}

#[test]
fn hopper_copies_large_factors_that_it_cannot_fetch() {
    let source = "fn f(A: bf16[1024, 1001], B: bf16[1001, 1024]) -> (D: bf16[1024, 1024]) { D = A @ B }";
    check(source, "sm_90", &["wgmma, in 6 stages, for large sizes, from aligned copies"]);
    check(&source.replace("1024", "200"), "sm_90", &["mma.sync"]);
}

#[test]
fn a_shared_factor_stays_narrow() {
    let source = "fn f(A: bf16[64, 64]) -> (G: f32[64, 64]) { W = A.astype(f32); G = W @ W.T + W }";
    check(source, "sm_80", &["mma.sync"]);
}

#[test]
fn a_batch_with_a_solve_is_one_kernel() {
    let source = "fn f(H: f32[3, 6], R: f32[3, 3], P: f32[N, 6, 6]) -> (next: f32[N, 6, 6]) {
        HP = H @ P
        next = P - solve(HP @ H.T + R, HP).mT @ HP
    }";
    for target in ["gfx1100", "sm_90"] {
        check(source, target, &["one problem for each thread"]);
    }
}

#[test]
fn a_solve_too_large_for_a_thread_is_refused() {
    let error =
        plan("fn f(A: f32[N, N], b: f32[N, 1]) -> (x: f32[N, 1]) { x = solve(A, b) }", "sm_80").unwrap_err();
    assert!(error.contains("unsupported: in function f") && error.contains("up to 16 by 16"), "{error}");
}
