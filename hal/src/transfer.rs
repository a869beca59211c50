//! Which bytes a copy moves, and the host's memory at either end of it.

use std::any::Any;
use std::ptr::NonNull;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::{ErrorKind, Result};

/// Memory of the host's, lent to a device.
#[derive(Clone)]
pub struct HostBytes {
    start: NonNull<u8>,
    len: usize,
    _owner: Option<Arc<dyn Any + Send + Sync>>,
}

// SAFETY: whoever makes one promises that the bytes are valid from any thread while they are in use.
unsafe impl Send for HostBytes {}
// SAFETY: a shared reference gives out only the raw pointer.
unsafe impl Sync for HostBytes {}

impl HostBytes {
    /// # Safety
    /// The bytes must stay valid, and free of conflicting access, until the job that takes them has
    /// ended or the buffer that adopts them is gone. They must be writable if a device writes them.
    pub unsafe fn borrowed(start: *const u8, len: usize) -> Self {
        Self { start: NonNull::new(start.cast_mut()).unwrap_or(NonNull::dangling()), len, _owner: None }
    }

    /// Keeps `owner` alive for as long as the bytes are lent.
    pub fn owned_by(self, owner: Arc<dyn Any + Send + Sync>) -> Self {
        Self { _owner: Some(owner), ..self }
    }

    pub fn as_ptr(&self) -> *mut u8 {
        self.start.as_ptr()
    }

    pub fn size(&self) -> u64 {
        self.len as u64
    }

    pub fn copy_to(&self, to: &Self, shape: Shape) -> Result<()> {
        self.copy_by(std::ptr::copy, to, shape)
    }

    /// For bytes that another processor reads next.
    pub fn send_to(&self, to: &Self, shape: Shape) -> Result<()> {
        self.copy_by(copy_outwards, to, shape)
    }

    fn copy_by(&self, copy: unsafe fn(*const u8, *mut u8, usize), to: &Self, shape: Shape) -> Result<()> {
        for row in shape.rows(self.size(), to.size())? {
            let (from, to) =
                (self.as_ptr().wrapping_add(row.from as usize), to.as_ptr().wrapping_add(row.to as usize));
            // SAFETY: `rows` has checked both ends, which their makers vouch for.
            unsafe { copy(from, to, row.size as usize) }
        }
        Ok(())
    }
}

impl From<Vec<u8>> for HostBytes {
    fn from(mut bytes: Vec<u8>) -> Self {
        // SAFETY: the vector's bytes do not move with it, and it lives as long as they are lent.
        unsafe { Self::borrowed(bytes.as_mut_ptr(), bytes.len()) }.owned_by(Arc::new(bytes))
    }
}

/// Copies bytes that this processor will not read soon. A long run goes around its caches, which spares
/// reading the destination first. `memcpy` does so only for runs far longer than a transfer's pieces.
///
/// # Safety
/// As for [`std::ptr::copy`].
pub(crate) unsafe fn copy_outwards(from: *const u8, to: *mut u8, size: usize) {
    #[cfg(target_arch = "x86_64")]
    if size >= 256 << 10 && from.addr().abs_diff(to.addr()) >= size {
        use std::arch::x86_64::{_mm_loadu_si128, _mm_sfence, _mm_stream_si128};
        // The processor fetches ahead within each page, so several pages at once keep more lines coming.
        const LINE: usize = 64;
        const PAGE: usize = 4096;
        const PAGES: usize = 4;
        let head = to.align_offset(LINE);
        let tail = size - (size - head) % (PAGES * PAGE);
        // SAFETY: the caller vouches for both ends, and the streamed stores are aligned and fenced.
        return unsafe {
            from.copy_to(to, head);
            for block in (head..tail).step_by(PAGES * PAGE) {
                for line in (block..block + PAGE).step_by(LINE) {
                    for page in 0..PAGES {
                        for at in [0, 16, 32, 48].map(|part| line + page * PAGE + part) {
                            _mm_stream_si128(to.add(at).cast(), _mm_loadu_si128(from.add(at).cast()));
                        }
                    }
                }
            }
            _mm_sfence();
            from.add(tail).copy_to(to.add(tail), size - tail);
        };
    }
    // SAFETY: the caller vouches for both ends.
    unsafe { from.copy_to(to, size) }
}

/// Where a box of bytes lies in a buffer or in the host's memory.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Layout {
    pub offset: u64,
    pub row_pitch: u64,
    pub slice_pitch: u64,
}

/// A box of bytes, and where it lies at each end of a copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shape {
    pub from: Layout,
    pub to: Layout,
    /// Bytes in a row, rows in a slice, and slices.
    pub extent: [u64; 3],
}

/// One unbroken run of a [`Shape`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Row {
    pub from: u64,
    pub to: u64,
    pub size: u64,
}

impl Layout {
    /// Where a row starts.
    pub fn at(&self, row: u64, slice: u64) -> u64 {
        self.offset + row * self.row_pitch + slice * self.slice_pitch
    }

    /// One past the last byte of a box that is not empty.
    fn end(&self, [bytes, rows, slices]: [u64; 3]) -> Option<u64> {
        let last_row = (rows - 1).checked_mul(self.row_pitch)?;
        let last_slice = (slices - 1).checked_mul(self.slice_pitch)?;
        [last_row, last_slice, bytes].into_iter().try_fold(self.offset, u64::checked_add)
    }
}

impl Shape {
    pub fn linear(from: u64, to: u64, size: u64) -> Self {
        let at = |offset| Layout { offset, ..Layout::default() };
        Self { from: at(from), to: at(to), extent: [size, 1, 1] }
    }

    /// The rows, once they are known to lie within a source and a destination of these sizes.
    pub fn rows(self, from_size: u64, to_size: u64) -> Result<impl Iterator<Item = Row>> {
        let [size, rows, slices] = self.extent;
        let slices = if self.extent.contains(&0) { 0 } else { slices };
        let volume = self.extent.into_iter().try_fold(1, u64::checked_mul);
        for (layout, limit) in [(self.from, from_size), (self.to, to_size)] {
            let within = |bytes: Option<u64>| bytes.is_some_and(|bytes| bytes <= limit);
            if slices > 0 && !(within(layout.end(self.extent)) && within(volume)) {
                let offset = layout.offset;
                let cause =
                    format!("a copy of {size} x {rows} x {slices} bytes at {offset} exceeds {limit} bytes");
                return Err(ErrorKind::InvalidWork.because(cause));
            }
        }
        Ok((0..slices).flat_map(move |slice| {
            (0..rows).map(move |row| Row { from: self.from.at(row, slice), to: self.to.at(row, slice), size })
        }))
    }
}

/// Repeats a pattern, which is not empty, through the bytes.
pub fn fill_with(bytes: &mut [u8], pattern: &[u8]) {
    let run = pattern.repeat(bytes.len().min(4096).div_ceil(pattern.len()).max(1));
    bytes.chunks_mut(run.len()).for_each(|chunk| chunk.copy_from_slice(&run[..chunk.len()]));
}
