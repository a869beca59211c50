//! Turns `memory[i] += x` into an atomic, in a pipelined loop whose iterations might meet at one `i`.
//!
//! Apart, the load would wait for the store of the iteration before. A port does both in one step.
//! Likewise a delay line, which is only ever read and then written at one place, becomes an exchange.

use gatecl_boards::BoardSpec;
use gatecl_ir::{Atomic, Remark};
use gatecl_netlist::Op;
use rustc_hash::{FxHashMap, FxHashSet};

use super::lay_out::WIDEST_WORD_FOR_STORES;
use crate::analysis::Aliasing;
use crate::graph::{Access, Action, Graph, NodeId, Rebuild};

struct Update<'g> {
    load: &'g Access,
    /// What the store writes, if the atomic computes that.
    change: Option<NodeId>,
    op: Atomic,
    operand: NodeId,
}

impl Update<'_> {
    /// The nodes that the atomic stands for, beside the store.
    fn absorbed(&self) -> impl Iterator<Item = NodeId> + use<> {
        self.change.into_iter().chain([self.load.node])
    }
}

pub fn run(graph: &mut Graph, board: &BoardSpec) {
    let is_candidate = |it: &&Access| it.action == Action::Store && graph[graph.scope_of(it)].pipelined;
    let stores: Vec<&Access> = graph.accesses.values().filter(is_candidate).collect();
    if stores.is_empty() {
        return;
    }
    let aliasing = Aliasing::new(graph);
    let uses = graph.use_counts();
    let is_private = |it: &Update| it.absorbed().all(|id| uses[id] == 1);
    let find = |store| update(&aliasing, board, store).filter(is_private).or_else(|| exchange(graph, store));
    let updates: FxHashMap<NodeId, Update> =
        stores.into_iter().filter_map(|it| Some((it.node, find(it)?))).collect();
    if updates.is_empty() {
        return;
    }
    let absorbed: FxHashSet<NodeId> = updates.values().flat_map(Update::absorbed).collect();
    *graph = Rebuild::run(graph, |pass, id| {
        let (Some(update), Some(store)) = (updates.get(&id), graph.access(id)) else {
            return (!absorbed.contains(&id)).then(|| pass.copy(id));
        };
        let mut atomic = store.clone();
        atomic.action = Action::Atomic { op: update.op };
        atomic.request.data = Some(update.operand);
        atomic.source = atomic.source.joined(update.load);
        let old_value = pass.new.add_access(pass.access(&atomic), store.bytes * 8);
        pass.set(update.load.node, old_value);
        pass.new.remarks.insert(update.change.map_or(Remark::DelayLine, |_| Remark::FusedUpdate));
        None
    });
}

/// Whether the load reads the very bytes that the store then writes, whenever it does.
fn is_pair(graph: &Graph, load: &Access, store: &Access) -> bool {
    let place = |it: &Access| (it.object, it.active, it.offset(), it.bytes, graph.scope_of(it));
    load.action == Action::Load && load.node < store.node && place(load) == place(store)
}

/// The nodes after the load, up to the store and with it.
fn between(load: &Access, store: &Access) -> impl Iterator<Item = NodeId> + use<> {
    (load.node.as_u32() + 1..=store.node.as_u32()).map(NodeId::from_u32)
}

fn exchange<'g>(graph: &'g Graph, store: &Access) -> Option<Update<'g>> {
    let is_one_word = store.bytes.is_power_of_two() && store.bytes <= store.align.min(WIDEST_WORD_FOR_STORES);
    if !is_one_word || graph[store.object].is_buffer() {
        return None;
    }
    let mut others = graph.accesses.values().filter(|it| it.object == store.object && it.node != store.node);
    let load = others.next().filter(|it| is_pair(graph, it, store) && others.next().is_none())?;
    let is_used_before = between(load, store).any(|id| graph.operands(id).contains(&load.node));
    (!is_used_before).then_some(Update {
        load,
        change: None,
        op: Atomic::Exchange,
        operand: store.request.data?,
    })
}

fn update<'g>(aliasing: &Aliasing<'g>, board: &BoardSpec, store: &Access) -> Option<Update<'g>> {
    let graph = aliasing.graph;
    let smallest = if graph[store.object].is_buffer() { 4 } else { 1 };
    let largest = store.align.min(board.memory.beat_bytes() as u32).min(8);
    if store.volatile || !(smallest..=largest).contains(&store.bytes) {
        return None;
    }
    let change = store.request.data?;
    let (op, &[a, b]) = graph.as_op(change)? else { return None };
    let (op, orders): (_, &[_]) = match op {
        Op::Sub => (Atomic::Sub, &[(a, b)]),
        Op::Add => (Atomic::Add, &[(a, b), (b, a)]),
        Op::And => (Atomic::And, &[(a, b), (b, a)]),
        Op::Or => (Atomic::Or, &[(a, b), (b, a)]),
        Op::Xor => (Atomic::Xor, &[(a, b), (b, a)]),
        _ => return None,
    };
    let scope = graph.scope_of(store);
    let is_old_value = |load: &&Access| {
        let disturbs = |id: NodeId| {
            graph[id].kind.divides_accesses()
                || graph.access(id).is_some_and(|it| id != store.node && aliasing.meet(load, it))
        };
        is_pair(graph, load, store)
            && !load.volatile
            && !between(load, store).any(disturbs)
            && aliasing.meet_across_iterations(store, load, scope)
            && store.source.promises.dependence_distance(&load.source.promises, scope).is_some()
    };
    orders.iter().find_map(|&(old, operand)| {
        Some(Update { load: graph.access(old).filter(is_old_value)?, change: Some(change), op, operand })
    })
}
