//! Command queues, markers and barriers.

use opencl_sys::*;

use super::context::pairs;
use super::enqueue::Command;
use super::event;
use crate::core::context::Context;
use crate::core::event::Event;
use crate::core::platform::Device;
use crate::core::queue::Queue;
use crate::core::scheduler;
use crate::edge::{Handle, In, Info, Out, Ref, unknown_query};
use crate::error::Result;

pub const HOST_FLAGS: cl_command_queue_properties =
    CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | CL_QUEUE_PROFILING_ENABLE;

pub fn create(
    context: Handle<Context>,
    device: Handle<Device>,
    flags: cl_command_queue_properties,
) -> Result<Ref<Queue>> {
    make(context.get()?, device, flags, Vec::new())
}

pub fn create_with_properties(
    context: Handle<Context>,
    device: Handle<Device>,
    properties: In<cl_queue_properties>,
) -> Result<Ref<Queue>> {
    let (context, properties) = (context.get()?, properties.properties());
    let pairs = pairs(&properties, CL_INVALID_VALUE)?;
    let is_flags = |&&(key, _): &&(u64, u64)| key == u64::from(CL_QUEUE_PROPERTIES);
    let flags = pairs.iter().find(is_flags).map_or(0, |pair| pair.1);
    let on_device = CL_QUEUE_ON_DEVICE | CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
    require!(flags & on_device != on_device, CL_INVALID_QUEUE_PROPERTIES, "no device has queues of its own");
    if let Some((key, _)) = pairs.iter().find(|pair| !is_flags(pair)) {
        return Err(error!(CL_INVALID_VALUE, "{key:#x} is not a property of a host's queues"));
    }
    make(context, device, flags, properties)
}

fn make(
    context: Ref<Context>,
    device: Handle<Device>,
    flags: cl_command_queue_properties,
    properties: Vec<cl_queue_properties>,
) -> Result<Ref<Queue>> {
    let device = device.get()?;
    context.check_has(&device)?;
    require!(flags & !HOST_FLAGS == 0, CL_INVALID_VALUE, "{flags:#x} are not the flags of a host's queue");
    Ok(Queue::new(context, device, flags, properties))
}

pub fn release(queue: Handle<Queue>) -> Result<()> {
    flush(queue)?;
    queue.release()
}

pub fn info(queue: Handle<Queue>, name: cl_command_queue_info) -> Result<Info> {
    let queue = queue.get()?;
    Ok(match name {
        CL_QUEUE_CONTEXT => Info::of(&queue.context),
        CL_QUEUE_DEVICE => Info::of(&queue.device),
        CL_QUEUE_REFERENCE_COUNT => Info::uint(Handle::references(&queue)),
        CL_QUEUE_PROPERTIES => Info::ulong(queue.flags),
        CL_QUEUE_PROPERTIES_ARRAY => Info::list(queue.properties.iter().copied()),
        CL_QUEUE_DEVICE_DEFAULT => Info::of(None::<&Ref<Queue>>),
        CL_QUEUE_SIZE => {
            return Err(error!(CL_INVALID_COMMAND_QUEUE, "only a device's own queue has a size"));
        }
        _ => return Err(unknown_query(name)),
    })
}

pub fn flush(queue: Handle<Queue>) -> Result<()> {
    queue.get()?;
    scheduler::flush();
    Ok(())
}

pub fn finish(queue: Handle<Queue>) -> Result<()> {
    queue.get()?.finish()
}

pub fn marker(queue: Handle<Queue>) -> Result<Command> {
    Ok(Command::empty(queue.get()?, CL_COMMAND_MARKER))
}

pub fn barrier(queue: Handle<Queue>) -> Result<Command> {
    Ok(Command::empty(queue.get()?, CL_COMMAND_BARRIER))
}

pub fn old_marker(queue: Handle<Queue>, event: Out<Handle<Event>>) -> Result<()> {
    let queue = queue.get()?;
    require!(!event.is_null(), CL_INVALID_VALUE, "there is no place for the marker's event");
    event.set(Handle::give(Queue::enqueue(&queue, CL_COMMAND_MARKER, None, &[])));
    Ok(())
}

pub fn old_barrier(queue: Handle<Queue>) -> Result<()> {
    Queue::enqueue(&queue.get()?, CL_COMMAND_BARRIER, None, &[]);
    Ok(())
}

pub fn wait_for_events(queue: Handle<Queue>, count: cl_uint, events: In<Handle<Event>>) -> Result<()> {
    let (queue, events) = (queue.get()?, event::list(count, events)?);
    require!(events[0].context == queue.context, CL_INVALID_CONTEXT, "the events are of another context");
    Queue::enqueue(&queue, CL_COMMAND_BARRIER, None, &events);
    Ok(())
}
