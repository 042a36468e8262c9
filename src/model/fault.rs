//! What a provider's error means for the run.

use std::{error::Error, time::Duration};

use rig_core::{ProviderError, ProviderResponseError, http_client};
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;

use super::{CallError, transport::Broken};
use crate::domain::ModelFault;

// Providers share no codes for these, so their words have to do. All are in small letters.
const OVERFLOW: &[&str] = &[
    "context_length_exceeded",
    "context length",
    "context window",
    "context_window_exceeded",
    "context limit",
    "context size",
    "exceed_context_size",
    "maximum model length",
    "maximum prompt length",
    "prompt is too long",
    "prompt too long",
    "input is too long",
    "input token count",
];
const KEY: &[&str] = &[
    "api_key_invalid",
    "api key not valid",
    "api usage limits",
    "authentication_error",
    "credit balance",
    "credits are depleted",
    "insufficient_quota",
    "invalid_api_key",
    "spend_limit",
];
const FILTERED: &[&str] = &["content_filter", "content_policy", "flagged"];
const RATE_LIMITED: &[&str] = &["rate_limit", "rate limit", "resource_exhausted"];
const REJECTED: &[&str] = &["invalid_request", "invalid_argument", "not_found"];

impl CallError {
    pub(super) fn unsent(fault: ModelFault, detail: String) -> Self {
        Self { fault, retry_after: None, detail, free: true }
    }

    /// A server's words can be long, and can repeat the key that it was sent.
    pub(super) fn fit_for_log(mut self, key: Option<&SecretString>) -> Self {
        const LONGEST_DETAIL: usize = 600;
        if let Some(key) = key {
            self.detail = self.detail.replace(key.expose_secret(), "[key]");
        }
        self.detail.truncate(self.detail.floor_char_boundary(LONGEST_DETAIL));
        self.detail = self.detail.replace(char::is_control, " ");
        self
    }
}

pub fn classify(error: &ProviderError) -> CallError {
    if let Some(response) = error.provider_response() {
        return answered(response);
    }
    let broken = match error {
        ProviderError::Http(http) => match &**http {
            http_client::Error::Instance(inner) => inner.downcast_ref::<Broken>(),
            _ => None,
        },
        _ => None,
    };
    let detail = broken.map_or_else(|| error.to_string(), |broken| with_causes(broken));
    let (fault, free) = match (error, broken) {
        (_, Some(Broken::Unreached(_))) => (ModelFault::Unavailable, true),
        (_, Some(Broken::Endless)) => (ModelFault::Rejected, false),
        (_, Some(_)) | (ProviderError::Truncated, _) => (ModelFault::Cut, false),
        (
            ProviderError::Request(_) | ProviderError::Url(_) | ProviderError::UnsupportedOption(_),
            _,
        ) => (ModelFault::Rejected, true),
        _ => (fault(None, &detail), false),
    };
    CallError { fault, retry_after: None, detail, free }
}

fn with_causes(error: &(dyn Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |&error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

fn answered(response: &ProviderResponseError) -> CallError {
    let body: Value = serde_json::from_str(&response.body).unwrap_or_default();
    let status = response.status.filter(|status| !status.is_success());
    // Inside a stream, some providers give the status that the error would have had.
    let in_body = body["error"]["code"].as_u64().and_then(|code| u16::try_from(code).ok());
    let code = status.map(|status| status.as_u16()).or(in_body);
    let place = status.map_or("in the stream".into(), |status| format!("HTTP {}", status.as_u16()));
    // OpenAI's `response.failed` repeats the request, whose words must not be taken for the error's.
    let error = Some(&body["response"]["error"]).filter(|error| error.is_object());
    let words = error.map_or_else(|| response.body.clone(), Value::to_string);
    CallError {
        fault: if response.refusal { ModelFault::Filtered } else { fault(code, &words) },
        retry_after: retry_after(response, &body),
        detail: format!("{place}: {words}"),
        // A gateway that gave up waiting does not say whether the model behind it worked.
        free: status.is_some_and(|status| !matches!(status.as_u16(), 504 | 524)),
    }
}

fn fault(status: Option<u16>, body: &str) -> ModelFault {
    let body = body.to_lowercase();
    let says = |phrases: &[&str]| phrases.iter().any(|phrase| body.contains(phrase));
    match status {
        _ if says(KEY) => ModelFault::Key,
        // One request is over the account's tokens a minute, so waiting would not help.
        Some(429) if says(&["request too large"]) => ModelFault::Overflow,
        Some(429) => ModelFault::RateLimited,
        Some(413) => ModelFault::Overflow,
        _ if says(OVERFLOW) => ModelFault::Overflow,
        _ if says(FILTERED) => ModelFault::Filtered,
        Some(401..=403) => ModelFault::Key,
        Some(408 | 409 | 425 | 500..) => ModelFault::Unavailable,
        Some(300..) => ModelFault::Rejected,
        _ if says(RATE_LIMITED) => ModelFault::RateLimited,
        _ if says(REJECTED) => ModelFault::Rejected,
        _ => ModelFault::Unavailable,
    }
}

fn retry_after(response: &ProviderResponseError, body: &Value) -> Option<Duration> {
    let header = |name| response.headers.as_ref()?.get(name)?.to_str().ok();
    let number = |text: &str| text.trim().trim_end_matches('s').parse::<f64>().ok();
    let googles = || {
        let details = body["error"]["details"].as_array()?;
        details.iter().find_map(|detail| detail["retryDelay"].as_str())
    };
    let exact = header("retry-after-ms").and_then(number).map(|millis| millis / 1000.0);
    let seconds = exact.or_else(|| header("retry-after").or_else(googles).and_then(number))?;
    Duration::try_from_secs_f64(seconds).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn errors_are_told_apart_by_status_and_words() {
        use ModelFault::*;
        for (status, body, expected) in [
            (Some(400), "prompt is too long: 210000 tokens > 200000 maximum", Overflow),
            (Some(400), "This model's maximum context length is 4096 tokens", Overflow),
            (None, "Your input exceeds the context window of this model", Overflow),
            (Some(400), "The input token count (9) exceeds the maximum number of tokens", Overflow),
            (Some(400), "the request exceeds the available context size", Overflow),
            (Some(500), "Context size has been exceeded.", Overflow),
            (Some(400), "The prompt is longer than the maximum model length of 8192", Overflow),
            (Some(400), "the input length exceeds the context length", Overflow),
            (Some(429), "Quota exceeded for input token count a minute", RateLimited),
            (Some(429), "Request too large for this model on tokens per min", Overflow),
            (Some(429), "insufficient_quota", Key),
            (Some(429), "Your prepayment credits are depleted", Key),
            (Some(400), "You have reached your specified API usage limits", Key),
            (Some(400), "Your credit balance is too low", Key),
            (Some(400), "API key not valid. Please pass a valid API key.", Key),
            (Some(404), "no such model", Rejected),
            (Some(529), "overloaded_error", Unavailable),
            (None, "overloaded_error", Unavailable),
            (None, "rate_limit_error", RateLimited),
        ] {
            assert_eq!(fault(status, body), expected, "{body}");
        }
    }
}
