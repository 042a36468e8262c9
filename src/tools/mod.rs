//! The tools that models call. A tool is its argument type: the schema and the descriptions that a
//! model reads come from that type and its doc comments.

mod agents_list;
mod model_spawn;
mod sessions;
mod sessions_spawn;
mod subagents;

use std::sync::Arc;

use futures::future::BoxFuture;
use schemars::{JsonSchema, generate::SchemaSettings};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::{
    domain::*,
    manager::{self, Actor, Manager, Step},
    model::ToolSpec,
    text::refusals,
    workspace::{self, Workspace},
};

/// Further calls in one model message are refused.
const MOST_CALLS: usize = 32;

pub enum Progress {
    Done(String),
    /// The call is to be made again once the children that it started have ended.
    Waiting,
}

impl From<Value> for Progress {
    fn from(value: Value) -> Self {
        Self::Done(value.to_string())
    }
}

/// Apart from a failing database, each goes back to the model as the call's result.
enum Fault {
    Error(String),
    Forbidden(String),
    Store(crate::store::Error),
}

impl From<manager::Error> for Fault {
    fn from(error: manager::Error) -> Self {
        use Refusal::*;
        match error {
            manager::Error::Store(error) => Self::Store(error),
            manager::Error::Refused(UnknownTarget) => Self::Error(
                "You have no such sub-agent. Name one by its number, label or session key.".into(),
            ),
            manager::Error::Refused(
                refusal @ (UnknownAgent(_) | TooDeep | TooManyChildren(_) | TooManyBindings(_)
                | BindingsOff | ThreadSpawnsOff | NotYours | ModeratorsOnly | Sealed
                | NotSandboxed),
            ) => Self::Forbidden(refusals::refusal(&refusal)),
            manager::Error::Refused(refusal) => Self::Error(refusals::refusal(&refusal)),
        }
    }
}

impl From<workspace::Error> for Fault {
    fn from(error: workspace::Error) -> Self {
        Self::Error(format!("That failed: {error}."))
    }
}

type Result<T = Progress> = std::result::Result<T, Fault>;

fn mend<T>(advice: &str) -> Result<T> {
    Err(Fault::Error(advice.to_owned()))
}

/// One call's surroundings.
#[derive(Clone, Copy)]
struct Call<'a> {
    manager: &'a Manager,
    actor: Actor<'a>,
    step: &'a Step,
}

impl Call<'_> {
    async fn workspace(self) -> Result<Workspace> {
        Ok(self.manager.workspaces.open(&self.step.session).await?)
    }
}

/// A call may be repeated after a crash, and must then have no further effect.
trait Tool: DeserializeOwned + JsonSchema + Send + 'static {
    const NAME: &str;

    fn run(self, call: Call<'_>) -> impl Future<Output = Result> + Send;

    /// A better message than the parser's for arguments that this tool is known to attract.
    fn check(_arguments: &Value) -> Result<()> {
        Ok(())
    }
}

struct Registered {
    spec: ToolSpec,
    bytes: usize,
    run: for<'a> fn(Call<'a>, Value) -> BoxFuture<'a, Result>,
}

fn register<T: Tool>() -> Registered {
    let settings = SchemaSettings::draft07().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    let mut schema = settings
        .with_transform(schemars::transform::RecursiveTransform(tidy))
        .into_generator()
        .into_root_schema_for::<T>();
    schema.remove("title");
    let description = schema
        .remove("description")
        .and_then(|text| Some(text.as_str()?.to_owned()))
        .unwrap_or_default();
    schema.ensure_object().entry("properties").or_insert(json!({}));
    let parameters = schema.to_value();
    Registered {
        bytes: T::NAME.len() + description.len() + parameters.to_string().len(),
        spec: ToolSpec { name: T::NAME.to_owned(), description, parameters },
        run: |call, arguments| {
            Box::pin(async move {
                T::check(&arguments)?;
                match serde_path_to_error::deserialize::<_, T>(arguments) {
                    Ok(tool) => tool.run(call).await,
                    Err(error) => mend(&format!(
                        "Bad arguments: {error}. Mend them and call {} again.",
                        T::NAME
                    )),
                }
            })
        },
    }
}

