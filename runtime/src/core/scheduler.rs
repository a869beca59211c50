//! The threads that run commands once they are ready.
//!
//! Waking a thread costs more than a small launch. So a thread that waits for a command runs it
//! itself, and while commands keep coming a worker dozes and looks for them instead of being woken.
//! Whenever a command is ready, some worker dozes, is on its way, or all of them are busy.
//!
//! For the same reason a crowd of brief commands is left to one thread, for as long as it gets on.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};

use super::event::Event;
use crate::edge::Ref;

/// The longest that a ready command lies unnoticed when nobody flushes or waits.
const DOZE: Duration = Duration::from_micros(500);
/// How many commands may run at once.
const MOST_WORKERS: usize = 64;
/// More ready commands than this are a crowd.
const CROWD: usize = 8;
/// A command that takes less gains nothing from a second thread.
const BRIEF: Duration = Duration::from_micros(20);

struct State {
    ready: VecDeque<Ref<Event>>,
    /// Counts the commands that have become ready, so that a worker can tell when they have stopped.
    arrivals: u64,
    /// Counts the commands that were taken from the front of `ready`.
    departures: u64,
    workers: usize,
    /// Workers that will look at `ready` soon without being woken.
    watching: usize,
}

static STATE: Mutex<State> =
    Mutex::new(State { ready: VecDeque::new(), arrivals: 0, departures: 0, workers: 0, watching: 0 });
/// Whether the last command that was taken from a crowd was brief.
static WAS_BRIEF: AtomicBool = AtomicBool::new(false);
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

/// Runs a wanted command on this thread, if one is ready. Of a crowd it looks only at the oldest and the newest.
pub fn help(wanted: impl Fn(&Ref<Event>) -> bool) -> bool {
    let mut state = STATE.lock();
    let count = state.ready.len();
    let mut ends = (0..count.min(CROWD)).chain(count.saturating_sub(CROWD).max(CROWD)..count);
    let Some(index) = ends.find(|&index| wanted(&state.ready[index])) else { return false };
    let run = state.take(index);
    drop(state);
    run();
    true
}

impl State {
    fn is_brief_crowd(&self) -> bool {
        self.ready.len() > CROWD && WAS_BRIEF.load(Relaxed)
    }

    /// Gives what runs a ready command, which is to be called without the lock.
    fn take(&mut self, index: usize) -> impl FnOnce() + use<> {
        let is_crowd = self.ready.len() > CROWD;
        let event = self.ready.remove(index).expect("the caller has seen it there");
        self.departures += u64::from(index == 0);
        move || {
            let began = is_crowd.then(Instant::now);
            Event::run(&event);
            began.into_iter().for_each(|began| WAS_BRIEF.store(began.elapsed() < BRIEF, Relaxed));
        }
    }
}

fn start_next(state: &mut State) {
    if state.ready.is_empty() {
        return;
    }
    let has_woken = !state.is_brief_crowd() && DOZING.notify_one();
    if !has_woken && state.watching == 0 {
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
    let (mut arrivals_seen, mut departures_seen, mut has_dozed) = (0, 0, false);
    loop {
        let others_get_on = std::mem::replace(&mut departures_seen, state.departures) != state.departures;
        let leaves_it_to_others = others_get_on && state.is_brief_crowd();
        if !state.ready.is_empty() && !leaves_it_to_others {
            if std::mem::take(&mut has_dozed) && !others_get_on {
                // Whatever is running has taken all that time.
                WAS_BRIEF.store(false, Relaxed);
            }
            let run = state.take(0);
            departures_seen = state.departures;
            state.watching -= 1;
            start_next(&mut state);
            MutexGuard::unlocked(&mut state, run);
            state.watching += 1;
        } else if (leaves_it_to_others || arrivals_seen != state.arrivals) && state.watching == 1 {
            arrivals_seen = state.arrivals;
            has_dozed = DOZING.wait_for(&mut state, DOZE).timed_out() && leaves_it_to_others;
        } else {
            state.watching -= 1;
            // Only `add_watcher` ends this wait, and it counts the worker as watching.
            ASLEEP.wait(&mut state);
            has_dozed = false;
        }
    }
}
