//! Keeps a single work-item's small array in registers, where RAM would slow its loop.
//!
//! The array is cut into *cells*, each a value like any other. A store chooses between the old and the
//! new for every cell that it can reach, and a load among them.

use std::collections::{BTreeMap, BTreeSet};

use gatecl_netlist::Op;

use super::guard::{alignment, checked};
use crate::Subject;
use crate::bits::{alignment_of, index_bits};
use crate::graph::{Access, Action, Graph, Id, Kind, Linears, Rebuild, ScopeId, TOP};
use crate::objects::{ObjectId, Storage};

/// The most bytes, and the share of the board's LUTs that it may take.
const UNASKED: (u32, u64) = (512, 8);
const PARTITIONED: (u32, u64) = (4096, 2);

/// The offsets that an access can have.
#[derive(Clone, Copy)]
struct Reach {
    first: u32,
    /// A power of two.
    step: u32,
    count: u32,
}

impl Reach {
    fn new(graph: &Graph, linears: &Linears, access: &Access, size: u32) -> Reach {
        let sum = linears.of(access.offset);
        let (mut step, mut first) = (1 << 31, sum.constant as u32);
        sum.terms.iter().for_each(|term| step = alignment_of(term.1 as u32, step));
        if step < alignment(graph, access) {
            (step, first) = (alignment(graph, access), 0);
        }
        let first = first % step;
        let room = size.checked_sub(access.bytes).and_then(|last| last.checked_sub(first));
        Reach { first, step, count: room.map_or(0, |room| room / step + 1) }
    }

    fn offsets(self) -> impl Iterator<Item = u32> {
        (0..self.count).map(move |index| self.first + index * self.step)
    }
}

/// The objects that can be kept as values.
pub fn affordable(graph: &Graph, subject: &Subject) -> BTreeSet<ObjectId> {
    let linears = Linears::new(graph);
    let (mut luts, mut loops) = (vec![0u64; subject.objects.len()], BTreeSet::new());
    for access in graph.accesses.iter().filter(|it| !it.is_transfer()) {
        let count = Reach::new(graph, &linears, access, subject.objects[access.object].size).count;
        let bits = u64::from(count.saturating_sub(1)) * u64::from(access.bytes) * 8;
        let cost = match access.action {
            Action::Load if !access.volatile => bits / 3,
            Action::Store if !access.volatile => bits,
            _ => u64::MAX,
        };
        luts[access.object] = luts[access.object].saturating_add(cost);
        let around = graph.ancestry(graph[access.node].scope).filter(|&it| it != TOP && access.writes());
        loops.extend(around.map(|scope| (access.object, scope)));
    }
    // A loop that changes the array carries all of it, through a multiplexer and a queue.
    for (object, _) in loops {
        luts[object] = luts[object].saturating_add(2 * 8 * u64::from(subject.objects[object].size));
    }
    let fits = |&id: &ObjectId| {
        let object = &subject.objects[id];
        let (bytes, share) = if object.banks.is_some() { PARTITIONED } else { UNASKED };
        matches!(object.storage, Storage::Private | Storage::Local)
            && object.size <= bytes
            && luts[id] <= u64::from(subject.board.room.lut) / share
    };
    (0..luts.len()).filter(|_| subject.shape.task).filter(fits).collect()
}

/// An object, and an offset in it.
type Cell = (ObjectId, u32);

pub fn keep_as_values(graph: Graph, subject: &Subject, objects: &BTreeSet<ObjectId>) -> Graph {
    if objects.is_empty() {
        return graph;
    }
    let linears = Linears::new(&graph);
    let reach = |access: &Access| Reach::new(&graph, &linears, access, subject.objects[access.object].size);
    let accesses = || graph.accesses.iter().filter(|it| objects.contains(&it.object));
    let mut cell_bytes = vec![8; subject.objects.len()];
    for access in accesses() {
        let Reach { first, step, .. } = reach(access);
        cell_bytes[access.object] = alignment_of(first | step | access.bytes, cell_bytes[access.object]);
    }
    let cells_at = |access: &Access, offset: u32| {
        let object = access.object;
        (offset..offset + access.bytes).step_by(cell_bytes[object] as usize).map(move |at| (object, at))
    };
    let mut changed: BTreeMap<ScopeId, BTreeSet<Cell>> = BTreeMap::new();
    for store in accesses().filter(|it| it.writes()) {
        for scope in graph.ancestry(graph[store.node].scope) {
            changed
                .entry(scope)
                .or_default()
                .extend(reach(store).offsets().flat_map(|it| cells_at(store, it)));
        }
    }

    let mut values: BTreeMap<Cell, Id> = BTreeMap::new();
    let mut phis: BTreeMap<ScopeId, Vec<(Cell, Id)>> = BTreeMap::new();
    let value = |values: &BTreeMap<Cell, Id>, new: &mut Graph, cell: Cell| {
        values.get(&cell).copied().unwrap_or_else(|| new.constant(cell_bytes[cell.0] * 8, 0))
    };
    Rebuild::run(&graph, |pass, id| {
        let scope = graph[id].scope;
        let access = match graph[id].kind {
            Kind::Access(index) if objects.contains(&graph.accesses[index].object) => {
                graph.accesses[index].clone()
            }
            Kind::First => {
                let first = pass.copy(id);
                for &cell in changed.get(&scope).into_iter().flatten() {
                    let initial = value(&values, &mut pass.new, cell);
                    let phi = pass.new.add(Kind::Phi, pass.new.width(initial), &[initial, first]);
                    values.insert(cell, phi);
                    phis.entry(scope).or_default().push((cell, phi));
                }
                return Some(first);
            }
            Kind::Again => {
                for (cell, phi) in phis.remove(&scope).unwrap_or_default() {
                    pass.new.add(Kind::Next(1), 0, &[phi, values[&cell]]);
                }
                return Some(pass.copy(id));
            }
            _ => return Some(pass.copy(id)),
        };
        let (args, reach, new) = (pass.args(id), reach(&access), &mut pass.new);
        checked(new, &subject.objects, &Access { offset: args[1], ..access.clone() }, args[0]);
        let index = match reach.count {
            0 | 1 => new.constant(1, 0),
            count => new.slice(args[1], reach.step.ilog2(), index_bits(count)),
        };
        if !access.writes() {
            let cells = reach.offsets().flat_map(|offset| cells_at(&access, offset));
            let parts: Vec<Id> = cells.map(|cell| value(&values, new, cell)).collect();
            let all = if parts.is_empty() { new.constant(1, 0) } else { new.concat(&parts) };
            return Some(new.op(Op::Extract { stride: access.bytes * 8 }, access.bytes * 8, &[all, index]));
        }
        for (number, offset) in (0..).zip(reach.offsets()) {
            let number = new.like(index, number);
            let here = new.compare(Op::Eq, index, number);
            let hit = new.and(args[0], here);
            for cell in cells_at(&access, offset) {
                let old = value(&values, new, cell);
                let part = new.slice(args[2], (cell.1 - offset) * 8, new.width(old));
                values.insert(cell, new.mux(hit, part, old));
            }
        }
        None
    })
}
