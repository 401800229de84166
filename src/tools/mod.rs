//! The MCP tools: one table of name, schema and handler, used by every door.

mod arguments;
mod canvas;
mod catalog;
mod compact;
mod files;
mod fit;
mod import;
mod keyless;
pub mod mcp;
mod models;
mod node_pack;
mod plans;
mod report;
mod run_status;
mod runs;
pub mod selection;
pub mod status;
mod templates;

use futures_util::future::BoxFuture;
use schemars::JsonSchema;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

pub use self::keyless::Shown;
use crate::canvas::nearest::nearest;
use crate::engine::Engine;
use crate::plan::error::{Error, ErrorKind, Result};
use crate::plan::limits;
use crate::plan::policy::Policy;

pub type Arguments = Map<String, Value>;

/// Every tool, in the order in which they are listed.
pub fn all() -> impl Iterator<Item = &'static Tool> {
    let groups = [
        status::TOOLS,
        canvas::TOOLS,
        catalog::TOOLS,
        models::TOOLS,
        files::TOOLS,
        plans::TOOLS,
        import::TOOLS,
        templates::TOOLS,
        runs::TOOLS,
        selection::TOOLS,
        node_pack::TOOLS,
    ];
    groups.into_iter().flatten()
}

/// Whoever makes a call, and the rules that hold for them.
#[derive(Clone)]
pub struct Caller {
    pub engine: Engine,
    pub policy: Policy,
}

/// A tool's arguments. The type's doc comment is the tool's description, and each field's is its own.
trait Call: DeserializeOwned + JsonSchema + Send + 'static {
    const NAME: &'static str;
    const NATURE: Nature;

    /// Reads the arguments, after texts such as `"20"` have been turned into what the schema asks for.
    fn read(arguments: Arguments) -> Result<Self> {
        arguments::parse(arguments)
    }

    fn run(self, caller: &Caller) -> impl Future<Output = Result<Output>> + Send;
}

/// What a client may assume when it decides whether to ask before a call.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Nature {
    Reads,
    /// Ends or moves a plan that exists, and destroys nothing.
    Steers,
    /// May overwrite or delete.
    Changes,
    /// As `Changes`, and may reach beyond this machine: a paid node, a push.
    Reaches,
}

pub struct Tool {
    pub name: &'static str,
    pub nature: Nature,
    schema: fn() -> arguments::Schema,
    handler: for<'a> fn(&'a Caller, Arguments) -> BoxFuture<'a, Result<Output>>,
}

pub struct Output {
    pub json: Value,
    /// Base64 JPEGs.
    pub images: Vec<String>,
    pub is_error: bool,
}

impl Tool {
    const fn of<T: Call>() -> Self {
        Self {
            name: T::NAME,
            nature: T::NATURE,
            schema: arguments::Schema::of::<T>,
            handler: |caller, arguments| {
                Box::pin(async move {
                    T::read(arguments::Schema::of::<T>().coerce(arguments))?.run(caller).await
                })
            },
        }
    }

    pub fn schema(&self) -> arguments::Schema {
        (self.schema)()
    }
}

impl Output {
    pub fn of(result: &impl Serialize) -> Self {
        Self { json: serde_json::json!(result), images: Vec::new(), is_error: false }
    }

    /// For the few errors whose shape is not that of [`Error`].
    pub fn error(json: Value) -> Self {
        Self { json, images: Vec::new(), is_error: true }
    }
}

impl From<Error> for Output {
    fn from(mut error: Error) -> Self {
        let left_out = fit::cut(&mut error.problems, 0, fit::BUDGET - 1000);
        let mut json = error.to_json();
        if left_out > 0 {
            json["more"] = format!("{left_out} more problems; fix these first to see them.").into();
        }
        Self::error(json)
    }
}

/// What a call comes to before the server is needed.
pub enum Admitted {
    Answered(Output),
    Call(&'static Tool, Arguments),
}

/// The tools that a client is shown.
pub fn listed(policy: &Policy) -> Vec<&'static Tool> {
    if policy.is_compact() { compact::TOOLS.iter().collect() } else { allowed(policy).collect() }
}

fn allowed(policy: &Policy) -> impl Iterator<Item = &'static Tool> {
    all().filter(|tool| policy.lists(tool.name))
}

/// The one check before any handler.
pub fn admit(policy: &Policy, name: &str, arguments: Arguments) -> Result<Admitted> {
    if policy.is_compact() && compact::TOOLS.iter().any(|tool| tool.name == name) {
        return compact::admit(policy, name, arguments);
    }
    let tool = find(policy, name, arguments.get("action"))?;
    Ok(Admitted::Call(tool, arguments))
}

fn find(policy: &Policy, name: &str, action: Option<&Value>) -> Result<&'static Tool> {
    let tool = all().find(|tool| tool.name == name).ok_or_else(|| {
        let name = &name[..name.floor_char_boundary(limits::LONGEST_WORD)];
        let names = nearest(name, allowed(policy).map(|tool| tool.name));
        ErrorKind::NotFound.because(format!("There is no tool of that name. {names}"))
    })?;
    policy.check_call(name, action).map(|()| tool)
}

impl Caller {
    pub async fn call(&self, name: &str, arguments: Arguments) -> Result<Output> {
        match admit(&self.policy, name, arguments)? {
            Admitted::Answered(output) => Ok(output),
            Admitted::Call(tool, arguments) => {
                limits::check_arguments(&arguments).map_err(arguments::invalid)?;
                let outcome = (tool.handler)(self, arguments).await;
                // Arguments and messages may hold the person's text, so only the kind is logged.
                let refused = outcome.as_ref().err().map(|error| error.kind);
                tracing::debug!(tool = tool.name, ?refused, "called");
                outcome
            }
        }
    }
}
