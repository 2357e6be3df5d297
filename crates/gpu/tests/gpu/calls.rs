//! Calls in the simulator with the arrays placed awkwardly in one block, against the reference interpreter.

use itertools::Itertools;
use matforge_compile::{Argument, arguments};
use matforge_gpu::{Built, Call, KernelArgument, WORKSPACE_ALIGNMENT};
use matforge_ir::interpret::{Array, evaluate};
use matforge_ir::{Function, Parameter, Scalar, Stride, indices};
use matforge_simulate::{Launch, Memory, TensorMap};

use crate::{gpu, parse};

const BLOCK_BYTES: usize = 1 << 18;
const TARGETS: [&str; 3] = ["gfx1100", "gfx1201", "sm_80"];

/// Where an array's first element is, in bytes, and its run-time strides.
type Place = (usize, &'static [isize]);

struct Kernel {
    function: Function,
    built: Built,
}

impl Kernel {
    fn new(function: Function, target: &str) -> Self {
        Self { built: matforge_gpu::build(std::slice::from_ref(&function), gpu(target)).unwrap(), function }
    }

    /// Checks the results, and that no other byte changes. Returns the number of launches, or the status.
    #[track_caller]
    fn call(&self, sizes: &[usize], places: &[Place]) -> Result<usize, i32> {
        let Function { inputs, results, graph, .. } = &self.function;
        let (mut block, mut random) = (vec![0; BLOCK_BYTES], fastrand::Rng::with_seed(1));
        let write = |block: &mut [u8], parameter: &Parameter, place, values: &mut dyn FnMut() -> Scalar| {
            let (element, bytes) = (parameter.ty.element, parameter.ty.element.bytes());
            for at in positions(parameter, sizes, place) {
                block[at..at + bytes].copy_from_slice(&values().to_bits(element).to_le_bytes()[..bytes]);
            }
        };
        for (input, &place) in inputs.iter().zip(places) {
            write(&mut block, input, place, &mut || Scalar::Int(random.i128(-2..=2)));
        }
        let (launches, found) = self.run(&block, sizes, places)?;
        let given = inputs.iter().zip(places).map(|(input, &place)| read(&block, input, sizes, place));
        let expected = evaluate(graph, sizes, &given.collect_vec()).unwrap();
        for ((result, &place), expected) in results.iter().zip(&places[inputs.len()..]).zip(expected) {
            let found = read(&found, result, sizes, place);
            assert!(found == expected, "{} is wrong", result.name);
            let mut values = found.values.into_iter();
            write(&mut block, result, place, &mut || values.next().unwrap());
        }
        assert!(found == block, "bytes outside the results changed");
        Ok(launches)
    }

    fn run(&self, block: &[u8], sizes: &[usize], places: &[Place]) -> Result<(usize, Vec<u8>), i32> {
        let (mut memory, program) = (Memory::default(), &self.built.programs[0]);
        let start = memory.input_and_output("the block", block, WORKSPACE_ALIGNMENT);
        let array = |&(offset, strides): &Place| {
            [start + offset as u64].into_iter().chain(strides.iter().map(|&stride| stride as u64))
        };
        let words = sizes.iter().map(|&size| size as u64).chain(places.iter().flat_map(array)).collect_vec();
        assert!(!arguments(&self.function).iter().any(|argument| matches!(argument, Argument::Scalar(..))));
        let mut call = Call { arguments: &words, workspace: 0, processors: 2 };
        if let Some((_, status)) = program.failures.iter().find(|(failed, _)| failed.evaluate(call) != 0) {
            return Err(*status);
        }
        call.workspace = memory.output(
            "the workspace",
            program.workspace_bytes.evaluate(call) as usize,
            WORKSPACE_ALIGNMENT,
        );
        let launches =
            program.launches.iter().filter(|launch| launch.groups.evaluate(call) > 0).collect_vec();
        for launch in &launches {
            let word = |argument: &KernelArgument| match argument {
                KernelArgument::Computed(formula) => formula.evaluate(call),
                KernelArgument::Scalar(position) => words[*position],
                KernelArgument::TensorMap(map) => {
                    let [sizes, strides] = [&map.sizes, &map.strides]
                        .map(|all| all.iter().map(|own| own.evaluate(call)).collect());
                    let (address, tile) =
                        (map.address.evaluate(call), map.tile.iter().map(|&size| size as u32).collect());
                    memory
                        .tensor_map(TensorMap {
                            address,
                            element_bytes: map.element_bytes,
                            sizes,
                            strides,
                            tile,
                        })
                        .unwrap()
                }
            };
            let (grid, block) = ([launch.groups.evaluate(call) as u32, 1, 1], [launch.threads as u32, 1, 1]);
            let (shape, arguments) = (
                Launch { grid, block, shared_bytes: launch.shared_bytes },
                launch.arguments.iter().map(word).collect_vec(),
            );
            matforge_simulate::launch(&self.built.ir, &launch.kernel, &shape, &arguments, &mut memory)
                .unwrap();
        }
        Ok((launches.len(), memory.read(start, &[1; BLOCK_BYTES]).unwrap().to_vec()))
    }
}

/// Where each element is in the block, in row-major order.
fn positions(parameter: &Parameter, sizes: &[usize], (offset, given): Place) -> Vec<usize> {
    let (shape, mut given) = (parameter.ty.resolve(sizes), given.iter());
    let (mut strides, mut gapless) = (vec![0; shape.len()], 1);
    for &(axis, stride) in &parameter.axes {
        strides[axis] = if stride.is_run_time() { *given.next().unwrap() } else { gapless };
        gapless = strides[axis] * shape[axis] as isize;
    }
    let distance = |index: Vec<usize>| {
        index.into_iter().zip(&strides).map(|(at, stride)| at as isize * stride).sum::<isize>()
    };
    indices(&shape)
        .map(|index| offset.wrapping_add_signed(distance(index) * parameter.ty.element.bytes() as isize))
        .collect()
}

fn read(block: &[u8], parameter: &Parameter, sizes: &[usize], place: Place) -> Array {
    let element = parameter.ty.element;
    let value = |at: usize| {
        let bits =
            block[at..at + element.bytes()].iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte));
        Scalar::from_bits(bits, element)
    };
    Array {
        shape: parameter.ty.resolve(sizes),
        values: positions(parameter, sizes, place).into_iter().map(value).collect(),
    }
}

