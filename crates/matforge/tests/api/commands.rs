//! `matforge run` and `matforge bench`.

use std::fs;
use std::process::Command;

use tempfile::TempDir;

use crate::assert_fails;

const SOURCE: &str = "
fn scale(A: f32[N, 2], k: f32) -> (B: f32[N, 2] column_major, total: f32) {
    B = k * A
    total = sum(A)
}
fn narrow(A: bf16[N, 2], n: u8) -> (B: bf16[N, 2]) { B = A * n.astype(bf16) }
";

struct Folder(TempDir);

impl Folder {
    /// With `k.mf`, and `A.npy`: [[1, 2], [3, 4]], big-endian and in Fortran's order.
    fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        folder.write("k.mf", SOURCE.as_bytes());
        folder.write_npy(
            "A.npy",
            ">f4",
            "(2, 2)",
            [1f32, 3.0, 2.0, 4.0].map(f32::to_be_bytes).as_flattened(),
        );
        folder
    }

    fn write(&self, name: &str, bytes: &[u8]) {
        fs::write(self.0.path().join(name), bytes).unwrap();
    }

    fn write_npy(&self, name: &str, descr: &str, shape: &str, data: &[u8]) {
        let header = format!("{{'descr': '{descr}', 'fortran_order': True, 'shape': {shape}, }}\n");
        self.write(
            name,
            &[b"\x93NUMPY\x01\0", &[header.len() as u8, 0][..], header.as_bytes(), data].concat(),
        );
    }

    fn matforge(&self, arguments: &str) -> Result<String, String> {
        let mut command = Command::new(env!("CARGO_BIN_EXE_matforge"));
        let output = command.args(arguments.split(' ')).current_dir(&self.0).output().unwrap();
        match output.status.code() {
            Some(0) => Ok(String::from_utf8(output.stdout).unwrap()),
            Some(1) => Err(String::from_utf8(output.stderr).unwrap()),
            _ => panic!("{output:?}"),
        }
    }
}

#[test]
fn results_are_printed_or_written() {
    let folder = Folder::new();
    let printed = folder.matforge("run k.mf --fn scale A=A.npy k=-0.5").unwrap();
    assert_eq!(printed, "B: f32[2, 2] =\n[[-0.5 -1.0]\n [-1.5 -2.0]]\ntotal: f32 = 10.0\n");

    folder.matforge("run k.mf --fn narrow A=A.npy n=3 --out one").unwrap();
    folder.matforge("run k.mf --fn scale A=one/B.npy k=1 --out two").unwrap();
    let printed = folder.matforge("run k.mf --fn scale A=two/B.npy k=two/total.npy").unwrap();
    assert_eq!(printed, "B: f32[2, 2] =\n[[ 90.0 180.0]\n [270.0 360.0]]\ntotal: f32 = 30.0\n");
}

#[test]
fn mistakes_are_named_and_leave_files_alone() {
    let folder = Folder::new();
    folder.write_npy("long.npy", "<f4", "(3,)", &[0; 12]);
    folder.write_npy("double.npy", "<f8", "(1, 2)", &[0; 16]);
    folder.write("B.npy", b"kept");
    fs::create_dir(folder.0.path().join("total.npy")).unwrap();
    for (arguments, expected) in [
        ("A=A.npy k=1", "choose one with --fn: scale, narrow"),
        ("--fn scales", "no function `scales`"),
        ("--fn scale A=A.npy", "`k: f32` is missing"),
        ("--fn scale A=A.npy k=1 k=2", "`k` is given twice"),
        ("--fn scale A=A.npy c=1", "no input `c`"),
        ("--fn scale A=A.npy k=half", "`k` must be f32, not 'half'"),
        ("--fn narrow A=A.npy n=256", "`n` must be u8, not '256'"),
        ("--fn scale A=long.npy k=1", "long.npy: `A` must be f32[N, 2], not f32[3]"),
        ("--fn scale A=double.npy k=1", "`A` must be f32[N, 2], not f64[1, 2]"),
        ("--fn narrow A=double.npy n=1", "`A` is bf16, which is read from f32"),
        ("--fn scale A=k.mf k=1", "cannot read `A` from k.mf: it is not a .npy file"),
        ("--fn scale A=A.npy k=1 --target zen9", "cannot run code for 'zen9'"),
        ("--fn scale A=A.npy k=1", "cannot write ./total.npy"),
    ] {
        assert_fails(folder.matforge(&format!("run k.mf {arguments} --out .")), expected);
        assert_eq!(fs::read(folder.0.path().join("B.npy")).unwrap(), b"kept");
    }
}

#[test]
fn bench_reports_time_rate_and_share_of_peak() {
    let folder = Folder::new();
    let report = folder.matforge("bench k.mf --size N=100").unwrap();
    assert_eq!(report.lines().count(), 2);
    for (line, name) in report.lines().zip(["scale: ", "narrow: "]) {
        assert!(
            [name, "s a call", "GFLOP/s", "% of the f32 peak"].iter().all(|part| line.contains(part)),
            "{line}"
        );
    }
    assert_fails(folder.matforge("bench k.mf"), "--size N=1000");
    assert_fails(folder.matforge("bench k.mf --size M=1"), "no run-time size `M`");
    assert_fails(folder.matforge("bench k.mf --size N=9999999999999999999"), "cannot allocate `A`");
}
