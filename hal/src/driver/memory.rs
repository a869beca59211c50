//! Buffers on a board, and transfers to, from and between them.

use std::ptr::NonNull;
use std::sync::Arc;

use super::Shared;
use super::control::Controller;
use crate::transfer::copy_outwards;
use crate::{AddressRange, Buffer, ErrorKind, Job, Memory, Result, Row, Work, downcast};

/// The most that a transfer moves at a time, before others get at the board.
const CHUNK: u64 = 1 << 20;

pub(super) struct Allocation {
    shared: Arc<Shared>,
    /// Padded, so longer than `size`.
    pub range: AddressRange,
    size: u64,
    mapped: Option<NonNull<u8>>,
}

// SAFETY: the mapping is plain memory that any thread may reach, and it lasts until this is dropped.
unsafe impl Send for Allocation {}
// SAFETY: as above; jobs that touch the same bytes are ordered by whoever submits them.
unsafe impl Sync for Allocation {}

impl Allocation {
    pub fn new(shared: &Arc<Shared>, size: u64, bank: Option<u32>) -> Result<Self> {
        let Controller { board, space, .. } = &mut shared.state.lock().controller;
        let (range, mapped) = space.take(&mut **board, size, bank)?;
        Ok(Self { shared: shared.clone(), range, size, mapped })
    }

    /// The allocation behind a buffer of this board's.
    pub fn of<'a>(shared: &Arc<Shared>, buffer: &'a Buffer) -> Result<&'a Self> {
        let allocation = downcast::<Self>(&**buffer)?;
        if !Arc::ptr_eq(shared, &allocation.shared) {
            return Err(ErrorKind::InvalidWork.because("the buffer belongs to another board"));
        }
        Ok(allocation)
    }

    /// # Safety
    /// The bytes lie within the buffer, and `to` has room for them.
    unsafe fn read(&self, offset: u64, to: *mut u8, size: usize) -> Result<()> {
        // SAFETY: the caller vouches for both ends.
        unsafe {
            let Some(mapped) = self.mapped else {
                let Controller { board, space, .. } = &mut self.shared.state.lock().controller;
                return space.read(
                    &mut **board,
                    self.range.start + offset,
                    std::slice::from_raw_parts_mut(to, size),
                );
            };
            to.copy_from(mapped.as_ptr().add(offset as usize), size);
        }
        Ok(())
    }

    /// # Safety
    /// The bytes lie within the buffer, and `from` holds as many.
    unsafe fn write(&self, offset: u64, from: *const u8, size: usize) -> Result<()> {
        // SAFETY: the caller vouches for both ends.
        unsafe {
            let Some(mapped) = self.mapped else {
                let Controller { board, space, .. } = &mut self.shared.state.lock().controller;
                return space.write(
                    &mut **board,
                    self.range.start + offset,
                    std::slice::from_raw_parts(from, size),
                );
            };
            copy_outwards(from, mapped.as_ptr().add(offset as usize), size);
        }
        Ok(())
    }
}

impl Memory for Allocation {
    fn size(&self) -> u64 {
        self.size
    }

    fn host_address(&self) -> Option<NonNull<u8>> {
        self.mapped
    }
}

impl Drop for Allocation {
    fn drop(&mut self) {
        let Controller { board, space, .. } = &mut self.shared.state.lock().controller;
        space.give_back(&mut **board, self.range);
    }
}

/// Does any work but a launch.
pub(super) fn transfer(shared: &Arc<Shared>, work: &Work, job: &Job) -> Result<()> {
    match work {
        Work::Write { from, to, shape } => {
            let to = Allocation::of(shared, to)?;
            in_chunks(shape.rows(from.size(), to.size)?, CHUNK, job, |row| {
                // SAFETY: `rows` has checked both ends.
                unsafe { to.write(row.to, from.as_ptr().add(row.from as usize), row.size as usize) }
            })
        }
        Work::Read { from, to, shape } => {
            let from = Allocation::of(shared, from)?;
            in_chunks(shape.rows(from.size, to.size())?, CHUNK, job, |row| {
                // SAFETY: `rows` has checked both ends.
                unsafe { from.read(row.from, to.as_ptr().add(row.to as usize), row.size as usize) }
            })
        }
        Work::Copy { from, to, shape } => {
            let (from, to) = (Allocation::of(shared, from)?, Allocation::of(shared, to)?);
            let mut between = vec![0; shape.extent[0].min(CHUNK) as usize];
            in_chunks(shape.rows(from.size, to.size)?, CHUNK, job, |row| {
                // SAFETY: `rows` has checked both buffers, and no chunk is longer than `between`.
                unsafe {
                    from.read(row.from, between.as_mut_ptr(), row.size as usize)?;
                    to.write(row.to, between.as_ptr(), row.size as usize)
                }
            })
        }
        Work::Fill { to: slice, pattern } => {
            slice.check()?;
            let to = Allocation::of(shared, &slice.buffer)?;
            if pattern.is_empty() {
                return Err(ErrorKind::InvalidWork.because("a fill needs a pattern of one byte or more"));
            }
            let block = pattern.repeat((slice.size.clamp(1, CHUNK) as usize).div_ceil(pattern.len()));
            let whole = Row { from: 0, to: slice.offset, size: slice.size };
            in_chunks([whole], block.len() as u64, job, |row| {
                // SAFETY: the slice is checked, and no chunk is longer than `block`.
                unsafe { to.write(row.to, block.as_ptr(), row.size as usize) }
            })
        }
        Work::Launch(_) | Work::Batch(_) => unreachable!("a launch is no transfer"),
    }
}

fn in_chunks(
    rows: impl IntoIterator<Item = Row>,
    chunk: u64,
    job: &Job,
    mut carry: impl FnMut(Row) -> Result<()>,
) -> Result<()> {
    for row in rows {
        for done in (0..row.size).step_by(chunk as usize) {
            if job.is_cancelled() {
                return Err(ErrorKind::Cancelled.because("the transfer was cancelled"));
            }
            carry(Row { from: row.from + done, to: row.to + done, size: chunk.min(row.size - done) })?;
        }
    }
    Ok(())
}
