//! Keeps the server small: large requests take turns, and what work has freed is given back.

use std::sync::Arc;
use std::time::Duration;

use axum::body::HttpBody;
use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::Response;
use tokio::sync::Notify;
use tokio::time::sleep;

use crate::engine::Engine;

const LARGE_REQUEST: u64 = 256 << 10;
const TIDY_AFTER: Duration = Duration::from_secs(1);

pub struct Load {
    engine: Engine,
    activity: Notify,
}

impl Load {
    /// An idle server does nothing, so each piece of work must call [`Self::note_work`].
    pub fn start(engine: Engine) -> Arc<Self> {
        allocator::hoard_nothing();
        let load = Arc::new(Self { engine, activity: Notify::new() });
        let watched = load.clone();
        tokio::spawn(async move {
            loop {
                sleep(TIDY_AFTER).await;
                watched.engine.tidy().await;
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
    let _permit = if is_small { None } else { Some(load.engine.large_work.permit().await) };
    let response = next.run(request).await;
    load.note_work();
    response
}

/// glibc keeps what was freed for the life of the process, unless it is told otherwise.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod allocator {
    pub fn hoard_nothing() {
        // SAFETY: it takes no pointer, and only sets where later blocks come from and go to.
        unsafe {
            libc::mallopt(libc::M_MMAP_THRESHOLD, 512 << 10);
            // Blocks in the fast bins end up on top of a thread's heap, which is then not trimmed.
            libc::mallopt(libc::M_MXFAST, 0);
        }
    }

    pub fn return_free_pages() {
        // SAFETY: it takes no pointer, and touches only memory that is free.
        unsafe { libc::malloc_trim(0) };
    }
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
mod allocator {
    pub fn hoard_nothing() {}

    pub fn return_free_pages() {}
}
