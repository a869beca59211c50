//! Mapping. The application gets the host's own copy of the bytes, so a CPU's buffers are never copied.

use std::ops::Range;

use opencl_sys::*;

use super::enqueue::{Command, Mapped, wait_list};
use super::image_transfer::pixels;
use super::transfer::{check_host_may_read, check_host_may_write, line, memory_for};
use crate::core::event::Event;
use crate::core::memory::{Mapping, Memory};
use crate::core::queue::Queue;
use crate::edge::{Handle, In, Out, Ref};
use crate::error::Result;

fn mapped(
    queue: Ref<Queue>,
    kind: cl_command_type,
    memory: Ref<Memory>,
    blocking: bool,
    flags: cl_map_flags,
    bytes: Range<usize>,
    has_gaps: bool,
) -> Result<Mapped> {
    let discards = flags == CL_MAP_WRITE_INVALIDATE_REGION;
    require!(
        discards || flags & !(CL_MAP_READ | CL_MAP_WRITE) == 0,
        CL_INVALID_VALUE,
        "{flags:#x} are not the flags of a mapping"
    );
    if flags & CL_MAP_READ != 0 {
        check_host_may_read(&memory)?;
    }
    if flags & !CL_MAP_READ != 0 {
        check_host_may_write(&memory)?;
    }
    let pointer = memory.storage.host().at(bytes.start);
    let mapping = Mapping { pointer, writable: (flags != CL_MAP_READ).then(|| bytes.clone()) };
    let source = memory.clone();
    let command = match discards && !has_gaps {
        true => Command::empty(queue, kind),
        false => Command::new(queue, kind, move || source.storage.bring_to_host(bytes)),
    };
    Ok(Mapped { command: command.blocking(blocking), memory, mapping })
}

pub fn buffer(
    queue: Handle<Queue>,
    buffer: Handle<Memory>,
    blocking: bool,
    flags: cl_map_flags,
    offset: usize,
    size: usize,
) -> Result<Mapped> {
    let queue = queue.get()?;
    let part = line(&queue, buffer, offset, size)?;
    require!(size > 0, CL_INVALID_VALUE, "there are no bytes to map");
    mapped(queue, CL_COMMAND_MAP_BUFFER, part.memory, blocking, flags, part.layout.span([size, 1, 1]), false)
}

pub fn image(
    queue: Handle<Queue>,
    image: Handle<Memory>,
    blocking: bool,
    flags: cl_map_flags,
    origin: In<usize>,
    region: In<usize>,
    row_pitch: Out<usize>,
    slice_pitch: Out<usize>,
) -> Result<Mapped> {
    let queue = queue.get()?;
    let (part, image, region) = pixels(&queue, image, origin, region)?;
    let has_room = !row_pitch.is_null() && (image.slice_pitch() == 0 || !slice_pitch.is_null());
    require!(has_room, CL_INVALID_VALUE, "there is no place for the image's pitches");
    row_pitch.set(image.layout.row_pitch);
    slice_pitch.set(image.slice_pitch());
    mapped(queue, CL_COMMAND_MAP_IMAGE, part.memory, blocking, flags, part.layout.span(region), true)
}

pub fn unmap(
    queue: Handle<Queue>,
    memory: Handle<Memory>,
    pointer: Out<u8>,
    count: cl_uint,
    waits: In<Handle<Event>>,
    event: Out<Handle<Event>>,
) -> Result<()> {
    let queue = queue.get()?;
    let (memory, pointer) = (memory_for(&queue, memory)?, pointer.lasting()?);
    // A call that fails must leave the mapping as it was.
    wait_list(&queue, count, waits)?;
    let mut mappings = memory.mappings.lock();
    let index = mappings.iter().position(|mapping| mapping.pointer == pointer);
    let index = index.ok_or_else(|| {
        error!(CL_INVALID_VALUE, "{:p} is not a mapping of this memory object", pointer.get())
    })?;
    // Mappings that start at one address cannot be told apart, so any that may be written counts.
    let alike = mappings.iter().filter(|mapping| mapping.pointer == pointer);
    let written = alike.filter_map(|mapping| mapping.writable.clone()).max_by_key(|bytes| bytes.end);
    mappings.remove(index);
    drop(mappings);
    let work = move || {
        written.into_iter().for_each(|bytes| memory.storage.changed_on_host(bytes));
        Ok(())
    };
    Command::new(queue, CL_COMMAND_UNMAP_MEM_OBJECT, work).enqueue(count, waits, event)
}
