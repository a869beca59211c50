//! What a kernel's `printf` calls left in their hidden buffer, as text.

mod format;

use gatecl_bitstreams::{Manifest, PrintfBuffer};

use crate::{Buffer, Device, HostBytes, Job, Result, Shape, Slice, Work};

/// Records that start past this many bytes are lost, and so is the rest of a longer value's text.
pub const CAPACITY: usize = PrintfBuffer::SLOTS as usize * SLOT;
const SLOT: usize = 8;

/// The limit at which a launch's output was cut.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Cut {
    #[error("it filled printf's buffer of {CAPACITY} bytes, and later calls printed nothing")]
    BufferFull,
    #[error("printf writes at most {CAPACITY} bytes for one value")]
    LongValue,
}

pub struct Records(Buffer);

impl Records {
    pub fn new(device: &dyn Device) -> Result<Records> {
        device.allocate(PrintfBuffer::BYTES).map(Records)
    }

    pub fn slice(&self) -> Slice {
        Slice::whole(&self.0)
    }

    fn read(&self, device: &dyn Device, first: usize, count: usize) -> Result<Vec<u64>> {
        let mut slots = vec![0u64; count];
        // SAFETY: the read has ended before `slots` is used again.
        let to = unsafe { HostBytes::borrowed(slots.as_mut_ptr().cast(), count * SLOT) };
        let shape = Shape::linear((first * SLOT) as u64, 0, to.size());
        device.run(Work::Read { from: self.0.clone(), to, shape }, &Job::new())?;
        Ok(slots)
    }

    /// Gives `write` the text of a launch that has ended or failed, in pieces of whole records.
    pub fn print(
        &self,
        device: &dyn Device,
        manifest: &Manifest,
        mut write: impl FnMut(&[u8]),
    ) -> Result<Option<Cut>> {
        let used = self.read(device, 0, 1)?[0] as u32 as usize;
        // A call that finds no room sets the count back to the capacity, which the last record may reach past.
        let length = if used < CAPACITY / SLOT { used } else { PrintfBuffer::BYTES as usize / SLOT - 1 };
        let slots = self.read(device, 1, length)?;
        let string = |index: u64| manifest.printf.get(index as usize).map_or("", String::as_str);
        let (mut text, mut at, mut is_whole) = (Vec::new(), 0, true);
        while at < used.min(CAPACITY / SLOT) {
            let end = at + 1 + (slots[at] >> 32) as usize;
            let Some(values) = slots.get(at + 1..end) else { break };
            is_whole &= format::format(&mut text, string(slots[at] & 0xffff_ffff), values, &string);
            if text.len() >= CAPACITY {
                write(&std::mem::take(&mut text));
            }
            at = end;
        }
        write(&text);
        let is_full = at < used || used == CAPACITY / SLOT;
        Ok(is_full.then_some(Cut::BufferFull).or((!is_whole).then_some(Cut::LongValue)))
    }
}
