//! The table of machine facts.

use matforge_ir::{Dot, Element};

/// What a CPU offers, as far as planning is concerned.
pub trait Features {
    /// Whether the CPU has the feature of this LLVM name, on the architecture of this LLVM name.
    fn has(&self, architecture: &str, feature: &str) -> bool;
    /// The LLVM name of the CPU to tune for.
    fn tuned_for(&self) -> &str;
}

/// How many operations of each kind a core starts per cycle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Rates {
    pub issue: u8,
    pub load: u8,
    pub store: u8,
    pub multiply: u8,
    pub shuffle: u8,
    /// All vector arithmetic and shuffles together.
    pub vector: u8,
}

/// One instruction set and one family of cores.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Machine {
    /// What `explain` calls it.
    pub name: &'static str,
    /// The size of a vector register; 0 where only scalars are used.
    pub vector_bytes: usize,
    /// Shuffles are cheap within aligned segments of this size.
    pub segment_bytes: usize,
    /// The most lanes of any vector.
    pub most_lanes: usize,
    /// The number of vector registers.
    pub registers: usize,
    /// The size of the largest cache that a core has for itself; 0 where nothing is blocked or shared by threads.
    pub cache_bytes: usize,
    /// It multiplies and adds in one instruction.
    pub has_fma: bool,
    /// Loads and stores under a lane mask are as fast as plain ones.
    pub has_masks: bool,
    /// A load can repeat an element across a vector at no cost.
    pub has_broadcast_loads: bool,
    /// A multiplication can repeat one lane of an operand at no cost.
    pub has_lane_operands: bool,
    /// An arithmetic instruction can read one operand from memory.
    pub has_memory_operands: bool,
    /// A vector multiplication of 32-bit integers, in plain multiplications.
    pub i32_multiply_cost: u8,
    /// The same for 64-bit integers.
    pub i64_multiply_cost: u8,
    /// A shuffle that moves single lanes between segments, in plain shuffles.
    pub crossing_shuffle_cost: u8,
    /// Its dot-product instructions.
    pub dots: &'static [Dot],
    pub(crate) rates: Rates,
}

impl Machine {
    /// Scalar code for any target, GPUs included.
    pub const PORTABLE: Self = Self {
        name: "portable",
        vector_bytes: 0,
        segment_bytes: 0,
        most_lanes: 64,
        registers: 32,
        cache_bytes: 0,
        has_fma: true,
        has_masks: false,
        has_broadcast_loads: false,
        has_lane_operands: false,
        has_memory_operands: false,
        i32_multiply_cost: 1,
        i64_multiply_cost: 1,
        crossing_shuffle_cost: 1,
        dots: &[],
        rates: Rates { issue: 4, load: 2, store: 1, multiply: 2, shuffle: 2, vector: 2 },
    };

    /// Baseline x86-64.
    pub const SSE2: Self = Self {
        name: "SSE2",
        vector_bytes: 16,
        segment_bytes: 16,
        registers: 16,
        cache_bytes: 512 << 10,
        has_fma: false,
        has_memory_operands: true,
        // Without SSE4.1 this is two widening multiplications and four shuffles.
        i32_multiply_cost: 4,
        i64_multiply_cost: 6,
        rates: Rates { issue: 5, load: 3, store: 2, multiply: 2, shuffle: 2, vector: 4 },
        ..Self::PORTABLE
    };

    /// AVX2 on Zen 3, where the model was calibrated.
    pub const AVX2: Self = Self {
        name: "AVX2",
        vector_bytes: 32,
        has_fma: true,
        has_broadcast_loads: true,
        i32_multiply_cost: 1,
        crossing_shuffle_cost: 2,
        rates: Rates { issue: 6, load: 2, store: 1, multiply: 2, shuffle: 2, vector: 4 },
        ..Self::SSE2
    };

    /// AVX-512 on Zen 5. Any two-register shuffle is one instruction, so the whole vector is one segment.
    pub const AVX512: Self = Self {
        name: "AVX-512",
        vector_bytes: 64,
        segment_bytes: 64,
        registers: 32,
        cache_bytes: 1 << 20,
        has_masks: true,
        i64_multiply_cost: 1,
        crossing_shuffle_cost: 1,
        ..Self::AVX2
    };

