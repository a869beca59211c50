//! Turns the chosen arrays into values, in registers and multiplexers.
//!
//! The array is cut into *cells*, each a value like any other. A store chooses between the old and the
//! new for every cell that it can reach, and a load among them.

use std::collections::{BTreeMap, BTreeSet};

use cranelift_entity::SecondaryMap;
use gatecl_boards::BoardSpec;
use gatecl_ir::Remark;
use gatecl_netlist::Op;

use crate::analysis::{Linears, Reach};
use crate::bits::{alignment_of, index_bits};
use crate::graph::{Access, Graph, Kind, NodeId, ObjectId, Rebuild, ScopeId};

const WIDEST_CELL: u32 = 8;

/// An object, and an offset in it.
type Cell = (ObjectId, u32);

pub fn run(graph: &mut Graph, _: &BoardSpec) {
    let is_kept = |access: &&Access| graph.choices.memory(access.object).in_registers;
    if !graph.accesses.values().any(|it| is_kept(&it)) {
        return;
    }
    let linears = Linears::new(graph);
    let reach = |access: &Access| Reach::new(graph, &linears, access);
    let mut cells = Cells { bytes: SecondaryMap::with_default(WIDEST_CELL), values: BTreeMap::new() };
    for access in graph.accesses.values().filter(is_kept) {
        let Reach { first, step, .. } = reach(access);
        cells.bytes[access.object] = alignment_of(first | step | access.bytes, cells.bytes[access.object]);
    }
    let mut changed: BTreeMap<ScopeId, BTreeSet<Cell>> = BTreeMap::new();
    for store in graph.accesses.values().filter(is_kept).filter(|it| it.writes()) {
        for scope in graph.loops_carrying(store) {
            changed
                .entry(scope)
                .or_default()
                .extend(reach(store).offsets().flat_map(|it| cells.under(store, it)));
        }
    }

    let mut phis: BTreeMap<ScopeId, Vec<(Cell, NodeId)>> = BTreeMap::new();
    *graph = Rebuild::run(graph, |pass, id| {
        let scope = graph[id].scope;
        if let Some(old) = graph.access(id).filter(is_kept) {
            let access = pass.access(old);
            return cells.access(&mut pass.new, &access, reach(old));
        }
        if let Kind::Again { .. } = graph[id].kind {
            for (cell, phi) in phis.remove(&scope).unwrap_or_default() {
                pass.new.add_next(phi, cells.values[&cell]);
            }
        }
        let copy = pass.copy(id);
        if graph[id].kind == Kind::First {
            cells.values.retain(|cell, _| graph[cell.0].scope != Some(scope));
        }
        for &cell in changed.get(&scope).filter(|_| graph[id].kind == Kind::First).into_iter().flatten() {
            let initial = cells.value(&mut pass.new, cell);
            let phi = pass.new.add(Kind::Phi { initial, first: copy }, pass.new.width(initial));
            pass.new.name(phi, &format!("{}_at_{}", graph[cell.0].name, cell.1).into());
            cells.values.insert(cell, phi);
            phis.entry(scope).or_default().push((cell, phi));
        }
        Some(copy)
    });
    graph.remarks.insert(Remark::ArrayInRegisters);
}

struct Cells {
    bytes: SecondaryMap<ObjectId, u32>,
    /// What each holds at the node that is being rebuilt.
    values: BTreeMap<Cell, NodeId>,
}

impl Cells {
    /// Those that the access covers when it is at `offset`.
    fn under(&self, access: &Access, offset: u32) -> impl Iterator<Item = Cell> + use<> {
        let object = access.object;
        (offset..offset + access.bytes).step_by(self.bytes[object] as usize).map(move |at| (object, at))
    }

    fn value(&self, graph: &mut Graph, cell: Cell) -> NodeId {
        self.values.get(&cell).copied().unwrap_or_else(|| graph.constant(self.bytes[cell.0] * 8, 0))
    }

    /// Gives what a load reads.
    fn access(&mut self, graph: &mut Graph, access: &Access, reach: Reach) -> Option<NodeId> {
        graph.check_bounds(access);
        let index = match reach.count {
            0 | 1 => graph.constant(1, 0),
            count => graph.slice(access.offset(), reach.step.ilog2(), index_bits(count)),
        };
        let Some(data) = access.request.data else {
            let cells = reach.offsets().flat_map(|offset| self.under(access, offset));
            let parts: Vec<NodeId> = cells.map(|cell| self.value(graph, cell)).collect();
            let all = if parts.is_empty() { graph.constant(1, 0) } else { graph.concat(&parts) };
            return Some(graph.op(Op::Extract { stride: access.bytes * 8 }, access.bytes * 8, &[all, index]));
        };
        for (number, offset) in (0..).zip(reach.offsets()) {
            let number = graph.like(index, number);
            let here = graph.compare(Op::Eq, index, number);
            let hit = graph.and(access.active, here);
            for cell in self.under(access, offset) {
                let old = self.value(graph, cell);
                let part = graph.slice(data, (cell.1 - offset) * 8, graph.width(old));
                self.values.insert(cell, graph.mux(hit, part, old));
            }
        }
        None
    }
}
