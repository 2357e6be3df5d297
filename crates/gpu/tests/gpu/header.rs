//! The header's launch functions, compiled against a stand-in driver that prints what it is asked.

use std::fs;
use std::process::Command;

use expect_test::expect;

use crate::{gpu, parse};

const SOURCE: &str =
    "fn f(A: bf16[M, 64], B: bf16[64, 256], k: bf16) -> (D: bf16[M, 256]) { D = k * (A @ B) }";

const MAIN: &str = r#"
#include "f.h"
static void call(int64_t rows, uintptr_t a, uintptr_t d) {
    printf("-> %d\n", f(0, 0, rows, (const uint16_t *)a, (const uint16_t *)0x200000, 1.5f, (uint16_t *)d));
}
int main(void) {
    call(1000, 0x100000, 0x300000);
    call(1000, 0x100002, 0x300000);
    call(1000, 0x100000, 0x100000);
    call(0, 0x100000, 0x300000);
    call(-1, 0x100000, 0x300000);
    launch_error = 719;
    call(1000, 0x100000, 0x100000);
    return 0;
}
"#;

/// What the stand-in prints. It must be the same from C and from C++.
fn calls(target: &str) -> String {
    let (functions, folder) = ([parse(SOURCE)], tempfile::tempdir().unwrap());
    let built = matforge_gpu::build(&functions, gpu(target)).unwrap();
    let header = matforge_gpu::header(&functions, &built.programs, gpu(target)).unwrap();
    fs::create_dir(folder.path().join("hip")).unwrap();
    let driver = include_str!("driver.h");
    for (name, text) in
        [("f.h", &*header), ("main.c", MAIN), ("cuda.h", driver), ("hip/hip_runtime_api.h", driver)]
    {
        fs::write(folder.path().join(name), text).unwrap();
    }
    let [c, cpp] = ["c", "c++"].map(|language| {
        let commands =
            format!("clang-22 -x {language} -Wall -Wextra -Wshadow -pedantic -Werror -I. main.c && ./a.out");
        let output = Command::new("sh").args(["-c", &commands]).current_dir(&folder).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    });
    assert_eq!(c, cpp);
    c
}

#[test]
fn cuda_launches() {
    expect![[r#"
        map 0x100000: 64 x 1000, 128 apart, in 64 x 128
        map 0x200000: 256 x 64, 512 apart, in 64 x 64
        allow f_0 196672 shared
        launch f_0: 5 groups of 384, 196672 shared
        -> 0
        launch f_1: 64 groups of 128, 16384 shared
        -> 0
        allocate 512000
        map 0x100000: 64 x 1000, 128 apart, in 64 x 128
        map 0x200000: 256 x 64, 512 apart, in 64 x 64
        allow f_0 196672 shared
        launch f_0: 5 groups of 384, 196672 shared
        launch f_2: 250 groups of 256, 0 shared
        free 900000
        -> 0
        -> 0
        -> 2
        allocate 512000
        map 0x100000: 64 x 1000, 128 apart, in 64 x 128
        map 0x200000: 256 x 64, 512 apart, in 64 x 64
        allow f_0 196672 shared
        launch f_0: 5 groups of 384, 196672 shared
        free 900000
        -> -719
    "#]]
    .assert_eq(&calls("sm_90"));
}

#[test]
fn hip_launches() {
    expect![[r#"
        launch f_0: 16 groups of 128, 45056 shared
        -> 0
        launch f_0: 16 groups of 128, 45056 shared
        -> 0
        allocate 512000
        launch f_0: 16 groups of 128, 45056 shared
        launch f_1: 250 groups of 256, 0 shared
        free 900000
        -> 0
        -> 0
        -> 2
        allocate 512000
        launch f_0: 16 groups of 128, 45056 shared
        free 900000
        -> -719
    "#]]
    .assert_eq(&calls("gfx1201"));
}
