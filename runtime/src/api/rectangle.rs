//! Reading, writing and copying rectangles of buffers.

use opencl_sys::*;

use super::enqueue::Command;
use super::memory::check_bounds;
use super::transfer::{buffer_for, copying, reading, writing};
use crate::core::memory::Memory;
use crate::core::queue::Queue;
use crate::core::transfer::{Layout, Part, Region};
use crate::edge::{Handle, In, Out, Ref};
use crate::error::Result;

pub fn region_of(region: In<usize>) -> Result<Region> {
    let region = region.triple("region")?;
    require!(!region.contains(&0), CL_INVALID_VALUE, "the region {region:?} is empty");
    Ok(region)
}

/// The layout for these pitches, where zero means that nothing lies between.
pub fn pitched(region: Region, row_pitch: usize, slice_pitch: usize, code: cl_int) -> Result<Layout> {
    let row_pitch = if row_pitch == 0 { region[0] } else { row_pitch };
    require!(
        row_pitch >= region[0],
        code,
        "the row pitch {row_pitch} is less than a row's {} bytes",
        region[0]
    );
    let slice = row_pitch.saturating_mul(region[1]);
    let slice_pitch = if slice_pitch == 0 { slice } else { slice_pitch };
    require!(
        slice_pitch >= slice,
        code,
        "the slice pitch {slice_pitch} is less than a slice's {slice} bytes"
    );
    Ok(Layout { start: 0, row_pitch, slice_pitch })
}

fn layout(origin: In<usize>, region: Region, row_pitch: usize, slice_pitch: usize) -> Result<Layout> {
    let layout = pitched(region, row_pitch, slice_pitch, CL_INVALID_VALUE)?;
    let whole_rows = layout.slice_pitch.is_multiple_of(layout.row_pitch);
    require!(
        whole_rows,
        CL_INVALID_VALUE,
        "the slice pitch {slice_pitch} is not a multiple of the row pitch {}",
        layout.row_pitch
    );
    Ok(layout.moved(origin.triple("origin")?))
}

fn part(buffer: Ref<Memory>, layout: Layout, region: Region) -> Result<Part> {
    let span = layout.span(region);
    check_bounds(&buffer, span.start, span.len())?;
    Ok(Part::new(buffer, layout))
}

pub fn read(
    queue: Handle<Queue>,
    buffer: Handle<Memory>,
    blocking: bool,
    origin: In<usize>,
    host_origin: In<usize>,
    region: In<usize>,
    row_pitch: usize,
    slice_pitch: usize,
    host_row_pitch: usize,
    host_slice_pitch: usize,
    host: Out<u8>,
) -> Result<Command> {
    let queue = queue.get()?;
    let (buffer, region) = (buffer_for(&queue, buffer)?, region_of(region)?);
    let from = part(buffer, layout(origin, region, row_pitch, slice_pitch)?, region)?;
    let to = layout(host_origin, region, host_row_pitch, host_slice_pitch)?;
    Ok(reading(queue, CL_COMMAND_READ_BUFFER_RECT, from, host.lasting()?, to, region)?.blocking(blocking))
}

pub fn write(
    queue: Handle<Queue>,
    buffer: Handle<Memory>,
    blocking: bool,
    origin: In<usize>,
    host_origin: In<usize>,
    region: In<usize>,
    row_pitch: usize,
    slice_pitch: usize,
    host_row_pitch: usize,
    host_slice_pitch: usize,
    host: In<u8>,
) -> Result<Command> {
    let queue = queue.get()?;
    let (buffer, region) = (buffer_for(&queue, buffer)?, region_of(region)?);
    let to = part(buffer, layout(origin, region, row_pitch, slice_pitch)?, region)?;
    let from = layout(host_origin, region, host_row_pitch, host_slice_pitch)?;
    Ok(writing(queue, CL_COMMAND_WRITE_BUFFER_RECT, to, host.lasting()?, from, region)?.blocking(blocking))
}

pub fn copy(
    queue: Handle<Queue>,
    from: Handle<Memory>,
    to: Handle<Memory>,
    from_origin: In<usize>,
    to_origin: In<usize>,
    region: In<usize>,
    from_row_pitch: usize,
    from_slice_pitch: usize,
    to_row_pitch: usize,
    to_slice_pitch: usize,
) -> Result<Command> {
    let queue = queue.get()?;
    let (from, to, region) = (buffer_for(&queue, from)?, buffer_for(&queue, to)?, region_of(region)?);
    let from = part(from, layout(from_origin, region, from_row_pitch, from_slice_pitch)?, region)?;
    let to = part(to, layout(to_origin, region, to_row_pitch, to_slice_pitch)?, region)?;
    let share_a_pitch =
        from.layout.row_pitch == to.layout.row_pitch || from.layout.slice_pitch == to.layout.slice_pitch;
    require!(
        from.memory != to.memory || share_a_pitch,
        CL_INVALID_VALUE,
        "a copy within one buffer changes both pitches"
    );
    copying(queue, CL_COMMAND_COPY_BUFFER_RECT, from, to, region)
}
