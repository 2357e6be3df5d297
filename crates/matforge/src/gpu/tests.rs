//! The simulator passes kernels as they are emitted, and fails them once their IR has been damaged.

use std::sync::Arc;

use itertools::Itertools;
use matforge_gpu::Gpu;

use super::GpuKernel;
use crate::{Array, Compiler, Input, Output, Parameter, Scalar, View, ViewMut};

/// Deep enough for every buffer in shared memory to be filled twice.
const PRODUCT: &str = "fn f(A: bf16[128, 640], B: bf16[640, 128], C: f32[128, 128]) -> (D: f32[128, 128]) {
    D = C - A.astype(f32) @ B.astype(f32)
}";

struct Case {
    kernel: GpuKernel,
    inputs: Vec<Array>,
    /// What the CPU gives. The sums are exact in any order.
    expected: Array,
}

fn compile(source: &str, target: &str) -> GpuKernel {
    let compiler = Compiler::new().target(target);
    compiler.compile_for_gpu(compiler.parse(source, "test").unwrap().only_function().unwrap()).unwrap()
}

impl Case {
    fn new(target: &str) -> Self {
        let (kernel, mut rng) = (compile(PRODUCT, target), fastrand::Rng::with_seed(1));
        let random = |input: &Parameter| {
            let values = std::iter::repeat_with(|| Scalar::Int(rng.i128(-2..=2)));
            Array::from_values(input.ty.element, &input.ty.resolve(&[]), input.order(), values).unwrap()
        };
        let inputs = kernel.signature().inputs.iter().map(random).collect_vec();
        let expected = crate::compile(PRODUCT)
            .unwrap()
            .evaluate(&[&inputs[0], &inputs[1], &inputs[2]])
            .unwrap()
            .remove(0);
        Self { kernel, inputs, expected }
    }

    /// What goes wrong once `edit` has been applied to each line of the IR.
    fn fault(&self, edit: impl FnMut(&str) -> String) -> String {
        let mut kernel = self.kernel.clone();
        Arc::make_mut(&mut kernel.built).ir = self.kernel.built.ir.lines().map(edit).join("\n");
        let inputs = self.inputs.iter().map(|input| input as &dyn Input).collect_vec();
        let mut found = kernel.signature().new_results(&inputs).unwrap().remove(0);
        match kernel.simulate(&inputs, &mut [&mut found as &mut dyn Output]) {
            Ok(()) if found.as_slice::<f32>() == self.expected.as_slice() => String::new(),
            Ok(()) => "wrong values".to_owned(),
            Err(error) => error.to_string(),
        }
    }

    fn expect(&self, fault: &str, edit: impl FnMut(&str) -> String) {
        let found = self.fault(edit);
        assert!(found.contains(fault), "{:?} should have '{fault}', not '{found}'", self.kernel);
    }

    fn expect_without(&self, fault: &str, removed: &str) {
        let is_removed = |line: &str| line.contains(removed) && line.contains(" call ");
        self.expect(fault, |line| if is_removed(line) { "" } else { line }.to_owned());
    }
}

/// Makes each lane take the part of the lane whose number has bits 2 and 4 flipped.
fn with_lanes_exchanged(line: &str) -> String {
    match line.split_once(" = ") {
        Some((name, call)) if call.contains("workitem.id.x") || call.contains("sreg.tid.x") => {
            let real = format!("%real.{}", name.trim_start_matches([' ', '%']));
            format!("{real} = {call}\n{name} = xor i32 {real}, 20")
        }
        _ => line.to_owned(),
    }
}

#[test]
fn damaged_kernels_fail() {
    for Gpu { name, .. } in Gpu::ALL {
        let case = Case::new(name);
        assert_eq!(case.fault(str::to_owned), "", "{name}");
        case.expect("wrong values", with_lanes_exchanged);
        match name {
            "sm_80" => {
                case.expect_without("race", "barrier.cta.sync");
                case.expect_without("has not been waited for", "cp.async.wait.group");
            }
            "sm_90" => {
                case.expect_without("race", "mbarrier.try_wait");
                let waits_for_less =
                    |line: &str| line.replace("wait_group.sync.aligned ", "wait_group.sync.aligned 9");
                case.expect("a wgmma that has not been waited for", waits_for_less);
                case.expect_without("deadlock", "mbarrier.arrive.shared");
            }
            _ => {
                case.expect_without("race", "amdgcn.s.barrier");
                case.expect("race", |line| if line.contains(" fence ") { "" } else { line }.to_owned());
                case.expect("wrong values", |line| {
                    line.replace("neg_hi:[1,", "neg_hi:[0,").replace("neg_hi:[0,1,", "neg_hi:[0,0,")
                });
            }
        }
    }
}

#[test]
fn an_access_past_the_end_fails() {
    let mut kernel = compile("fn f(x: f32[100]) -> (y: f32[100]) { y = 2 * x }", "gfx1100");
    Arc::make_mut(&mut kernel.signature).inputs[0].ty = crate::Type::fixed(crate::Element::F32, &[99]);
    let error = kernel.simulate(&[&[1f32; 99]], &mut [&mut [0f32; 100]]).unwrap_err().to_string();
    assert!(error.contains("out of bounds") && error.contains("`x`"), "{error}");
}

#[test]
#[allow(unsafe_code)]
fn blocks_of_larger_arrays_keep_their_gaps() {
    let source = "fn f(A: i8[M, 48] strided) -> (G: i32[M, M] strided) { W = A.astype(i32); G = W @ W.T }";
    let factor = (0..4096).map(|index| (index * 37 % 251) as i8).collect_vec();
    for (target, start, leading) in
        [("gfx1100", 0, 64), ("gfx1200", 1, 53), ("sm_80", 16, 80), ("sm_90", 3, 64)]
    {
        let [mut found, mut expected] = [(); 2].map(|()| vec![-1i32; 4096]);
        // SAFETY: 40 rows fit into each array.
        let (input, [mut on_gpu, mut on_cpu]) = unsafe {
            let result = |array: &mut Vec<i32>| {
                ViewMut::from_raw(
                    array[start..].as_mut_ptr().cast(),
                    crate::Element::Int(32),
                    &[40, 40],
                    &[leading, 1],
                )
            };
            let input = View::from_raw(
                factor[start..].as_ptr().cast(),
                crate::Element::Int(8),
                &[40, 48],
                &[leading, 1],
            );
            (input, [&mut found, &mut expected].map(result))
        };
        compile(source, target).simulate(&[&input], &mut [&mut on_gpu]).unwrap();
        crate::compile(source).unwrap().call(&[&input], &mut [&mut on_cpu]).unwrap();
        assert!(found == expected, "{target}");
    }
}
