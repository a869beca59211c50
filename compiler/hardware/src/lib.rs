//! The hardware back end: from the IR to a netlist. It knows nothing of LLVM or of any simulator.
//!
//! A kernel goes through [`convert`], [`memory`], [`narrow`] and [`schedule`] as a [`graph`], and
//! [`emit`] builds it from pipelines and [`units`]. `docs/hardware.md` describes the result.

mod bits;
mod convert;
mod design;
mod emit;
mod graph;
mod limits;
mod memory;
mod narrow;
mod objects;
mod recall;
mod registers;
mod remarks;
mod report;
mod schedule;
mod shape;
mod speculate;
mod synthesis;
mod units;

use gatecl_boards::BoardSpec;
use gatecl_ir::{Channel, Kernel, Location, Op, ParamKind};

pub use design::{Design, compile};
use objects::Object;
use shape::Shape;

/// A kernel, and what is settled about it before it is converted.
struct Subject<'a> {
    kernel: &'a Kernel,
    files: &'a [String],
    channels: &'a [Channel],
    board: &'a BoardSpec,
    objects: Vec<Object<'a>>,
    shape: Shape,
}

impl Subject<'_> {
    fn file(&self, at: Location) -> &str {
        self.files.get(at.file as usize).map_or("", String::as_str)
    }

    fn beat_bytes(&self) -> u32 {
        self.board.memory.data_bits / 8
    }

    /// The hidden argument of a kernel that calls `printf`.
    fn printf_buffer(&self) -> Option<objects::ObjectId> {
        let params = &self.kernel.params;
        params.last().filter(|last| last.kind == ParamKind::Printf).map(|_| params.len() - 1)
    }

    fn is_one_dimensional(&self) -> bool {
        !self.kernel.insts.iter().any(|inst| matches!(inst.op, Op::Query(_, 1..)))
    }
}
