//! Discord's permission rules, as plain functions.

use std::collections::{BTreeSet, HashMap};

use serenity::all::{PermissionOverwrite, PermissionOverwriteType, Permissions};

use super::raw;
use crate::domain::*;

/// What a timed-out member keeps.
const WHILE_TIMED_OUT: Permissions =
    Permissions::VIEW_CHANNEL.union(Permissions::READ_MESSAGE_HISTORY);

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Subject {
    Role(RoleId),
    Member(UserId),
}

#[derive(Clone, Copy, Debug)]
pub struct Overwrite {
    subject: Subject,
    allow: Permissions,
    deny: Permissions,
}

impl Overwrite {
    pub fn new(from: &PermissionOverwrite) -> Option<Self> {
        let subject = match from.kind {
            PermissionOverwriteType::Role(role) => Subject::Role(RoleId(raw(role))),
            PermissionOverwriteType::Member(user) => Subject::Member(UserId(raw(user))),
            _ => return None,
        };
        Some(Self { subject, allow: from.allow, deny: from.deny })
    }
}

pub struct Roles {
    /// `@everyone`, which has the server's id.
    pub everyone: RoleId,
    pub owner: UserId,
    pub granted: HashMap<RoleId, Permissions>,
}

impl Roles {
    /// With no overwrites, these are the member's permissions in the server as a whole.
    pub fn permissions(
        &self,
        member: &Member,
        overwrites: &[Overwrite],
        now: Timestamp,
    ) -> Permissions {
        let roles = member.roles.iter().chain([&self.everyone]);
        let mut permissions: Permissions =
            roles.filter_map(|role| self.granted.get(role)).copied().collect();
        if member.id == self.owner || permissions.administrator() {
            return Permissions::all();
        }
        let layers: [&dyn Fn(Subject) -> bool; 3] = [
            &|subject| subject == Subject::Role(self.everyone),
            &|subject| matches!(subject, Subject::Role(role) if role != self.everyone && member.roles.contains(&role)),
            &|subject| subject == Subject::Member(member.id),
        ];
        for applies in layers {
            let layer = || overwrites.iter().filter(|overwrite| applies(overwrite.subject));
            permissions -= layer().map(|overwrite| overwrite.deny).collect();
            permissions |= layer().map(|overwrite| overwrite.allow).collect();
        }
        if member.timed_out_until.is_some_and(|until| until > now) {
            permissions &= WHILE_TIMED_OUT;
        }
        permissions
    }

    /// Whether whoever can view a channel with the overwrites `to` is sure to view one with `from`.
    pub fn reaches(&self, from: &[Overwrite], to: &[Overwrite]) -> bool {
        let view = Permissions::VIEW_CHANNEL;
        let about_viewing = |overwrites: &[Overwrite]| {
            let relevant = overwrites
                .iter()
                .filter(|overwrite| (overwrite.allow | overwrite.deny).contains(view));
            relevant
                .map(|overwrite| (overwrite.subject, overwrite.allow.contains(view)))
                .collect::<BTreeSet<_>>()
        };
        let (from, to) = (about_viewing(from), about_viewing(to));
        let everyone = Subject::Role(self.everyone);
        let open_to_all = from.contains(&(everyone, true))
            || self.granted.get(&self.everyone).is_some_and(|all| all.contains(view));
        let denies_no_more = from.iter().all(|&rule @ (_, allows)| allows || to.contains(&rule));
        let allows_no_less = to.iter().all(|&rule @ (_, allows)| !allows || from.contains(&rule));
        (open_to_all && from.iter().all(|&(_, allows)| allows))
            || (denies_no_more && allows_no_less)
    }

    /// Whether it reaches a channel that is opened to everyone.
    pub fn is_public(&self, overwrites: &[Overwrite]) -> bool {
        let (allow, deny) = (Permissions::VIEW_CHANNEL, Permissions::empty());
        self.reaches(
            overwrites,
            &[Overwrite { subject: Subject::Role(self.everyone), allow, deny }],
        )
    }
}