const fn at(kibibytes: usize) -> Place {
    (kibibytes << 10, &[])
}

#[test]
fn a_result_may_overlap_the_inputs_of_a_product() {
    let source = "fn f(A: f16[128, 32], B: f16[32, 128], C: f32[128, 128]) -> (D: f32[128, 128]) {
        D = C - A.astype(f32) @ B.astype(f32)
    }";
    for target in ["gfx1100", "sm_80", "sm_90"] {
        let kernel = Kernel::new(parse(source), target);
        let launches = [128, 64, 65, 0].map(|result| kernel.call(&[], &[at(0), at(8), at(64), at(result)]));
        // Only an overlap that could do harm takes a copy.
        assert_eq!(launches, [1, 1, 2, 2].map(Ok), "{target}");
    }
}

#[test]
fn a_batch_is_updated_in_place() {
    let source = "fn f(F: f64[3, 3], P: f64[N, 3, 3]) -> (next: f64[N, 3, 3]) { next = F @ P @ F.T }";
    for target in TARGETS {
        let kernel = Kernel::new(parse(source), target);
        let launches = [8, 9, 0].map(|result| kernel.call(&[150], &[at(0), at(8), at(result)]));
        assert_eq!(launches, [1, 2, 2].map(Ok), "{target}");
    }
}

#[test]
fn a_transpose_in_place_goes_through_the_workspace() {
    let kernel = Kernel::new(parse("fn f(A: i32[N, N]) -> (B: i32[N, N]) { B = A.T }"), "sm_80");
    assert_eq!(kernel.call(&[50], &[at(0), at(0)]), Ok(2));
}

#[test]
fn run_time_sizes_may_be_empty_and_arrays_unaligned() {
    let source = "fn f(A: bf16[M, K] strided, B: bf16[K, N], C: f32[M, N]) -> (D: f32[M, N] strided) {
        D = A.astype(f32) @ B.astype(f32) - abs(C)
    }";
    for target in ["gfx1151", "gfx1200", "sm_90"] {
        let kernel = Kernel::new(parse(source), target);
        let call = |sizes: [usize; 3], shift: usize, strides: &'static [isize; 2]| {
            kernel.call(
                &sizes,
                &[(shift, &strides[..1]), at(32), at(64), ((128 << 10) + 2 * shift, &strides[1..])],
            )
        };
        for (sizes, shift, strides) in [
            ([24, 40, 16], 0, &[48, 24]),
            ([24, 40, 16], 2, &[41, 17]),
            ([9, 0, 16], 0, &[8, 16]),
            ([3, 0, 5], 0, &[0, 5]),
        ] {
            assert!(call(sizes, shift, strides).is_ok_and(|launches| launches > 0), "{target}");
        }
        assert_eq!(call([0, 8, 8], 0, &[8, 8]), Ok(0));
        assert_eq!(call([8, 8, 8], 0, &[7, 8]), Err(2));
    }
}

