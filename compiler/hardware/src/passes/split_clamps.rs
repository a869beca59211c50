//! Splits a stencil's loads at a clamped index: into those of the row, which lanes make side by side, and those of its ends.
//!
//! As they are, each of the loads would fetch the whole image for itself.

use std::collections::BTreeMap;

use gatecl_boards::BoardSpec;
use gatecl_ir::Remark;
use gatecl_netlist::Op;
use rustc_hash::FxHashMap;

use crate::analysis::{Aliasing, Lanes};
use crate::graph::{Access, AccessId, Graph, Kind, NodeId, Rebuild, Request, ScopeId, Stride};

/// Fewer loads do as well by sharing the turns of neighbours.
const FEWEST_LOADS: usize = 3;
/// The operations between an offset and its choices, and the ends that it may have.
const DEEPEST: u32 = 12;
const MOST_ENDS: u32 = 3;

pub fn run(graph: &mut Graph, _: &BoardSpec) {
    if graph.choices.columns == 1 || graph.header.task {
        return;
    }
    let lanes = Lanes::new(graph);
    let stencils = stencils(&lanes);
    if stencils.is_empty() {
        return;
    }
    let mut loaded = FxHashMap::default();
    *graph = Rebuild::run(graph, |pass, id| {
        if let Some(loads) = stencils.get(&id) {
            loaded
                .extend(Splitter { pass, lanes: &lanes, now: id, early: FxHashMap::default() }.split(loads));
        }
        loaded.get(&id).copied().or_else(|| Some(pass.copy(id)))
    });
    graph.remarks.insert(Remark::SplitClamps);
}

/// How many of the values that the node chooses among are steady rows, and how many are the same in a row.
fn count_choices(lanes: &Lanes, scope: ScopeId, id: NodeId, depth: u32) -> Option<(u32, u32)> {
    let (graph, below) = (lanes.graph, |it: NodeId| count_choices(lanes, scope, it, depth.checked_sub(1)?));
    let (spread, step) = lanes.seen_from(scope, id);
    let is_same = |it: NodeId| !lanes.seen_from(scope, it).0.columns;
    match graph.as_op(id) {
        _ if step.is_some() => Some((spread.columns.into(), (!spread.columns).into())),
        _ if !graph.encloses(graph[id].scope, scope) => None,
        Some((Op::Mux, &[_, a, b])) => below(a).zip(below(b)).map(|(a, b)| (a.0 + b.0, a.1 + b.1)),
        Some((Op::SExt | Op::ZExt | Op::Slice { low: 0 }, &[a])) => below(a),
        Some((Op::Shl | Op::Mul { .. }, &[a, b])) if graph.value(b).is_some() => below(a),
        Some((Op::Add | Op::Sub, &[a, b])) if is_same(a) || is_same(b) => {
            below(if is_same(a) { b } else { a })
        }
        _ => None,
    }
}

/// Clamped loads from one buffer that could all happen at once, by the node of the first.
fn stencils(lanes: &Lanes) -> BTreeMap<NodeId, Vec<AccessId>> {
    let graph = lanes.graph;
    let is_clamped = |it: &Access| {
        let choices = || count_choices(lanes, graph.scope_of(it), it.offset(), DEEPEST);
        !it.writes()
            && !it.volatile
            && graph[it.object].is_buffer()
            && matches!(choices(), Some((1, 1..=MOST_ENDS)))
    };
    let mut stencils = BTreeMap::<NodeId, Vec<AccessId>>::new();
    if graph.accesses.values().filter(|it| is_clamped(it)).count() < FEWEST_LOADS {
        return stencils;
    }
    let (aliasing, known_at, mut open) = (Aliasing::new(graph), graph.known_at(), Vec::<&Access>::new());
    for (id, node) in &graph.nodes {
        if node.kind == Kind::First || node.kind.divides_accesses() {
            open.clear();
        }
        let Kind::Access(number) = node.kind else { continue };
        let access = &graph[number];
        open.retain(|first| !aliasing.related(first, access));
        let is_like = |first: &Access| (first.object, first.bytes) == (access.object, access.bytes);
        let is_known_by =
            |first: &Access| graph.operands(id).iter().all(|&it| known_at[it] < Some(first.node));
        if is_clamped(access) {
            let first = open.iter().find(|it| is_like(it) && is_known_by(it)).map(|it| it.node);
            open.extend(first.is_none().then_some(access));
            stencils.entry(first.unwrap_or(id)).or_default().push(number);
        }
    }
    stencils.retain(|_, loads| loads.len() >= FEWEST_LOADS);
    stencils
}