/// Leaves out what costs tokens and tells a model nothing: it omits an optional argument by itself.
fn tidy(schema: &mut schemars::Schema) {
    schema.remove("format");
    if let Some(Value::String(text)) = schema.get_mut("description") {
        *text = text.replace('\n', " ");
    }
    if let Some(Value::Array(values)) = schema.get_mut("enum") {
        values.retain(|value| !value.is_null());
    }
    if let Some(kind) = schema.get_mut("type")
        && let Some(first) = kind.get(0).cloned()
    {
        *kind = first;
    }
}

/// The tools that one run may use.
pub struct Offer {
    pub specs: Vec<ToolSpec>,
    pub bytes: usize,
}

pub struct Toolbox {
    manager: Arc<Manager>,
    tools: Vec<Registered>,
}

impl Toolbox {
    pub fn new(manager: Arc<Manager>) -> Self {
        let tools = vec![
            register::<sessions_spawn::SessionsSpawn>(),
            register::<model_spawn::ModelSpawn>(),
            register::<subagents::Subagents>(),
            register::<agents_list::AgentsList>(),
            register::<sessions::SessionsList>(),
            register::<sessions::SessionsHistory>(),
            register::<sessions::SessionsSend>(),
        ];
        Self { manager, tools }
    }

    fn allowed<'a>(&'a self, step: &'a Step) -> impl Iterator<Item = &'a Registered> {
        let config = &self.manager.config;
        let policy = config.agent(&step.session.agent).map(|agent| ToolPolicy {
            role: step.session.role_under(config.subagents.max_spawn_depth),
            agent: &agent.tools,
            subagents: &config.subagents.tools,
            narrowing: &step.session.tools,
            requester: step.rights(),
        });
        self.tools
            .iter()
            .filter(move |tool| policy.is_some_and(|policy| policy.allows(&tool.spec.name)))
    }

    pub fn offer(&self, step: &Step) -> Offer {
        let (specs, bytes): (_, Vec<usize>) =
            self.allowed(step).map(|tool| (tool.spec.clone(), tool.bytes)).unzip();
        Offer { specs, bytes: bytes.iter().sum() }
    }

    /// The call is at `place` in the reply `entry`. A bad one comes back as a result, and ends no run.
    pub async fn call(
        &self,
        step: &Step,
        call: &ToolCall,
        entry: EntryId,
        place: usize,
    ) -> manager::Result<Progress> {
        let (status, error) = match self.attempt(step, call, entry, place).await {
            Ok(progress) => return Ok(progress),
            Err(Fault::Store(error)) => return Err(error.into()),
            Err(Fault::Error(error)) => ("error", error),
            Err(Fault::Forbidden(error)) => ("forbidden", error),
        };
        Ok(json!({ "status": status, "error": error }).into())
    }

    async fn attempt(&self, step: &Step, call: &ToolCall, entry: EntryId, place: usize) -> Result {
        if place >= MOST_CALLS {
            return mend(&format!(
                "One message may hold {MOST_CALLS} calls at most. Make this one again in your next."
            ));
        }
        let is_called = |tool: &&Registered| tool.spec.name == call.name;
        let Some(tool) = self.allowed(step).find(is_called) else {
            let names: Vec<&str> = self.allowed(step).map(|tool| tool.spec.name.as_str()).collect();
            let yours = if names.is_empty() {
                "You have no tools; answer in text.".into()
            } else {
                format!("Yours are: {}.", names.join(", "))
            };
            return Err(match self.tools.iter().find(is_called) {
                Some(_) => Fault::Forbidden(format!("This session may not use that tool. {yours}")),
                None => Fault::Error(format!("There is no such tool. {yours}")),
            });
        };
        let arguments = match serde_json::from_str(if call.arguments.trim().is_empty() {
            "{}"
        } else {
            &call.arguments
        }) {
            Ok(arguments @ Value::Object(_)) => arguments,
            Ok(_) => return mend("The arguments must be one JSON object. Call again with one."),
            Err(error) => {
                return mend(&format!(
                    "The arguments are not valid JSON ({error}). Call again with one JSON object."
                ));
            }
        };
        let actor = Actor::Model(step, Source::Call(entry, place));
        (tool.run)(Call { manager: &self.manager, actor, step }, arguments).await
    }
}

/// Models often fill an optional argument with an empty string.
fn given(text: Option<String>) -> Option<String> {
    text.filter(|text| !text.trim().is_empty())
}
