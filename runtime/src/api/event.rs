//! Events.

use std::ffi::c_void;

use opencl_sys::*;

use crate::core::context::Context;
use crate::core::event::Event;
use crate::edge::{Handle, In, Info, Ref, UserData, raw, unknown_query};
use crate::error::Result;

type Notify = unsafe extern "C" fn(cl_event, cl_int, *mut c_void);

pub fn create(context: Handle<Context>) -> Result<Ref<Event>> {
    Ok(Event::user(context.get()?))
}

pub fn set_status(event: Handle<Event>, status: cl_int) -> Result<()> {
    let event = event.get()?;
    require!(event.queue.is_none(), CL_INVALID_EVENT, "the event is a command's, not a user event");
    require!(
        status <= CL_COMPLETE,
        CL_INVALID_VALUE,
        "the status {status} is neither CL_COMPLETE nor an error"
    );
    require!(
        Event::set_by_user(&event, status),
        CL_INVALID_OPERATION,
        "the event's status has been set already"
    );
    Ok(())
}

/// One event or more, of one context.
pub fn list(count: cl_uint, events: In<Handle<Event>>) -> Result<Vec<Ref<Event>>> {
    require!(count > 0, CL_INVALID_VALUE, "there is no event to wait for");
    let events = events.list(count, "events")?.map(Handle::get).collect::<Result<Vec<_>>>()?;
    let one_context = events.iter().all(|event| event.context == events[0].context);
    require!(one_context, CL_INVALID_CONTEXT, "the events are of different contexts");
    Ok(events)
}

pub fn wait(count: cl_uint, events: In<Handle<Event>>) -> Result<()> {
    let events = list(count, events)?;
    events.iter().for_each(Event::wait);
    let mut outcome = Ok(());
    for failure in events.iter().filter_map(|event| event.outcome().err()) {
        outcome = Err(error!(
            CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST,
            "an event failed: {}", failure.sentence
        ));
    }
    outcome
}

pub fn info(event: Handle<Event>, name: cl_event_info) -> Result<Info> {
    let event = event.get()?;
    Ok(match name {
        CL_EVENT_COMMAND_QUEUE => Info::of(event.queue.as_ref()),
        CL_EVENT_CONTEXT => Info::of(&event.context),
        CL_EVENT_COMMAND_TYPE => Info::uint(event.kind),
        CL_EVENT_COMMAND_EXECUTION_STATUS => {
            Info::of(event.outcome().map_or_else(|failure| failure.code, |()| event.status()))
        }
        CL_EVENT_REFERENCE_COUNT => Info::uint(Handle::references(&event)),
        _ => return Err(unknown_query(name)),
    })
}

pub fn profile(event: Handle<Event>, name: cl_profiling_info) -> Result<Info> {
    let event = event.get()?;
    let profiled = event.queue.as_ref().is_some_and(|queue| queue.is_profiled());
    require!(
        profiled,
        CL_PROFILING_INFO_NOT_AVAILABLE,
        "the event is not of a queue with CL_QUEUE_PROFILING_ENABLE"
    );
    require!(event.status() == CL_COMPLETE, CL_PROFILING_INFO_NOT_AVAILABLE, "the command has not completed");
    let times = event.times();
    Ok(Info::ulong(match name {
        CL_PROFILING_COMMAND_QUEUED => times.queued.min(times.started),
        CL_PROFILING_COMMAND_SUBMIT => times.submitted.min(times.started),
        CL_PROFILING_COMMAND_START => times.started,
        CL_PROFILING_COMMAND_END | CL_PROFILING_COMMAND_COMPLETE => times.ended,
        _ => return Err(unknown_query(name)),
    }))
}

pub fn on_status(event: Handle<Event>, status: cl_int, notify: Option<Notify>, data: UserData) -> Result<()> {
    let event = event.get()?;
    let notify = notify.ok_or_else(|| error!(CL_INVALID_VALUE, "the callback is null"))?;
    let known = matches!(status, CL_SUBMITTED | CL_RUNNING | CL_COMPLETE);
    require!(known, CL_INVALID_VALUE, "{status} is not a status that a callback can wait for");
    // SAFETY: the application's callback, called as the specification says.
    Event::on_status(
        &event,
        status,
        Box::new(move |event, status| unsafe { notify(raw(event), status, data.get()) }),
    );
    Ok(())
}
