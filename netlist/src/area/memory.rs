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

/// Where reads are clocked.
pub(super) fn cheapest(width: u32, depth: u32, lanes: u32, two_way: bool) -> Area {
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
        Area::of_luts(luts)
    } else if uram * URAM_WORTH < halves * BRAM18_WORTH {
        Area { uram, ..Area::default() }
    } else {
        Area { bram36: halves.div_ceil(2), ..Area::default() }
    }
}

pub(super) fn ram(ram: &Ram, netlist: &Netlist) -> Area {
    let lanes = ram.writes.iter().map(|port| netlist.width(port.enable)).max().unwrap_or(1);
    let clocked = ram.reads.iter().all(|port| port.enable.is_some());
    let bits = u64::from(ram.width) * u64::from(ram.depth);
    let copy = match ram.writes.len() {
        0 if !clocked || ram.depth <= 128 => Area::of_luts(bits.div_ceil(64).max(ram.width.into())),
        2 if clocked => return cheapest(ram.width, ram.depth, lanes, true),
        2 => Area::of_luts(bits + bits / 3),
        _ if clocked => cheapest(ram.width, ram.depth, lanes, false),
        _ => Area::of_luts(in_luts(ram.width / lanes, ram.depth).luts * u64::from(lanes)),
    };
    ram.reads.iter().map(|_| copy).sum()
}
