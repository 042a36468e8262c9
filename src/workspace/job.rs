//! A running command, and the watch that keeps it within its caps.

use std::{fs, io, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::{
    io::{AsyncRead, AsyncReadExt},
    process::Command,
    sync::watch,
    time::{Instant, sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use super::{Child, Workspace, blocking};
use crate::config::Exec;

/// Of output that no one has read.
const MOST_OUTPUT: usize = 2 << 20;
const CHECK_EVERY: Duration = Duration::from_millis(200);
/// Measuring a large workspace is slow, and takes at most this part of the time.
const MEASURING_SHARE: u32 = 10;
/// A process that has left the group can hold the pipes open.
const LAST_OUTPUT_TIME: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Ending {
    #[strum(to_string = "exit code {0}")]
    Exited(i32),
    #[strum(to_string = "killed")]
    Killed,
    #[strum(to_string = "stopped: it ran out of time")]
    Time,
    #[strum(to_string = "stopped: it used too much memory")]
    Memory,
    #[strum(to_string = "stopped: it started too many processes")]
    Processes,
    #[strum(to_string = "stopped: it wrote too much output")]
    Output,
    #[strum(to_string = "stopped: it filled the workspace's quota")]
    Quota,
}

pub(super) struct Caps {
    pub exec: Exec,
    pub time: Option<Duration>,
    /// By the workspace, before the command.
    pub used: u64,
}

type Unread = Arc<Mutex<Vec<u8>>>;

pub struct Job {
    /// Random, so that one from before a restart names nothing.
    pub id: String,
    pub script: String,
    unread: Unread,
    ending: watch::Receiver<Option<Ending>>,
    stop: CancellationToken,
}

impl Job {
    pub(super) fn start(
        mut command: Command,
        script: &str,
        workspace: Workspace,
        caps: Caps,
    ) -> io::Result<Self> {
        command.stdin(std::process::Stdio::null());
        let child = Child::spawn(command)?;
        let (unread, stop) = (Unread::default(), CancellationToken::new());
        let (ended, ending) = watch::channel(None);
        let attended = attend(child, workspace, caps, unread.clone(), stop.clone());
        tokio::spawn(async move { ended.send(Some(attended.await)) });
        let id = format!("{:06x}", fastrand::u32(..1 << 24));
        Ok(Self { id, script: script.to_owned(), unread, ending, stop })
    }

    pub fn ending(&self) -> Option<Ending> {
        *self.ending.borrow()
    }

    pub async fn ended(&self) -> Ending {
        let ending = self.ending.clone().wait_for(Option::is_some).await.ok().and_then(|end| *end);
        ending.unwrap_or(Ending::Killed)
    }

    /// What it has written since the last call.
    pub fn take_output(&self) -> String {
        String::from_utf8_lossy(&std::mem::take(&mut *self.unread.lock())).into_owned()
    }

    pub fn stop(&self) {
        self.stop.cancel();
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        self.stop();
    }
}

async fn attend(
    mut child: Child,
    workspace: Workspace,
    caps: Caps,
    unread: Unread,
    stop: CancellationToken,
) -> Ending {
    let (stdout, stderr, flooded) = (child.stdout.take(), child.stderr.take(), stop.child_token());
    let collected = tokio::spawn({
        let flooded = flooded.clone();
        async move {
            tokio::join!(collect(stdout, &unread, &flooded), collect(stderr, &unread, &flooded))
        }
    });
    let process = child.id();
    let ending = tokio::select! {
        biased;
        () = stop.cancelled() => Ending::Killed,
        () = flooded.cancelled() => Ending::Output,
        status = child.wait() => status.ok().and_then(|status| status.code()).map_or(Ending::Killed, Ending::Exited),
        () = sleep(caps.time.unwrap_or(Duration::MAX)) => Ending::Time,
        ending = outgrown(process, caps.exec) => ending,
        () = filled(&workspace, caps.used) => Ending::Quota,
    };
    drop(child);
    let collecting = collected.abort_handle();
    timeout(LAST_OUTPUT_TIME, collected).await.ok();
    collecting.abort();
    ending
}

async fn collect(
    pipe: Option<impl AsyncRead + Unpin>,
    unread: &Unread,
    flooded: &CancellationToken,
) {
    let (Some(mut pipe), mut chunk) = (pipe, vec![0; 16 << 10]) else { return };
    while let Ok(length @ 1..) = pipe.read(&mut chunk).await {
        let mut unread = unread.lock();
        if unread.len() + length > MOST_OUTPUT {
            return flooded.cancel();
        }
        unread.extend(&chunk[..length]);
    }
}

/// A command may start in a full workspace, as it may be the one that makes room.
async fn filled(workspace: &Workspace, mut least_used: u64) {
    let mut pause = CHECK_EVERY;
    loop {
        sleep(pause).await;
        let began = Instant::now();
        let used = workspace.usage().await;
        if used > least_used.max(workspace.quota) {
            return;
        }
        least_used = least_used.min(used);
        pause = CHECK_EVERY.max(began.elapsed() * MEASURING_SHARE);
    }
}

/// The system's own limits hold for each process's memory and not for the sum, and do not bind root
/// to a number of processes.
async fn outgrown(process: Option<u32>, caps: Exec) -> Ending {
    loop {
        sleep(CHECK_EVERY).await;
        if let Ok(Some(ending)) = blocking(move || Ok(measure(process, caps))).await {
            return ending;
        }
    }
}

/// Finds nothing on a system without Linux's `/proc`.
fn measure(process: Option<u32>, caps: Exec) -> Option<Ending> {
    let (mut waiting, mut count, mut bytes) = (Vec::from_iter(process), 0, 0);
    while let Some(process) = waiting.pop() {
        let status = fs::read_to_string(format!("/proc/{process}/status")).unwrap_or_default();
        let own = status.lines().filter_map(|line| {
            let size = line.strip_prefix("RssAnon:").or(line.strip_prefix("RssShmem:"))?;
            size.trim_end_matches("kB").trim().parse::<u64>().ok()
        });
        (count, bytes) = (count + 1, bytes + own.sum::<u64>() * 1024);
        if count > caps.processes {
            return Some(Ending::Processes);
        }
        for thread in fs::read_dir(format!("/proc/{process}/task")).into_iter().flatten().flatten()
        {
            let children = fs::read_to_string(thread.path().join("children")).unwrap_or_default();
            waiting.extend(children.split_whitespace().filter_map(|id| id.parse::<u32>().ok()));
        }
    }
    (bytes > caps.memory).then_some(Ending::Memory)
}
