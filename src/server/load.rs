//! Keeps the server small: large requests take turns, and what work has freed is given back.

use std::sync::Arc;
use std::time::Duration;

use axum::body::HttpBody;
use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::Response;
use tokio::sync::{Mutex, Notify};
use tokio::time::{sleep, timeout};

use crate::engine::Engine;

/// While it is handled, a request takes many times its size.
const LARGE_REQUEST: u64 = 256 << 10;
/// By then a request only waits, for its plan to end.
const LONGEST_TURN: Duration = Duration::from_secs(5);
const TIDY_AFTER: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Load {
    turn: Mutex<()>,
    activity: Notify,
}

impl Load {
    /// An idle server does nothing, so each piece of work must call [`Self::note_work`].
    pub fn start(engine: Engine) -> Arc<Self> {
        allocator::return_large_blocks_at_once();
        let load = Arc::new(Self::default());
        let watched = load.clone();
        tokio::spawn(async move {
            loop {
                sleep(TIDY_AFTER).await;
                engine.tidy().await;
                allocator::return_free_pages();
                watched.activity.notified().await;
            }
        });
        load
    }

    pub fn note_work(&self) {
        self.activity.notify_one();
    }
}

pub async fn take_turns(State(load): State<Arc<Load>>, request: Request, next: Next) -> Response {
    let is_small = request.body().size_hint().upper().is_some_and(|size| size < LARGE_REQUEST);
    let turn = if is_small { None } else { Some(load.turn.lock().await) };
    let mut answer = std::pin::pin!(next.run(request));
    let quick = if turn.is_some() { timeout(LONGEST_TURN, &mut answer).await.ok() } else { None };
    drop(turn);
    let response = match quick {
        Some(response) => response,
        None => answer.await,
    };
    load.note_work();
    response
}

/// glibc keeps what was freed for the life of the process, unless it is told otherwise.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod allocator {
    pub fn return_large_blocks_at_once() {
        // SAFETY: it takes no pointer, and only sets where later blocks come from.
        unsafe { libc::mallopt(libc::M_MMAP_THRESHOLD, 512 << 10) };
    }

    pub fn return_free_pages() {
        // SAFETY: it takes no pointer, and touches only memory that is free.
        unsafe { libc::malloc_trim(0) };
    }
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
mod allocator {
    pub fn return_large_blocks_at_once() {}

    pub fn return_free_pages() {}
}
