//! Owns the plans and the pages, and drives steps.
//!
//! All of it sits behind one lock that is never held across a wait. Each unfinished plan has one
//! task, its driver, which sleeps until the state lets it move.

mod allowed;
mod claims;
mod control;
mod drive;
pub mod events;
mod fetched;
pub mod files;
pub mod kinds;
mod large;
pub mod missing;
mod needs;
pub mod page;
pub mod propose;
mod record;
mod remainder;
mod results;
pub mod runs;
mod standing;
mod state;
pub mod store;
mod undo;
mod unseen;
pub mod view;

use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use serde_json::{Value, json};
use tokio::sync::mpsc::UnboundedSender;

use self::claims::Claims;
use self::page::pages::{Page, PageSummary};
use self::state::Shared;
use self::store::history::History;
use crate::comfyui::{self, Comfy, HostFacts};
use crate::packs::Packs;
use crate::plan::error::{Error, ErrorKind, Result};
use crate::plan::review::PlanState;
use crate::settings::Settings;

pub use self::page::session::Session;
pub use self::page::sight::Sight;
pub use self::propose::{MOST_WAITING, Precheck};

/// Many MCP clients give up on a call after 60 s, so no call waits longer than this.
pub const LONGEST_WAIT: Duration = Duration::from_secs(45);

#[derive(Clone)]
pub struct Engine(Arc<Parts>);

pub struct Parts {
    pub settings: Settings,
    pub comfy: Comfy,
    pub packs: Packs,
    shared: Arc<Shared>,
    claims: Claims,
    pub large_work: large::LargeWork,
}

impl std::ops::Deref for Engine {
    type Target = Parts;

    fn deref(&self) -> &Parts {
        &self.0
    }
}

#[derive(Serialize)]
pub struct Health {
    pub pages: Vec<PageSummary>,
    pub plans: PlanCounts,
    /// The `seq` of the latest event.
    pub events: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub notice: Option<String>,
}

#[derive(Serialize)]
pub struct PlanCounts {
    pub unfinished: usize,
    pub stored: usize,
}

impl Engine {
    /// Takes up the plans that an earlier server left unfinished. Needs a Tokio runtime.
    ///
    /// Each line from `to_pack` belongs on stdout.
    pub fn start(
        facts: HostFacts,
        settings: Settings,
        to_pack: UnboundedSender<String>,
    ) -> Result<Self> {
        settings.policy.check_kinds(kinds::names())?;
        // One process holds a file, and people run two ComfyUIs from one folder.
        let path = facts.data_dir.join(format!("history-{}.redb", facts.port));
        let history =
            if settings.keep_history { History::open(&path) } else { History::in_memory() };
        if let Some(notice) = history.0.notice() {
            tracing::warn!("{notice}");
        }
        let shared = Arc::new(Shared::new(history));
        // The thread that watches files never ends, and must not keep the history's file open.
        let listener = Arc::downgrade(&shared);
        let engine = Self(Arc::new(Parts {
            packs: Packs::new(&facts, settings.git_writes),
            comfy: Comfy::start(facts, to_pack, move |event| {
                listener.upgrade().inspect(|shared| shared.announce(event.name(), json!(event)));
            })?,
            settings,
            shared,
            claims: Claims::default(),
            large_work: large::LargeWork::default(),
        }));
        engine.recall_allowances();
        engine.recall_agent();
        engine.recover();
        Ok(engine)
    }

    /// Writes what history has yet to, before the server ends.
    pub async fn close(&self) {
        self.shared.flush().await.ok();
    }

    /// Gives back the room on disk that history no longer needs.
    pub async fn tidy(&self) {
        // Nothing else is written meanwhile, so a large plan's rows would pile up.
        let permit = self.large_work.permit().await;
        self.shared.read(|state| state.history.tidy()).await;
        drop(permit);
        self.sweep_staged().await;
    }

    /// Where a person opens ComfyUI.
    pub fn address(&self) -> &str {
        &self.comfy.facts().url
    }

    pub fn health(&self) -> Health {
        self.shared.read(|state| Health {
            pages: state.pages.summaries(),
            plans: PlanCounts {
                unfinished: state.unfinished().count(),
                stored: state.plans().count(),
            },
            events: state.events.last_seq(),
            notice: match &state.restart {
                Some(state::Restart::CalledOff(notice)) => Some(notice.clone()),
                _ => state.history.notice(),
            },
        })
    }

    /// Whether a page could take a plan now.
    pub fn has_page(&self) -> bool {
        let is_ready = |state: &state::State| {
            let is_settling = |plan: &record::Plan| {
                plan.restart.is_some()
                    && matches!(plan.state(), PlanState::Applying | PlanState::Done)
            };
            state.pages.iter().any(Page::is_ready) && !state.plans().any(is_settling)
        };
        !self.is_restarting() && self.shared.read(is_ready)
    }

    /// The packs that the restart which began this server left unloaded, and that still are.
    pub fn left_unloaded(&self) -> Vec<comfyui::Unloaded> {
        let mut unloaded = self.comfy.unloaded_packs();
        self.shared.read(|state| unloaded.retain(|it| state.left_unloaded.contains(&it.pack)));
        unloaded
    }

    /// Whether a plan has asked for a restart that is about to end this server.
    pub fn is_restarting(&self) -> bool {
        self.shared.read(|state| matches!(state.restart, Some(state::Restart::Imminent)))
    }

    /// Whether the person has asked, in ComfyUI's settings, to approve every plan.
    pub fn asks_first(&self) -> bool {
        self.shared.read(state::State::asks_first)
    }

    pub fn events(&self, prefix: &str, since: Option<u64>, limit: usize) -> Vec<events::Event> {
        let mut events = self.shared.read(|state| state.events.find(prefix, since, limit));
        // A text may be known for a secret only after a log line has quoted it.
        for event in &mut events {
            if let Some(Value::String(text)) = event.data.get_mut("text") {
                *text = self.comfy.mask(text);
            }
        }
        events
    }

    /// Runs work on node packs off the thread that serves requests.
    pub async fn with_packs<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Packs) -> T + Send + 'static,
    ) -> T {
        let engine = self.clone();
        comfyui::off_thread(move || work(&engine.packs)).await
    }
}

impl From<comfyui::Error> for Error {
    fn from(error: comfyui::Error) -> Self {
        let kind = if error.is_not_found() { ErrorKind::NotFound } else { ErrorKind::Unavailable };
        kind.because(error.to_string())
    }
}
