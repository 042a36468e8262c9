//! Starting a harness's program.
//!
//! Harnesses run their commands in process groups of their own, which killing ours would miss. So
//! where bubblewrap works, a harness gets its own process namespace, which ends as a whole. That is
//! no sandbox: it keeps the files and the network of the bot's user.

use std::path::PathBuf;

use tokio::sync::OnceCell;

use super::Attempt;
use crate::{
    config::Program,
    domain::HarnessFault,
    workspace::{Child, program},
};

/// Bubblewrap sets `PWD`, which the entry did not list.
const OWN_PROCESSES: [&str; 10] =
    ["--dev-bind", "/", "/", "--unshare-pid", "--proc", "/proc", "--", "/usr/bin/env", "-u", "PWD"];

pub async fn launch(entry: &Program) -> Attempt<Child> {
    let missing = |cause: &dyn std::fmt::Display| {
        tracing::error!(command = %entry.command.display(), %cause, "a coding agent cannot be run");
        HarnessFault::Missing
    };
    let command = PathBuf::from(program(&entry.command).as_std().get_program());
    if !command.is_absolute() || !command.is_file() {
        return Err(missing(&"there is no such program"));
    }
    let mut entry = entry.clone();
    if has_namespaces().await {
        let before = OWN_PROCESSES.map(str::to_owned).into_iter();
        entry.args.splice(..0, before.chain([command.display().to_string()]));
        entry.command = "bwrap".into();
    }
    Child::launch(&entry).map_err(|error| missing(&error))
}

async fn has_namespaces() -> bool {
    static WORKS: OnceCell<bool> = OnceCell::const_new();
    let probe = async || {
        let tried = program("bwrap").args(OWN_PROCESSES).arg("true").output().await;
        let works = tried.is_ok_and(|output| output.status.success());
        if !works {
            tracing::warn!(
                "without bubblewrap, a command that a coding agent detaches can outlive it"
            );
        }
        works
    };
    *WORKS.get_or_init(probe).await
}
