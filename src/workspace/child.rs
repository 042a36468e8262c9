//! Child processes that end with their handle, and with the bot however it dies.

use std::{
    ffi::OsStr,
    io,
    ops::{Deref, DerefMut},
    path::PathBuf,
    process::Stdio,
    time::Duration,
};

use secrecy::ExposeSecret;
use tokio::{
    io::{AsyncRead, AsyncReadExt, AsyncWriteExt},
    process::Command,
    task::JoinHandle,
};

use crate::config::Program;

const LONGEST_OUTPUT: u64 = 16 << 20;
const LONGEST_COMPLAINT: u64 = 2000;

/// Where our own `PATH` has a program.
pub(super) fn find(name: &OsStr) -> Option<PathBuf> {
    let folders = std::env::var_os("PATH").unwrap_or_else(|| "/usr/local/bin:/usr/bin:/bin".into());
    let folders = std::env::split_paths(&folders).filter(|folder| folder.is_absolute());
    folders.map(|folder| folder.join(name)).find(|path| path.is_file())
}

/// A command with an empty environment and three pipes.
pub fn program(name: impl AsRef<OsStr>) -> Command {
    let name = name.as_ref();
    let mut command = Command::new(find(name).unwrap_or_else(|| name.into()));
    command.env_clear().stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

/// A process and all that it starts.
///
/// They share a process group with a keeper, a shell that kills the group when its input closes.
/// Only we hold that pipe, so the system closes it even after a `kill -9`, and no process id has to
/// be remembered. Tested by `commands_die_with_the_bot`.
pub struct Child {
    process: tokio::process::Child,
    _keeper: Option<tokio::process::Child>,
}

impl Child {
    pub fn spawn(mut command: Command) -> io::Result<Self> {
        let _keeper = keeper(&mut command)?;
        Ok(Self { process: command.kill_on_drop(true).spawn()?, _keeper })
    }

    /// Starts a program of the config's, with only the environment that its entry lists.
    pub fn launch(entry: &Program) -> io::Result<Self> {
        let mut command = program(&entry.command);
        command.args(&entry.args).current_dir(&entry.folder);
        command.envs(entry.env.iter().map(|(name, value)| (name, value.expose_secret())));
        Self::spawn(command)
    }

    /// Keeps its standard error from filling up, and gives the start of it once it has ended.
    pub fn complaints(&mut self) -> JoinHandle<String> {
        let start = start_of(self.stderr.take(), LONGEST_COMPLAINT);
        tokio::spawn(async {
            String::from_utf8_lossy(&start.await.unwrap_or_default()).trim().into()
        })
    }
}

#[cfg(unix)]
fn keeper(command: &mut Command) -> io::Result<Option<tokio::process::Child>> {
    let mut shell = program("/bin/sh");
    shell.args(["-c", "trap '' HUP INT QUIT TERM; read _; kill -9 0"]);
    let keeper = shell.stdout(Stdio::null()).stderr(Stdio::null()).process_group(0).spawn()?;
    let group = keeper.id().and_then(|id| i32::try_from(id).ok());
    command.process_group(group.ok_or(io::ErrorKind::NotFound)?);
    Ok(Some(keeper))
}

#[cfg(not(unix))]
fn keeper(_: &mut Command) -> io::Result<Option<tokio::process::Child>> {
    Ok(None)
}

impl Deref for Child {
    type Target = tokio::process::Child;

    fn deref(&self) -> &Self::Target {
        &self.process
    }
}

impl DerefMut for Child {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.process
    }
}

/// Runs a program to its end. If it fails, the error holds the start of what it said.
pub(super) async fn output(
    command: Command,
    input: Vec<u8>,
    time: Duration,
) -> io::Result<Vec<u8>> {
    let mut child = Child::spawn(command)?;
    let (stdin, stdout, complaints) = (child.stdin.take(), child.stdout.take(), child.complaints());
    let feed = async move { stdin?.write_all(&input).await.ok() };
    let all =
        async { tokio::join!(feed, start_of(stdout, LONGEST_OUTPUT), complaints, child.wait()) };
    let (_, stdout, complaints, status) = tokio::time::timeout(time, all).await?;
    match status? {
        status if status.success() => stdout,
        status => Err(io::Error::other(format!("{} ({status})", complaints?))),
    }
}

/// Reads past the start too, or the writer would be held up.
async fn start_of(pipe: Option<impl AsyncRead + Unpin>, most: u64) -> io::Result<Vec<u8>> {
    let (mut pipe, mut start) = (pipe.ok_or(io::ErrorKind::BrokenPipe)?, Vec::new());
    (&mut pipe).take(most).read_to_end(&mut start).await?;
    tokio::io::copy(&mut pipe, &mut tokio::io::sink()).await.map(|_| start)
}
