//! A program of its own, since any other test would change what it measures.

fn resident_kilobytes() -> usize {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmRSS:")).unwrap();
    line.trim_end_matches("kB").trim().parse().unwrap()
}

#[test]
fn dropped_kernels_leave_no_memory_behind() {
    let resident_after = |cycles: std::ops::Range<usize>| {
        for cycle in cycles {
            matforge::compile(&format!("fn f(x: f32[4]) -> (y: f32[4]) {{ y = x + {cycle} }}")).unwrap();
        }
        resident_kilobytes()
    };
    let (before, after) = (resident_after(0..200), resident_after(200..1200));
    // Code that stayed mapped would take a page a kernel: four times this.
    assert!(after < before + 1000, "{before} kB grew to {after} kB");
}
