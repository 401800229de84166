//! Streams a file to disk. The network, the hashing with the writing, and the flushing overlap.

use std::path::Path;
use std::time::Duration;

use bytes::Bytes;
use reqwest::header::{CONTENT_RANGE, HeaderMap, IF_RANGE, RANGE};
use reqwest::{Method, Response, StatusCode};
use tokio::sync::mpsc;
use tokio::task::{JoinHandle, spawn_blocking};
use tokio_util::sync::CancellationToken;

use super::error::Error;
use super::format::Format;
use super::hosts::Address;
use super::net::{ask, header, login_page};
use super::partial::{Partial, Whole};
use super::remote::Remote;

/// Chunks are below half a megabyte, so this bounds the memory.
const CHUNKS_IN_FLIGHT: usize = 16;
const FLUSH_EVERY: u64 = 32 << 20;
/// In a row, without getting any further. The pauses add up to about eight seconds.
const MOST_FAILURES: u32 = 6;
const FIRST_PAUSE: Duration = Duration::from_millis(250);

enum Piece {
    Bytes(Bytes),
    StartOver,
}

struct Transfer<'a> {
    address: &'a Address,
    remote: &'a Remote,
    format: Format,
    pieces: mpsc::Sender<Piece>,
    /// How many bytes the file has, with those on their way to it.
    length: u64,
    on_progress: &'a (dyn Fn(u64) + Sync),
}

/// Fetches into `partial`, from where an earlier try stopped. What has come stays there for the
/// next try, unless it is known to be wrong.
pub async fn download(
    (address, remote): (&Address, &Remote),
    format: Format,
    partial: &Path,
    stop: &CancellationToken,
    on_progress: &(dyn Fn(u64) + Sync),
) -> Result<Whole, Error> {
    let (path, token) = (partial.to_owned(), stop.clone());
    let partial = joined(spawn_blocking(move || Partial::open(&path, &token))).await?;
    let (pieces, queue) = mpsc::channel(CHUNKS_IN_FLIGHT);
    let transfer =
        Transfer { address, remote, format, pieces, length: partial.length(), on_progress };
    let writer = spawn_blocking(move || write(partial, queue));
    let fetched = stop.run_until_cancelled(transfer.run()).await.unwrap_or(Err(Error::Stopped));
    let partial = joined(writer).await?;

    let expected = remote.sha256.clone();
    joined(spawn_blocking(move || match fetched {
        Ok(()) => partial.verify(format, expected.as_deref()),
        Err(error) => {
            if partial.length() == 0
                || matches!(error, Error::Changed(_) | Error::WrongFormat { .. })
            {
                partial.discard();
            }
            Err(error)
        }
    }))
    .await
}

async fn joined<T>(task: JoinHandle<Result<T, Error>>) -> Result<T, Error> {
    task.await.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
}

fn write(mut partial: Partial, mut queue: mpsc::Receiver<Piece>) -> Result<Partial, Error> {
    let (handle, mut flushed) = (partial.handle()?, partial.length());
    std::thread::scope(|scope| {
        let (nudge, nudges) = std::sync::mpsc::sync_channel(1);
        // A failure here shows again in the last flush, or in a write.
        scope.spawn(move || nudges.iter().for_each(|()| drop(handle.sync_data())));
        while let Some(piece) = queue.blocking_recv() {
            match piece {
                Piece::Bytes(bytes) => partial.append(&bytes)?,
                Piece::StartOver => partial.clear()?,
            }
            if partial.length().abs_diff(flushed) >= FLUSH_EVERY && nudge.try_send(()).is_ok() {
                flushed = partial.length();
            }
        }
        Ok(partial)
    })
}

impl Transfer<'_> {
    async fn run(mut self) -> Result<(), Error> {
        let (mut failures, mut furthest) = (0, self.length);
        loop {
            match self.attempt().await {
                Err(error) if error.is_passing() => {
                    failures = if self.length > furthest { 1 } else { failures + 1 };
                    furthest = furthest.max(self.length);
                    if failures == MOST_FAILURES {
                        return Err(error);
                    }
                    tokio::time::sleep(FIRST_PAUSE * (1 << (failures - 1))).await;
                }
                ended => return ended,
            }
        }
    }

    async fn attempt(&mut self) -> Result<(), Error> {
        let (address, remote) = (self.address, self.remote);
        // Without either, nothing would tell that the two parts are of one file.
        if remote.sha256.is_none() && remote.version.is_none() {
            self.start_over().await?;
        }
        if self.length == remote.size && remote.slack == 0 {
            return Ok(());
        }
        let mut headers = HeaderMap::new();
        if self.length > 0 {
            headers.extend(format!("bytes={}-", self.length).parse().map(|range| (RANGE, range)));
            headers
                .extend(remote.version.as_ref().and_then(|it| Some((IF_RANGE, it.parse().ok()?))));
        }
        let mut response = ask(address, (Method::GET, &address.url), headers, |_| false).await?;
        let total = match (response.status(), range_of(&response)) {
            (StatusCode::PARTIAL_CONTENT, (Some(start), total)) if start == self.length => total,
            (StatusCode::RANGE_NOT_SATISFIABLE, (_, Some(total))) if total == self.length => {
                return Ok(());
            }
            (StatusCode::PARTIAL_CONTENT | StatusCode::RANGE_NOT_SATISFIABLE, _) => {
                self.start_over().await?;
                return Err(Error::Dropped(address.host()));
            }
            // The host ignores `Range`, and sends it all.
            _ => self.start_over().await.map(|()| response.content_length())?,
        };

        let mut start = Vec::new();
        while let Some(chunk) =
            response.chunk().await.map_err(|_| Error::Dropped(address.host()))?
        {
            if self.length == start.len() as u64 && start.len() < Format::START {
                start.extend_from_slice(&chunk[..chunk.len().min(Format::START)]);
                self.check_start(&start)?;
            }
            self.length += chunk.len() as u64;
            if !total.is_none_or(|total| remote.admits(total))
                || self.length > remote.size + remote.slack
            {
                return Err(Error::Changed(address.host()));
            }
            self.send(Piece::Bytes(chunk)).await?;
            (self.on_progress)(self.length);
        }
        match total.map_or(remote.admits(self.length), |total| total == self.length) {
            true => Ok(()),
            false => Err(Error::Dropped(address.host())),
        }
    }

    /// Gigabytes of the wrong thing are not worth waiting for.
    fn check_start(&self, start: &[u8]) -> Result<(), Error> {
        let text = String::from_utf8_lossy(start).trim_start().to_lowercase();
        if text.starts_with("<!doc") || text.starts_with("<html") {
            return Err(login_page(self.address));
        }
        start.first_chunk().map_or(Ok(()), |start| self.format.check_start(start))
    }

    async fn start_over(&mut self) -> Result<(), Error> {
        self.length = 0;
        self.send(Piece::StartOver).await
    }

    /// If the writer has ended, its own error is the one that is told.
    async fn send(&self, piece: Piece) -> Result<(), Error> {
        self.pieces.send(piece).await.map_err(|_| Error::Stopped)
    }
}

/// The first byte and the whole size, from `bytes 5-9/10` or `bytes */10`.
fn range_of(response: &Response) -> (Option<u64>, Option<u64>) {
    let range = header(response, CONTENT_RANGE.as_str()).and_then(|it| it.strip_prefix("bytes "));
    let (span, total) = range.and_then(|it| it.split_once('/')).unwrap_or_default();
    (span.split_once('-').and_then(|(start, _)| start.parse().ok()), total.parse().ok())
}
