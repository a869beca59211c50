//! Threads for submitted work. There is one for each job that runs, as jobs may wait for each other.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use crate::{Device, ErrorKind, Job, Result, Work};

const IDLE_LIFE: Duration = Duration::from_secs(5);

/// What a task leaves to do once its thread counts as free, so that a chain of jobs stays on one thread.
type Epilogue = Box<dyn FnOnce()>;
type Task = Box<dyn FnOnce() -> Epilogue + Send>;

struct Pool {
    tasks: VecDeque<Task>,
    free: usize,
}

static POOL: Mutex<Pool> = Mutex::new(Pool { tasks: VecDeque::new(), free: 0 });
static ARRIVED: Condvar = Condvar::new();

/// Does the work on a thread of the pool once the jobs in `after` have ended, and ends `job`.
pub fn run_when_ready(device: Arc<impl Device + ?Sized>, work: Work, after: Vec<Job>, job: Job) {
    job.clone().when_ready(after, move || {
        spawn(move || {
            let outcome = contain_panic(|| device.run(work, &job));
            Box::new(move || job.finish(outcome))
        });
    });
}

impl Job {
    /// Does the work on this thread, and ends the job.
    pub fn run_here(&self, device: &dyn Device, work: Work) {
        self.finish(contain_panic(|| device.run(work, self)));
    }
}

fn spawn(task: impl FnOnce() -> Epilogue + Send + 'static) {
    let mut pool = POOL.lock().unwrap();
    pool.tasks.push_back(Box::new(task));
    if pool.tasks.len() <= pool.free {
        ARRIVED.notify_one();
    } else if std::thread::Builder::new().name("gatecl-job".into()).spawn(serve).is_ok() {
        pool.free += 1;
    }
}

fn serve() {
    loop {
        let pool = POOL.lock().unwrap();
        let mut pool = ARRIVED.wait_timeout_while(pool, IDLE_LIFE, |pool| pool.tasks.is_empty()).unwrap().0;
        pool.free -= 1;
        let Some(task) = pool.tasks.pop_front() else { return };
        drop(pool);
        let epilogue = task();
        POOL.lock().unwrap().free += 1;
        epilogue();
    }
}

/// A job whose device panics must still end, or its waiters would hang.
pub(crate) fn contain_panic<T>(run: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(run)).unwrap_or_else(|_| {
        Err(ErrorKind::Unavailable.because("the device panicked, which is a bug in gatecl"))
    })
}
