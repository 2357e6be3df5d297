//! What the CPU says about itself.

use std::{env, fs};

/// The CPU's name, with its family and model because virtual machines often give a vague one.
pub fn describe() -> String {
    let name = cpu_field("model name").unwrap_or_else(|| env::consts::ARCH.to_owned());
    let Some((family, model)) = cpu_field("cpu family").zip(cpu_field("model")) else {
        return name;
    };
    let vectors = match (has_feature("avx512f"), has_avx2()) {
        (true, _) => "AVX-512",
        (false, true) => "AVX2",
        (false, false) => "SSE",
    };
    format!("{name} (family {family}, model {model}, {vectors})")
}

/// The instruction set extensions, separated by spaces.
pub fn features() -> String {
    cpu_field("flags").or_else(|| cpu_field("Features")).unwrap_or_default()
}

pub fn has_avx2() -> bool {
    has_feature("avx2") && has_feature("fma")
}

fn has_feature(name: &str) -> bool {
    features().split(' ').any(|feature| feature == name)
}

fn cpu_field(name: &str) -> Option<String> {
    let text = fs::read_to_string("/proc/cpuinfo").ok()?;
    let (_, value) =
        text.lines().filter_map(|line| line.split_once(':')).find(|(key, _)| key.trim() == name)?;
    Some(value.trim().to_owned())
}
