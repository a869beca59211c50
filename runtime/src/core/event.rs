//! Events: each holds its command, which becomes ready when the events before it have ended.

use std::sync::atomic::{AtomicI32, Ordering};
use std::time::Duration;

use opencl_sys::*;
use parking_lot::{Condvar, Mutex};
use smallvec::SmallVec;

use super::context::Context;
use super::queue::Queue;
use super::scheduler;
use super::serial_kernels::SerialKernel;
use crate::edge::{Kind, Object, Ref};
use crate::error::{Error, Result, without_panic};

/// When a command started and ended, in the device's nanoseconds, where the device itself says so.
pub type Span = Option<(u64, u64)>;
pub type Callback = Box<dyn FnOnce(&Ref<Event>, cl_int) + Send>;

pub struct Work {
    pub run: Box<dyn FnOnce() -> Result<Span> + Send>,
    /// For a launch that waits its turn among those of its kernel.
    pub kernel: Option<SerialKernel>,
}

#[derive(Clone, Copy, Default)]
pub struct Times {
    pub queued: u64,
    pub submitted: u64,
    pub started: u64,
    pub ended: u64,
}

/// Why one command comes after another.
#[derive(Clone, Copy, PartialEq)]
pub enum Link {
    /// It is in the wait list, so its failure is passed on.
    Named,
    /// The queue's order.
    Order,
}

pub struct Event {
    pub context: Ref<Context>,
    /// A user event has no queue.
    pub queue: Option<Ref<Queue>>,
    /// Its place in the queue.
    pub number: u64,
    pub kind: cl_command_type,
    /// Changes only under the lock of `state`.
    status: AtomicI32,
    state: Mutex<State>,
    ended: Condvar,
}

#[derive(Default)]
struct State {
    work: Option<Work>,
    /// The events that must end first, and one more until `unblock` is first called.
    blockers: usize,
    failure: Option<Error>,
    followers: SmallVec<[(Ref<Event>, Link); 1]>,
    callbacks: Vec<(cl_int, Callback)>,
    times: Times,
}

impl Kind for Event {
    const NAME: &'static str = "event";
    const INVALID: cl_int = CL_INVALID_EVENT;

    fn context(event: &Ref<Self>) -> Option<&Ref<Context>> {
        Some(&event.context)
    }
}

impl Event {
    pub fn user(context: Ref<Context>) -> Ref<Event> {
        Object::new(Event {
            context,
            queue: None,
            number: 0,
            kind: CL_COMMAND_USER,
            status: CL_SUBMITTED.into(),
            state: Mutex::new(State { blockers: 1, ..State::default() }),
            ended: Condvar::new(),
        })
    }

    /// A command that stays blocked until `unblock` is called.
    pub fn command(queue: &Ref<Queue>, number: u64, kind: cl_command_type, work: Option<Work>) -> Ref<Event> {
        let times = Times { queued: queue.time(), ..Times::default() };
        Object::new(Event {
            context: queue.context.clone(),
            queue: Some(queue.clone()),
            number,
            kind,
            status: CL_QUEUED.into(),
            state: Mutex::new(State { work, blockers: 1, times, ..State::default() }),
            ended: Condvar::new(),
        })
    }

    pub fn status(&self) -> cl_int {
        self.status.load(Ordering::Acquire)
    }

    pub fn has_ended(&self) -> bool {
        self.status() <= CL_COMPLETE
    }

    pub fn is_blocked(&self) -> bool {
        self.state.lock().blockers > 0
    }

    pub fn times(&self) -> Times {
        self.state.lock().times
    }

    /// How the command ended. Once the application knows of a failure, the queue need not tell it.
    pub fn outcome(&self) -> Result<()> {
        if self.status() >= CL_COMPLETE {
            return Ok(());
        }
        if let Some(queue) = &self.queue {
            queue.forget_failure(self.number);
        }
        self.state.lock().failure.clone().map_or(Ok(()), Err)
    }

    /// Makes `event` wait for `earlier`. The lock of an earlier event is always taken first.
    pub fn follow(event: &Ref<Event>, earlier: &Event, link: Link) {
        let mut before = earlier.state.lock();
        let mut state = event.state.lock();
        if earlier.has_ended() {
            state.inherit(before.failure.as_ref(), link);
        } else {
            state.blockers += 1;
            before.followers.push((event.clone(), link));
        }
    }

    pub fn unblock(event: Ref<Event>) {
        let mut state = event.state.lock();
        state.blockers -= 1;
        if state.blockers == 0 {
            state.times.submitted = event.time();
            let kernel = state.work.as_ref().and_then(|work| work.kernel);
            drop(state);
            match kernel {
                Some(kernel) => kernel.join(event),
                None => scheduler::make_ready(event),
            }
        }
    }

