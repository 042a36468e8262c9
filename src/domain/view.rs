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
