//! Runs a program to its end, to a time limit, or until it is told to stop.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::process::{Command, ExitStatus};
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

pub const MAX_OUTPUT_BYTES: u64 = 8 << 20;
const MAX_ERROR_BYTES: u64 = 8 << 10;

pub struct Output {
    pub status: ExitStatus,
    /// The start of it, if `cut`.
    pub stdout: String,
    pub cut: bool,
    /// The end of it, where the cause is.
    pub stderr: String,
}

/// The streams are files, not pipes: a grandchild that keeps one open cannot hold us up.
pub fn run(
    command: &mut Command,
    input: &[u8],
    limit: Duration,
    stop: &CancellationToken,
) -> io::Result<Output> {
    let mut stdin = tempfile::tempfile()?;
    stdin.write_all(input)?;
    stdin.rewind()?;
    let (stdout, stderr) = (tempfile::tempfile()?, tempfile::tempfile()?);
    #[cfg(windows)]
    {
        const CREATE_NO_WINDOW: u32 = 0x0800_0000;
        std::os::windows::process::CommandExt::creation_flags(command, CREATE_NO_WINDOW);
    }
    let mut child =
        command.stdin(stdin).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?).spawn()?;

    let began = Instant::now();
    let status = loop {
        if let Some(status) = child.try_wait()? {
            break status;
        }
        if stop.is_cancelled() || began.elapsed() > limit {
            child.kill()?;
            child.wait()?;
            if stop.is_cancelled() {
                return Err(io::Error::new(ErrorKind::Interrupted, "it was stopped"));
            }
            let cause = format!("it was stopped at its limit of {} s", limit.as_secs());
            return Err(io::Error::new(ErrorKind::TimedOut, cause));
        }
        let pause = began.elapsed() / 8;
        std::thread::sleep(pause.clamp(Duration::from_micros(500), Duration::from_millis(50)));
    };
    Ok(Output {
        status,
        cut: stdout.metadata()?.len() > MAX_OUTPUT_BYTES,
        stdout: text_from(&stdout, 0)?,
        stderr: text_from(&stderr, stderr.metadata()?.len().saturating_sub(MAX_ERROR_BYTES))?,
    })
}

fn text_from(mut file: &File, offset: u64) -> io::Result<String> {
    let mut bytes = Vec::new();
    file.seek(SeekFrom::Start(offset))?;
    file.take(MAX_OUTPUT_BYTES).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

#[cfg(all(test, unix))]
mod tests {
    use super::*;

    #[test]
    fn a_program_that_never_ends_is_stopped() {
        let outcome =
            run(Command::new("sleep").arg("600"), b"", Duration::ZERO, &CancellationToken::new());
        assert_eq!(outcome.err().map(|error| error.kind()), Some(ErrorKind::TimedOut));
    }

    #[test]
    fn long_output_is_cut_and_errors_keep_their_end() {
        let script = "head -c 9000000 /dev/zero; seq 100000 >&2";
        let limit = Duration::from_secs(60);
        let output =
            run(Command::new("sh").args(["-c", script]), b"", limit, &CancellationToken::new())
                .unwrap();
        assert!(output.cut);
        assert_eq!(output.stdout.len() as u64, MAX_OUTPUT_BYTES);
        assert!(output.stderr.ends_with("99999\n100000\n"));
    }
}
