//! Turns `memory[i] += x` into an atomic, in a streamed loop whose passes might meet at one `i`.
//!
//! Apart, the load would wait for the store of the pass before. A port does both in one step.

use gatecl_ir::Atomic;
use gatecl_netlist::Op;
use rustc_hash::{FxHashMap, FxHashSet};

use super::aliasing::Aliasing;
use crate::Subject;
use crate::graph::{Access, Action, Graph, Id, Kind, Rebuild};

struct Update {
    load: Id,
    change: Id,
    op: Atomic,
    operand: Id,
}

pub fn fuse_updates(graph: &Graph, subject: &Subject) -> Graph {
    let aliasing = Aliasing::new(graph, &subject.objects);
    let mut uses = vec![0u32; graph.nodes.len()];
    graph.nodes.iter().flat_map(|node| &node.args).for_each(|arg| uses[arg.index()] += 1);
    let found = |(index, store): (usize, &Access)| Some((store.node, update(&aliasing, subject, index)?));
    let private = |(_, it): &(Id, Update)| uses[it.load.index()] == 1 && uses[it.change.index()] == 1;
    let updates: FxHashMap<Id, Update> =
        graph.accesses.iter().enumerate().filter_map(found).filter(private).collect();
    let absorbed: FxHashSet<Id> = updates.values().flat_map(|it| [it.load, it.change]).collect();
    Rebuild::run(graph, |pass, id| match (updates.get(&id), &graph[id].kind) {
        (Some(update), &Kind::Access(index)) => {
            let args = [graph[id].args[0], graph[id].args[1], update.operand].map(|arg| pass.get(arg));
            let access =
                Access { action: Action::Atomic(update.op), offset: args[1], ..graph.accesses[index] };
            Some(pass.new.add_access(access, access.bytes * 8, &args))
        }
        _ => (!absorbed.contains(&id)).then(|| pass.copy(id)),
    })
}

fn update(aliasing: &Aliasing, subject: &Subject, index: usize) -> Option<Update> {
    let (graph, store) = (aliasing.graph, &aliasing.graph.accesses[index]);
    let node = &graph[store.node];
    let smallest = if subject.objects[store.object].is_buffer() { 4 } else { 1 };
    let whole = store.bytes <= store.align && (smallest..=subject.beat_bytes().min(8)).contains(&store.bytes);
    if store.action != Action::Store || store.volatile || !whole || !subject.is_streamed(node.scope) {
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
            && aliasing.meet_across_passes(store, read, node.scope)
    };
    let orders = [(args[0], args[1]), (args[1], args[0])];
    let (load, operand) =
        *orders[..if op == Atomic::Sub { 1 } else { 2 }].iter().find(|it| is_old_value(it.0))?;
    Some(Update { load, change, op, operand })
}
