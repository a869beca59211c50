//! What the user is told when a launch fails.

use std::time::Duration;

use gatecl_bitstreams::{FaultKind, Kernel, Manifest};

use super::plan::Plan;
use crate::channels::emptied;
use crate::{AddressRange, DeviceAddress, Error, ErrorKind};

fn failure(kernel: &Kernel, what: impl std::fmt::Display) -> Error {
    ErrorKind::Fault.because(format!("kernel `{}` {what}", kernel.name))
}

/// For a nonzero value of the kernel's `fault` register.
pub(super) fn fault(kernel: &Kernel, buffers: &[(String, AddressRange)], code: u32) -> Error {
    let Some(fault) = kernel.faults.get(code as usize - 1) else {
        return failure(kernel, format!("stopped with fault {code}, which its manifest does not list"));
    };
    let object = match &fault.name {
        Some(name) => match buffers.iter().find(|(buffer, _)| buffer == name) {
            Some((_, range)) => format!("argument `{name}` ({} bytes)", range.size),
            None if kernel.args.iter().any(|arg| arg.name == *name) => format!("argument `{name}`"),
            None => format!("`{name}`"),
        },
        None => "its memory".into(),
    };
    let what = match fault.kind {
        FaultKind::OutOfBoundsRead => format!("read outside {object}"),
        FaultKind::OutOfBoundsWrite => format!("wrote outside {object}"),
        FaultKind::EndlessLoop => "entered a loop with no way out".into(),
        FaultKind::Barrier => "has a barrier that not all work-items of a group reach".into(),
        FaultKind::Deadlock | FaultKind::ChannelEmpty | FaultKind::ChannelFull if fault.name.is_some() => {
            format!("is deadlocked on {object}")
        }
        FaultKind::Deadlock | FaultKind::ChannelEmpty | FaultKind::ChannelFull => "is deadlocked".into(),
        FaultKind::Unreachable => "reached code whose behaviour is undefined".into(),
        FaultKind::BusError => {
            "got an error from the memory bus: check the addresses that its port reaches".into()
        }
        FaultKind::Stopped => "was stopped".into(),
    };
    match (&fault.file, fault.line) {
        (Some(file), Some(line)) => failure(kernel, format!("{what}, at {file}:{line}")),
        (None, Some(line)) => failure(kernel, format!("{what}, at line {line}")),
        (_, None) => failure(kernel, what),
    }
}

/// What a code of the kernel's `fault` register means, for drivers that are not this one.
pub fn fault_sentence(kernel: &Kernel, code: u32) -> String {
    fault(kernel, &[], code).message
}

/// For an access that the board stopped. The nearest buffer is most likely the one that was meant.
pub(super) fn stray<'a>(plans: impl Iterator<Item = &'a Plan>, address: DeviceAddress, write: bool) -> Error {
    let plans: Vec<_> = plans.collect();
    let access = format!("{} address {address}", if write { "wrote to" } else { "read" });
    let buffers = plans.iter().flat_map(|plan| plan.buffers.iter().map(move |buffer| (plan, buffer)));
    // Overruns are commoner than underruns, so a buffer below the address goes first.
    let nearest =
        buffers.min_by_key(|(_, (_, range))| (address < range.start, address.0.abs_diff(range.start.0)));
    let Some((plan, (name, range))) = nearest else {
        let names: Vec<_> = plans.iter().map(|plan| plan.scope.name.as_str()).collect();
        return ErrorKind::Fault
            .because(format!("kernel `{}` {access}, and has no buffer", names.join("` or `")));
    };
    let place = match address.0.checked_sub(range.start.0) {
        Some(offset) if offset < range.size && write => format!("in argument `{name}`, which is const"),
        Some(offset) => format!("at offset {offset} of argument `{name}`, which has {} bytes", range.size),
        None => format!("{} bytes before argument `{name}`", range.start.0 - address.0),
    };
    failure(plan.kernel(), format!("{access}, {place}"))
}

pub(super) fn stuck(kernel: &Kernel, cause: &str) -> Error {
    failure(kernel, format!("cannot go on: {cause}"))
}

pub(super) fn watchdog(kernel: &Kernel, limit: Duration, waits: Option<String>) -> Error {
    let (seconds, waits) = (limit.as_secs_f64(), detail(waits));
    failure(kernel, format!("was stopped by the watchdog after {seconds} s (GATECL_TIMEOUT){waits}"))
}

pub(super) fn overrun(kernel: &Kernel, budget: u64, waits: Option<String>) -> Error {
    failure(kernel, format!("was stopped, as it ran far past the budget of {budget} cycles{}", detail(waits)))
}

fn detail(text: Option<String>) -> String {
    text.map_or(String::new(), |text| format!(": {text}"))
}

pub(super) fn incoherent(kernel: &Kernel, argument: &str, other: &Kernel) -> Error {
    let cause = format!(
        "cannot run beside kernel `{}`, which waits on channels: both would cache the buffer of `{argument}`, \
         and their binary does not keep that coherent, so build it again",
        other.name
    );
    failure(kernel, cause)
}

pub(super) fn unprinted(error: &Error) -> Error {
    error.kind.because(format!("{error}; its binary loses printf's output at a failure, so build it again"))
}

fn design_of(manifest: &Manifest) -> String {
    let name = manifest.kernels.first().map_or("", |kernel| &kernel.name);
    format!("the design with kernel `{name}`")
}

/// Adds to a failure's error what the reset after it has cleared.
pub(super) fn reset(manifest: &Manifest, error: &Error) -> Error {
    match manifest.channels.is_empty() {
        true => error.kind.because(format!("{error}; this reset the design's registers")),
        false => emptied(error),
    }
}

pub(super) fn displaced(manifest: &Manifest, next: &Manifest, board: &str) -> Error {
    let state =
        if manifest.channels.is_empty() { "registers and RAMs" } else { "channels and autorun kernels" };
    let (lost, next) = (design_of(manifest), design_of(next));
    ErrorKind::Fault.because(format!(
        "{lost} lost what its {state} held when {board} loaded {next}; the next launch starts afresh"
    ))
}

pub(super) fn unstated(manifest: &Manifest, board: &str) -> String {
    format!(
        "another design replaces {} on {board}, which clears its registers and RAMs: state `keeps_state` in \
         its manifest, so that a launch that relies on them fails",
        design_of(manifest)
    )
}

pub(super) fn bystander(kernel: &Kernel, culprit: &str) -> Error {
    failure(kernel, format!("was lost when the design was reset to stop kernel `{culprit}`"))
}

pub(super) fn joined(kernel: &Kernel, cause: &Error) -> Error {
    failure(kernel, format!("was stopped with the rest of its program's channels: {cause}"))
}

pub(super) fn cancelled(kernel: &Kernel) -> Error {
    ErrorKind::Cancelled.because(format!("kernel `{}` was cancelled", kernel.name))
}
