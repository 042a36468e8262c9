//! One workspace's files.

use std::{
    io::{Read, Write},
    path::{Component, Path, PathBuf},
    sync::Arc,
};

use cap_std::fs::{Dir, OpenOptions};

use super::{Error, Result, blocking, sandbox::MOUNT_POINT, walk};

/// The most that is read into memory.
pub const LARGEST_FILE: u64 = 25 << 20;
const LONGEST_PATH: usize = 1024;

/// A file on its way to a workspace.
#[derive(Clone, Debug)]
pub struct File {
    pub path: String,
    pub bytes: Vec<u8>,
}

pub struct Listed {
    pub name: String,
    /// A folder has none.
    pub bytes: Option<u64>,
}

#[derive(Clone)]
pub struct Workspace {
    dir: Arc<Dir>,
    path: Arc<Path>,
    pub(super) quota: u64,
}

/// The one spelling of a path: relative, and without `.` or `..`. It may start with the folder that
/// commands see the workspace as.
pub fn tidy_path(typed: &str) -> Result<String> {
    if typed.len() > LONGEST_PATH {
        return Err(Error::Io(std::io::ErrorKind::InvalidFilename.into()));
    }
    let (typed, mut parts) = (Path::new(typed), Vec::new());
    for part in typed.strip_prefix(MOUNT_POINT).unwrap_or(typed).components() {
        match part {
            Component::Normal(name) => parts.push(name.to_string_lossy()),
            Component::CurDir => {}
            Component::ParentDir => drop(parts.pop().ok_or(Error::Outside)?),
            Component::RootDir | Component::Prefix(_) => return Err(Error::Outside),
        }
    }
    Ok(if parts.is_empty() { ".".to_owned() } else { parts.join("/") })
}

/// A command may have left a named pipe there, which an ordinary open would wait on for ever.
fn open_file(dir: &Dir, path: &Path, options: &mut OpenOptions) -> Result<cap_std::fs::File> {
    #[cfg(unix)]
    cap_std::fs::OpenOptionsExt::custom_flags(options, rustix::fs::OFlags::NONBLOCK.bits() as i32);
    let file = dir.open_with(path, options)?;
    if file.metadata()?.is_file() { Ok(file) } else { Err(Error::NotAFile) }
}

impl Workspace {
    pub(super) async fn open(path: PathBuf, quota: u64) -> Result<Self> {
        blocking(move || {
            let mut builder = std::fs::DirBuilder::new();
            #[cfg(unix)]
            std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
            builder.recursive(true).create(&path)?;
            let dir = Dir::open_ambient_dir(&path, cap_std::ambient_authority())?;
            Ok(Self { dir: Arc::new(dir), path: path.into(), quota })
        })
        .await
    }

    /// For a child process to work in. Never join a model's path to it.
    pub fn path(&self) -> &Path {
        &self.path
    }

    async fn at<T: Send + 'static>(
        &self,
        path: &str,
        work: impl FnOnce(&Dir, &Path) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (dir, path) = (self.dir.clone(), tidy_path(path)?);
        blocking(move || work(&dir, Path::new(&path))).await
    }

    pub async fn exists(&self, path: &str) -> Result<bool> {
        self.at(path, |dir, path| Ok(dir.symlink_metadata(path).is_ok())).await
    }

    pub async fn read(&self, path: &str) -> Result<Vec<u8>> {
        self.at(path, |dir, path| {
            let file = open_file(dir, path, OpenOptions::new().read(true))?;
            if file.metadata()?.len() > LARGEST_FILE {
                return Err(Error::TooLarge);
            }
            let mut bytes = Vec::new();
            file.take(LARGEST_FILE).read_to_end(&mut bytes)?;
            Ok(bytes)
        })
        .await
    }

    /// Makes the folders above it, and replaces a file that is there.
    pub async fn write(&self, path: &str, bytes: impl Into<Vec<u8>>) -> Result<()> {
        let (bytes, quota) = (bytes.into(), self.quota);
        self.at(path, move |dir, path| {
            let old = dir.metadata(path).map_or(0, |old| walk::weight(old.len()));
            let new_folders = path.ancestors().skip(1).take_while(|above| {
                !above.as_os_str().is_empty() && dir.symlink_metadata(above).is_err()
            });
            let new = walk::weight(bytes.len() as u64) + new_folders.count() as u64 * walk::BLOCK;
            // Making a file shorter is the way out of a full workspace.
            if new >= old && walk::usage(dir).saturating_add(new - old) > quota {
                return Err(Error::Full(quota));
            }
            if let Some(above) = path.parent().filter(|above| !above.as_os_str().is_empty())
                && matches!(dir.metadata(above).map_err(Error::from), Err(Error::Missing))
            {
                dir.create_dir_all(above)?;
            }
            let mut file = open_file(dir, path, OpenOptions::new().write(true).create(true))?;
            file.write_all(&bytes)?;
            Ok(file.set_len(bytes.len() as u64)?)
        })
        .await
    }

    pub(super) async fn remove(&self, path: &str) -> Result<()> {
        match self.at(path, |dir, path| Ok(dir.remove_file(path)?)).await {
            Err(Error::Missing) => Ok(()),
            other => other,
        }
    }

    /// By name.
    pub async fn list(&self, path: &str) -> Result<Vec<Listed>> {
        self.at(path, |dir, path| {
            let mut listed = Vec::new();
            for entry in dir.read_dir(path)? {
                let entry = entry?;
                let Ok(found) = entry.metadata() else { continue };
                let name = entry.file_name().to_string_lossy().into_owned();
                listed.push(Listed { name, bytes: (!found.is_dir()).then(|| found.len()) });
            }
            listed.sort_by(|a, b| a.name.cmp(&b.name));
            Ok(listed)
        })
        .await
    }

    /// The paths of the regular files in a folder and below it, in order. A file gives itself.
    pub async fn files_under(&self, path: &str) -> Result<Vec<String>> {
        self.at(path, |dir, path| {
            let mut files = Vec::new();
            let mut note = |path: &Path, found: &cap_std::fs::Metadata| {
                let path = path.to_str().filter(|_| found.is_file());
                files.extend(path.and_then(|path| tidy_path(path).ok()));
            };
            match dir.metadata(path)? {
                found if found.is_dir() => walk::walk(dir, path, note)?,
                found => note(path, &found),
            }
            files.sort();
            Ok(files)
        })
        .await
    }

    pub(super) async fn usage(&self) -> u64 {
        self.at(".", |dir, _| Ok(walk::usage(dir))).await.unwrap_or(u64::MAX)
    }
}
