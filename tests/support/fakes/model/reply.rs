//! What the model is to answer, and how that goes wrong.

use std::time::Duration;

use super::Gate;

/// Built step by step: `Reply::text("Half").wait(&gate).say(" and the rest")`.
#[derive(Clone, Debug, Default)]
pub struct Reply {
    pub(super) steps: Vec<Step>,
    pub(super) usage: Reported,
}

#[derive(Clone, Debug)]
pub(super) enum Step {
    Text(String),
    Reasoning(String),
    Call { name: String, arguments: String },
    Pause(Duration),
    Wait(Gate),
    Status { status: u16, retry_after: Option<Duration> },
    Cut,
    EndEarly,
    Overloaded,
}

/// `input` includes `cached`.
#[derive(Clone, Copy, Debug, Default)]
pub struct Usage {
    pub input: u64,
    pub output: u64,
    pub cached: u64,
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) enum Reported {
    #[default]
    Counted,
    Given(Usage),
    Nothing,
}

impl Reply {
    pub fn text(text: impl Into<String>) -> Self {
        Self::default().say(text)
    }

    /// The arguments go out as they print, so a string can carry broken JSON.
    pub fn call(name: &str, arguments: impl ToString) -> Self {
        Self::default().and_call(name, arguments)
    }

    pub fn reasoning(text: impl Into<String>) -> Self {
        Self::default().step(Step::Reasoning(text.into()))
    }

    pub fn chunks(chunks: impl IntoIterator<Item = impl Into<String>>, pause: Duration) -> Self {
        chunks.into_iter().fold(Self::default(), |reply, chunk| reply.say(chunk).pause(pause))
    }

    /// An error response instead of a stream.
    pub fn status(status: u16) -> Self {
        Self::default().step(Step::Status { status, retry_after: None })
    }

    pub fn retry_after(status: u16, wait: Duration) -> Self {
        Self::default().step(Step::Status { status, retry_after: Some(wait) })
    }

    /// One more chunk of text.
    pub fn say(self, text: impl Into<String>) -> Self {
        self.step(Step::Text(text.into()))
    }

    pub fn and_call(self, name: &str, arguments: impl ToString) -> Self {
        self.step(Step::Call { name: name.to_owned(), arguments: arguments.to_string() })
    }

    pub fn pause(self, pause: Duration) -> Self {
        self.step(Step::Pause(pause))
    }

    /// As a first step, this holds back the response's headers too.
    pub fn wait(self, gate: &Gate) -> Self {
        self.step(Step::Wait(gate.clone()))
    }

    /// Drops the connection.
    pub fn cut(self) -> Self {
        self.step(Step::Cut)
    }

    /// Ends the response in good order, but without the provider's end marker.
    pub fn end_early(self) -> Self {
        self.step(Step::EndEarly)
    }

    /// Ends with an error event inside the stream.
    pub fn overloaded(self) -> Self {
        self.step(Step::Overloaded)
    }

    pub fn tokens(self, input: u64, output: u64) -> Self {
        self.usage(Usage { input, output, cached: 0 })
    }

    pub fn usage(self, usage: Usage) -> Self {
        Self { usage: Reported::Given(usage), ..self }
    }

    pub fn no_usage(self) -> Self {
        Self { usage: Reported::Nothing, ..self }
    }

    /// Goes on with another reply, whose usage counts.
    pub fn then(mut self, next: impl Into<Reply>) -> Self {
        let next = next.into();
        self.steps.extend(next.steps);
        Self { usage: next.usage, ..self }
    }

    fn step(mut self, step: Step) -> Self {
        self.steps.push(step);
        self
    }

    pub(super) fn reported_usage(&self, input: u64) -> Option<Usage> {
        let bytes = self.steps.iter().map(|step| match step {
            Step::Text(text) | Step::Reasoning(text) | Step::Call { arguments: text, .. } => {
                text.len()
            }
            _ => 0,
        });
        match self.usage {
            Reported::Counted => {
                Some(Usage { input, output: bytes.sum::<usize>().div_ceil(4) as u64, cached: 0 })
            }
            Reported::Given(usage) => Some(usage),
            Reported::Nothing => None,
        }
    }
}

impl<Text: Into<String>> From<Text> for Reply {
    fn from(text: Text) -> Self {
        Self::text(text)
    }
}
