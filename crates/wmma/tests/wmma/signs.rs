//! Random changes of sign, on all elements or on some, run in the simulator before and after folding.

use fastrand::Rng;
use itertools::Itertools;
use matforge_llvm::inkwell::context::Context;
use matforge_simulate::{Launch, Memory};

use crate::{kernel, machine};

/// A vector of 16-bit or 32-bit elements, which is held as integers between steps.
#[derive(Clone, Copy)]
struct Shape {
    lanes: usize,
    width: usize,
    float: &'static str,
}

impl Shape {
    fn of(self, element: &str) -> String {
        format!("<{} x {element}>", self.lanes)
    }

    fn integers(self) -> String {
        self.of(&format!("i{}", self.width))
    }

    /// The type that the intrinsics take.
    fn passed(self) -> String {
        if self.float == "bfloat" { self.integers() } else { self.of(self.float) }
    }
}

struct Writer {
    rng: Rng,
    lines: Vec<String>,
}

impl Writer {
    fn add(&mut self, instruction: String) -> String {
        let name = format!("%v{}", self.lines.len());
        self.lines.push(format!("{name} = {instruction}"));
        name
    }

    fn cast(&mut self, value: &str, from: &str, to: &str) -> String {
        self.add(format!("bitcast {from} {value} to {to}"))
    }

    /// All elements, alternate ones, or all but one.
    fn chosen(&mut self, shape: Shape) -> Vec<bool> {
        let (kind, odd_one) = (self.rng.u8(..8), self.rng.usize(..shape.lanes));
        let is_chosen = |lane: usize| match kind {
            0 => lane != odd_one,
            1 => lane % 2 == odd_one % 2,
            _ => true,
        };
        (0..shape.lanes).map(is_chosen).collect()
    }

    fn float_change(&mut self, ty: &str, value: &str, splat: impl Fn(&str) -> String) -> String {
        let instruction = match self.rng.u8(..7) {
            0 => format!("call {ty} @llvm.fabs({ty} {value})"),
            1 => format!("fsub {ty} {}, {value}", splat("-0.0")),
            2 => format!("fmul {ty} {value}, {}", splat("-1.0")),
            // It keeps the sign of a zero, so it is no negation.
            3 => format!("fsub {ty} {}, {value}", splat("0.0")),
            _ => format!("fneg {ty} {value}"),
        };
        self.add(instruction)
    }

    fn step(&mut self, shape: Shape, value: &str) -> String {
        let Shape { lanes, width, float } = shape;
        let (integers, floats, chosen) = (shape.integers(), shape.of(float), self.chosen(shape));
        let shuffle = |writer: &mut Self, other: &str, mask: &mut dyn Iterator<Item = usize>| {
            let mask = mask.map(|lane| format!("i32 {lane}")).join(", ");
            writer.add(format!(
                "shufflevector {integers} {value}, {integers} {other}, <{lanes} x i32> <{mask}>"
            ))
        };
        match self.rng.u8(..5) {
            0 => {
                let input = self.cast(value, &integers, &floats);
                let changed =
                    self.float_change(&floats, &input, |number| format!("splat ({float} {number})"));
                let changed = self.cast(&changed, &floats, &integers);
                shuffle(self, &changed, &mut (0..lanes).map(|lane| lane + lanes * usize::from(chosen[lane])))
            }
            1 => {
                // Masks on integers of any width, now and then with a bit that is no sign.
                let (wide, stray) = (width << self.rng.u8(..2), u64::from(self.rng.u8(..8) == 0));
                let (operator, is_inverted) =
                    [("xor", false), ("xor", false), ("or", false), ("and", true)][self.rng.usize(..4)];
                let bits = |signs: &[bool]| {
                    let bits = signs
                        .iter()
                        .rev()
                        .fold(0, |bits, &sign| bits << width | u64::from(sign) << (width - 1))
                        | stray;
                    format!("i{wide} {}", if is_inverted { !bits & u64::MAX >> (64 - wide) } else { bits })
                };
                let (ty, mask) = (
                    format!("<{} x i{wide}>", lanes * width / wide),
                    chosen.chunks(wide / width).map(bits).join(", "),
                );
                let input = self.cast(value, &integers, &ty);
                let changed = self.add(format!("{operator} {ty} {input}, <{mask}>"));
                self.cast(&changed, &ty, &integers)
            }
            2 => {
                let (input, mut built) = (self.cast(value, &integers, &floats), "poison".to_owned());
                let seed = self.rng.u64(..);
                for (lane, is_chosen) in chosen.into_iter().enumerate() {
                    let mut element = self.add(format!("extractelement {floats} {input}, i32 {lane}"));
                    if is_chosen {
                        self.rng.seed(seed);
                        element = self.float_change(float, &element, str::to_owned);
                    }
                    built =
                        self.add(format!("insertelement {floats} {built}, {float} {element}, i32 {lane}"));
                }
                self.cast(&built, &floats, &integers)
            }
            3 => {
                // Pairs are taken apart and packed again, perhaps the other way round.
                let (pair, half) = (format!("i{}", 2 * width), format!("i{width}"));
                let (pairs, first) = (format!("<{} x {pair}>", lanes / 2), self.rng.usize(..2));
                let (input, mut built) = (self.cast(value, &integers, &pairs), "poison".to_owned());
                for lane in 0..lanes / 2 {
                    let whole = self.add(format!("extractelement {pairs} {input}, i32 {lane}"));
                    let [low, high] = [first, 1 - first].map(|part| {
                        let moved = self.add(format!("lshr {pair} {whole}, {}", part * width));
                        let element = self.add(format!("trunc {pair} {moved} to {half}"));
                        self.add(format!("zext {half} {element} to {pair}"))
                    });
                    let high = self.add(format!("shl nuw {pair} {high}, {width}"));
                    let whole = self.add(format!("or disjoint {pair} {low}, {high}"));
                    built = self.add(format!("insertelement {pairs} {built}, {pair} {whole}, i32 {lane}"));
                }
                self.cast(&built, &pairs, &integers)
            }
            _ => {
                let mut order = (0..lanes).collect_vec();
                self.rng.shuffle(&mut order);
                shuffle(self, "poison", &mut order.into_iter())
            }
        }
    }

