//! Questions on the terminal. Answers can also be piped in, one a line.

use std::io::{self, IsTerminal};

use anyhow::Context;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Asker {
    Person,
    Pipe,
    Nobody,
}

impl Asker {
    pub fn of_stdin() -> Self {
        if io::stdin().is_terminal() { Self::Person } else { Self::Pipe }
    }

    /// Nothing, for a blank answer or once a pipe is empty.
    fn line(self, question: &str) -> anyhow::Result<Option<String>> {
        if self == Self::Nobody {
            return Ok(None);
        }
        eprint!("{question}: ");
        let mut line = String::new();
        if io::stdin().read_line(&mut line)? == 0 && self == Self::Person {
            return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into());
        }
        if self == Self::Pipe {
            eprintln!();
        }
        Ok(Some(line.trim().to_owned()).filter(|line| !line.is_empty()))
    }

    /// What a flag has `given` is not asked for.
    pub fn text(
        self,
        given: Option<String>,
        question: &str,
        default: &str,
    ) -> anyhow::Result<String> {
        if let Some(given) = given {
            return Ok(given.trim().into());
        }
        let hint = if default.is_empty() { String::new() } else { format!(" [{default}]") };
        Ok(self.line(&format!("{question}{hint}"))?.unwrap_or_else(|| default.into()))
    }

    pub fn secret(self, question: &str, variable: &str) -> anyhow::Result<String> {
        let answer = match self {
            Self::Person => Some(rpassword::prompt_password(format!("{question} (hidden): "))?),
            Self::Pipe | Self::Nobody => self.line(question)?,
        };
        let answer = answer.filter(|answer| !answer.trim().is_empty());
        answer.with_context(|| format!("{variable} is needed. Paste it, or set that variable."))
    }

    /// Repeats a step that asks, until it works. A pipe gets one try, as its next line answers
    /// another question.
    pub async fn insist<T>(
        self,
        mut step: impl AsyncFnMut() -> anyhow::Result<T>,
    ) -> anyhow::Result<T> {
        loop {
            match step().await {
                Err(error) if self == Self::Person && !error.is::<io::Error>() => {
                    eprintln!("{error}\n");
                }
                outcome => return outcome,
            }
        }
    }
}
