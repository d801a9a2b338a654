//! Gathers what a job says, for its run's page to show while it works.

use std::sync::{Mutex, PoisonError};

use super::local::Listener;
use crate::text::printable;

/// For one job. The report has the end of a longer log.
const MAX_OUTPUT_BYTES: usize = 128 << 10;

#[derive(Default)]
pub struct LiveLog(Mutex<Pending>);

#[derive(Default)]
struct Pending {
    bytes: Vec<u8>,
    output_so_far: usize,
}

impl Listener for LiveLog {
    fn step(&self, task: &str, step: &str) {
        tracing::debug!(task, step);
        let bytes = &mut self.0.lock().unwrap_or_else(PoisonError::into_inner).bytes;
        let line_break = if bytes.last().is_none_or(|last| *last == b'\n') { "" } else { "\n" };
        bytes.extend(format!("{line_break}{task}: {step}\n").bytes());
    }

    fn output(&self, bytes: &[u8]) {
        let mut pending = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let room = MAX_OUTPUT_BYTES.saturating_sub(pending.output_so_far);
        pending.bytes.extend(bytes.iter().take(room));
        if (1..=bytes.len()).contains(&room) {
            pending.bytes.extend("\n[…]\n".bytes());
        }
        pending.output_so_far += bytes.len();
    }
}

impl LiveLog {
    /// Only whole lines, so that no character or escape is cut in two.
    pub fn take(&self) -> Option<String> {
        let bytes = &mut self.0.lock().unwrap_or_else(PoisonError::into_inner).bytes;
        let end = bytes.iter().rposition(|byte| *byte == b'\n')?;
        Some(printable(&String::from_utf8_lossy(bytes.drain(..=end).as_slice())))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_gives_whole_lines_and_bounds_a_flood() {
        let log = LiveLog::default();
        log.output("one\nд".as_bytes().split_last().unwrap().1);
        assert_eq!(log.take().as_deref(), Some("one\n"));
        log.output(&"д".as_bytes()[1..]);
        log.step("a", "running");
        assert_eq!(log.take().as_deref(), Some("д\na: running\n"));
        (0..9).for_each(|_| log.output(&[b'x'; MAX_OUTPUT_BYTES / 2]));
        assert!(
            log.take().is_some_and(
                |text| text.len() < MAX_OUTPUT_BYTES + 10 && text.ends_with("x\n[…]\n")
            )
        );
    }
}
