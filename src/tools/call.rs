//! One call's surroundings, and what it must pass before it runs.

use super::{Fault, Nature, Result, mend, web::Web};
use crate::{
    domain::*,
    manager::{Actor, Manager, Step},
    text::{approvals, prompt},
    workspace::{File, Workspace},
};

#[derive(Clone, Copy)]
pub(super) struct Call<'a> {
    pub manager: &'a Manager,
    pub actor: Actor<'a>,
    pub step: &'a Step,
    pub web: &'a Web,
    /// The reply that holds the call.
    pub entry: EntryId,
    pub place: usize,
}

impl Call<'_> {
    /// **Invariant:** a call that acts is marked on the disk before it starts, and a marked one is
    /// never started. Tested by `a_command_never_runs_twice`.
    pub async fn clear(
        self,
        tool: &str,
        nature: Nature,
        concern: Option<Concern>,
        shown: impl FnOnce() -> (String, Option<String>),
    ) -> Result<()> {
        let Self { manager, step, entry, place, .. } = self;
        let listed = manager.config.tools.ask.matches(tool).then_some(Concern::Listed);
        if let Some(concern) = concern.or(listed) {
            let ((text, note), call) = (shown(), Source::Call(entry, place).to_string());
            let ask = Ask { call, tool: tool.to_owned(), concern, text, note };
            let approval = manager.ask(step, &ask).await?;
            let decision = approval.decision.ok_or(Fault::Unapproved(approval.id))?;
            if !decision.allows() {
                let outcome = approvals::outcome(decision);
                return Err(Fault::Forbidden(format!(
                    "{outcome}. The call needed a member's approval, and did not run. Do not try \
                     it another way."
                )));
            }
        }
        if nature == Nature::Acts && !manager.start_call(step, entry, place).await? {
            return mend(prompt::BROKEN_OFF);
        }
        Ok(())
    }

    pub async fn workspace(self) -> Result<Workspace> {
        Ok(self.manager.workspaces.open(&self.step.session).await?)
    }

    /// Writes a file, which is the requester's if it is new.
    pub async fn save(self, path: &str, text: String) -> Result<()> {
        let file = File { path: path.to_owned(), bytes: text.into_bytes() };
        let origin = (self.step.run.errand.requester, None);
        Ok(self.manager.save_file(&self.step.session, origin, file).await?)
    }
}
