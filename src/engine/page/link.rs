//! The way to one connected page: a bounded queue of frames, and the requests it has yet to answer.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use serde::Serialize;
use tokio::sync::{Notify, OwnedSemaphorePermit, Semaphore, mpsc};

use super::frames::{Applied, Reply, Request, ToPage};
use crate::canvas::graph::Canvas;
use crate::canvas::prompt::Prompt;
use crate::plan::error::{Error, ErrorKind};

/// A page times out only when it has reported nothing for this long.
pub const PROGRESS_PATIENCE: Duration = Duration::from_secs(60);
/// A page that leaves this much unread is cut off. It catches up when it connects again.
const MOST_QUEUED_BYTES: usize = 48 << 20;
/// Counted for each frame beside its text, so that tiny frames are bounded too.
const FRAME_COST: usize = 4096;

#[derive(Clone)]
pub struct Outbox {
    frames: mpsc::UnboundedSender<Queued>,
    room: Arc<Semaphore>,
    overflow: Arc<Notify>,
}

/// The socket's end of an [`Outbox`].
pub struct Outgoing {
    frames: mpsc::UnboundedReceiver<Queued>,
    overflow: Arc<Notify>,
}

type Queued = (String, OwnedSemaphorePermit);

pub fn outbox() -> (Outbox, Outgoing) {
    let (sender, receiver) = mpsc::unbounded_channel();
    let (room, overflow) = (Arc::new(Semaphore::new(MOST_QUEUED_BYTES)), Arc::new(Notify::new()));
    (
        Outbox { frames: sender, room, overflow: overflow.clone() },
        Outgoing { frames: receiver, overflow },
    )
}

impl Outbox {
    pub fn send(&self, frame: &impl Serialize) {
        let text = serde_json::to_string(frame).expect("frames serialise");
        let cost = u32::try_from(text.len() + FRAME_COST).unwrap_or(u32::MAX);
        if let Ok(room) = self.room.clone().try_acquire_many_owned(cost) {
            // A closed socket ends the session, which is where that is dealt with.
            self.frames.send((text, room)).ok();
        } else {
            // No later frame may pass the one that was lost.
            self.room.close();
            self.overflow.notify_one();
        }
    }

    pub fn is(&self, other: &Self) -> bool {
        self.frames.same_channel(&other.frames)
    }
}

impl Outgoing {
    pub async fn next(&mut self) -> Option<String> {
        self.frames.recv().await.map(|(text, _room)| text)
    }

    /// Resolves once the page has fallen too far behind.
    pub fn overflowed(&self) -> impl Future<Output = ()> + use<> {
        self.overflow.clone().notified_owned()
    }
}

pub struct Link {
    pub outbox: Outbox,
    pub(super) mirror: Mirror,
    last_request: u64,
    unanswered: HashMap<u64, mpsc::UnboundedSender<Answer>>,
}

/// What the server keeps of the page's canvas, for as long as the link lasts.
#[derive(Clone, Default)]
pub(super) struct Mirror {
    pub revision: Option<u64>,
    pub canvas: Arc<Canvas>,
    /// The prompt that an agent was given last, and the canvas that it was made from.
    pub told: Option<(Arc<Prompt>, Arc<Canvas>)>,
}

#[expect(clippy::large_enum_variant, reason = "one is made for each frame, and moved once")]
pub enum Answer {
    Results(Vec<Applied>),
    Reply(Reply),
}

/// A request that is under way.
pub struct Call(mpsc::UnboundedReceiver<Answer>);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Silence {
    Disconnected,
    TimedOut,
}

impl Link {
    pub fn new(outbox: Outbox) -> Self {
        Self { outbox, mirror: Mirror::default(), last_request: 0, unanswered: HashMap::new() }
    }

    pub fn call(&mut self, request: Request<'_>) -> Call {
        self.unanswered.retain(|_, caller| !caller.is_closed());
        self.last_request += 1;
        let (sender, receiver) = mpsc::unbounded_channel();
        self.unanswered.insert(self.last_request, sender);
        self.outbox.send(&ToPage::Request { id: self.last_request, request });
        Call(receiver)
    }

    /// Ids belong to this link, so a page can answer only what it was itself asked.
    pub fn deliver(&mut self, id: u64, answer: Answer) -> Result<(), Error> {
        let caller = match answer {
            Answer::Results(_) => self.unanswered.get(&id).cloned(),
            Answer::Reply(_) => self.unanswered.remove(&id),
        };
        caller.and_then(|caller| caller.send(answer).ok()).ok_or_else(|| {
            ErrorKind::StaleResult.because(format!("Request {id} is not awaited from this page."))
        })
    }
}

impl Call {
    /// A call to a page that is not there.
    pub fn unanswerable() -> Self {
        Self(mpsc::unbounded_channel().1)
    }

    pub async fn next(&mut self, patience: Duration) -> Result<Answer, Silence> {
        let answer = tokio::time::timeout(patience, self.0.recv()).await;
        answer.map_err(|_| Silence::TimedOut)?.ok_or(Silence::Disconnected)
    }

    pub async fn reply(mut self, patience: Duration) -> Result<Reply, Silence> {
        loop {
            if let Answer::Reply(reply) = self.next(patience).await? {
                return Ok(reply);
            }
        }
    }
}

impl From<Silence> for Error {
    fn from(silence: Silence) -> Self {
        match silence {
            Silence::Disconnected => ErrorKind::NoFrontend
                .because("The page is not connected. Ask the person to open it again, then retry."),
            Silence::TimedOut => ErrorKind::FrontendTimeout.because(
                "The page does not answer. Ask the person to bring ComfyUI's tab to the front.",
            ),
        }
    }
}

impl Reply {
    /// The error for a reply that is not the one hoped for.
    pub fn into_error(self) -> Error {
        match self {
            Self::Failed { failure } => ErrorKind::StepFailed.because(failure.message),
            Self::NotShown => ErrorKind::Stale.because(
                "The page shows another workflow. Switch back to this plan's, then retry.",
            ),
            _ => ErrorKind::StepFailed.because("The page answered out of turn. Reload it."),
        }
    }
}
