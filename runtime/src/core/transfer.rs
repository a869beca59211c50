//! Copies and fills of lines, rectangles and boxes of bytes.

use std::ops::Range;

use super::host::HostPointer;
use super::memory::Memory;
use super::platform::Device;
use crate::edge::Ref;
use crate::error::Result;

/// Bytes in a row, rows in a slice, and slices. None of them is zero.
pub type Region = [usize; 3];

/// Where the rows of a region lie.
#[derive(Clone, Copy)]
pub struct Layout {
    pub start: usize,
    pub row_pitch: usize,
    pub slice_pitch: usize,
}

impl Layout {
    pub fn packed(start: usize, region: Region) -> Layout {
        Layout { start, row_pitch: region[0], slice_pitch: region[0].saturating_mul(region[1]) }
    }

    /// Moves the start by so many bytes, rows and slices. An overflow leaves it beyond every buffer.
    pub fn moved(self, [bytes, rows, slices]: [usize; 3]) -> Layout {
        let steps = [bytes, rows.saturating_mul(self.row_pitch), slices.saturating_mul(self.slice_pitch)];
        Layout { start: steps.into_iter().fold(self.start, usize::saturating_add), ..self }
    }

    /// From the region's first byte to its last.
    pub fn span(self, [bytes, rows, slices]: Region) -> Range<usize> {
        self.start..self.moved([bytes, rows - 1, slices - 1]).start
    }

    pub fn is_packed(self, region: Region) -> bool {
        self.span(region).len() == region.iter().product::<usize>()
    }

    /// The start of each row, in rising order.
    fn rows(self, [_, rows, slices]: Region) -> impl Iterator<Item = usize> {
        (0..slices).flat_map(move |slice| (0..rows).map(move |row| self.moved([0, row, slice]).start))
    }
}

impl From<Layout> for gatecl_hal::Layout {
    fn from(Layout { start, row_pitch, slice_pitch }: Layout) -> Self {
        Self { offset: start as u64, row_pitch: row_pitch as u64, slice_pitch: slice_pitch as u64 }
    }
}

/// A region of a memory object, by its place in the storage.
pub struct Part {
    pub memory: Ref<Memory>,
    pub layout: Layout,
}

impl Part {
    pub fn new(memory: Ref<Memory>, layout: Layout) -> Part {
        Part { layout: layout.moved([memory.offset, 0, 0]), memory }
    }

    pub fn overlaps(&self, other: &Part, region: Region) -> bool {
        if !std::sync::Arc::ptr_eq(&self.memory.storage, &other.memory.storage) {
            return false;
        }
        let mut others = other.layout.rows(region).peekable();
        self.layout.rows(region).any(|row| {
            while others.next_if(|other| other + region[0] <= row).is_some() {}
            others.peek().is_some_and(|&other| other < row + region[0])
        })
    }

    /// Lets `change` write the region through the start of the host's copy.
    fn change(&self, region: Region, change: impl FnOnce(HostPointer)) -> Result<()> {
        self.memory.storage.change_on_host(self.layout, region, change)
    }
}

pub fn copy_rows(from: HostPointer, from_layout: Layout, to: HostPointer, to_layout: Layout, region: Region) {
    for (source, target) in from_layout.rows(region).zip(to_layout.rows(region)) {
        to.at(target).copy_from(from.at(source), region[0]);
    }
}

pub fn read(from: &Part, host: HostPointer, layout: Layout, region: Region) -> Result<()> {
    let (storage, span) = (&from.memory.storage, from.layout.span(region));
    if from.layout.is_packed(region) && layout.is_packed(region) {
        return storage.read(span, host.at(layout.start));
    }
    storage.bring_to_host(span)?;
    copy_rows(storage.host(), from.layout, host, layout, region);
    Ok(())
}

pub fn write(
    device: &Ref<Device>,
    host: HostPointer,
    layout: Layout,
    to: &Part,
    region: Region,
) -> Result<()> {
    if to.layout.is_packed(region) && layout.is_packed(region) {
        return to.memory.storage.write(device, to.layout.span(region), host.at(layout.start));
    }
    to.change(region, |target| copy_rows(host, layout, target, to.layout, region))
}

pub fn copy(from: &Part, to: &Part, region: Region) -> Result<()> {
    let source = &from.memory.storage;
    source.bring_to_host(from.layout.span(region))?;
    to.change(region, |target| copy_rows(source.host(), from.layout, target, to.layout, region))
}

pub fn fill(to: &Part, pattern: &[u8], region: Region) -> Result<()> {
    to.change(region, |target| to.layout.rows(region).for_each(|row| target.at(row).fill(pattern, region[0])))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_span_that_overflows_ends_beyond_every_buffer() {
        let layout = Layout { start: 8, row_pitch: usize::MAX / 2, slice_pitch: 0 };
        assert_eq!(layout.span([4, 4, 1]).end, usize::MAX);
    }
}
