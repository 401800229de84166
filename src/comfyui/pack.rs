//! Asks the pack for what only ComfyUI's own process can do.

use std::collections::HashMap;
use std::sync::Mutex;
use std::time::Duration;

use tokio::sync::{mpsc, oneshot};

use super::api::Error;
use super::lines::{Preview, Request, Tile};
use super::lock;
use super::reload::Findings;

const PREVIEW_PATIENCE: Duration = Duration::from_secs(12);

pub struct Pack {
    lines: mpsc::UnboundedSender<String>,
    pub previews: Awaited<Preview>,
    pub findings: Awaited<Findings>,
}

/// The requests that have yet to be answered, by id.
pub struct Awaited<T>(Mutex<HashMap<u64, oneshot::Sender<T>>>);

impl Pack {
    pub fn new(lines: mpsc::UnboundedSender<String>) -> Self {
        Self { lines, previews: Awaited(Mutex::default()), findings: Awaited(Mutex::default()) }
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
        let (id, answer) = self.previews.expect();
        self.ask(&Request::Preview { id, tiles, columns, side })?;
        let missing = |why| Error::NoPreview { file: name.to_owned(), why };
        match tokio::time::timeout(PREVIEW_PATIENCE, answer).await {
            Ok(Ok(Preview { jpeg, problem, .. })) => jpeg.ok_or_else(|| missing(problem)),
            _ => Err(missing("ComfyUI took too long to make it".into())),
        }
    }
}

impl<T> Awaited<T> {
    /// The id is random, since an answer may outlast the server that asked.
    pub fn expect(&self) -> (u64, oneshot::Receiver<T>) {
        let (id, (sender, answer)) = (rand::random::<u32>().into(), oneshot::channel());
        let mut awaited = lock(&self.0);
        awaited.retain(|_, sender| !sender.is_closed());
        awaited.insert(id, sender);
        (id, answer)
    }

    pub fn deliver(&self, id: u64, answer: T) {
        if let Some(sender) = lock(&self.0).remove(&id) {
            sender.send(answer).ok();
        }
    }
}
