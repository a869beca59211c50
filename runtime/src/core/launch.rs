//! Runs a kernel: brings its memory objects to the device, and lends it those that it may change.

use std::sync::Arc;

use gatecl_bitstreams::{Access, AddressSpace};
use gatecl_hal::printf::Records;
use gatecl_hal::{Argument, NdRange, Slice, Work};
use opencl_sys::CL_MEM_READ_ONLY;
use smallvec::SmallVec;

use super::event::Span;
use super::kernel::Code;
use super::memory::Memory;
use super::printf;
use super::storage::Writer;
use crate::edge::Ref;
use crate::error::Result;

/// A kernel with the arguments that it had when it was enqueued.
pub struct Launch {
    pub code: Arc<Code>,
    pub range: NdRange,
    /// With a null buffer where each of `memories` goes.
    pub arguments: Vec<Argument>,
    /// Each with the index of its argument.
    pub memories: SmallVec<[(usize, Ref<Memory>); 4]>,
}

/// What a launch may change. It is held until the launch has ended.
pub type Writers = SmallVec<[Writer; 4]>;

impl Launch {
    pub fn run(mut self) -> Result<Span> {
        let args = std::mem::take(&mut self.arguments);
        let (code, device) = (&self.code, &self.code.device);
        let records = printf::records_for(code)?;
        let (work, writers) = self.work(args, records.as_ref().map(Records::slice))?;
        let outcome = device.work(work);
        drop(writers);
        // What a kernel printed before its fault helps to find the fault.
        let printed = records.map_or(Ok(()), |records| printf::print(&records, code));
        let span = outcome?;
        printed.map(|()| Some((span.start, span.end)))
    }

    /// Brings the memory objects to the device, and puts them among `args`.
    pub fn work(&self, mut args: Vec<Argument>, printf: Option<Slice>) -> Result<(Work, Writers)> {
        let Launch { code, range, memories, .. } = self;
        let mut writers = Writers::new();
        for (index, memory) in memories {
            let mut slice = if self.only_reads(*index, memory) {
                memory.storage.bring_to(&code.device, memory.range())?
            } else {
                let (slice, writer) = memory.storage.lend_to(&code.device, memory.range())?;
                writers.push(writer);
                slice
            };
            if memory.parent.is_none() && memory.storage.slack > 0 {
                slice.size = slice.buffer.size();
            }
            args[*index] = match &memory.image {
                Some(image) => Argument::Image(slice, image.for_device()),
                None => Argument::Buffer(Some(slice)),
            };
        }
        let (program, kernel) = (code.loaded.clone(), code.index);
        Ok((Work::Launch(gatecl_hal::Launch { program, kernel, range: *range, args, printf }), writers))
    }

    fn only_reads(&self, index: usize, memory: &Memory) -> bool {
        let ty = &self.code.manifest().args[index].ty;
        ty.space == AddressSpace::Constant
            || ty.access == Some(Access::ReadOnly)
            || memory.flags & CL_MEM_READ_ONLY != 0
    }
}