    /// AArch64 with two vector pipes, as in Neoverse N1.
    pub const NEON: Self = Self {
        name: "NEON",
        vector_bytes: 16,
        segment_bytes: 16,
        cache_bytes: 512 << 10,
        has_lane_operands: true,
        i32_multiply_cost: 2,
        // There is no such instruction: each lane goes through a scalar register.
        i64_multiply_cost: 10,
        ..Self::PORTABLE
    };

    /// The facts for a CPU. `max_vector_bytes` is a limit that the user has set.
    pub fn select(cpu: &impl Features, max_vector_bytes: usize) -> Self {
        let x86 = |feature| cpu.has("x86_64", feature);
        let has_avx512 = ["avx512f", "avx512vl", "avx512bw", "avx512dq"].into_iter().all(x86);
        let mut machine = if cpu.has("aarch64", "neon") {
            let dots: &[Dot] =
                if cpu.has("aarch64", "dotprod") { &[Dot::Signed, Dot::Unsigned] } else { &[] };
            return Self { dots, ..Self::NEON };
        } else if has_avx512 {
            let bytes = max_vector_bytes.clamp(16, 64);
            // Without VBMI no instruction permutes 64 bytes, and LLVM 22 can loop for ever on such shuffles.
            let most_lanes = if x86("avx512vbmi") { 64 } else { 32 };
            Self { vector_bytes: bytes, segment_bytes: bytes, most_lanes, ..Self::AVX512 }
        } else if x86("avx") {
            Self { has_fma: x86("fma"), vector_bytes: max_vector_bytes.clamp(16, 32), ..Self::AVX2 }
        } else if x86("sse2") {
            Self { i32_multiply_cost: if x86("sse4.1") { 2 } else { 4 }, ..Self::SSE2 }
        } else {
            return Self::PORTABLE;
        };
        let has_vnni = has_avx512 && x86("avx512vnni") || x86("avxvnni") && machine.vector_bytes <= 32;
        machine.dots = match (has_vnni, has_avx512 && x86("avx512bf16")) {
            (true, true) => &[Dot::Mixed, Dot::BF16],
            (true, false) => &[Dot::Mixed],
            (false, _) => &[],
        };
        // Intel cores have three vector ports, two with 512-bit vectors, and shuffle on one of them.
        let is_amd_or_generic =
            ["znver", "generic", "x86-64"].iter().any(|name| cpu.tuned_for().starts_with(name));
        if !is_amd_or_generic && x86("avx") {
            let vector = if machine.vector_bytes == 64 { 2 } else { 3 };
            machine.rates = Rates { issue: 5, shuffle: 1, vector, ..machine.rates };
            machine.crossing_shuffle_cost = 1;
            machine.i32_multiply_cost = 2;
            machine.i64_multiply_cost = machine.i64_multiply_cost.max(3);
        }
        machine
    }

    /// How many elements of this type to compute at once.
    pub fn lanes(&self, element: Element) -> usize {
        // Narrow floats are computed as f32, and types over 64 bits have no vector instructions.
        let bytes = if element.is_float() { element.bytes().max(4) } else { element.bytes() };
        if bytes > 8 { 1 } else { (self.vector_bytes / bytes).clamp(1, self.most_lanes) }
    }

    /// Whether one instruction loads or stores any number of leading lanes of this type.
    pub fn can_mask(&self, element: Element) -> bool {
        self.has_masks || self.vector_bytes >= 32 && element.bytes() >= 4
    }

    /// How many elements of this type a shuffle segment holds.
    pub fn segment_lanes(&self, element: Element) -> usize {
        (self.segment_bytes / element.bytes()).clamp(1, self.most_lanes)
    }

    /// The number of multiply-adds that can start per cycle.
    pub fn multiplies_per_cycle(&self) -> f32 {
        self.rates.multiply.into()
    }
}
