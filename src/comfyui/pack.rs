//! Asks the pack for what only ComfyUI's own process can do.

use std::collections::HashMap;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use tokio::sync::{mpsc, oneshot};

use super::api::Error;
use super::lines::{Preview, Request, Tile};
use super::lock;

const PREVIEW_PATIENCE: Duration = Duration::from_secs(12);

pub struct Pack {
    lines: mpsc::UnboundedSender<String>,
    next_id: AtomicU64,
    awaited: Mutex<HashMap<u64, oneshot::Sender<Preview>>>,
}

impl Pack {
    pub fn new(lines: mpsc::UnboundedSender<String>) -> Self {
        Self { lines, next_id: AtomicU64::new(0), awaited: Mutex::default() }
    }

    pub fn ask(&self, request: &Request) -> Result<(), Error> {
        let line = serde_json::json!(request).to_string();
        self.lines.send(line).map_err(|_| Error::ShuttingDown)
    }

    pub async fn preview(
        &self,
        name: &str,
        tiles: &[Tile],
        columns: usize,
        side: u32,
    ) -> Result<String, Error> {
        let id = self.next_id.fetch_add(1, Ordering::Relaxed);
        let (sender, answer) = oneshot::channel();
        {
            let mut awaited = lock(&self.awaited);
            awaited.retain(|_, sender| !sender.is_closed());
            awaited.insert(id, sender);
        }
        self.ask(&Request::Preview { id, tiles, columns, side })?;
        let missing = |why| Error::NoPreview { file: name.to_owned(), why };
        match tokio::time::timeout(PREVIEW_PATIENCE, answer).await {
            Ok(Ok(Preview { jpeg, problem, .. })) => jpeg.ok_or_else(|| missing(problem)),
            _ => Err(missing("ComfyUI took too long to make it".into())),
        }
    }

    pub fn deliver(&self, preview: Preview) {
        if let Some(sender) = lock(&self.awaited).remove(&preview.id) {
            sender.send(preview).ok();
        }
    }
}
