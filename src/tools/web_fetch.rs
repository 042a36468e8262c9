use schemars::JsonSchema;
use serde::Deserialize;

use std::sync::LazyLock;

use regex::{Captures, Regex};
use url::Url;

use super::{Call, Nature, Result, Tool, mend, web, web_search::WebSearch};
use crate::{
    domain::*,
    workspace::{self, Format},
};

const LONGEST_URL: usize = 4096;
/// Links grow as they are made whole, so past this they stay as they are.
const MOST_LINKS: usize = 2000;

/// Fetch a public web page as Markdown, or a PDF or text file as text.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WebFetch {
    url: String,
}

impl WebFetch {
    fn url(&self) -> Result<Url> {
        if self.url.len() > LONGEST_URL {
            return mend(&format!("`url` takes {LONGEST_URL} bytes at most."));
        }
        Url::parse(self.url.trim()).or(mend(web::NOT_WEB))
    }
}

impl Tool for WebFetch {
    const NAME: &str = "web_fetch";
    const NATURE: Nature = Nature::Reads;

    async fn concern(&self, call: Call<'_>) -> Result<Option<Concern>> {
        let Call { manager, step, entry, .. } = call;
        self.url()?;
        if manager.platform.is_public(&step.session.home) {
            return Ok(None);
        }
        let since = manager.web_read_since(step.session.id).await?;
        let Some(since) = since.filter(|&since| since < entry) else { return Ok(None) };
        let address = self.url.trim().trim_end_matches('/');
        let was_given = step.pinned.iter().chain(&step.lines).any(|line| match &line.entry {
            Entry::Input(Input::Message(said)) => said.text.contains(address),
            // A parent that had read the web may have been talked into writing the task.
            Entry::Input(Input::Task(task)) => since != BEFORE_SPAWN && task.contains(address),
            Entry::ToolResult(result) => {
                // An error can quote the call.
                [Self::NAME, WebSearch::NAME].contains(&result.tool.as_str())
                    && !is_fault(&result.output)
                    && result.output.contains(address)
            }
            _ => false,
        });
        Ok((!was_given).then_some(Concern::ComposedUrl))
    }

    fn shown(&self) -> Option<(String, Option<String>)> {
        Some((self.url().ok()?.into(), None))
    }

    async fn run(self, call: Call<'_>) -> Result {
        let download = async {
            let response = call.web.get(self.url()?).await?;
            let kind = response.headers().get("content-type").and_then(|kind| kind.to_str().ok());
            let (kind, url) = (kind.unwrap_or_default().to_lowercase(), response.url().clone());
            Ok((kind, url, web::body(response).await?))
        };
        let (kind, url, body) = web::in_time(download).await?;
        let text = if body.starts_with(b"%PDF-") {
            workspace::extract(Format::Pdf, body).await?
        } else {
            let charset = kind.split_once("charset=").and_then(|(_, rest)| rest.split(';').next());
            let (text, _) = workspace::decode(&body, charset.map(|name| name.trim_matches('"')))?;
            if kind.contains("html") {
                with_whole_links(&workspace::extract(Format::Html, text.into()).await?, &url)
            } else {
                text
            }
        };
        call.manager.note_web_read(call.step, call.entry).await?;
        Ok(if text.trim().is_empty() { "(the page has no text)".to_owned() } else { text }.into())
    }
}

fn is_fault(output: &str) -> bool {
    let result = serde_json::from_str::<serde_json::Value>(output).unwrap_or_default();
    result["status"] == "error" || result["status"] == "forbidden"
}

/// So that a model can follow a link without composing its address.
fn with_whole_links(markdown: &str, page: &Url) -> String {
    static TARGET: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\]\(([^\s()<>\\#][^\s()\\]*)").expect("it is valid"));
    let whole = |link: &Captures| match page.join(&link[1]) {
        Ok(url) if url.as_str().len() <= LONGEST_URL => format!("]({url}"),
        _ => link[0].to_owned(),
    };
    TARGET.replacen(markdown, MOST_LINKS, whole).into_owned()
}
