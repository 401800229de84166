//! The tools that say how Duddy itself is doing.

use std::time::Duration;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use tokio::time::{Instant, sleep};

use super::arguments::Schema;
use super::{Arguments, Call, Caller, Nature, Output, Tool, fit};
use crate::engine::LONGEST_WAIT;
use crate::plan::change::Effect;
use crate::plan::error::Result;

pub const TOOLS: &[Tool] = &[Tool::of::<Ping>(), Tool::of::<Events>()];

/// Says whether a ComfyUI page is connected, the `mode`, and the effects that wait for the person's
/// Approve (`waits_for`). Other plans apply at once.
#[derive(Default, Deserialize, JsonSchema)]
pub struct Ping {
    /// Wait for a page, as after a restart; at most 45.
    wait_s: Option<f64>,
}

pub const PING: &str = "duddy_ping";
pub const PING_PAUSE: Duration = Duration::from_millis(100);
pub const RESTARTING: &str = "ComfyUI is restarting. Call again with wait_s.";

impl Ping {
    /// How long a call with these arguments may wait.
    pub fn patience(arguments: Arguments) -> Duration {
        Self::read(Schema::of::<Self>().coerce(arguments)).unwrap_or_default().wait()
    }

    fn wait(&self) -> Duration {
        Duration::from_secs_f64(self.wait_s.unwrap_or(0.0).clamp(0.0, LONGEST_WAIT.as_secs_f64()))
    }
}

impl Call for Ping {
    const NAME: &'static str = PING;
    const NATURE: Nature = Nature::Reads;

    async fn run(self, Caller { engine, policy }: &Caller) -> Result<Output> {
        let deadline = Instant::now() + self.wait();
        // A restart ends this server, so waiting here would only lose the answer.
        while !engine.has_page() && !engine.is_restarting() && Instant::now() < deadline {
            sleep(PING_PAUSE).await;
        }
        let health = engine.health();
        let mut answer = json!({
            "connected": engine.has_page(),
            "version": crate::VERSION,
            "mode": if engine.asks_first() { "manual" } else { policy.approval().mode() },
            "waits_for": policy.approval().waiting(),
            "pages": health.pages,
            "versions": engine.comfy.facts().versions,
        });
        if engine.asks_first() {
            answer["waits_for"] = json!(Effect::ALL);
        }
        if engine.is_restarting() {
            answer["next"] = RESTARTING.into();
        } else if !engine.has_page() {
            answer["next"] =
                format!("Ask the person to open {} in a browser.", engine.address()).into();
        }
        let mut unloaded = engine.left_unloaded();
        if !unloaded.is_empty() {
            fit::cut(&mut unloaded, 0, fit::BUDGET - 2000);
            answer["unloaded_packs"] = json!(unloaded);
        }
        if let Some(notice) = health.notice {
            answer["notice"] = notice.into();
        }
        Ok(Output::of(&answer))
    }
}

/// Recent events of plans, runs, the log and files, oldest first.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Events {
    /// Such as `duddy.plan.`
    prefix: Option<String>,
    /// Default 30.
    limit: Option<usize>,
    /// Only events after this `seq`.
    since: Option<u64>,
}

impl Call for Events {
    const NAME: &'static str = "duddy_events";
    const NATURE: Nature = Nature::Reads;

    async fn run(self, caller: &Caller) -> Result<Output> {
        let prefix = self.prefix.as_deref().unwrap_or("duddy.");
        let mut events = caller.events(prefix, self.since, self.limit.unwrap_or(30));
        let first_seq = events.first().map_or(0, |event| event.seq);
        // Without `since` it is the latest that matter.
        let keeps_latest = self.since.is_none();
        if keeps_latest {
            events.reverse();
        }
        let left_out = fit::cut(&mut events, 0, fit::BUDGET);
        if keeps_latest {
            events.reverse();
        }
        let mut answer = json!({"events": events});
        if let Some(last) = events.last().filter(|_| left_out > 0) {
            let since = if keeps_latest { first_seq - 1 } else { last.seq };
            answer["more"] =
                format!("{left_out} events were left out; call again with since={since}.").into();
        }
        Ok(Output::of(&answer))
    }
}
