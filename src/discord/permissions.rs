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

#[cfg(test)]
mod tests {
    use std::num::NonZeroU64;

    use super::*;

    const fn id(number: u64) -> NonZeroU64 {
        NonZeroU64::MIN.saturating_add(number)
    }

    const VIEW: Permissions = Permissions::VIEW_CHANNEL;
    const NOW: Timestamp = Timestamp(1000);
    const ALL: Subject = Subject::Role(RoleId(id(0)));
    const RED: Subject = Subject::Role(RoleId(id(1)));
    const BLUE: Subject = Subject::Role(RoleId(id(2)));
    const ADMIN: Subject = Subject::Role(RoleId(id(3)));
    const ANN: Subject = Subject::Member(UserId(id(10)));
    const OTHER: Subject = Subject::Member(UserId(id(11)));
    const OWNER: Subject = Subject::Member(UserId(id(12)));

    /// Red may view and manage threads, and blue gives nothing.
    fn server(everyone: Permissions) -> Roles {
        let granted = [
            (0, everyone),
            (1, VIEW | Permissions::MANAGE_THREADS),
            (3, Permissions::ADMINISTRATOR),
        ];
        let granted = granted.map(|(role, permissions)| (RoleId(id(role)), permissions)).into();
        Roles { everyone: RoleId(id(0)), owner: UserId(id(12)), granted }
    }

    /// Ann, unless another member is named.
    fn member(subjects: &[Subject]) -> Member {
        let mut member = Member {
            id: UserId(id(10)),
            name: String::new(),
            roles: Vec::new(),
            timed_out_until: None,
        };
        for subject in subjects {
            match *subject {
                Subject::Role(role) => member.roles.push(role),
                Subject::Member(user) => member.id = user,
            }
        }
        member
    }

    fn allow(subject: Subject) -> Overwrite {
        Overwrite { subject, allow: VIEW, deny: Permissions::empty() }
    }

    fn deny(subject: Subject) -> Overwrite {
        Overwrite { subject, allow: Permissions::empty(), deny: VIEW }
    }

    #[test]
    fn overwrites_apply_for_everyone_then_roles_then_the_member() {
        let cases: [(&[Subject], &[Overwrite], bool); 13] = [
            (&[], &[], true),
            (&[], &[deny(ALL)], false),
            (&[RED], &[deny(ALL)], false),
            (&[BLUE], &[allow(BLUE), deny(ALL)], true),
            (&[], &[allow(BLUE), deny(ALL)], false),
            (&[BLUE], &[deny(BLUE), allow(ALL)], false),
            (&[RED, BLUE], &[allow(BLUE), deny(RED)], true),
            (&[BLUE], &[deny(ANN), allow(BLUE)], false),
            (&[BLUE], &[allow(ANN), deny(BLUE), deny(ALL)], true),
            (&[], &[deny(OTHER)], true),
            (&[ALL, BLUE], &[allow(ALL), deny(BLUE)], false),
            (&[ADMIN], &[deny(ALL), deny(ADMIN), deny(ANN)], true),
            (&[OWNER], &[deny(ALL), deny(OWNER)], true),
        ];
        for (who, overwrites, views) in cases {
            let found = server(VIEW).permissions(&member(who), overwrites, NOW);
            assert_eq!(found.view_channel(), views, "{who:?} under {overwrites:?}");
        }
    }

    #[test]
    fn a_timeout_leaves_only_reading_until_it_ends() {
        for (role, until, moderates) in [(RED, 1001, false), (RED, 1000, true), (ADMIN, 1001, true)]
        {
            let member = Member { timed_out_until: Some(Timestamp(until)), ..member(&[role]) };
            let found = server(Permissions::empty()).permissions(&member, &[], NOW);
            assert_eq!((found.view_channel(), found.manage_threads()), (true, moderates));
        }
    }

    #[test]
    fn a_channel_reaches_those_with_no_further_readers() {
        let staff = [deny(ALL), allow(RED)];
        let muted = Overwrite { deny: Permissions::SEND_MESSAGES, ..deny(BLUE) };
        let cases: [(&[Overwrite], &[Overwrite], bool); 8] = [
            (&[], &[], true),
            (&[], &staff, true),
            (&[muted], &[], true),
            (&staff, &staff, true),
            (&staff, &[deny(ALL)], true),
            (&staff, &[], false),
            (&staff, &[deny(ALL), allow(RED), allow(ANN)], false),
            (&[deny(ANN)], &staff, false),
        ];
        for (from, to, reaches) in cases {
            assert_eq!(server(VIEW).reaches(from, to), reaches, "{from:?} to {to:?}");
        }
    }

    #[test]
    fn no_reader_is_ever_added_where_a_channel_is_said_to_reach() {
        let channels = [ALL, RED, BLUE, ANN].into_iter().fold(vec![Vec::new()], |all, subject| {
            let rules = [vec![], vec![allow(subject)], vec![deny(subject)]];
            let each = all.iter().flat_map(|old| rules.iter().map(|new| [&old[..], new].concat()));
            each.collect()
        });
        let roles: [&[Subject]; 4] = [&[], &[RED], &[BLUE], &[RED, BLUE]];
        let members = [ANN, OTHER].map(|who| roles.map(|held| member(&[held, &[who]].concat())));
        for server in [server(VIEW), server(Permissions::empty())] {
            let pairs = channels.iter().flat_map(|from| channels.iter().map(move |to| (from, to)));
            for (from, to) in pairs.filter(|(from, to)| server.reaches(from, to)) {
                for member in members.as_flattened() {
                    let views = |channel| server.permissions(member, channel, NOW).view_channel();
                    assert!(views(from) || !views(to), "{member:?}: {from:?} to {to:?}");
                }
            }
        }
    }
}
