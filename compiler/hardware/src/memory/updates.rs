//! Turns `memory[i] += x` into an atomic, in a streamed loop whose passes might meet at one `i`.
//!
//! Apart, the load would wait for the store of the pass before. A port does both in one step.
//! Likewise a delay line, which is only ever read and then written at one place, becomes an exchange.

use gatecl_ir::{Atomic, Remark};
use gatecl_netlist::Op;
use rustc_hash::{FxHashMap, FxHashSet};

use super::aliasing::Aliasing;
use super::guard::WIDEST_WORD_FOR_STORES;
use crate::Subject;
use crate::graph::{Access, Action, Graph, Id, Kind, Rebuild};

struct Update {
    load: Id,
    /// What the store writes, if the atomic computes that.
    change: Option<Id>,
    op: Atomic,
    operand: Id,
}

pub fn fuse_updates(graph: &Graph, subject: &Subject) -> Graph {
    let aliasing = Aliasing::new(graph, &subject.objects);
    let mut uses = vec![0u32; graph.nodes.len()];
    graph.nodes.iter().flat_map(|node| &node.args).for_each(|arg| uses[arg.index()] += 1);
    let private = |it: &Update| it.change.iter().chain([&it.load]).all(|id| uses[id.index()] == 1);
    let found = |(index, store): (usize, &Access)| {
        Some((
            store.node,
            update(&aliasing, subject, index).filter(private).or_else(|| exchange(graph, subject, store))?,
        ))
    };
    let updates: FxHashMap<Id, Update> = graph.accesses.iter().enumerate().filter_map(found).collect();
    let absorbed: FxHashSet<Id> =
        updates.values().flat_map(|it| it.change.into_iter().chain([it.load])).collect();
    Rebuild::run(graph, |pass, id| match (updates.get(&id), &graph[id].kind) {
        (Some(update), &Kind::Access(index)) => {
            let args = [graph[id].args[0], graph[id].args[1], update.operand].map(|arg| pass.get(arg));
            let both = graph.accesses[index].widened(0, graph.access(update.load).into_iter());
            let (access, width) =
                (Access { action: Action::Atomic(update.op), offset: args[1], ..both }, both.bytes * 8);
            let old_value = pass.new.add_access(access, width, &args);
            pass.new.remarks.insert(update.change.map_or(Remark::DelayLine, |_| Remark::FusedUpdate));
            pass.set(update.load, old_value);
            None
        }
        _ => (!absorbed.contains(&id)).then(|| pass.copy(id)),
    })
}

fn exchange(graph: &Graph, subject: &Subject, store: &Access) -> Option<Update> {
    let node = &graph[store.node];
    let whole = store.bytes.is_power_of_two() && store.bytes <= store.align.min(WIDEST_WORD_FOR_STORES);
    if store.action != Action::Store
        || !whole
        || subject.objects[store.object].is_buffer()
        || !graph.is_streamed(node.scope)
    {
        return None;
    }
    let mut others = graph.accesses.iter().filter(|it| it.object == store.object && it.node != store.node);
    let load = others
        .next()
        .filter(|it| it.action == Action::Load && it.bytes == store.bytes && it.node < store.node)?
        .node;
    let unused_before = (load.0..=store.node.0).all(|id| !graph[Id(id)].args.contains(&load));
    (others.next().is_none()
        && (graph[load].scope, &graph[load].args[..]) == (node.scope, &node.args[..2])
        && unused_before)
        .then_some(Update { load, change: None, op: Atomic::Exchange, operand: node.args[2] })
}

fn update(aliasing: &Aliasing, subject: &Subject, index: usize) -> Option<Update> {
    let (graph, store) = (aliasing.graph, &aliasing.graph.accesses[index]);
    let node = &graph[store.node];
    let smallest = if subject.objects[store.object].is_buffer() { 4 } else { 1 };
    let whole = store.bytes <= store.align && (smallest..=subject.beat_bytes().min(8)).contains(&store.bytes);
    if store.action != Action::Store || store.volatile || !whole || !graph.is_streamed(node.scope) {
        return None;
    }
    let change = node.args[2];
    let (op, args) = graph.as_op(change)?;
    let op = match op {
        Op::Add => Atomic::Add,
        Op::Sub => Atomic::Sub,
        Op::And => Atomic::And,
        Op::Or => Atomic::Or,
        Op::Xor => Atomic::Xor,
        _ => return None,
    };
    let is_old_value = |load: Id| {
        let Kind::Access(earlier) = graph[load].kind else { return false };
        let read = &graph.accesses[earlier];
        let undisturbed =
            graph.accesses[earlier + 1..index].iter().all(|between| !aliasing.meet(read, between));
        (read.action, read.object, read.volatile) == (Action::Load, store.object, false)
            && (graph[load].scope, &graph[load].args[..]) == (node.scope, &node.args[..2])
            && undisturbed
            && !(load.0..store.node.0).any(|id| matches!(graph[Id(id)].kind, Kind::Loop(_) | Kind::Fence))
            && aliasing.meet_across_iterations(store, read, node.scope)
            && store.promises.dependence_distance(&read.promises, node.scope).is_some()
    };
    let orders = [(args[0], args[1]), (args[1], args[0])];
    let (load, operand) =
        *orders[..if op == Atomic::Sub { 1 } else { 2 }].iter().find(|it| is_old_value(it.0))?;
    Some(Update { load, change: Some(change), op, operand })
}
