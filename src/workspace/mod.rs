//! A session's files, and the processes that work on them.
//!
//! **Invariant:** a path that a model chose is only ever opened through the workspace's own
//! directory handle, which neither `..` nor a link leads out of. Tested by
//! `no_path_leads_out_of_the_workspace`.

mod child;
mod folder;
mod job;
mod sandbox;
mod text;
mod walk;

use std::{
    collections::HashMap,
    io,
    path::{Path, PathBuf},
    sync::Arc,
};

use parking_lot::Mutex;
use tokio::sync::OnceCell;
use tokio_util::sync::CancellationToken;

pub use self::{
    child::{Child, program},
    folder::{File, LARGEST_FILE, Listed, Workspace, tidy_path},
    job::{Ending, Job},
    text::{Format, decode, extract, serve_extraction, text_of},
};
use crate::{
    config::Config,
    domain::{Sandbox, Session, SessionId},
};

/// Of one session, running or with output that has yet to be read.
const MOST_JOBS: usize = 8;
const CLONE_TIME: std::time::Duration = std::time::Duration::from_mins(5);
/// Where output that was too long for a model is kept.
pub const OUTPUT_FOLDER: &str = ".output";

/// Worded for a model or a member. None names a path outside the workspace.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the path leads outside the workspace; use one relative to it")]
    Outside,
    #[error("there is no such file or folder")]
    Missing,
    #[error("it is not a regular file")]
    NotAFile,
    #[error("it is larger than {} MB", LARGEST_FILE >> 20)]
    TooLarge,
    #[error("the workspace would outgrow its quota of {} MB", .0 >> 20)]
    Full(u64),
    #[error("it is neither text nor a PDF")]
    NotText,
    #[error("it has no text, and may be a scan")]
    NoText,
    #[error("it is damaged, locked with a password, or too complex to read")]
    Unreadable,
    #[error("the agent's project could not be cloned; the bot's log says why")]
    Project,
    #[error("commands need the bubblewrap sandbox, and {0}")]
    NoSandbox(String),
    #[error("there are {MOST_JOBS} background commands already; poll or kill one")]
    TooManyJobs,
    #[error("{0}")]
    Io(io::Error),
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::NotFound => Self::Missing,
            // This is cap-std's refusal, where the system's would have a code.
            io::ErrorKind::PermissionDenied if error.raw_os_error().is_none() => Self::Outside,
            _ => Self::Io(error),
        }
    }
}

pub type Result<T> = std::result::Result<T, Error>;

/// The media type of an image that every provider takes.
pub fn image_type(bytes: &[u8]) -> Option<&'static str> {
    use imagesize::ImageType::{Gif, Jpeg, Png, Webp};
    let types =
        [(Png, "image/png"), (Jpeg, "image/jpeg"), (Gif, "image/gif"), (Webp, "image/webp")];
    let found = imagesize::image_type(bytes).ok()?;
    types.into_iter().find_map(|(kind, name)| (kind == found).then_some(name))
}

async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    tokio::task::spawn_blocking(work).await.map_err(io::Error::other)?
}

pub struct Workspaces {
    config: Arc<Config>,
    cloning: tokio::sync::Mutex<()>,
    sandbox: OnceCell<sandbox::Bubblewrap>,
    background: Mutex<HashMap<SessionId, Vec<Arc<Job>>>>,
    endings: Mutex<HashMap<SessionId, CancellationToken>>,
}

impl Workspaces {
    pub fn new(config: Arc<Config>) -> Self {
        Self {
            config,
            cloning: <_>::default(),
            sandbox: <_>::default(),
            background: <_>::default(),
            endings: <_>::default(),
        }
    }

    fn path(&self, session: SessionId) -> PathBuf {
        self.config.data_dir.join("workspaces").join(session.to_string())
    }

    fn project(&self, session: &Session) -> Option<&Path> {
        self.config.agent(&session.agent)?.project.as_deref()
    }

    async fn folder(&self, path: PathBuf) -> Result<Workspace> {
        Workspace::open(path, self.config.tools.workspace_quota).await
    }

    /// Makes the workspace if this is its first use.
    pub async fn open(&self, session: &Session) -> Result<Workspace> {
        let path = self.path(session.id);
        if let Some(project) = self.project(session).filter(|_| !path.exists()) {
            let _turn = self.cloning.lock().await;
            if !path.exists() {
                self.clone_project(project, &path).await?;
            }
        }
        self.folder(path).await
    }

    /// Puts files in the workspace of a session that has yet to use it, and waits for no clone.
    pub async fn give(&self, session: &Session, files: Vec<File>) -> Result<()> {
        let suffix = if self.project(session).is_some() { "given" } else { "" };
        let workspace = self.folder(self.path(session.id).with_extension(suffix)).await?;
        for file in files {
            workspace.write(&file.path, file.bytes).await?;
        }
        Ok(())
    }

