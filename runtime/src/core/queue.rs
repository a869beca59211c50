//! Command queues. A queue only links each new command to those that must come before it.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use opencl_sys::*;
use parking_lot::Mutex;

use super::chain::Chained;
use super::context::Context;
use super::event::{Event, Link, Work};
use super::platform::Device;
use super::scheduler;
use crate::edge::{Kind, Object, Ref};
use crate::error::{Error, Result};

/// With more commands than this in a queue that is moving, enqueueing slows down to let it drain.
const COMFORTABLE_DEPTH: usize = 1024;
/// The longest that it slows one call: the queue may be waiting for a command that is yet to come.
const LONGEST_PAUSE: Duration = Duration::from_millis(5);

pub struct Queue {
    pub context: Ref<Context>,
    pub device: Ref<Device>,
    pub flags: cl_command_queue_properties,
    /// As the application listed them.
    pub properties: Vec<cl_queue_properties>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    issued: u64,
    /// The commands that have not ended, by their numbers.
    pending: BTreeMap<u64, Ref<Event>>,
    /// The number of the last command that all later ones come after.
    fence: u64,
    /// The number of the last command that comes after all earlier ones.
    last_join: u64,
    /// The last launch that others may be chained to, with its number.
    chain_end: (u64, Weak<Chained>),
    /// The first command that failed without the application having heard of it.
    untold_failure: Option<(u64, Error)>,
}

impl Kind for Queue {
    const NAME: &'static str = "command queue";
    const INVALID: cl_int = CL_INVALID_COMMAND_QUEUE;

    fn context(queue: &Ref<Self>) -> Option<&Ref<Context>> {
        Some(&queue.context)
    }
}

impl Queue {
    pub fn new(
        context: Ref<Context>,
        device: Ref<Device>,
        flags: cl_command_queue_properties,
        properties: Vec<cl_queue_properties>,
    ) -> Ref<Queue> {
        Object::new(Queue { context, device, flags, properties, state: Mutex::default() })
    }

    pub fn is_in_order(&self) -> bool {
        self.flags & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE == 0
    }

    pub fn is_profiled(&self) -> bool {
        self.flags & CL_QUEUE_PROFILING_ENABLE != 0
    }

    /// The device's time, if the queue is profiled.
    pub fn time(&self) -> u64 {
        if self.is_profiled() { self.device.now() } else { 0 }
    }

    pub fn enqueue(
        queue: &Ref<Queue>,
        kind: cl_command_type,
        work: Option<Work>,
        waits: &[Ref<Event>],
    ) -> Ref<Event> {
        let mut state = queue.state.lock();
        state.issued += 1;
        let event = Event::command(queue, state.issued, kind, work);
        let after_all = matches!(kind, CL_COMMAND_MARKER | CL_COMMAND_BARRIER) && waits.is_empty();
        if after_all && !queue.is_in_order() {
            for (_, earlier) in state.pending.range(state.last_join..) {
                Event::follow(&event, earlier, Link::Order);
            }
            state.last_join = event.number;
        } else if let Some(fence) = state.pending.get(&state.fence) {
            Event::follow(&event, fence, Link::Order);
        }
        if queue.is_in_order() || kind == CL_COMMAND_BARRIER {
            state.fence = event.number;
        }
        state.pending.insert(event.number, event.clone());
        let backlog = state.backlog();
        drop(state);
        waits.iter().for_each(|earlier| Event::follow(&event, earlier, Link::Named));
        Event::unblock(event.clone());
        if let Some(backlog) = backlog {
            backlog.wait_at_most(LONGEST_PAUSE);
        }
        event
    }

    /// Notes a launch, and lets it leave with the one right before it if it is `free` of other waits.
    pub fn chain(&self, number: u64, launch: &Arc<Chained>, free: bool) {
        let (last, before) =
            std::mem::replace(&mut self.state.lock().chain_end, (number, Arc::downgrade(launch)));
        if let Some(before) = before.upgrade().filter(|_| free && last + 1 == number) {
            before.precede(launch);
        }
    }

    /// Waits for every command that is in the queue now.
    pub fn finish(&self) -> Result<()> {
        let last = self.state.lock().issued;
        let next = || self.state.lock().pending.range(..=last).next_back().map(|(_, event)| event.clone());
        if !self.is_in_order() {
            let is_own = |event: &Ref<Event>| {
                event.number <= last
                    && event.queue.as_ref().is_some_and(|queue| std::ptr::eq(&***queue, self))
            };
            scheduler::flush();
            while scheduler::help(is_own) {}
        }
        while let Some(event) = next() {
            Event::wait(&event);
            self.retire(event.number);
        }
        self.tell_failure(last)
    }

    pub fn retire(&self, number: u64) {
        let retired = self.state.lock().pending.remove(&number);
        drop(retired);
    }

    pub fn note_failure(&self, number: u64, failure: &Error) {
        self.state.lock().untold_failure.get_or_insert_with(|| (number, failure.clone()));
    }

    pub fn forget_failure(&self, number: u64) {
        self.state.lock().untold_failure.take_if(|(failed, _)| *failed == number);
    }

    /// Fails once for a command up to `number` whose own event nobody has looked at. Many programs keep
    /// no events, and would otherwise read the results of a launch that faulted.
    /// The code is not `CL_OUT_OF_RESOURCES`, on which some libraries try again in silence.
    pub fn tell_failure(&self, number: u64) -> Result<()> {
        match self.state.lock().untold_failure.take_if(|(failed, _)| *failed <= number) {
            Some((_, failure)) => Err(error!(
                CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST,
                "an earlier command failed: {}", failure.sentence
            )),
            None => Ok(()),
        }
    }
}

impl State {
    /// A command to wait for, so that the queue's memory stays bounded.
    fn backlog(&self) -> Option<Ref<Event>> {
        let moving = self.pending.len() > COMFORTABLE_DEPTH && !self.pending.values().next()?.is_blocked();
        self.pending.values().nth(moving.then_some(COMFORTABLE_DEPTH / 4)?).cloned()
    }
}
