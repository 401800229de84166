//! While it is handled, a large request or plan takes many times its size. So only one is at a time.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Mutex, oneshot};
use tokio::time::timeout;

use super::Engine;
use crate::plan::id::PlanId;

/// By then the work only waits: for its plan to end, or for a page.
const LONGEST_PERMIT: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct LargeWork(Arc<Mutex<()>>);

/// Keeps other large work waiting until it is dropped, or runs out.
pub struct Permit {
    _end: oneshot::Sender<()>,
}

impl LargeWork {
    pub async fn permit(&self) -> Permit {
        let alone = self.0.clone().lock_owned().await;
        let (end, ended) = oneshot::channel();
        tokio::spawn(async move {
            timeout(LONGEST_PERMIT, ended).await.ok();
            drop(alone);
        });
        Permit { _end: end }
    }
}

impl Engine {
    /// For work that reads a plan's details, or undoes it. A small plan needs none.
    pub async fn permit_for(&self, id: &PlanId) -> Option<Permit> {
        match self.shared.read(|state| state.history.is_large(id)) {
            true => Some(self.large_work.permit().await),
            false => None,
        }
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::{Instant, sleep};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn large_work_waits_for_the_one_before_but_not_for_ever() {
        let (work, began) = (LargeWork::default(), Instant::now());
        let starts_at = async |seconds| {
            let _permit = work.permit().await;
            let start = began.elapsed().as_secs();
            sleep(Duration::from_secs(seconds)).await;
            start
        };
        assert_eq!(tokio::join!(biased; starts_at(2), starts_at(60), starts_at(1)), (0, 2, 7));
    }
}
