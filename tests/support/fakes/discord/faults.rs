//! Failures on demand, and rate limits.

use std::collections::HashMap;
use std::time::{Duration, Instant, SystemTime, UNIX_EPOCH};

use axum::http::Method;

use super::{Call, Gate, World};

#[derive(Clone, Debug)]
pub enum Fault {
    /// Answers with this HTTP status and Discord error code. The call has no effect.
    Refuse(u16, u32),
    /// Answers 429, with this time to wait.
    RateLimit(Duration),
    /// The call takes effect, and the connection drops.
    LoseReply,
    /// The call takes effect once released, even if its sender is gone by then.
    Hold(Gate),
    /// The call takes effect, and its reply waits.
    HoldReply(Gate),
}

type Injector = Box<dyn FnMut(&Call) -> Option<Fault> + Send>;

#[derive(Default)]
pub(super) struct Faults {
    injectors: Vec<Injector>,
    /// When each bucket refills, and how many calls it has had.
    buckets: HashMap<(Method, String), (Instant, u32)>,
}

pub(super) type Headers = Vec<(&'static str, String)>;

impl World {
    /// Asks `decide` about every call from now on. Later injectors are asked first.
    pub fn inject(&mut self, decide: impl FnMut(&Call) -> Option<Fault> + Send + 'static) {
        self.faults.injectors.push(Box::new(decide));
    }

    /// Fails the next call that `matches`.
    pub fn fail_once(&mut self, matches: impl Fn(&Call) -> bool + Send + 'static, fault: Fault) {
        let mut fault = Some(fault);
        self.inject(move |call| fault.take_if(|_| matches(call)));
    }

    pub fn clear_faults(&mut self) {
        self.faults.injectors.clear();
    }

    /// What goes wrong with a call, if anything, and its rate-limit headers.
    pub(super) fn fate(&mut self, call: &Call) -> (Option<Fault>, Headers) {
        let (limited, headers) = self.take_from_bucket(call).unwrap_or_default();
        let mut injectors = self.faults.injectors.iter_mut().rev();
        (limited.or_else(|| injectors.find_map(|decide| decide(call))), headers)
    }

    fn take_from_bucket(&mut self, call: &Call) -> Option<(Option<Fault>, Headers)> {
        let limit = self.settings.writes_per_5s.filter(|_| call.is_post() || call.is_edit())?;
        let now = Instant::now();
        let key = (call.method.clone(), call.chat()?.to_string());
        let (refill, used) = self.faults.buckets.entry(key).or_insert((now, 0));
        if *refill <= now {
            (*refill, *used) = (now + Duration::from_secs(5), 0);
        }
        *used += 1;
        // Rounded up, so that a client that waits exactly this long is not early.
        let wait = *refill - now + Duration::from_millis(1);
        let reset = (SystemTime::now() + wait).duration_since(UNIX_EPOCH).unwrap_or_default();
        let headers = vec![
            ("x-ratelimit-bucket", format!("{}-messages", call.method)),
            ("x-ratelimit-limit", limit.to_string()),
            ("x-ratelimit-remaining", limit.saturating_sub(*used).to_string()),
            ("x-ratelimit-reset", format!("{:.3}", reset.as_secs_f64())),
            ("x-ratelimit-reset-after", format!("{:.3}", wait.as_secs_f64())),
        ];
        Some(((*used > limit).then_some(Fault::RateLimit(wait)), headers))
    }
}
