//! What is too large to become hardware. It is refused before any time is spent on it.

use gatecl_ir::{Location, Op};

use crate::Subject;
use crate::objects::Storage;

const MOST_ACCESSES: usize = 4096;
const MOST_INSTRUCTIONS: usize = 500_000;
const LARGEST_OBJECT: u32 = 4 << 20;
/// With a copy for each work-item that a barrier holds.
const MOST_PRIVATE_BYTES: u64 = 64 << 20;

pub fn check(subject: &Subject) -> Result<(), String> {
    let kernel = subject.kernel;
    let refuse =
        |at: Location, cause: String| Err(format!("{}:{}: error: {cause}", subject.file(at), at.line));
    let obstacle = match () {
        _ if kernel.attributes.autorun => Some("it starts by itself, as one work-item"),
        _ if kernel.uses_channels() => Some("its work-items must take their turns at its channels in order"),
        _ => None,
    };
    if let (lanes @ 2.., Some(obstacle)) = (subject.shape.lanes, obstacle) {
        return refuse(
            kernel.at,
            format!("kernel '{}' cannot have {lanes} lanes, as {obstacle}", kernel.name),
        );
    }
    let is_access = |op: &Op| matches!(op, Op::Load { .. } | Op::Store { .. } | Op::Atomic { .. });
    let accesses = kernel.insts.iter().filter(|inst| is_access(&inst.op)).count();
    for (count, most, things) in
        [(accesses, MOST_ACCESSES, "memory accesses"), (kernel.insts.len(), MOST_INSTRUCTIONS, "operations")]
    {
        if count > most {
            let name = &kernel.name;
            return refuse(
                kernel.at,
                format!(
                    "inlined and unrolled, kernel '{name}' has {count} {things}; hardware takes {most} at most"
                ),
            );
        }
    }
    for object in subject.objects.iter().filter(|object| !object.is_sized_by_launch()) {
        let (name, size) = (object.name, object.size);
        if size > LARGEST_OBJECT {
            return refuse(
                object.at,
                format!("'{name}' has {size} bytes; a memory on the chip has {LARGEST_OBJECT} at most"),
            );
        }
        let copies = subject.shape.smallest(kernel).tickets;
        if object.storage == Storage::Private && u64::from(size) * u64::from(copies) > MOST_PRIVATE_BYTES {
            return refuse(
                object.at,
                format!(
                    "'{name}' has {size} bytes for each of {copies} work-items at a barrier; together they may have {MOST_PRIVATE_BYTES}"
                ),
            );
        }
    }
    Ok(())
}
