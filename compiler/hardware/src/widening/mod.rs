//! From the graph of one lane to that of a token with many.
//!
//! Only effects and phis are gone through. A value is built for a lane when something asks for it, so what is the
//! same in all lanes exists once, and the addresses that a wide access stands for are never computed.

mod accesses;
mod atomics;
mod iterations;
mod values;
mod windows;

use std::collections::BTreeMap;
use std::ops::Range;

use cranelift_entity::{EntitySet, SecondaryMap};
use gatecl_bitstreams::FaultKind;
use gatecl_boards::Memory;
use gatecl_ir::Remark;
use gatecl_netlist::Op;
use rustc_hash::FxHashMap;

use crate::analysis::{Aliasing, Lanes, Spread, Window, Windows};
use crate::graph::{AccessId, Graph, Item, Kind, Node, NodeId, ScopeId};
use iterations::WidenedLoop;
use values::Want;
pub use windows::{is_wide, widest_window};

#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
struct Lane {
    column: u32,
    row: u32,
}

impl Lane {
    /// The first of those that have the same value.
    fn standing_for(self, spread: Spread) -> Lane {
        Lane {
            column: if spread.columns { self.column } else { 0 },
            row: if spread.rows { self.row } else { 0 },
        }
    }
}

/// A rectangle of lanes.
#[derive(Clone)]
struct Block {
    columns: Range<u32>,
    rows: Range<u32>,
}

impl Block {
    fn first(&self) -> Lane {
        Lane { column: self.columns.start, row: self.rows.start }
    }

    fn lanes(&self) -> impl DoubleEndedIterator<Item = Lane> + use<> {
        let columns = self.columns.clone();
        self.rows.clone().flat_map(move |row| columns.clone().map(move |column| Lane { column, row }))
    }
}

struct Widener<'a> {
    old: &'a Graph,
    new: Graph,
    bus: &'a Memory,
    lanes: &'a Lanes<'a>,
    aliasing: &'a Aliasing<'a>,
    patterns: &'a Windows<'a>,
    columns: u32,
    rows: u32,
    known: FxHashMap<Want, NodeId>,
    pending: Vec<Want>,
    asked: EntitySet<NodeId>,
    /// By the access at which each is made. Its other members have an empty list.
    windows: BTreeMap<AccessId, Vec<Window>>,
    is_used: SecondaryMap<NodeId, bool>,
    /// For each loop, its nodes that are used after it.
    results: SecondaryMap<ScopeId, Vec<NodeId>>,
    /// What each phi of the open loops has become.
    phis: FxHashMap<NodeId, Vec<(Want, NodeId)>>,
    open_loop: Option<WidenedLoop>,
    /// The values that widened loops have left.
    last_values: FxHashMap<NodeId, NodeId>,
}

pub fn widened(old: &Graph, bus: &Memory) -> Graph {
    let (lanes, aliasing) = (Lanes::new(old), Aliasing::new(old));
    let patterns = Windows::new(&lanes, &aliasing);
    let mut widener = Widener {
        old,
        new: old.without_nodes(),
        bus,
        lanes: &lanes,
        aliasing: &aliasing,
        patterns: &patterns,
        columns: old.choices.columns,
        rows: old.choices.rows,
        known: FxHashMap::default(),
        pending: Vec::new(),
        asked: EntitySet::new(),
        windows: BTreeMap::new(),
        is_used: SecondaryMap::new(),
        results: SecondaryMap::new(),
        phis: FxHashMap::default(),
        open_loop: None,
        last_values: FxHashMap::default(),
    };
    widener.new.header.is_widened = true;
    for window in patterns.find(old.choices.rows, |it| is_wide(old, &old.choices, it)) {
        window.members.iter().for_each(|it| _ = widener.windows.entry(it.access).or_default());
        widener.windows.entry(window.members[0].access).or_default().push(window);
    }
    for (user, node) in &old.nodes {
        for id in old.operands(user) {
            widener.is_used[id] = true;
            old.loops_left(id, node.scope).for_each(|scope| widener.results[scope].push(id));
        }
    }
    old.ids().filter(|&id| !old[id].kind.is_pure()).for_each(|id| widener.effect(id));
    let remarks = [(Remark::Lanes, !old.header.task), (Remark::RowsOfLanes, old.choices.rows > 1)];
    widener.new.remarks.extend(remarks.into_iter().filter(|it| it.1).map(|it| it.0));
    widener.new
}

