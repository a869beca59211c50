//! Runs a kernel: brings its memory objects to the device, and notes which it may have changed.

use std::sync::Arc;

use gatecl_bitstreams::{Access, AddressSpace};
use gatecl_hal::{Argument, NdRange, Work};
use opencl_sys::CL_MEM_READ_ONLY;
use smallvec::SmallVec;

use super::event::Span;
use super::kernel::Code;
use super::memory::Memory;
use super::printf;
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

impl Launch {
    pub fn run(self) -> Result<Span> {
        let Launch { code, range, arguments: mut args, memories } = self;
        let (device, kernel) = (&code.device, code.manifest());
        for (index, memory) in &memories {
            let slice = memory.storage.bring_to(device, memory.range())?;
            args[*index] = match &memory.image {
                Some(image) => Argument::Image(slice, image.for_device()),
                None => Argument::Buffer(Some(slice)),
            };
        }
        let records = kernel.printf.as_ref().map(|_| printf::Records::new(device)).transpose()?;
        let printf = records.as_ref().map(printf::Records::slice);
        let launch =
            gatecl_hal::Launch { program: code.loaded.clone(), kernel: code.index, range, args, printf };
        let outcome = device.work(Work::Launch(launch));

        for (index, memory) in &memories {
            let ty = &kernel.args[*index].ty;
            let only_read = ty.space == AddressSpace::Constant || ty.access == Some(Access::ReadOnly);
            if !only_read && memory.flags & CL_MEM_READ_ONLY == 0 {
                memory.storage.changed_on(device, memory.range());
            }
        }
        // What a kernel printed before its fault helps to find the fault.
        let printed = records.map_or(Ok(()), |records| records.print(device, code.binary.manifest()));
        let span = outcome?;
        printed.map(|()| Some((span.start, span.end)))
    }
}
