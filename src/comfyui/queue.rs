//! What can be asked about runs: of what was heard first, and else of ComfyUI's queue and history.

use std::collections::HashMap;
use std::time::Duration;

use serde_json::json;

use super::{Comfy, Error, Heard, RunState, RunStatus, lines, lock};
use crate::canvas::prompt::Prompt;

/// How long news of a run may trail the reply that gave its id.
const NEWS_DELAY: Duration = Duration::from_millis(250);

impl Comfy {
    /// Whether a run is under way or queued, whoever queued it.
    pub fn is_busy(&self) -> bool {
        lock(&self.0.heard).runs.is_busy()
    }

    /// The named run, or else the current or latest one, once it has ended or `wait` has passed.
    pub async fn run_status(&self, id: Option<&str>, wait: Duration) -> Result<RunStatus, Error> {
        let current = lock(&self.0.heard).runs.current();
        let Some(id) = id.or(current.prompt_id.as_deref()) else { return Ok(current) };
        if self.run_when(id, NEWS_DELAY, |_| true).await.is_some() {
            match self.run_when(id, wait, |status| status.state.has_ended()).await {
                Some(status) if !status.left_unseen => return Ok(status),
                _ => {}
            }
        }
        let mut history: lines::History = self.0.api.json(&["history", id]).await?;
        let mut heard = lock(&self.0.heard);
        let Heard { runs, secrets, .. } = &mut *heard;
        let recalled = history.remove(id).map(|entry| runs.recall(id, entry, secrets));
        recalled.or_else(|| runs.status(id)).ok_or_else(|| Error::UnknownRun(id.to_owned()))
    }

    /// What these runs were sent, as far as ComfyUI still has it.
    pub async fn prompts(&self, runs: &[RunStatus]) -> HashMap<String, Prompt> {
        let mut sent = Vec::new();
        if runs.iter().any(|run| matches!(run.state, RunState::Queued | RunState::Running)) {
            let queue: lines::Queue = self.0.api.json(&["queue"]).await.unwrap_or_default();
            sent.extend(queue.queue_running.into_iter().chain(queue.queue_pending));
        }
        for id in runs.iter().filter(|run| run.state.has_ended()).flat_map(|run| &run.prompt_id) {
            let history: lines::SentHistory =
                self.0.api.json(&["history", id]).await.unwrap_or_default();
            sent.extend(history.into_values().map(|entry| entry.prompt));
        }
        sent.into_iter().map(|(_, id, prompt, ..)| (id, prompt)).collect()
    }

    /// Cancels this run, whether running or queued, and no other. False if it had already ended.
    pub async fn interrupt(&self, id: &str) -> Result<bool, Error> {
        if self.run_status(Some(id), Duration::ZERO).await?.state.has_ended() {
            return Ok(false);
        }
        // In this order, a run that begins in between is still caught.
        self.0.api.post("queue", &json!({ "delete": [id] })).await?;
        self.0.api.post("interrupt", &json!({ "prompt_id": id })).await?;
        Ok(true)
    }

    async fn run_when(
        &self,
        id: &str,
        patience: Duration,
        is_awaited: impl Fn(&RunStatus) -> bool,
    ) -> Option<RunStatus> {
        let deadline = tokio::time::Instant::now() + patience;
        loop {
            let changed = self.0.runs_changed.notified();
            let status = lock(&self.0.heard).runs.status(id);
            if status.as_ref().is_some_and(&is_awaited) || tokio::time::Instant::now() >= deadline {
                return status;
            }
            tokio::time::timeout_at(deadline, changed).await.ok();
        }
    }
}
