//! What is selected on the pages, and the texts in it.

use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

use super::frames::{Reply, Request};
use super::pages::{Page, PageKey, PageSummary};
use super::sight::READ_PATIENCE;
use super::snapshot::{Miss, Published, SCHEMA_VERSION, Snapshot};
use crate::canvas::graph::NodeId;
use crate::canvas::secret::TRUNCATED;
use crate::engine::Engine;
use crate::engine::state::State;
use crate::plan::error::{Error, ErrorKind, Result};
use crate::plan::id::{PageId, WorkflowHandle};

const READ_AGAIN: &str = "Call get_selection again, and check that it is still the node you mean.";

/// A whole text, and the revision of the selection that it was read at.
pub struct WidgetText {
    pub text: String,
    pub revision: Option<u64>,
}

#[derive(Serialize)]
pub struct Envelope {
    schema_version: &'static str,
    available: bool,
    received_at: Option<Timestamp>,
    snapshot: Option<Snapshot>,
    pages: Vec<PageSummary>,
    active_page: Option<PageSummary>,
}

impl State {
    fn published(&self) -> Option<&Published> {
        let last_heard = || self.pages.latest(|page| page.snapshot.is_some());
        let from_page = || self.pages.active().or_else(last_heard)?.snapshot.as_ref();
        self.bare_snapshot.as_ref().or_else(from_page)
    }

    fn published_text(&self, widget: &str) -> std::result::Result<WidgetText, Miss> {
        let snapshot = &self.published().ok_or(Miss::NoSelection)?.snapshot;
        Ok(WidgetText { text: snapshot.text(widget)?.into(), revision: Some(snapshot.revision) })
    }

    /// The page that the published selection is from, if it answers requests.
    fn selecting_page(&self) -> Option<&Page> {
        self.pages.active().filter(|page| page.is_ready() && self.bare_snapshot.is_none())
    }
}

impl Engine {
    /// An agent that has read the selection has looked at the workflow.
    pub fn selection(&self) -> Envelope {
        self.shared.edit(|state| {
            let shown =
                state.pages.active().and_then(|it| Some((it.key.clone(), it.workflow.clone()?)));
            if let Some((page, workflow)) = shown {
                state.look_at(&page, workflow);
            }
            let published = state.published();
            Envelope {
                schema_version: SCHEMA_VERSION,
                available: published.is_some(),
                received_at: published.map(|it| it.received_at),
                snapshot: published.map(|it| it.snapshot.clone()),
                pages: state.pages.summaries(),
                active_page: state.pages.active().map(Page::summary),
            }
        })
    }

    pub fn revision_of(&self, page: &PageId) -> Option<u64> {
        self.shared.read(|state| {
            let page = state.pages.iter().find(|it| it.key.id == *page)?;
            Some(page.snapshot.as_ref()?.snapshot.revision)
        })
    }

    /// For trying consumers without a browser. It makes no page.
    pub fn publish_bare(&self, snapshot: Value) -> Result<u64> {
        let published = Published::parse(snapshot)?;
        let revision = published.snapshot.revision;
        self.shared.edit(|state| state.bare_snapshot = Some(published));
        Ok(revision)
    }

    /// The page and workflow that a write into this widget of the selected node would go to.
    pub fn write_target(&self, widget: &str) -> Result<(PageId, WorkflowHandle)> {
        self.shared.read(|state| {
            state.published_text(widget)?;
            let page = state.selecting_page();
            let target = page.and_then(|it| Some((it.key.id.clone(), it.workflow.clone()?.handle)));
            target.ok_or_else(|| self.no_active_page())
        })
    }

    fn no_active_page(&self) -> Error {
        ErrorKind::NoFrontend
            .because("no active page")
            .hint(format!("Open {} in a browser.", self.address()))
    }

    /// Refuses a write that was meant for another page or another selection than the present.
    pub(in crate::engine) fn check_selection(
        &self,
        target: &PageId,
        (revision, page): (Option<u64>, Option<&str>),
    ) -> Result<()> {
        let current_revision = self.revision_of(target);
        let cause = if page.is_some_and(|page| !target.is_called(page)) {
            "active page changed"
        } else if revision.is_some() && revision != current_revision {
            "revision mismatch"
        } else {
            return Ok(());
        };
        Err(Error { current_revision, ..ErrorKind::Stale.because(cause).hint(READ_AGAIN) })
    }

    /// The whole text of a widget on the active page: of the selected node, unless one is named.
    pub async fn widget_text(&self, node: Option<&NodeId>, widget: &str) -> Result<WidgetText> {
        let page = self.shared.read(|state| {
            let page = node.map_or(state.selecting_page(), |_| state.pages.latest(Page::is_ready));
            page.map(|page| page.key.clone())
        });
        match (page, node) {
            (Some(page), _) => {
                let first = self.ask_for_text(&page, node, widget).await?;
                // The page published meanwhile, which may have been before or after it answered.
                if first.revision == self.revision_of(&page.id) {
                    return Ok(first);
                }
                self.ask_for_text(&page, node, widget).await
            }
            (None, Some(_)) => Err(self.no_active_page()),
            (None, None) => {
                let published = self.shared.read(|state| state.published_text(widget))?;
                (published.text != TRUNCATED).then_some(published).ok_or(self.no_active_page())
            }
        }
    }

    /// The revision is never newer than the text, or a write could replace words nobody has read.
    async fn ask_for_text(
        &self,
        page: &PageKey,
        node: Option<&NodeId>,
        widget: &str,
    ) -> Result<WidgetText> {
        let revision = self.revision_of(&page.id);
        let request = Request::ReadText { node, widget };
        let call = self.shared.edit(|state| state.pages.call(page, request));
        match call.reply(READ_PATIENCE).await? {
            Reply::Text { text } => Ok(WidgetText { text, revision }),
            Reply::Failed { failure } => {
                let miss = Miss::FROM_PAGE.into_iter().find(|it| it.phrase() == failure.message);
                Err(miss
                    .map_or_else(|| ErrorKind::StepFailed.because(failure.message), Error::from))
            }
            other => Err(other.into_error()),
        }
    }
}
