use std::process::ExitCode;
use std::time::Duration;

use rmcp::ServiceExt;
use rmcp::model::{CallToolResult, ListToolsResult, Tool};
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use super::remote::Remote;
use super::send::named_files;
use crate::engine::LONGEST_WAIT;
use crate::plan::error::ErrorKind;
use crate::tools::mcp::{Backend, Door};
use crate::tools::status::{PING, PING_PAUSE, Ping, RESTARTING};
use crate::tools::{self, Admitted, Arguments, Output};

/// Speak MCP on stdin and stdout, for a chat client
///
/// Calls go to the ComfyUI at COMFY_URL, with the agent key in DUDDY_KEY if that is another machine;
/// on this one the key is read from its file.
/// It starts and lists its tools while ComfyUI is down. Policy settings in its environment tighten
/// the server's for this client.
#[derive(clap::Args)]
pub struct Args {}

/// The server's list lacks the tools that it denies, but a client must not wait long for that.
const LIST_PATIENCE: Duration = Duration::from_millis(500);
const PLAN_STATUS: &str = "duddy_plan_status";
const TAKE_FILES: [&str; 3] =
    ["duddy_plan_workflow", "duddy_precheck_plan", "duddy_import_workflow"];

pub async fn run(_: Args) -> super::Outcome {
    let door = Door(Remote::from_environment()?);
    door.serve(rmcp::transport::stdio()).await?.waiting().await?;
    Ok(ExitCode::SUCCESS)
}

impl Backend for Remote {
    async fn list(&self) -> Vec<Tool> {
        let asked = self.rpc::<ListToolsResult>("tools/list", json!({}));
        match tokio::time::timeout(LIST_PATIENCE, asked).await {
            Ok(Ok(list)) => list.tools,
            _ => tools::listed(&self.policy).into_iter().map(Into::into).collect(),
        }
    }

    async fn call(&self, name: &str, arguments: Arguments) -> CallToolResult {
        let admitted = tools::admit(&self.policy, name, arguments.clone());
        if let Ok(Admitted::Call(tool, arguments)) = &admitted
            && tool.name == PING
        {
            return self.ping(Ping::patience(arguments.clone())).await;
        }
        if let Ok(Admitted::Call(tool, arguments)) = &admitted
            && tool.name == PLAN_STATUS
            && let Some(wait_s) = arguments.get("wait_s").and_then(Value::as_f64)
        {
            return self.plan_status(arguments.clone(), wait_s).await;
        }
        if let Ok(Admitted::Call(tool, arguments)) = &admitted
            && TAKE_FILES.contains(&tool.name)
            && let Err(error) = self.send_files(named_files(&arguments.clone().into())).await
        {
            return Output::from(error).into();
        }
        let error = match self.call_tool(name, arguments.into()).await {
            Ok(result) => return result,
            Err(error) => error,
        };
        // With the server out of reach, what needs no server is still answered.
        match admitted {
            Ok(Admitted::Answered(output)) if error.kind == ErrorKind::Unavailable => output,
            Err(refusal) if refusal.kind == ErrorKind::Forbidden => Output::from(refusal),
            _ => Output::from(error),
        }
        .into()
    }
}

impl Remote {
    /// That ComfyUI is down is an answer here, not an error, and `patience` outlasts a restart.
    async fn ping(&self, patience: Duration) -> CallToolResult {
        let deadline = Instant::now() + patience;
        loop {
            let left = deadline.saturating_duration_since(Instant::now());
            let next = match self.call_tool(PING, json!({"wait_s": left.as_secs_f64()})).await {
                Ok(answer) if !says(&answer, "next", RESTARTING) => return answer,
                Err(error) if error.kind != ErrorKind::Unavailable => {
                    return Output::from(error).into();
                }
                Err(error) if !self.is_restarting() => {
                    format!("{error} If it is starting, call again with wait_s.")
                }
                _ => RESTARTING.to_owned(),
            };
            if Instant::now() >= deadline {
                return Output::of(&json!({"connected": false, "next": next})).into();
            }
            sleep(PING_PAUSE).await;
        }
    }

    /// The wait goes on while the plan restarts ComfyUI.
    async fn plan_status(&self, mut arguments: Arguments, wait_s: f64) -> CallToolResult {
        let patience = Duration::from_secs_f64(wait_s.clamp(0.0, LONGEST_WAIT.as_secs_f64()));
        let (deadline, mut latest) = (Instant::now() + patience, None);
        loop {
            let left = deadline.saturating_duration_since(Instant::now());
            arguments.insert("wait_s".into(), left.as_secs_f64().into());
            let answer = match self.call_tool(PLAN_STATUS, arguments.clone().into()).await {
                Ok(answer) if says(&answer, "waiting", "restart") => answer,
                Ok(answer) => return answer,
                Err(error) => match latest.filter(|_| error.kind == ErrorKind::Unavailable) {
                    Some(answer) => answer,
                    None if error.kind == ErrorKind::Unavailable && self.is_restarting() => {
                        Output::from(ErrorKind::Unavailable.because(RESTARTING)).into()
                    }
                    None => return Output::from(error).into(),
                },
            };
            if Instant::now() >= deadline {
                return answer;
            }
            latest = Some(answer);
            sleep(PING_PAUSE).await;
        }
    }
}

fn says(answer: &CallToolResult, field: &str, value: &str) -> bool {
    let text = answer.content.first().and_then(|block| block.as_text());
    let json = text.and_then(|it| serde_json::from_str::<Value>(&it.text).ok());
    json.is_some_and(|json| json[field] == value)
}
