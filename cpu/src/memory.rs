//! Buffers, which are the host's own memory, and copies between them.

use std::any::Any;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicUsize, Ordering};

use gatecl_hal::{Buffer, ErrorKind, HostBytes, Memory, Result, Shape, Slice, downcast};
use memmap2::{Advice, MmapMut};

use crate::ALIGNMENT;

/// From this size, a buffer is a mapping of its own.
const MAPPED_BYTES: usize = 1 << 18;
const HUGE_PAGE: usize = 2 << 20;
/// Large buffers start at different multiples of this, so that equal indices do not share cache sets.
const STAGGER: usize = 4096 + 3 * ALIGNMENT;

pub struct Bytes {
    start: NonNull<u8>,
    len: usize,
    _owner: Box<dyn Any + Send + Sync>,
}

// SAFETY: the owner keeps the bytes, and jobs' dependencies order their use.
unsafe impl Send for Bytes {}
// SAFETY: as above; no reference to the bytes outlasts a job.
unsafe impl Sync for Bytes {}

impl Bytes {
    pub fn zeroed(len: usize) -> Result<Bytes> {
        static MAPPED: AtomicUsize = AtomicUsize::new(0);
        let aligned = |start: *mut u8, align: usize, past: usize| {
            NonNull::new(start.map_addr(|it| it.next_multiple_of(align) + past)).expect("it was allocated")
        };
        if len < MAPPED_BYTES {
            let mut bytes = vec![0u8; len + ALIGNMENT];
            return Ok(Bytes {
                start: aligned(bytes.as_mut_ptr(), ALIGNMENT, 0),
                len,
                _owner: Box::new(bytes),
            });
        }
        let stagger = MAPPED.fetch_add(1, Ordering::Relaxed) % 8 * STAGGER;
        let align = if len >= HUGE_PAGE { HUGE_PAGE } else { ALIGNMENT };
        let mut map = MmapMut::map_anon(len + align + stagger).map_err(|error| {
            ErrorKind::OutOfMemory.because(format!("cannot allocate {len} bytes: {error}"))
        })?;
        // Small pages are slower, and no less right.
        let _ = map.advise(Advice::HugePage);
        Ok(Bytes { start: aligned(map.as_mut_ptr(), align, stagger), len, _owner: Box::new(map) })
    }

    pub fn adopted(host: HostBytes) -> Option<Bytes> {
        Some(Bytes { start: NonNull::new(host.as_ptr())?, len: host.size() as usize, _owner: Box::new(host) })
    }

    pub fn len(&self) -> usize {
        self.len
    }
}

impl Memory for Bytes {
    fn size(&self) -> u64 {
        self.len as u64
    }

    fn host_address(&self) -> Option<NonNull<u8>> {
        Some(self.start)
    }
}

/// Bytes that the running job keeps alive.
#[derive(Clone, Copy)]
pub struct View {
    start: *mut u8,
    size: u64,
}

impl From<&HostBytes> for View {
    fn from(host: &HostBytes) -> View {
        View { start: host.as_ptr(), size: host.size() }
    }
}

pub fn view(buffer: &Buffer) -> Result<View> {
    let bytes = downcast::<Bytes>(&**buffer)?;
    Ok(View { start: bytes.start.as_ptr(), size: bytes.size() })
}

pub fn address(slice: &Slice) -> Result<*mut u8> {
    slice.check()?;
    Ok(view(&slice.buffer)?.start.wrapping_add(slice.offset as usize))
}

pub fn copy(from: View, to: View, shape: Shape) -> Result<()> {
    for row in shape.rows(from.size, to.size)? {
        // SAFETY: `rows` has checked that each lies within both sides. They may overlap.
        unsafe { from.start.add(row.from as usize).copy_to(to.start.add(row.to as usize), row.size as usize) }
    }
    Ok(())
}

pub fn fill(to: &Slice, pattern: &[u8]) -> Result<()> {
    let (start, size, period) = (address(to)?, to.size as usize, pattern.len());
    if period == 0 || size % period != 0 {
        return Err(
            ErrorKind::InvalidWork.because(format!("a pattern of {period} bytes does not fill {size}"))
        );
    }
    // SAFETY: `address` has checked the slice, and no other job uses it now.
    gatecl_hal::fill_with(unsafe { std::slice::from_raw_parts_mut(start, size) }, pattern);
    Ok(())
}
