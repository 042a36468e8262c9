//! Who runs next. Each lane has a number of slots, in which requesters take turns.
//!
//! The queues only mirror the `queued` rows. A ticket for a run that has since ended, or that has
//! another ticket, finds nothing to claim and frees its slot.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
};

use parking_lot::Mutex;
use tokio::sync::{Notify, watch};

use super::{Manager, Result};
use crate::{config::Config, domain::*, store::Db};

const MODELS_LANE_SLOTS: u32 = 20;

#[derive(Clone, Copy, Debug)]
pub(super) struct Ticket {
    pub run: RunId,
    session: SessionId,
    pub scope: Scope,
    lane: Lane,
    pub requester: UserId,
    /// The most slots that its requester may hold.
    share: Option<u32>,
    alone: bool,
}

#[derive(Default)]
struct Queue {
    slots: Option<u32>,
    taken: u32,
    held: HashMap<UserId, u32>,
    turns: VecDeque<(UserId, VecDeque<Ticket>)>,
}

impl Queue {
    fn push(&mut self, ticket: Ticket) {
        match self.turns.iter_mut().find(|(requester, _)| *requester == ticket.requester) {
            Some((_, tickets)) => tickets.push_back(ticket),
            None => self.turns.push_back((ticket.requester, VecDeque::from([ticket]))),
        }
    }

    fn pop(&mut self) -> Option<Ticket> {
        if self.slots.is_some_and(|slots| self.taken >= slots) {
            return None;
        }
        // Whoever holds the fewest slots goes first, and among those whoever has waited longest.
        let (place, _) = (self.turns.iter().enumerate())
            .filter_map(|(place, (requester, tickets))| {
                let held = self.held.get(requester).copied().unwrap_or(0);
                tickets.front()?.share.is_none_or(|share| held < share).then_some((place, held))
            })
            .min_by_key(|&(_, held)| held)?;
        let (requester, mut tickets) = self.turns.remove(place)?;
        let ticket = tickets.pop_front();
        if !tickets.is_empty() {
            self.turns.push_back((requester, tickets));
        }
        ticket
    }
}

#[derive(Default)]
struct State {
    queues: HashMap<Lane, Queue>,
    /// Runs that may be what crashes the bot.
    suspects: VecDeque<Ticket>,
    running_alone: Option<RunId>,
    interrupts: HashMap<RunId, watch::Sender<()>>,
}

impl State {
    fn pop(&mut self) -> Option<Ticket> {
        let ticket = if self.running_alone.is_some() {
            return None;
        } else if self.suspects.is_empty() {
            self.queues.values_mut().find_map(Queue::pop)?
        } else if self.queues.values().all(|queue| queue.taken == 0) {
            let suspect = self.suspects.pop_front()?;
            self.running_alone = Some(suspect.run);
            suspect
        } else {
            return None;
        };
        let queue = self.queues.entry(ticket.lane).or_default();
        queue.taken += 1;
        *queue.held.entry(ticket.requester).or_default() += 1;
        Some(ticket)
    }
}

pub(super) struct Lanes {
    state: Mutex<State>,
    changed: Notify,
}

impl Lanes {
    pub fn new(config: &Config) -> Self {
        let queues = [
            (Lane::Main, config.runs.max_concurrent),
            (Lane::Subagent, config.subagents.max_concurrent),
            (Lane::Models, Some(MODELS_LANE_SLOTS)),
        ];
        let queues = queues.map(|(lane, slots)| (lane, Queue { slots, ..Queue::default() })).into();
        Self { state: Mutex::new(State { queues, ..State::default() }), changed: Notify::new() }
    }

    pub fn enqueue(&self, ticket: Ticket) {
        let mut state = self.state.lock();
        if ticket.alone {
            state.suspects.push_back(ticket);
        } else {
            state.queues.entry(ticket.lane).or_default().push(ticket);
        }
        self.changed.notify_one();
    }