#[test]
fn strides_may_be_negative_or_zero() {
    let mut function = parse("fn f(A: f16[40, 32], B: f16[32, 24]) -> (D: f16[40, 24]) { D = A @ B }");
    for parameter in function.inputs.iter_mut().chain(&mut function.results) {
        parameter.axes.iter_mut().for_each(|(_, stride)| *stride = Stride::Any);
    }
    for target in TARGETS {
        let kernel = Kernel::new(function.clone(), target);
        assert_eq!(kernel.call(&[], &[(0, &[1, 32]), (8192, &[1, 24]), (16384, &[1, 24])]), Ok(1));
        assert_eq!(kernel.call(&[], &[(4096, &[-1, -32]), (8192, &[2, 0]), (20000, &[-40, 1])]), Ok(1));
        // The result reaches back into the first factor.
        assert_eq!(kernel.call(&[], &[(0, &[1, 32]), (8192, &[1, 24]), (3000, &[1, -24])]), Ok(2));
    }
}

#[test]
fn eight_bit_floats_multiply_on_every_family() {
    let source = "fn f(A: f8e4m3[40, 80], B: f8e5m2[80, 17]) -> (D: f32[40, 17], E: f8e4m3[40, 17]) {
        D = (-A).astype(f32) @ B.astype(f32)
        E = D.astype(f8e4m3)
    }";
    for target in TARGETS {
        assert!(Kernel::new(parse(source), target).call(&[], &[at(0), at(8), at(16), at(32)]).is_ok());
    }
}

#[test]
fn sums_may_span_several_axes_or_many_threads() {
    let source = r#"fn f(A: f16[3, 20, K], B: f16[K, 3, 18]) -> (D: f16[20, 18], s: f32, m: f16[3, 18]) {
        D = einsum("aik,kaj->ij", A, B)
        s = A.astype(f32).sum()
        m = B.max(axis=0)
    }"#;
    for target in TARGETS {
        let kernel = Kernel::new(parse(source), target);
        let places = [at(0), at(32), at(64), at(96), at(97)];
        assert!(kernel.call(&[40], &places).is_ok() && kernel.call(&[37], &places).is_ok());
        assert_eq!(kernel.call(&[0], &places), Err(3));
    }
}

#[test]
fn a_transposition_reads_in_patches() {
    let source = "fn f(A: f32[2, 40, N], b: f32[40]) -> (B: f32[2, N, 40]) { B = A.mT + b }";
    for target in TARGETS {
        assert_eq!(Kernel::new(parse(source), target).call(&[67], &[at(0), at(32), at(64)]), Ok(1));
    }
}

#[test]
fn strict_solves_give_the_interpreter_s_bits() {
    // In a batch, in a batch too short to count as one, and with many right sides for one matrix.
    for (batch, side, sides) in [("N, ", 4, "2"), ("9, ", 6, "1"), ("", 5, "N")] {
        let source = format!(
            "fn f(A: f64[{batch}{side}, {side}], B: f64[{batch}{side}, {sides}], v: f64[N]) -> (X: f64[{batch}{side}, {sides}]) {{
                X = solve(A + 30 * eye({side})[::-1], B)
                X = X + cholesky(A @ A.mT + eye({side})) @ B
            }}"
        );
        let function = matforge_syntax::parse(&source, "test.mf", matforge_syntax::Options { strict: true })
            .unwrap()
            .remove(0);
        for target in ["gfx1100", "sm_80"] {
            assert!(
                Kernel::new(function.clone(), target).call(&[70], &[at(0), at(32), at(60), at(64)]).is_ok()
            );
        }
    }
}

#[test]
fn parts_of_arrays_are_assigned_and_read() {
    let source = "fn f(P: f32[N, 4, 4], x: f32[N, 4]) -> (Q: f32[N, 4, 4], y: f32[N, 4]) {
        Q = P @ P
        Q[:, 0] = Q[:, 1] + x
        Q[:, 2:, 2:] *= 2
        y = x + 1
        y[1:] = y[:-1] + x[-1]
        y[-1] = (Q @ x[:, :, None]).sum(axis=0)[:, 0]
    }";
    for target in TARGETS {
        let (kernel, places) = (Kernel::new(parse(source), target), [at(0), at(16), at(32), at(48)]);
        assert!(kernel.call(&[70], &places).is_ok());
        assert_eq!(kernel.call(&[0], &places), Err(2));
    }
}
