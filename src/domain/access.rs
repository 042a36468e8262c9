//! What a member may do.

use super::{AgentId, Budget, MemberLimits, ModelRef, Patterns, Session, UserId};

/// What Discord's permissions let a member do in one chat. Each step includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Standing {
    Outside,
    Viewer,
    Moderator,
}

/// Whether a member, with that standing in the session's chat, may direct or stop it.
pub fn controls(member: UserId, standing: Standing, session: &Session) -> bool {
    match standing {
        Standing::Outside => false,
        Standing::Viewer => session.creator == Some(member),
        Standing::Moderator => true,
    }
}

/// What a server's entry gives to the members who hold a role.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Grant {
    pub tools: Patterns,
    pub agents: Patterns,
    pub models: Patterns,
    /// `limits.member`, with the grant's own values in place.
    pub limits: Option<MemberLimits>,
}

/// Tools and models that are kept from members unless a grant names them.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reserved {
    pub tools: Patterns,
    pub models: Patterns,
}

/// What one member may use in one server or DM.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Rights {
    Owner,
    Member { reserved: Reserved, grants: Vec<Grant>, base: MemberLimits },
}

impl Rights {
    fn granted(&self, names: impl Fn(&Grant) -> bool) -> bool {
        match self {
            Self::Owner => true,
            Self::Member { grants, .. } => grants.iter().any(names),
        }
    }

    pub fn has_tool(&self, tool: &str) -> bool {
        matches!(self, Self::Member { reserved, .. } if !reserved.tools.matches(tool) && !super::needs_grant(tool))
            || self.granted(|grant| grant.tools.matches(tool))
    }

    /// Whether they may have been granted a tool whose name starts so.
    pub fn may_have_granted(&self, prefix: &str) -> bool {
        self.granted(|grant| super::tools::may_match(&grant.tools.0, prefix))
    }

    pub fn has_model(&self, model: &ModelRef) -> bool {
        matches!(self, Self::Member { reserved, .. } if !reserved.models.matches(&model.0))
            || self.granted(|grant| grant.models.matches(&model.0))
    }

    pub fn was_granted_agent(&self, agent: &AgentId) -> bool {
        self.granted(|grant| grant.agents.matches(&agent.0))
    }

    /// Grants replace the base limits, and the most generous of them wins. A server's moderators
    /// can lower the base budget with `cap`.
    pub fn limits(&self, cap: Budget) -> MemberLimits {
        let Self::Member { grants, base, .. } = self else { return MemberLimits::default() };
        let granted = grants.iter().filter_map(|grant| grant.limits).reduce(|a, b| MemberLimits {
            messages_per_minute: higher(a.messages_per_minute, b.messages_per_minute),
            daily: Budget {
                tokens: higher(a.daily.tokens, b.daily.tokens),
                cost: higher(a.daily.cost, b.daily.cost),
            },
            bound_threads: higher(a.bound_threads, b.bound_threads),
            slots: higher(a.slots, b.slots),
        });
        let mut limits = granted.unwrap_or(*base);
        if limits.daily == base.daily {
            limits.daily = base.daily.capped(cap);
        }
        limits
    }
}

// `None` is no limit, and so higher than any.
fn higher<T: Ord>(a: Option<T>, b: Option<T>) -> Option<T> {
    Some(a?.max(b?))
}