    /// The clone gets its name only once it is whole. Git never runs in it again outside the
    /// sandbox, as a model can write its hooks.
    async fn clone_project(&self, project: &Path, path: &Path) -> Result<()> {
        let (partial, given) = (path.with_extension("partial"), path.with_extension("given"));
        remove_folder(partial.clone()).await?;
        let workspace = self.folder(partial.clone()).await?;
        let mut git = program("git");
        git.envs(["PATH", "HOME"].iter().filter_map(|name| Some((name, std::env::var_os(name)?))));
        // Through a hard link, a command could change the project's own objects.
        git.args(["clone", "--quiet", "--no-hardlinks", "--"]).args([project, &partial]);
        if let Err(error) = child::output(git, Vec::new(), CLONE_TIME).await {
            tracing::error!(%error, project = %project.display(), "could not clone the project");
            return Err(Error::Project);
        }
        if let Err(full) = workspace.write(".git/info/exclude", format!("/{OUTPUT_FOLDER}\n")).await
        {
            drop(workspace);
            return remove_folder(partial).await.and(Err(full));
        }
        if given.exists() {
            let given = self.folder(given.clone()).await?;
            for file in given.files_under(".").await? {
                workspace.write(&file, given.read(&file).await?).await?;
            }
        }
        drop(workspace);
        tokio::fs::rename(partial, path).await?;
        remove_folder(given).await
    }

    pub async fn remove(&self, session: SessionId) -> Result<()> {
        self.end_jobs(session);
        for suffix in ["", "given", "partial"] {
            remove_folder(self.path(session).with_extension(suffix)).await?;
        }
        Ok(())
    }

    pub async fn remove_file(&self, session: SessionId, file: &str) -> Result<()> {
        let places = ["", "given"].map(|suffix| self.path(session).with_extension(suffix));
        for place in places.into_iter().filter(|place| place.exists()) {
            self.folder(place).await?.remove(file).await?;
        }
        Ok(())
    }

    /// Runs a shell command in the session's workspace. Dropping the job ends it.
    pub async fn start(
        &self,
        session: &Session,
        script: &str,
        time: Option<std::time::Duration>,
    ) -> Result<Job> {
        let (workspace, caps) = (self.open(session).await?, self.config.tools.exec);
        let used = workspace.usage().await;
        let command = match self.config.sandbox(&session.agent) {
            Sandbox::Off => sandbox::bare_shell(&workspace, script),
            Sandbox::On => {
                let find = || sandbox::Bubblewrap::find(&self.config, &workspace);
                self.sandbox.get_or_try_init(find).await?.shell(
                    &workspace,
                    script,
                    used >= workspace.quota,
                )
            }
        };
        Ok(Job::start(command, script, workspace, job::Caps { exec: caps, time, used })?)
    }

    /// Runs an empty command under bubblewrap, away from every session's files.
    pub async fn check_sandbox(&self) -> Result<()> {
        let path = std::env::temp_dir().join(format!("subthread-{}", SessionId::random()));
        let found =
            sandbox::Bubblewrap::find(&self.config, &self.folder(path.clone()).await?).await;
        remove_folder(path).await.and(found.map(drop))
    }

    /// Makes sure that [`keep`](Self::keep) has room, before a command is started for it.
    pub fn check_room(&self, session: SessionId) -> Result<()> {
        if self.jobs(session).len() < MOST_JOBS { Ok(()) } else { Err(Error::TooManyJobs) }
    }

    /// Lets a job go on in the background.
    pub fn keep(&self, session: SessionId, job: Job) -> Result<()> {
        let mut background = self.background.lock();
        let jobs = background.entry(session).or_default();
        if jobs.len() >= MOST_JOBS {
            return Err(Error::TooManyJobs);
        }
        jobs.push(Arc::new(job));
        Ok(())
    }

    pub fn jobs(&self, session: SessionId) -> Vec<Arc<Job>> {
        self.background.lock().get(&session).cloned().unwrap_or_default()
    }

    pub fn drop_job(&self, session: SessionId, job: &Job) {
        if let Some(jobs) = self.background.lock().get_mut(&session) {
            jobs.retain(|kept| kept.id != job.id);
        }
    }

    /// Is cancelled when the session's jobs are next ended, for a process that must go with them.
    pub fn jobs_end(&self, session: SessionId) -> CancellationToken {
        self.endings.lock().entry(session).or_default().clone()
    }

    pub fn end_jobs(&self, session: SessionId) {
        self.endings.lock().remove(&session).inspect(|ending| ending.cancel());
        let jobs = self.background.lock().remove(&session);
        jobs.iter().flatten().for_each(|job| job.stop());
    }
}

async fn remove_folder(path: PathBuf) -> Result<()> {
    blocking(move || {
        let removed = std::fs::remove_dir_all(&path).or_else(|error| {
            if error.kind() != io::ErrorKind::PermissionDenied {
                return Err(error);
            }
            // Go's module cache, for one, is made of read-only folders.
            walk::unlock(&path)?;
            std::fs::remove_dir_all(&path)
        });
        match removed.map_err(Error::from) {
            Err(Error::Missing) => Ok(()),
            other => other,
        }
    })
    .await
}
