//! The threads that run commands once they are ready.
//!
//! Waking a thread costs more than a small launch. So a thread that waits for a command runs it
//! itself, and while commands keep coming a worker dozes and looks for them instead of being woken.
//! Whenever a command is ready, some worker dozes, is on its way, or all of them are busy.

use std::collections::VecDeque;
use std::time::Duration;

use parking_lot::{Condvar, Mutex, MutexGuard};

use super::event::Event;
use crate::edge::Ref;

/// The longest that a ready command lies unnoticed when nobody flushes or waits.
const DOZE: Duration = Duration::from_micros(500);
/// How many commands may run at once.
const MOST_WORKERS: usize = 64;

struct State {
    ready: VecDeque<Ref<Event>>,
    /// Counts the commands that have become ready, so that a worker can tell when they have stopped.
    arrivals: u64,
    workers: usize,
    /// Workers that will look at `ready` soon without being woken.
    watching: usize,
}

static STATE: Mutex<State> =
    Mutex::new(State { ready: VecDeque::new(), arrivals: 0, workers: 0, watching: 0 });
static DOZING: Condvar = Condvar::new();
static ASLEEP: Condvar = Condvar::new();

pub fn make_ready(event: Ref<Event>) {
    let mut state = STATE.lock();
    state.ready.push_back(event);
    state.arrivals += 1;
    if state.watching == 0 {
        add_watcher(&mut state);
    }
}

/// Starts the ready commands now.
pub fn flush() {
    start_next(&mut STATE.lock());
}

/// Takes a ready command for the caller to run.
pub fn take(wanted: impl Fn(&Ref<Event>) -> bool) -> Option<Ref<Event>> {
    let mut state = STATE.lock();
    let index = state.ready.iter().position(wanted)?;
    state.ready.remove(index)
}

fn start_next(state: &mut State) {
    if !state.ready.is_empty() && !DOZING.notify_one() && state.watching == 0 {
        add_watcher(state);
    }
}

fn add_watcher(state: &mut State) {
    if ASLEEP.notify_one() {
        state.watching += 1;
    } else if state.workers < MOST_WORKERS {
        match std::thread::Builder::new().name("gatecl queue".into()).stack_size(8 << 20).spawn(work) {
            Ok(_) => (state.workers, state.watching) = (state.workers + 1, state.watching + 1),
            Err(error) => tracing::warn!("commands wait, as no thread could be started for them: {error}"),
        }
    }
}

fn work() {
    let mut state = STATE.lock();
    let mut seen = 0;
    loop {
        if let Some(event) = state.ready.pop_front() {
            state.watching -= 1;
            start_next(&mut state);
            MutexGuard::unlocked(&mut state, move || Event::run(&event));
            state.watching += 1;
        } else if seen != state.arrivals && state.watching == 1 {
            seen = state.arrivals;
            DOZING.wait_for(&mut state, DOZE);
        } else {
            state.watching -= 1;
            // Only `add_watcher` ends this wait, and it counts the worker as watching.
            ASLEEP.wait(&mut state);
        }
    }
}
