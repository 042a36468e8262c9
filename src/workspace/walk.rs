//! Going through all that a workspace holds, without following links.

use std::{
    io,
    path::{Path, PathBuf},
};

use cap_std::fs::{Dir, Metadata};

/// What even an empty file or folder counts for, so that the quota bounds their number too.
pub const BLOCK: u64 = 4096;

pub fn weight(bytes: u64) -> u64 {
    bytes.max(BLOCK)
}

/// `visit` sees a folder before it is entered. What vanishes meanwhile is skipped.
pub fn walk(root: &Dir, start: &Path, mut visit: impl FnMut(&Path, &Metadata)) -> io::Result<()> {
    let mut folders = vec![PathBuf::from(start)];
    while let Some(folder) = folders.pop() {
        for entry in present(root.read_dir(&folder))?.into_iter().flatten() {
            let Some(entry) = present(entry)? else { continue };
            let Some(metadata) = present(entry.metadata())? else { continue };
            let path = folder.join(entry.file_name());
            visit(&path, &metadata);
            if metadata.is_dir() {
                folders.push(path);
            }
        }
    }
    Ok(())
}

fn present<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error)
            if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::NotADirectory) =>
        {
            Ok(None)
        }
        other => other.map(Some),
    }
}

/// A workspace that cannot be measured counts as full, or a locked folder would hide any amount.
pub fn usage(root: &Dir) -> u64 {
    let mut total = 0_u64;
    let add = |_: &Path, found: &Metadata| total = total.saturating_add(weight(found.len()));
    walk(root, Path::new("."), add).map_or(u64::MAX, |()| total)
}

/// Gives every folder back the permissions that emptying it needs.
#[cfg(unix)]
pub fn unlock(path: &Path) -> io::Result<()> {
    use std::os::unix::fs::PermissionsExt;

    let open = std::fs::Permissions::from_mode(0o700);
    std::fs::set_permissions(path, open.clone())?;
    let root = Dir::open_ambient_dir(path, cap_std::ambient_authority())?;
    walk(&root, Path::new("."), |path, found| {
        if found.is_dir() {
            root.set_permissions(path, cap_std::fs::Permissions::from_std(open.clone())).ok();
        }
    })
}

#[cfg(not(unix))]
pub fn unlock(_: &Path) -> io::Result<()> {
    Ok(())
}
