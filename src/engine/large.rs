//! While it is handled, a large request or plan takes many times its size. So they take turns.

use std::time::Duration;

use tokio::time::timeout;

use super::Engine;
use crate::plan::id::PlanId;

/// By then the work only waits: for its plan to end, or for a page.
const LONGEST_TURN: Duration = Duration::from_secs(5);

impl Engine {
    pub async fn in_turn<T>(&self, work: impl Future<Output = T>) -> T {
        let turn = self.large_work.lock().await;
        let mut work = std::pin::pin!(work);
        let quick = timeout(LONGEST_TURN, &mut work).await;
        drop(turn);
        match quick {
            Ok(outcome) => outcome,
            Err(_) => work.await,
        }
    }

    /// Work that reads a plan's details from history.
    pub(super) async fn on_details<T>(&self, id: &PlanId, work: impl Future<Output = T>) -> T {
        match self.shared.read(|state| state.history.is_large(id)) {
            true => self.in_turn(work).await,
            false => work.await,
        }
    }
}
