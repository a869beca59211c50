//! Decides which cells stay values, and which runs of them become rings.

use std::collections::{BTreeMap, BTreeSet};

use gatecl_ir::{Op, Value};
use rustc_hash::{FxHashMap, FxHashSet};

use super::moves::{Move, Origin};
use super::{Arrays, Place, array_of};

/// The most cells of one array that stay values.
const MOST_KEPT: usize = 4096;

/// Cells that one move shifts along, and that nothing else tells apart.
pub struct Line {
    /// The index of that move.
    pub shifted_by: usize,
    /// The cell that gets what falls out.
    pub head: Place,
    pub length: u32,
    pub source: Origin,
    /// The other moves that write it, each with what it puts in every cell.
    pub fills: Vec<(usize, Origin)>,
}

#[derive(Default)]
pub struct Layout {
    pub kept: BTreeSet<Place>,
    pub lines: Vec<Line>,
    /// The arrays that must stay in memory.
    pub unfit: BTreeSet<u32>,
}

/// The moves that write each cell, and how many cells each is moved to.
#[derive(Default)]
struct Traffic {
    writers: FxHashMap<Place, Vec<(usize, Origin)>>,
    takers: FxHashMap<Place, u32>,
}

impl Layout {
    pub fn new(arrays: &Arrays, moves: &[Move]) -> Layout {
        let (mut layout, mut traffic) = (Layout::default(), Traffic::default());
        for (index, effect) in moves.iter().enumerate() {
            for (&cell, &origin) in &effect.writes {
                traffic.writers.entry(cell).or_default().push((index, origin));
                if let Origin::Cell(from) = origin {
                    *traffic.takers.entry(from).or_default() += 1;
                }
            }
        }
        let long = moves
            .iter()
            .filter(|it| it.writes.len() >= arrays.rings.smallest_array as usize)
            .flat_map(|it| &it.arrays);
        let wanted: BTreeSet<u32> = long.copied().collect();
        layout.unfit.extend(arrays.cell_bytes.keys().filter(|array| !wanted.contains(array)));
        if wanted.is_empty() {
            return layout;
        }
        let stored = layout.keep_accessed(arrays, moves);
        let feeds_itself: BTreeSet<u32> =
            stored.into_iter().filter(|it| depends_on(arrays, &it.1, it.0)).map(|it| it.0).collect();

        let mut pending: Vec<(Place, u32)> = layout.kept.iter().map(|&cell| (cell, 0)).collect();
        while let Some((head, run)) = pending.pop() {
            for &(index, origin) in traffic.writers.get(&head).into_iter().flatten() {
                let may_start = run >= arrays.rings.slack || !feeds_itself.contains(&head.0);
                let line = may_start
                    .then(|| layout.line(&traffic, head, index, origin))
                    .filter(|line| line.length >= arrays.rings.shortest_run);
                let (source, run) = line.as_ref().map_or((origin, run + 1), |line| (line.source, 0));
                layout.lines.extend(line);
                if let Origin::Cell(cell) = source
                    && layout.kept.insert(cell)
                {
                    pending.push((cell, run));
                }
            }
        }
        let is_crowded = |&array: &u32| layout.kept.range((array, 0)..=(array, u32::MAX)).count() > MOST_KEPT;
        layout.unfit.extend(wanted.into_iter().filter(is_crowded));
        layout
    }

    /// Keeps the cells that are used outside the moves. Gives the values that are stored in each array.
    fn keep_accessed(&mut self, arrays: &Arrays, moves: &[Move]) -> BTreeMap<u32, Vec<Value>> {
        let (kernel, mut stored) = (arrays.kernel, BTreeMap::<u32, Vec<Value>>::new());
        let moving: FxHashSet<_> = moves.iter().flat_map(|it| &it.blocks).collect();
        for &value in kernel.block_ids().filter(|it| !moving.contains(it)).flat_map(|it| &kernel[it].insts) {
            let op = &kernel[value].op;
            for (index, operand) in op.operands().into_iter().enumerate() {
                let Some(&place) = arrays.places.get(&operand) else { continue };
                match arrays.cells(value, place).filter(|_| index == 0) {
                    Some(cells) => {
                        self.kept.extend(cells);
                        stored.entry(place.0).or_default().extend(&op.operands()[1..]);
                    }
                    None if arrays.places.contains_key(&value) => {}
                    None => _ = self.unfit.insert(place.0),
                }
            }
        }
        stored
    }

    /// The line that ends in `head`.
    fn line(&self, traffic: &Traffic, head: Place, shifted_by: usize, source: Origin) -> Line {
        let mut line = Line { shifted_by, head, length: 0, source, fills: Vec::new() };
        while let Origin::Cell(cell) = line.source
            && !self.kept.contains(&cell)
            && traffic.takers[&cell] == 1
            && let Some(writers) = traffic.writers.get(&cell)
        {
            let (shifts, fills): (Vec<(usize, Origin)>, Vec<_>) =
                writers.iter().partition(|it| it.0 == shifted_by);
            let is_like_the_rest = line.length == 0 || fills == line.fills;
            if shifts.is_empty()
                || !is_like_the_rest
                || fills.iter().any(|it| matches!(it.1, Origin::Cell(_)))
            {
                break;
            }
            line = Line { length: line.length + 1, source: shifts[0].1, fills, ..line };
        }
        line
    }
}

/// Whether any of the values is computed from a load of the array.
fn depends_on(arrays: &Arrays, values: &[Value], array: u32) -> bool {
    let (kernel, mut seen, mut pending) = (arrays.kernel, FxHashSet::default(), values.to_vec());
    while let Some(value) = pending.pop() {
        match kernel[value].op {
            Op::Load { address, .. } if array_of(kernel, address) == Some(array) => return true,
            ref op if seen.insert(value) => pending.extend(op.operands()),
            _ => {}
        }
    }
    false
}
