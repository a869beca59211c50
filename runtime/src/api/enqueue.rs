//! What all `clEnqueue…` calls share: the wait list, the event, and blocking.

use std::ffi::c_void;
use std::sync::Arc;

use opencl_sys::*;
use smallvec::SmallVec;

use crate::core::chain::Chained;
use crate::core::event::{Event, Span, Work};
use crate::core::mappings::Mapping;
use crate::core::memory::Memory;
use crate::core::queue::Queue;
use crate::core::serial_kernels::SerialKernel;
use crate::edge::{Handle, In, Out, Ref};
use crate::error::Result;

/// A command whose own arguments have been checked.
pub struct Command {
    queue: Ref<Queue>,
    kind: cl_command_type,
    work: Option<Work>,
    chained: Option<Arc<Chained>>,
    blocking: bool,
}

impl Command {
    /// A command that only takes its place in the order.
    pub fn empty(queue: Ref<Queue>, kind: cl_command_type) -> Command {
        Command { queue, kind, work: None, chained: None, blocking: false }
    }

    pub fn new(
        queue: Ref<Queue>,
        kind: cl_command_type,
        work: impl FnOnce() -> Result<()> + Send + 'static,
    ) -> Command {
        Command::timed(queue, kind, || work().map(|()| None))
    }

    pub fn timed(
        queue: Ref<Queue>,
        kind: cl_command_type,
        work: impl FnOnce() -> Result<Span> + Send + 'static,
    ) -> Command {
        Command { work: Some(Work { run: Box::new(work), kernel: None }), ..Command::empty(queue, kind) }
    }

    /// A launch that may be ready beside many others of its kernel.
    pub fn in_turn(self, kernel: Option<SerialKernel>) -> Command {
        Command { work: self.work.map(|work| Work { kernel, ..work }), ..self }
    }

    pub fn chained(queue: Ref<Queue>, kind: cl_command_type, launch: Arc<Chained>) -> Command {
        Command { chained: Some(launch.clone()), ..Command::timed(queue, kind, move || launch.run()) }
    }

    pub fn blocking(self, blocking: bool) -> Command {
        Command { blocking, ..self }
    }

    pub fn enqueue(
        self,
        count: cl_uint,
        waits: In<Handle<Event>>,
        event_out: Out<Handle<Event>>,
    ) -> Result<()> {
        let waits = wait_list(&self.queue, count, waits)?;
        let event = Queue::enqueue(&self.queue, self.kind, self.work, &waits);
        if let Some(launch) = &self.chained {
            self.queue.chain(event.number, launch, waits.is_empty());
        }
        if self.blocking {
            Event::wait(&event);
            event.outcome()?;
            self.queue.tell_failure(event.number)?;
        }
        if !event_out.is_null() {
            event_out.set(Handle::give(event));
        }
        Ok(())
    }
}

/// A command that maps memory.
pub struct Mapped {
    pub command: Command,
    pub memory: Ref<Memory>,
    pub mapping: Mapping,
}

impl Mapped {
    pub fn enqueue(
        self,
        count: cl_uint,
        waits: In<Handle<Event>>,
        event: Out<Handle<Event>>,
    ) -> Result<*mut c_void> {
        self.command.enqueue(count, waits, event)?;
        let pointer = self.mapping.pointer.get().cast();
        self.memory.mappings.lock().add(self.mapping);
        Ok(pointer)
    }
}

pub fn wait_list(
    queue: &Queue,
    count: cl_uint,
    waits: In<Handle<Event>>,
) -> Result<SmallVec<[Ref<Event>; 4]>> {
    let invalid = |cause: crate::error::Error| {
        error!(CL_INVALID_EVENT_WAIT_LIST, "in the wait list, {}", cause.sentence)
    };
    let event = |handle: Handle<Event>| {
        let event = handle.get().map_err(invalid)?;
        require!(
            event.context == queue.context,
            CL_INVALID_CONTEXT,
            "an event to wait for is of another context"
        );
        Ok(event)
    };
    waits.list(count, "events").map_err(invalid)?.map(event).collect()
}