    pub fn on_status(event: &Ref<Event>, wanted: cl_int, callback: Callback) {
        let mut state = event.state.lock();
        let status = event.status();
        if status > wanted {
            state.callbacks.push((wanted, callback));
        } else {
            drop(state);
            callback(event, if status < 0 { status } else { wanted });
        }
    }

    fn time(&self) -> u64 {
        self.queue.as_ref().map_or(0, |queue| queue.time())
    }

    /// Runs a command that is ready.
    pub fn run(event: &Ref<Event>) {
        let mut state = event.state.lock();
        let (work, doomed) = (state.work.take(), state.failure.take());
        let kernel = work.as_ref().and_then(|work| work.kernel);
        if let Some(failure) = doomed {
            drop(state);
            drop(work);
            kernel.into_iter().for_each(SerialKernel::leave);
            return Event::end(event, Some(failure));
        }
        event.status.store(CL_RUNNING, Ordering::Release);
        let due = state.callbacks.extract_if(.., |(wanted, _)| *wanted >= CL_RUNNING).collect();
        drop(state);
        call_back(event, due, CL_RUNNING);

        let started = event.time();
        let outcome = work.map_or(Ok(None), |work| {
            let is_launch = matches!(event.kind, CL_COMMAND_NDRANGE_KERNEL | CL_COMMAND_TASK);
            let _activity = gatecl_hal::timeline::on_thread(if is_launch { "launch" } else { "transfer" });
            without_panic(work.run)
        });
        kernel.into_iter().for_each(SerialKernel::leave);
        let (started, ended) =
            outcome.as_ref().ok().copied().flatten().unwrap_or_else(|| (started, event.time()));
        let mut state = event.state.lock();
        (state.times.started, state.times.ended) = (started, ended);
        state.times.submitted = state.times.submitted.min(started);
        drop(state);
        if let (Err(failure), Some(queue)) = (&outcome, &event.queue) {
            tracing::error!("{}", failure.sentence);
            event.context.tell(&failure.sentence);
            queue.note_failure(event.number, failure);
        }
        Event::end(event, outcome.err());
    }

    /// Ends a user event, and says whether this was the first try to.
    pub fn set_by_user(event: &Ref<Event>, status: cl_int) -> bool {
        let first = std::mem::take(&mut event.state.lock().blockers) > 0;
        if first {
            Event::end(
                event,
                (status < 0).then(|| error!(status, "a user event was given the status {status}")),
            );
            scheduler::flush();
        }
        first
    }

    fn end(event: &Ref<Event>, failure: Option<Error>) {
        let status = failure.as_ref().map_or(CL_COMPLETE, |failure| failure.code);
        let mut state = event.state.lock();
        state.failure.clone_from(&failure);
        event.status.store(status, Ordering::Release);
        let (followers, due) = (std::mem::take(&mut state.followers), std::mem::take(&mut state.callbacks));
        drop(state);
        if let Some(queue) = &event.queue {
            queue.retire(event.number);
        }
        event.ended.notify_all();
        for (follower, link) in followers {
            follower.state.lock().inherit(failure.as_ref(), link);
            Event::unblock(follower);
        }
        call_back(event, due, status);
    }

    /// Waits for the end, running on this thread the commands that the wait is for.
    pub fn wait(event: &Ref<Event>) {
        let in_order = event.queue.as_ref().is_some_and(|queue| queue.is_in_order());
        let is_needed = |other: &Ref<Event>| {
            other.queue == event.queue
                && (other.number == event.number || in_order && other.number < event.number)
        };
        while !event.has_ended() {
            if !scheduler::help(is_needed) {
                scheduler::flush();
                return event.ended.wait_while(&mut event.state.lock(), |_| !event.has_ended());
            }
        }
    }

    pub fn wait_at_most(&self, time: Duration) {
        scheduler::flush();
        self.ended.wait_while_for(&mut self.state.lock(), |_| !self.has_ended(), time);
    }
}

impl State {
    fn inherit(&mut self, failure: Option<&Error>, link: Link) {
        if let (Some(failure), Link::Named) = (failure, link) {
            let mut failure = failure.clone();
            if failure.code != CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST {
                let code = CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
                failure = error!(code, "an event in its wait list failed: {}", failure.sentence);
            }
            self.failure = Some(failure);
        }
    }
}

fn call_back(event: &Ref<Event>, mut due: Vec<(cl_int, Callback)>, status: cl_int) {
    due.sort_by_key(|(wanted, _)| -wanted);
    for (wanted, callback) in due {
        callback(event, if status < 0 { status } else { wanted });
    }
}
