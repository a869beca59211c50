//! Runs a plan once, on any device.

use std::sync::Arc;

use gatecl_bitstreams::PrintfBuffer;
use gatecl_hal::{Argument, Device, ErrorKind, HostBytes, Job, Launch, Result, Shape, Slice, Span, Work};

use super::bind::{Buffer, Operand, Plan};

pub struct Results {
    /// Of each of the case's buffers.
    pub bytes: Vec<Vec<u8>>,
    pub cycles: u64,
}

pub fn run(device: &Arc<dyn Device>, plan: &Plan, buffers: &[Buffer]) -> Result<Results> {
    let program = device.load(&plan.binary)?;
    let mut bytes: Vec<_> = buffers.iter().map(|it| it.initial.bytes.clone()).collect();
    let mut slices = Vec::new();
    for (index, bytes) in bytes.iter_mut().enumerate() {
        let size = bytes.len() as u64;
        let buffer = (size > 0 && plan.takes(index)).then(|| device.allocate(size)).transpose()?;
        if let Some(to) = buffer.clone() {
            lend(device, bytes, |from, shape| Work::Write { from, to, shape })?;
        }
        slices.push(buffer.as_ref().map(Slice::whole));
    }
    let mut launches = Vec::new();
    for call in &plan.calls {
        let argument = |operand: &Operand| match operand {
            Operand::Buffer(index) => Argument::Buffer(slices[*index].clone()),
            Operand::Other(argument) => argument.clone(),
        };
        let prints = plan.binary.manifest().kernels[call.kernel].printf.is_some();
        let printf =
            prints.then(|| device.allocate(PrintfBuffer::BYTES)).transpose()?.as_ref().map(Slice::whole);
        let args = call.operands.iter().map(argument).collect();
        launches.push(Launch {
            program: program.clone(),
            kernel: call.kernel,
            range: call.range,
            args,
            printf,
        });
    }
    let mut nanoseconds = 0;
    for batch in launches.chunks(if plan.together { launches.len() } else { 1 }) {
        let Span { start, end } = run_together(device, batch)?;
        nanoseconds += end.saturating_sub(start);
    }
    for (bytes, slice) in bytes.iter_mut().zip(slices) {
        if let Some(Slice { buffer: from, .. }) = slice {
            lend(device, bytes, |to, shape| Work::Read { from, to, shape })?;
        }
    }
    Ok(Results { bytes, cycles: (nanoseconds * u64::from(device.info().clock_mhz) + 500) / 1000 })
}

fn lend(
    device: &Arc<dyn Device>,
    bytes: &mut [u8],
    work: impl FnOnce(HostBytes, Shape) -> Work,
) -> Result<()> {
    // SAFETY: `run` returns when the work has ended, and until then the bytes are borrowed.
    let host = unsafe { HostBytes::borrowed(bytes.as_mut_ptr(), bytes.len()) };
    device.run(work(host, Shape::linear(0, 0, bytes.len() as u64)), &Job::new()).map(drop)
}

/// From the last start to the last end, since the host decides how long the first waits for the last.
fn run_together(device: &Arc<dyn Device>, launches: &[Launch]) -> Result<Span> {
    let jobs: Vec<_> = launches.iter().map(|_| Job::new()).collect();
    for (launch, job) in launches.iter().zip(&jobs) {
        let all = jobs.clone();
        // The others may be waiting for the one that failed.
        job.on_end(move |outcome| all.iter().filter(|_| outcome.is_err()).for_each(Job::cancel));
        device.clone().submit(Work::Launch(launch.clone()), Vec::new(), job.clone());
    }
    let mut outcomes: Vec<_> = jobs.iter().map(Job::wait).collect();
    outcomes.sort_by_key(|outcome| outcome.as_ref().is_err_and(|error| error.kind == ErrorKind::Cancelled));
    outcomes.into_iter().try_fold(Span::default(), |last, outcome| {
        outcome.map(|span| Span { start: last.start.max(span.start), end: last.end.max(span.end) })
    })
}
