//! Lets the thread that reads a client's calls run a job itself, which spares waking another.
//! If the job turns out to be long, a second thread takes over the reading, and the two change places.

use std::time::Duration;

use parking_lot::{Condvar, Mutex};

/// Calls wait unread for twice this at most.
const PATIENCE: Duration = Duration::from_millis(1);

pub struct Relief<T> {
    state: Mutex<State<T>>,
    changed: Condvar,
}

struct State<T> {
    left: Option<T>,
    times_left: u64,
    second: Second,
    ended: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Second {
    Busy,
    /// It looks now and then, so that no job has to wake it.
    Watching,
    Asleep,
}

impl<T> Relief<T> {
    pub fn new() -> Self {
        let state = State { left: None, times_left: 0, second: Second::Busy, ended: false };
        Self { state: Mutex::new(state), changed: Condvar::new() }
    }

    pub fn is_at_hand(&self) -> bool {
        self.state.lock().second != Second::Busy
    }

    /// Gives `duty` back after `job`, unless the other thread has taken it.
    pub fn leave(&self, duty: T, job: impl FnOnce()) -> Option<T> {
        let mut state = self.state.lock();
        (state.left, state.times_left) = (Some(duty), state.times_left + 1);
        if state.second == Second::Asleep {
            self.changed.notify_one();
        }
        drop(state);
        job();
        self.state.lock().left.take()
    }

    /// Waits for a duty that stays left, or for the end.
    pub fn stand_by(&self) -> Option<T> {
        let mut state = self.state.lock();
        while !state.ended {
            let seen = state.times_left;
            state.second = Second::Watching;
            self.changed.wait_for(&mut state, PATIENCE);
            if state.times_left != seen || state.ended {
                continue;
            }
            if state.left.is_some() {
                state.second = Second::Busy;
                return state.left.take();
            }
            state.second = Second::Asleep;
            self.changed.wait(&mut state);
        }
        None
    }

    pub fn end(&self) {
        self.state.lock().ended = true;
        self.changed.notify_one();
    }
}
