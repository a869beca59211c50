//! Threads that help whichever thread runs a launch. They sleep when there is none.

use std::sync::atomic::{AtomicUsize, Ordering::*};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, Once, PoisonError};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

/// Waking a thread takes about this long, so a wait that is shorter is better spent awake.
const SPIN: Duration = Duration::from_micros(50);

pub struct Pool {
    threads: usize,
    started: Once,
    shared: Arc<Shared>,
}

#[derive(Default)]
struct Shared {
    state: Mutex<State>,
    posted: Condvar,
    /// How many tasks were ever posted. A helper watches it before it sleeps.
    posts: AtomicUsize,
}

#[derive(Default)]
struct State {
    open: Vec<Arc<Task>>,
    sleepers: usize,
    closed: bool,
}

struct Task {
    /// It lives for as long as the task is open or has helpers.
    work: &'static (dyn Fn() + Sync),
    helpers: AtomicUsize,
    owner: Thread,
}

impl Pool {
    pub fn new(threads: usize) -> Pool {
        Pool { threads, started: Once::new(), shared: Arc::default() }
    }

    /// The caller's included.
    pub fn threads(&self) -> usize {
        self.threads
    }

    /// Calls `work` here, and on up to `helpers` other threads that are free before that call
    /// returns. `work` returns only when nothing is left to take.
    pub fn share(&self, helpers: usize, work: &(dyn Fn() + Sync)) {
        if helpers == 0 {
            return work();
        }
        self.started.call_once(|| self.start());
        // SAFETY: `Posted` is dropped before this returns, and waits until no helper uses `work`.
        let lasting = unsafe { std::mem::transmute::<&(dyn Fn() + Sync), &'static (dyn Fn() + Sync)>(work) };
        let task = Arc::new(Task { work: lasting, helpers: AtomicUsize::new(0), owner: thread::current() });
        let mut state = self.shared.lock();
        state.open.push(task.clone());
        let _posted = Posted(&self.shared, task);
        let sleepers = state.sleepers;
        drop(state);
        self.shared.posts.fetch_add(1, Release);
        match sleepers {
            0 => {}
            _ if helpers >= sleepers => self.shared.posted.notify_all(),
            _ => (0..helpers).for_each(|_| self.shared.posted.notify_one()),
        }
        work();
    }

    fn start(&self) {
        for _ in 1..self.threads {
            let shared = self.shared.clone();
            // Without this helper, the others do its share.
            let _ = thread::Builder::new().name("gatecl-cpu".into()).spawn(move || shared.help());
        }
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.shared.lock().closed = true;
        self.shared.posted.notify_all();
    }
}

struct Posted<'a>(&'a Shared, Arc<Task>);

impl Drop for Posted<'_> {
    fn drop(&mut self) {
        self.0.withdraw(&self.1);
        let is_alone = || self.1.helpers.load(Acquire) == 0;
        spin_until(is_alone);
        while !is_alone() {
            thread::park();
        }
    }
}

fn spin_until(done: impl Fn() -> bool) {
    let start = Instant::now();
    while !done() && start.elapsed() < SPIN {
        std::hint::spin_loop();
    }
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn withdraw(&self, task: &Arc<Task>) {
        self.lock().open.retain(|other| !Arc::ptr_eq(other, task));
    }

    fn help(&self) {
        while !self.lock().closed {
            let Some(task) = self.join() else { continue };
            (task.work)();
            self.withdraw(&task);
            if task.helpers.fetch_sub(1, Release) == 1 {
                task.owner.unpark();
            }
        }
    }

    /// Waits once, and joins the open task with the fewest helpers, if there is one.
    fn join(&self) -> Option<Arc<Task>> {
        let posts = self.posts.load(Acquire);
        if self.lock().open.is_empty() {
            spin_until(|| self.posts.load(Acquire) != posts);
        }
        let mut state = self.lock();
        if state.open.is_empty() && !state.closed {
            state.sleepers += 1;
            state = self.posted.wait(state).unwrap_or_else(PoisonError::into_inner);
            state.sleepers -= 1;
        }
        let task = state.open.iter().min_by_key(|task| task.helpers.load(Relaxed)).cloned();
        task.inspect(|task| _ = task.helpers.fetch_add(1, Relaxed))
    }
}
