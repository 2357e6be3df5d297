//! Links an object into a shared library with the system's linker.

use std::process::Command;
use std::{fs, io};

use matforge_ir::{Error, Result};

use crate::target::{architecture, host_triple};

/// No library is named, so a cross link needs no sysroot: the C library is in every process that loads the
/// result. `-Bsymbolic` also admits IR that was made for an executable.
const FLAGS: [&str; 5] = ["-shared", "-Bsymbolic", "--eh-frame-hdr", "-z", "noexecstack"];

/// The shared library that holds an ELF object for this triple.
pub fn link_shared(object: &[u8], triple: &str) -> Result<Vec<u8>> {
    if !object.starts_with(b"\x7fELF") {
        let advice = "write a .o file and link it with that system's tools";
        return Err(Error::Unsupported(format!("a shared library for {triple}; {advice}")));
    }
    let architecture = architecture(triple);
    let cross = format!("{architecture}-linux-gnu-ld");
    let native = (architecture == self::architecture(&host_triple())).then_some("ld");
    let linkers: Vec<&str> = ["ld.lld-22", "ld.lld", &cross].into_iter().chain(native).collect();
    for linker in &linkers {
        match link_with(linker, object) {
            Ok(Some(library)) => return Ok(library),
            Ok(None) => {}
            Err(error) => return Err(Error::Invalid(format!("cannot link with {linker}: {error}"))),
        }
    }
    Err(Error::Invalid(format!(
        "a shared library needs a linker, and none of {} is on the path; install lld-22, or write a .o file",
        linkers.join(", ")
    )))
}

/// `None` if there is no such linker.
fn link_with(linker: &str, object: &[u8]) -> io::Result<Option<Vec<u8>>> {
    let directory = tempfile::tempdir()?;
    let [input, output] = ["kernels.o", "kernels.so"].map(|name| directory.path().join(name));
    fs::write(&input, object)?;
    match Command::new(linker).args(FLAGS).arg(&input).arg("-o").arg(&output).output() {
        Ok(run) if run.status.success() => fs::read(output).map(Some),
        Ok(run) => Err(io::Error::other(String::from_utf8_lossy(&run.stderr).trim_end())),
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error),
    }
}