    fn operand(&mut self, shape: Shape, pointer: &str) -> String {
        let mut value = self.add(format!("load {}, ptr addrspace(1) {pointer}, align 32", shape.integers()));
        if pointer == "%c" && self.rng.u8(..3) == 0 {
            let number = ["0.0", "-0.0", "1.0", "-0.5", "4.0", "3.0"][self.rng.usize(..6)];
            value = self.cast(
                &format!("splat ({} {number})", shape.float),
                &shape.of(shape.float),
                &shape.integers(),
            );
        }
        for _ in 0..self.rng.u8(..4) {
            value = self.step(shape, &value);
        }
        format!("{} {}", shape.passed(), self.cast(&value, &shape.integers(), &shape.passed()))
    }
}

/// The body of a kernel, and the bytes of each lane's D that mean something.
fn random_kernel(seed: u64, is_rdna3: bool) -> (String, Vec<usize>) {
    let mut writer = Writer { rng: Rng::with_seed(seed), lines: Vec::new() };
    let (name, float) = [("f16", "half"), ("bf16", "bfloat")][writer.rng.usize(..2)];
    let factor = Shape { lanes: if is_rdna3 { 16 } else { 8 }, width: 16, float };
    let (is_narrow, is_high) = (writer.rng.u8(..3) == 0, is_rdna3 && writer.rng.bool());
    let sum = if is_narrow { factor } else { Shape { lanes: 8, width: 32, float: "float" } };
    let operands =
        [(factor, "%a"), (factor, "%b"), (sum, "%c")].map(|(shape, pointer)| writer.operand(shape, pointer));
    let (sum_name, flag) = if is_narrow { (name, format!(", i1 {is_high}")) } else { ("f32", String::new()) };
    let (operands, ty) = (operands.join(", "), sum.passed());
    let result =
        writer.add(format!("call {ty} @llvm.amdgcn.wmma.{sum_name}.16x16x16.{name}({operands}{flag})"));
    let result = writer.add(format!("freeze {ty} {result}"));
    writer.lines.push(format!("store {ty} {result}, ptr addrspace(1) %d, align 32"));
    let is_meant = |byte: &usize| !(is_narrow && is_rdna3) || (byte / 2 % 2 == 1) == is_high;
    (writer.lines.join("\n"), (0..sum.lanes * sum.width / 8).filter(is_meant).collect())
}

fn simulate(ir: &str, seed: u64, meant: &[usize]) -> Vec<u8> {
    let (mut rng, mut memory) = (Rng::with_seed(seed), Memory::default());
    let mut arguments = Vec::from(["a", "b", "c"].map(|name| {
        // These are finite in every format, and some are zeros. RDNA3 wants the same in both halves of the wave.
        let element = |_| {
            (if rng.u8(..8) == 0 { 0 } else { rng.u16(0x3c00..0x4000) } | rng.u16(..2) << 15).to_le_bytes()
        };
        memory.input(name, &(0..256).flat_map(element).collect_vec().repeat(2), 32)
    }));
    arguments.push(memory.output("d", 1024, 32));
    let launch = Launch { grid: [1; 3], block: [32, 1, 1], shared_bytes: 0 };
    matforge_simulate::launch(ir, "k", &launch, &arguments, &mut memory)
        .unwrap_or_else(|error| panic!("{error}\n{ir}"));
    let lanes = memory.read(arguments[3], &[]).unwrap().chunks(32);
    lanes.flat_map(|lane| meant.iter().map(|&byte| lane[byte])).collect()
}

#[test]
fn folding_changes_no_bit() {
    let mut texts = String::new();
    for (seed, cpu) in (0..400).zip(["gfx1100", "gfx1200", "gfx1151", "gfx1201"].into_iter().cycle()) {
        let (context, (body, meant)) = (Context::create(), random_kernel(seed, cpu.starts_with("gfx11")));
        let module = kernel(&context, cpu, &body);
        let before = module.to_string();
        matforge_wmma::fold_modifiers((&module).into());
        module.verify().unwrap();
        if seed % 5 == 0 {
            matforge_wmma::checked_object(&module, &machine(cpu)).unwrap();
        }
        let after = module.to_string();
        assert!(
            simulate(&before, seed, &meant) == simulate(&after, seed, &meant),
            "seed {seed}:\n{before}\n{after}"
        );
        texts += &after;
    }
    for modifier in
        ["neg_lo:[1,1,1]", "neg_hi:[1,1,1]", "$0 neg_hi:[1,0,0]", "op_sel", ", -0.5", ", 0 neg_lo"]
    {
        assert!(texts.contains(modifier), "no kernel has {modifier}");
    }
}
