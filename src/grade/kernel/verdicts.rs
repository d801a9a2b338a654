//! Tells a task when no other task of its job still needs the GPU for a verdict. Only then may it
//! try the ragged shapes, since a kernel that crashes can take the others with it.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

pub struct OpenVerdicts {
    state: Mutex<State>,
    changed: Condvar,
}

struct State {
    unstarted: usize,
    running: usize,
    /// A task will be judged again, or the device checked.
    is_reopened: bool,
}

/// One task's, until it is dropped.
pub struct OpenVerdict<'a>(&'a OpenVerdicts);

impl OpenVerdicts {
    pub fn new(tasks: usize) -> Self {
        let state = State { unstarted: tasks, running: 0, is_reopened: false };
        Self { state: state.into(), changed: Condvar::new() }
    }

    pub fn start(&self) -> OpenVerdict<'_> {
        let mut state = self.state();
        (state.unstarted, state.running) = (state.unstarted.saturating_sub(1), state.running + 1);
        OpenVerdict(self)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl OpenVerdict<'_> {
    pub fn reopen(&self) {
        self.0.state().is_reopened = true;
    }

    /// Closes this one, and waits for the others. False if they can't be waited for, as when one
    /// has yet to get a thread. Then this one stays open.
    pub fn close_and_wait(open: &mut Option<Self>) -> bool {
        let Some(own) = open.take_if(|own| own.0.state().unstarted == 0) else { return false };
        let all = own.0;
        drop(own);
        let is_busy = |state: &mut State| state.running > 0 && !state.is_reopened;
        let state = all.changed.wait_while(all.state(), is_busy);
        !state.unwrap_or_else(PoisonError::into_inner).is_reopened
    }
}

impl Drop for OpenVerdict<'_> {
    fn drop(&mut self) {
        self.0.state().running -= 1;
        self.0.changed.notify_all();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_task_goes_on_only_when_every_other_is_done_for_good() {
        for is_reopened in [false, true] {
            let all = OpenVerdicts::new(2);
            let mut first = Some(all.start());
            assert!(!OpenVerdict::close_and_wait(&mut first) && first.is_some());
            let second = all.start();
            std::thread::scope(|scope| {
                let waiting = scope.spawn(|| OpenVerdict::close_and_wait(&mut first));
                while all.state().running > 1 {
                    std::thread::yield_now();
                }
                assert!(!waiting.is_finished());
                is_reopened.then(|| second.reopen());
                drop(second);
                assert_eq!(waiting.join().ok(), Some(!is_reopened));
            });
        }
    }
}
