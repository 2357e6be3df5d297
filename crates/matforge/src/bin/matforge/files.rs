//! Reads and writes whole files. `-` is standard input or output.

use std::fs::{self, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use tempfile::NamedTempFile;

fn is_standard(path: &Path) -> bool {
    path == Path::new("-")
}

pub fn display_name(path: &Path) -> String {
    if is_standard(path) { "<stdin>".to_owned() } else { path.display().to_string() }
}

pub fn read(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = vec![];
    let outcome =
        if is_standard(path) { io::stdin().read_to_end(&mut bytes).map(|_| bytes) } else { fs::read(path) };
    outcome.with_context(|| format!("cannot read {}", display_name(path)))
}

/// Writes all of `bytes`, or leaves an existing file as it was.
pub fn write(path: &Path, bytes: &[u8]) -> Result<()> {
    write_together(&[(path, bytes)])
}

/// Replaces no file until the contents of all have been written.
pub fn write_together(files: &[(&Path, &[u8])]) -> Result<()> {
    let failure = |path: &Path| match is_standard(path) {
        true => "cannot write to standard output".to_owned(),
        false => format!("cannot write {}", path.display()),
    };
    // A device or a pipe must be written to, not replaced.
    let is_stream = |path: &Path| is_standard(path) || fs::metadata(path).is_ok_and(|found| !found.is_file());
    let (streams, plain): (Vec<_>, Vec<_>) = files.iter().copied().partition(|(path, _)| is_stream(path));
    let staged = plain.iter().map(|(path, bytes)| stage(path, bytes).with_context(|| failure(path)));
    let staged = staged.collect::<Result<Vec<_>>>()?;
    for (path, bytes) in streams {
        write_stream(path, bytes).with_context(|| failure(path))?;
    }
    for (file, path) in staged {
        file.persist(&path).map_err(|refusal| refusal.error).with_context(|| failure(&path))?;
    }
    Ok(())
}

/// The file that a path leads to, whether it exists or not.
pub fn resolve(path: &Path) -> io::Result<PathBuf> {
    fs::canonicalize(path).or_else(|_| std::path::absolute(path))
}

fn write_stream(path: &Path, bytes: &[u8]) -> io::Result<()> {
    match if is_standard(path) { io::stdout().write_all(bytes) } else { fs::write(path, bytes) } {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        outcome => outcome,
    }
}

/// A temporary file with these bytes, and the path beside it that it is to replace.
fn stage(path: &Path, bytes: &[u8]) -> io::Result<(NamedTempFile, PathBuf)> {
    let path = resolve(path)?;
    let permissions = fs::metadata(&path).map_or(Permissions::from_mode(0o666), |found| found.permissions());
    let mut file =
        tempfile::Builder::new().permissions(permissions).tempfile_in(path.parent().unwrap_or(&path))?;
    file.write_all(bytes)?;
    Ok((file, path))
}
