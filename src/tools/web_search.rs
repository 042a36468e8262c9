use schemars::JsonSchema;
use serde::Deserialize;

use reqwest::header::HeaderValue;
use secrecy::ExposeSecret;
use serde_json::Value;

use super::{Call, Nature, Result, Tool, mend, web};
use crate::{config::Search, text::plain::clip};

/// Brave takes no more.
const LONGEST_QUERY: usize = 400;
const RESULTS: usize = 8;
const SNIPPET_UNITS: usize = 500;

/// Search the web.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WebSearch {
    query: String,
}

impl Tool for WebSearch {
    const NAME: &str = "web_search";
    const NATURE: Nature = Nature::Reads;

    async fn run(self, call: Call<'_>) -> Result {
        let query = self.query.trim();
        if !(1..=LONGEST_QUERY).contains(&query.chars().count()) {
            return mend(&format!("`query` takes 1 to {LONGEST_QUERY} characters."));
        }
        let client = call.web.trusting()?;
        let (request, list, snippet) = match call.manager.config.tools.web_search.clone() {
            Some(Search::Brave { mut url, key }) => {
                let count = RESULTS.to_string();
                let options = [("q", query), ("count", &count), ("text_decorations", "false")];
                url.query_pairs_mut().extend_pairs(options);
                let mut key = HeaderValue::try_from(key.expose_secret()).or(mend("Bad key."))?;
                key.set_sensitive(true);
                (client.get(url).header("x-subscription-token", key), "/web/results", "description")
            }
            Some(Search::Searxng { mut url }) => {
                let root = url.path().trim_end_matches('/').trim_end_matches("/search");
                url.set_path(&format!("{root}/search"));
                url.query_pairs_mut().extend_pairs([("q", query), ("format", "json")]);
                (client.get(url), "/results", "content")
            }
            None => return mend("No search engine is configured."),
        };
        let request = request.header("accept", "application/json");
        let body = web::in_time(async { web::body(request.send().await?).await }).await?;
        let answer: Value =
            serde_json::from_slice(&body).or(mend("The search engine's answer is not JSON."))?;
        let results = answer.pointer(list).and_then(Value::as_array).into_iter().flatten();
        let results = results.take(RESULTS).filter_map(|result| {
            let text = |field| clip(result[field].as_str().unwrap_or_default(), SNIPPET_UNITS);
            Some(format!("{}\n{}\n{}", text("title"), result["url"].as_str()?, text(snippet)))
        });
        let results = results.collect::<Vec<_>>().join("\n\n");
        call.manager.note_web_read(call.step, call.entry).await?;
        Ok(if results.is_empty() { "(no results)".to_owned() } else { results }.into())
    }
}