struct Splitter<'p, 'g> {
    pass: &'p mut Rebuild<'g>,
    lanes: &'p Lanes<'g>,
    now: NodeId,
    early: FxHashMap<NodeId, NodeId>,
}

impl Splitter<'_, '_> {
    fn value(&mut self, id: NodeId) -> NodeId {
        self.pass.ahead_of_time(&mut self.early, self.now, id)
    }

    /// Each value that the node may have while `condition` holds, with the condition for that.
    fn choices(&mut self, id: NodeId, condition: NodeId) -> Vec<(NodeId, NodeId)> {
        let (old, lanes) = (self.pass.old, self.lanes);
        let is_plain = |it: NodeId| lanes.seen_from(old[self.now].scope, it).1.is_some();
        match old.as_op(id).filter(|_| !is_plain(id)) {
            None => vec![(self.value(id), condition)],
            Some((Op::Mux, &[select, then, otherwise])) => {
                let select = self.value(select);
                let sides = [self.pass.new.and(condition, select), self.pass.new.and_not(condition, select)];
                [self.choices(then, sides[0]), self.choices(otherwise, sides[1])].concat()
            }
            Some((op, operands)) => {
                let place = operands.iter().position(|&it| !is_plain(it)).unwrap_or(0);
                let mut new: Vec<NodeId> = operands.iter().map(|&it| self.value(it)).collect();
                let choices = self.choices(operands[place], condition).into_iter();
                let applied = |(value, condition)| {
                    new[place] = value;
                    (self.pass.new.op(op.clone(), old.width(id), &new), condition)
                };
                choices.map(applied).collect()
            }
        }
    }

    /// Gives what each of the loads reads. Those of one address become one.
    fn split(mut self, loads: &[AccessId]) -> Vec<(NodeId, NodeId)> {
        let (old, always) = (self.pass.old, self.pass.new.constant(1, 1));
        let choices: Vec<_> = loads.iter().map(|&it| self.choices(old[it].offset(), always)).collect();
        let mut wanted = BTreeMap::<NodeId, (&Access, NodeId)>::new();
        for (load, choices) in loads.iter().map(|&it| &old[it]).zip(&choices) {
            for &(address, condition) in choices {
                let active = self.value(load.active);
                let active = self.pass.new.and(active, condition);
                let any = &mut wanted.entry(address).or_insert((load, active)).1;
                *any = self.pass.new.or(*any, active);
            }
        }
        let graph = &mut self.pass.new;
        let load = |(address, (model, active)): (NodeId, (&Access, NodeId))| {
            let mut access = Access { active, request: Request::at(address), ..model.clone() };
            access.align = loads.iter().map(|&it| old[it].align).min().unwrap_or(1);
            access.source.strides.fill(Stride::Irregular);
            access.source.promises.0.clear();
            graph.at = old[model.node].at;
            (address, graph.add_access(access, old.width(model.node)))
        };
        let read: BTreeMap<NodeId, NodeId> = wanted.into_iter().map(load).collect();
        let result = |choices: &Vec<(NodeId, NodeId)>| {
            choices[1..].iter().fold(read[&choices[0].0], |others, (address, condition)| {
                graph.mux(*condition, read[address], others)
            })
        };
        loads.iter().map(|&it| old[it].node).zip(choices.iter().map(result)).collect()
    }
}
