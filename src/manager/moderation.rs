//! What a server's moderators do. Each method takes a pass for [`super::Entrance::Moderate`].

use super::{Manager, Pass, Result};
use crate::{domain::*, text::notices};

/// As typed. What is not given stays as it is.
#[derive(Clone, Debug, Default)]
pub struct DefaultsChange {
    pub idle: Option<String>,
    pub max_age: Option<String>,
    pub member_tokens: Option<String>,
    pub member_cost: Option<String>,
}

/// Goes back to the config's value.
const DEFAULT: &str = "default";

impl Manager {
    /// Ends one thread's binding, or all that a member holds. Gives how many.
    pub async fn release(
        &self,
        pass: &Pass,
        thread: Option<ChatId>,
        holder: Option<UserId>,
    ) -> Result<usize> {
        let scope = pass.caller.scope();
        let holder = holder.filter(|_| thread.is_none());
        let thread = thread.unwrap_or(pass.caller.chat.id);
        if holder.is_none() {
            let (_, session) = self.bound_in(thread).await?;
            if self.viewer(&pass.caller).standing(&session.home).await == Standing::Outside {
                return Err(Refusal::NotBound.into());
            }
        }
        let mut work = self.begin(scope).await?;
        let bindings = match holder {
            Some(holder) => work.db.bindings_held_by(scope, holder).await?,
            None => vec![work.db.binding_in(thread).await?.ok_or(Refusal::NotBound)?],
        };
        for binding in &bindings {
            work.release(binding, &pass.caller).await?;
        }
        work.commit().await.map(|()| bindings.len())
    }

    /// Shows the server's defaults, after changing those that are given.
    pub async fn server_defaults(
        &self,
        pass: &Pass,
        change: DefaultsChange,
    ) -> Result<(BindingLimits, Budget)> {
        let (caller, configured) = (&pass.caller, self.config.limits.member);
        let mut work = self.begin(caller.scope()).await?;
        let mut settings = work.db.settings(caller.scope()).await?;
        let before = settings;
        let span = |typed: &str| typed.parse().map_err(Refusal::BadSpan);
        apply(&mut settings.idle, change.idle, span)?;
        apply(&mut settings.max_age, change.max_age, span)?;
        apply(&mut settings.member_tokens, change.member_tokens, |typed| {
            at_most(parse_tokens(typed).ok_or(Refusal::BadBudget)?, configured.daily.tokens)
        })?;
        apply(&mut settings.member_cost, change.member_cost, |typed| {
            if self.config.models.iter().any(|model| model.price.is_none()) {
                return Err(Refusal::Unpriced);
            }
            at_most(parse_dollars(typed).ok_or(Refusal::BadBudget)?, configured.daily.cost)
        })?;
        let limits = self.binding_defaults(caller.scope(), &settings);
        let budget = configured.daily.capped(settings.member_cap());
        if settings != before {
            work.db.save_settings(caller.scope(), &settings).await?;
            work.db.forget_told(caller.scope()).await?;
            work.audit(caller, Action::changed("defaults", notices::defaults(limits, budget)))
                .await?;
        }
        work.commit().await.map(|()| (limits, budget))
    }

    /// Also stops whatever is working for them.
    pub async fn block(&self, pass: &Pass, member: UserId) -> Result<()> {
        if self.is_owner(member) || member == pass.caller.id() {
            return Err(Refusal::CannotBlock.into());
        }
        let mut work = self.begin(pass.caller.scope()).await?;
        work.db.set_blocked(work.scope, member, Some(work.now)).await?;
        work.stop_member(member).await?;
        work.audit(&pass.caller, Action::Blocked(member)).await?;
        work.commit().await
    }

    pub async fn unblock(&self, pass: &Pass, member: UserId) -> Result<()> {
        let mut work = self.begin(pass.caller.scope()).await?;
        work.db.set_blocked(work.scope, member, None).await?;
        work.audit(&pass.caller, Action::Unblocked(member)).await?;
        work.commit().await
    }

    /// New work is refused, and runs stop before their next model call until the server resumes.
    pub async fn pause(&self, pass: &Pass) -> Result<()> {
        let now = self.clock.now();
        self.change_settings(pass, Action::Paused, |settings| {
            settings.paused_at = settings.paused_at.or(Some(now))
        })
        .await
    }

    pub async fn resume(&self, pass: &Pass) -> Result<()> {
        self.change_settings(pass, Action::Resumed, |settings| settings.paused_at = None).await
    }

    pub async fn mirror_audit(&self, pass: &Pass, chat: Option<ChatId>) -> Result<()> {
        let action = Action::changed("audit mirror", notices::mirror(chat));
        self.change_settings(pass, action, |settings| settings.audit_chat = chat).await
    }

    async fn change_settings(
        &self,
        pass: &Pass,
        action: Action,
        change: impl FnOnce(&mut ServerSettings),
    ) -> Result<()> {
        let mut work = self.begin(pass.caller.scope()).await?;
        let before = work.db.settings(work.scope).await?;
        let mut settings = before;
        change(&mut settings);
        if settings == before {
            return Err(Refusal::AlreadyDone.into());
        }
        work.db.save_settings(work.scope, &settings).await?;
        if action == Action::Paused {
            work.interrupt_harnesses().await?;
        }
        if action == Action::Resumed {
            work.db.forget_told(work.scope).await?;
            for run in work.db.active_runs_in(work.scope).await? {
                if run.status == Status::Queued {
                    work.enqueue(run).await?;
                }
            }
        }
        work.audit(&pass.caller, action).await?;
        work.commit().await
    }
}

fn apply<T>(
    setting: &mut Option<T>,
    typed: Option<String>,
    parse: impl FnOnce(&str) -> std::result::Result<T, Refusal>,
) -> Result<()> {
    match typed.as_deref().map(str::trim) {
        None => {}
        Some(typed) if typed.eq_ignore_ascii_case(DEFAULT) => *setting = None,
        Some(typed) => *setting = Some(parse(typed)?),
    }
    Ok(())
}

fn at_most<T: Ord>(wanted: T, configured: Option<T>) -> std::result::Result<T, Refusal> {
    if configured.is_some_and(|most| wanted > most) { Err(Refusal::NotLower) } else { Ok(wanted) }
}
