//! The resources of RAMs, each in the kind of memory that synthesis finds cheapest.

use super::Area;
use crate::{Netlist, Ram};

/// What Yosys takes half a BRAM36, and a URAM, to be worth in LUTs.
const BRAM18_WORTH: u64 = 64;
const URAM_WORTH: u64 = 512;

/// The depths and widths that half a BRAM36 can have. The last needs both its ports for one access.
const BRAM18_SHAPES: [(u32, u32); 6] = [(16384, 1), (8192, 2), (4096, 4), (2048, 9), (1024, 18), (512, 36)];

/// With a port that writes and one that reads. Eight LUTs hold 32 words of 14 bits, or 64 of 7.
pub(super) fn in_luts(width: u32, depth: u32) -> Area {
    let (width, rows) = (u64::from(width), u64::from(depth.div_ceil(64)));
    let choosing = width * (rows - 1).div_ceil(3);
    Area::of_luts(8 * rows * width.div_ceil(if depth <= 32 { 14 } else { 7 }) + choosing)
}

pub(super) struct Shape {
    pub width: u32,
    pub depth: u32,
    pub lanes: u32,
    /// Both ports write.
    pub two_way: bool,
    /// A URAM cannot start with any.
    pub has_contents: bool,
}

/// Where reads are clocked.
pub(super) fn cheapest(Shape { width, depth, lanes, two_way, has_contents }: Shape) -> Area {
    let blocks = |(words, bits): (u32, u32)| {
        let enabled_together = if bits.is_multiple_of(9) { 9 } else { bits };
        let padded =
            if lanes == 1 { width } else { lanes * (width / lanes).next_multiple_of(enabled_together) };
        u64::from(depth.div_ceil(words)) * u64::from(padded.div_ceil(bits))
    };
    // Narrow words share a URAM's row.
    let folds = (8 / width.div_ceil(9).max(1)).checked_ilog2().unwrap_or(0);
    let shapes = &BRAM18_SHAPES[..BRAM18_SHAPES.len() - usize::from(two_way)];
    let (halves, uram) =
        (shapes.iter().map(|&it| blocks(it)).min().unwrap_or(0), blocks((4096 << folds, 72)));
    let luts = in_luts(width / lanes, depth).luts * u64::from(lanes);
    if !two_way && luts <= halves * BRAM18_WORTH {
        Area::of_luts(luts) + Area::of_flip_flops(width)
    } else if !has_contents && uram * URAM_WORTH < halves * BRAM18_WORTH {
        Area { uram, ..Area::default() }
    } else {
        Area { bram36: halves.div_ceil(2), ..Area::default() }
    }
}

fn table_in_luts(width: u32, depth: u32) -> Area {
    Area::of_luts(u64::from(width) * u64::from(depth.div_ceil(64)))
}

/// Where reads are clocked.
pub(super) fn table(width: u32, depth: u32) -> Area {
    match depth {
        ..=128 => table_in_luts(width, depth) + Area::of_flip_flops(width),
        _ => cheapest(Shape { width, depth, lanes: 1, two_way: false, has_contents: true }),
    }
}

pub(super) fn ram(ram: &Ram, netlist: &Netlist) -> Area {
    let lanes = ram.writes.iter().map(|port| netlist.width(port.enable)).max().unwrap_or(1);
    let clocked = ram.reads.iter().all(|port| port.enable.is_some());
    let bits = u64::from(ram.width) * u64::from(ram.depth);
    let two_way = ram.writes.len() == 2;
    let shape =
        Shape { width: ram.width, depth: ram.depth, lanes, two_way, has_contents: !ram.initial.is_empty() };
    let copy = match ram.writes.len() {
        0 if clocked => table(ram.width, ram.depth),
        0 => table_in_luts(ram.width, ram.depth),
        2 if clocked => return cheapest(shape),
        2 => Area::of_luts(bits + bits / 3) + Area::of_flip_flops(bits),
        _ if clocked => cheapest(shape),
        _ => Area::of_luts(in_luts(ram.width / lanes, ram.depth).luts * u64::from(lanes)),
    };
    copy * ram.reads.len() as u32
}

pub(crate) fn is_in_luts(memory: &Ram, netlist: &Netlist) -> bool {
    ram(memory, netlist).luts > 0
}
