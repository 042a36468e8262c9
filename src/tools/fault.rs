//! The ways in which a call can come to no result.

use super::Progress;
use crate::{domain::*, manager, text::refusals, workspace};

/// The first two go back to the model as the call's result.
pub(super) enum Fault {
    Error(String),
    Forbidden(String),
    Unapproved(ApprovalId),
    Store(crate::store::Error),
}

impl From<manager::Error> for Fault {
    fn from(error: manager::Error) -> Self {
        use Refusal::*;
        match error {
            manager::Error::Store(error) => Self::Store(error),
            manager::Error::Refused(UnknownTarget) => Self::Error(
                "You have no such sub-agent. Name one by its number, label or session key.".into(),
            ),
            manager::Error::Refused(
                refusal @ (UnknownAgent(_) | TooDeep | TooManyChildren(_) | TooManyBindings(_)
                | BindingsOff | ThreadSpawnsOff | NotYours | ModeratorsOnly | Sealed
                | NotSandboxed | AgentNotGranted),
            ) => Self::Forbidden(refusals::refusal(&refusal)),
            manager::Error::Refused(refusal) => Self::Error(refusals::refusal(&refusal)),
        }
    }
}

impl From<workspace::Error> for Fault {
    fn from(error: workspace::Error) -> Self {
        Self::Error(format!("That failed: {error}."))
    }
}

pub(super) type Result<T = Progress> = std::result::Result<T, Fault>;

pub(super) fn mend<T>(advice: &str) -> Result<T> {
    Err(Fault::Error(advice.to_owned()))
}