impl Widener<'_> {
    /// The lanes of the scope that is being built.
    fn all(&self) -> Block {
        let has_lanes = !self.old.header.task || self.open_loop.is_some();
        Block { columns: 0..if has_lanes { self.columns } else { 1 }, rows: 0..self.rows }
    }

    fn effect(&mut self, id: NodeId) {
        let node = &self.old[id];
        (self.new.scope, self.new.at) = (node.scope, node.at);
        let is_widened = self.old.choices.widened.contains(&node.scope);
        let kind = match node.kind {
            Kind::First => {
                let first = self.new.add(Kind::First, 1);
                self.define(Want::Value(id, Lane::default()), first);
                return if is_widened {
                    self.open_iterations(node.scope)
                };
            }
            Kind::Phi { .. } | Kind::Next { .. } if is_widened => return,
            Kind::Again { .. } if is_widened => return self.close_iterations(node.scope),
            Kind::Phi { initial, first } => return self.phi(id, initial, first),
            Kind::Next { phi, value, distance } => {
                for (want, phi) in self.phis.remove(&phi).expect("a phi comes before its next value") {
                    let value = self.get(want.of(value));
                    self.new.add(Kind::Next { phi, value, distance }, 0);
                }
                return;
            }
            Kind::Access(access)
                if self.open_loop.as_ref().is_some_and(|it| it.loads_first) && !self.old[access].writes() =>
            {
                return;
            }
            Kind::Access(access) => return self.access(access),
            Kind::Again { condition } => {
                for result in std::mem::take(&mut self.results[node.scope]) {
                    self.build_before_leaving(result);
                }
                Kind::Again { condition: self.in_any(condition, &self.all()) }
            }
            Kind::Fault { cause, object, condition } => {
                Kind::Fault { cause, object, condition: self.in_any(condition, &self.all()) }
            }
            Kind::Barrier { active, slot, group_size } => {
                let [slot, group_size] = [slot, group_size].map(|it| self.value(it, Lane::default()));
                Kind::Barrier { active: self.in_all_or_none(active), slot, group_size }
            }
            ref kind => kind.clone().map_operands(|it| self.value(it, Lane::default())),
        };
        self.new.add(kind, 0);
    }

    /// What the node is built as: a mask for each row, or a value for each lane that has one of its own.
    fn forms(&self, id: NodeId) -> Vec<Want> {
        let spread = self.lanes.spread(id);
        let has_columns = spread.columns && self.lanes.exact_step(id).is_none() && !self.is_mask(id);
        let own = Block {
            columns: 0..if has_columns { self.columns } else { 1 },
            rows: 0..if spread.rows { self.rows } else { 1 },
        };
        let form =
            |lane: Lane| if self.is_mask(id) { Want::Mask(id, lane.row) } else { Want::Value(id, lane) };
        own.lanes().map(form).collect()
    }

    fn phi(&mut self, id: NodeId, initial: NodeId, first: NodeId) {
        let (scope, first) = (self.new.scope, self.value(first, Lane::default()));
        for want in self.forms(id) {
            self.new.scope = self.old[scope].parent.expect("a phi is in a loop");
            let initial = self.get(want.of(initial));
            self.new.scope = scope;
            let phi = self.new.add(Kind::Phi { initial, first }, self.new.width(initial));
            self.define(want, phi);
            self.phis.entry(id).or_default().push((want, phi));
        }
    }

    /// No node can join a loop that has ended.
    fn build_before_leaving(&mut self, id: NodeId) {
        if !self.last_values.contains_key(&id) {
            self.forms(id).into_iter().for_each(|want| _ = self.get(want));
        }
    }

    /// Whether the condition holds in all of a token's lanes that have work-items or in none, as all its other
    /// parts pass the test.
    fn is_for_all(&self, condition: NodeId, test: impl Fn(NodeId) -> bool) -> bool {
        let (mut parts, mut seen) = (vec![condition], EntitySet::new());
        while let Some(part) = parts.pop() {
            match self.old.as_op(part) {
                _ if !seen.insert(part) || test(part) || self.old[part].kind == Kind::Item(Item::InRange) => {
                }
                Some((Op::And, both)) => parts.extend(both),
                _ => return false,
            }
        }
        true
    }

    /// For a barrier, which is a fault if only some of a token's work-items reach it.
    fn in_all_or_none(&mut self, active: NodeId) -> NodeId {
        let (old, all, scope) = (self.old, self.all(), self.new.scope);
        let is_entry = |it: &Node| match it.kind {
            Kind::Again { condition } if it.scope == scope => {
                self.lanes.split_condition(scope, condition).0 == Some(active)
            }
            _ => false,
        };
        // Where the whole launch skips an outermost loop, each token goes round it once, and may as well wait.
        if old[scope].depth == 1
            && old.nodes.values().any(is_entry)
            && self.is_for_all(active, |it| old[it].uniform)
        {
            return self.new.constant(1, 1);
        }
        let some = self.in_any(active, &all);
        if !self.is_for_all(active, |it| self.lanes.spread(it) == Spread::default()) {
            let in_range = old.ids().find(|&it| old[it].kind == Kind::Item(Item::InRange));
            let [there, all] =
                [active, in_range.expect("lanes have a range")].map(|it| self.flat_mask(it, &all));
            let missing = self.new.and_not(all, there);
            let missing = self.new.any(missing);
            let is_split = self.new.and(some, missing);
            self.new.add_fault(FaultKind::Barrier, None, is_split);
        }
        some
    }
}