    /// The sub-agents that are likely to start next, if requesters go on taking turns.
    pub fn first_in_line(&self, count: usize) -> Vec<SessionId> {
        let state = self.state.lock();
        let turns = state.queues.get(&Lane::Subagent).into_iter().flat_map(|queue| &queue.turns);
        let rounds = (0..count)
            .flat_map(|round| turns.clone().filter_map(move |(_, tickets)| tickets.get(round)));
        rounds.take(count).map(|ticket| ticket.session).collect()
    }

    /// Whether a run that is queued now is likely to wait.
    pub fn is_crowded(&self, lane: Lane, requester: UserId, share: Option<u32>) -> bool {
        self.state.lock().queues.get(&lane).is_some_and(|queue| {
            let held = queue.held.get(&requester).copied().filter(|_| lane == Lane::Subagent);
            queue.slots.is_some_and(|slots| queue.taken >= slots)
                || held.zip(share).is_some_and(|(held, share)| held >= share)
        })
    }

    pub fn interrupt(&self, run: RunId) {
        if let Some(interrupt) = self.state.lock().interrupts.get(&run) {
            interrupt.send_replace(());
        }
    }
}

/// The right to drive one run. Dropping it frees the slot.
pub struct Slot {
    pub(super) ticket: Ticket,
    lanes: Arc<Lanes>,
    /// Set once the run has been claimed.
    interrupts: Option<watch::Receiver<()>>,
}

impl Slot {
    pub fn run(&self) -> RunId {
        self.ticket.run
    }

    /// Resolves when the run has been ended or steered since its step began.
    pub async fn interrupted(&self) {
        if let Some(mut interrupts) = self.interrupts.clone() {
            interrupts.changed().await.ok();
        }
    }

    pub(super) fn has_claimed(&self) -> bool {
        self.interrupts.is_some()
    }

    /// Forgets earlier interruptions, which the step that is beginning has taken into account.
    pub(super) fn begin_step(&mut self) {
        let (sender, receiver) = watch::channel(());
        self.lanes.state.lock().interrupts.insert(self.ticket.run, sender);
        self.interrupts = Some(receiver);
    }

    /// The run has got past the step at which the crashes found it.
    pub(super) fn allow_company(&self) {
        if self.lanes.state.lock().running_alone.take_if(|run| *run == self.ticket.run).is_some() {
            self.lanes.changed.notify_one();
        }
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.allow_company();
        let Ticket { run, lane, requester, .. } = self.ticket;
        let mut state = self.lanes.state.lock();
        // A run that waited and was woken at once may be in its next slot already.
        if self.interrupts.as_ref().is_some_and(|own| own.has_changed().is_ok()) {
            state.interrupts.remove(&run);
        }
        let queue = state.queues.entry(lane).or_default();
        queue.taken -= 1;
        if let Some(held) = queue.held.remove(&requester).filter(|&held| held > 1) {
            queue.held.insert(requester, held - 1);
        }
        self.lanes.changed.notify_one();
    }
}

impl Manager {
    /// Waits for a queued run's turn.
    pub async fn next_slot(&self) -> Slot {
        loop {
            if let Some(slot) = self.free_slot() {
                return slot;
            }
            self.lanes.changed.notified().await;
        }
    }

    pub fn free_slot(&self) -> Option<Slot> {
        let ticket = self.lanes.state.lock().pop()?;
        Some(Slot { ticket, lanes: self.lanes.clone(), interrupts: None })
    }

    pub(super) async fn ticket(&self, db: &mut Db, run: &Run) -> Result<Ticket> {
        let share = match run.lane {
            Lane::Subagent => {
                let task = db.task(run.errand.task).await?;
                self.rights(&task.caller).limits(Budget::default()).slots
            }
            Lane::Main | Lane::Models => None,
        };
        let alone = run.crashes >= CRASHES_BEFORE_ALONE;
        Ok(Ticket {
            run: run.id,
            session: run.session,
            scope: run.scope,
            lane: run.lane,
            requester: run.errand.requester,
            share,
            alone,
        })
    }
}
