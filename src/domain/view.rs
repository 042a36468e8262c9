//! What the manager gathers for people to read.

use super::{Binding, Budget, Choice, Day, Delivery, ModelRef, Run, Session, Usage, UserId};

#[derive(Clone, Debug)]
pub struct Details {
    pub session: Session,
    /// The run that was named, or else the latest.
    pub run: Option<Run>,
    /// For its next run.
    pub choice: Choice,
    pub binding: Option<Binding>,
    pub delivery: Delivery,
    /// By all its runs.
    pub spent: Usage,
}

#[derive(Clone, Debug)]
pub struct BindingView {
    pub binding: Binding,
    pub session: Session,
    pub spent: Usage,
}

#[derive(Clone, Debug)]
pub struct UsageView {
    pub day: Day,
    pub own: (Budget, Usage),
    /// For moderators.
    pub server: Option<ServerUsage>,
    /// For the owner.
    pub total: Option<(Budget, Usage)>,
}

#[derive(Clone, Debug)]
pub struct ServerUsage {
    pub today: (Budget, Usage),
    pub members: Vec<(UserId, Usage)>,
    pub models: Vec<(ModelRef, Usage)>,
    pub days: Vec<(Day, Usage)>,
}

#[derive(Clone, Debug)]
pub struct CardView {
    pub session: Session,
    /// Its latest.
    pub run: Run,
    /// Where the card stands.
    pub chat: super::ChatId,
    /// How many are ahead of it in the queue, if they are few.
    pub place: Option<usize>,
    pub tools: Vec<String>,
    pub descendants: Vec<super::Brief>,
    pub is_bound: bool,
    pub spent: Usage,
}

/// What one member can do in one chat.
#[derive(Clone, Copy, Debug)]
pub struct Abilities {
    pub in_server: bool,
    pub bind: bool,
    pub open_threads: bool,
    pub control_session: bool,
    pub control_binding: bool,
    pub compare: bool,
    pub schedule: bool,
    pub moderate: bool,
}
