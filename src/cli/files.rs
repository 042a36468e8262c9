//! Writes files without ever replacing one.

use std::{
    fs::File,
    io::{self, Write},
    path::Path,
};

use anyhow::{anyhow, ensure};

pub fn require_new(path: &Path) -> anyhow::Result<()> {
    ensure!(
        path.symlink_metadata().is_err(),
        "{} exists already, and has been left as it is.\nMove it away, or give the name of a new file.",
        path.display()
    );
    Ok(())
}

pub fn write_new(path: &Path, text: &str) -> anyhow::Result<()> {
    require_new(path)?;
    let written = File::create_new(path).and_then(|mut file| file.write_all(text.as_bytes()));
    written.map_err(unwritable(path))
}

pub fn create_folder(path: &Path) -> anyhow::Result<()> {
    std::fs::create_dir_all(path).map_err(unwritable(path))
}

pub fn unwritable(path: &Path) -> impl FnOnce(io::Error) -> anyhow::Error {
    move |cause| anyhow!("Cannot write {}: {cause}.", path.display())
}

/// Prints to standard output. A reader that stops early, such as `head`, is no error.
pub fn print(bytes: &[u8]) -> anyhow::Result<()> {
    match io::stdout().write_all(bytes) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}
