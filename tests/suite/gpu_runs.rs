//! GPU kernels in the simulator, in NVIDIA's assembler and on a stand-in driver, and hand-written WMMA kernels.

use libtest_mimic::Trial;

use crate::checks::{fails, succeeds};

const PYTHON: &str = r#"python3 -B "$TESTS"/numpy"#;
const DOUBLE: &str = "echo 'fn f(x: f32) -> (y: f32) { y = 2 * x }' > f.mf; matforge run f.mf x=1.5";

pub fn trials() -> Vec<Trial> {
    vec![
        // So many that each of five kinds of program meets each of six targets.
        succeeds("gpu_runs::random", format!("{PYTHON}/compare.py simulated --count 30")),
        succeeds("gpu_runs::no spills", format!("{PYTHON}/ptxas.py")),
        succeeds("gpu_runs::stand-in driver", format!("{PYTHON}/stand_in.py")),
        succeeds("gpu_runs::hand-written WMMAs", format!(r#"{PYTHON}/wmma_forms.py "$PLUGIN""#)),
        succeeds(
            "gpu_runs::scalar",
            format!("{DOUBLE} --target gfx1151 --simulate | grep -Fx 'y: f32 = 3.0'"),
        ),
        fails(
            "gpu_runs::no card",
            format!("export CUDA_VISIBLE_DEVICES=; {DOUBLE} --target sm_90"),
            &["no NVIDIA card"],
        ),
        fails(
            "gpu_runs::AMD card",
            format!("{DOUBLE} --target gfx1100"),
            &["cannot launch code for gfx1100", "simulate"],
        ),
        fails(
            "gpu_runs::simulated CPU",
            format!("{DOUBLE} --simulate"),
            &["must be a GPU", "sm_90", "not 'native'"],
        ),
    ]
}
