//! Makes a new `local` array wherever a group writes anew all that it will read of one.
//!
//! Groups that are at different barriers then no longer take turns at one port. The proof tries each work-item.

use gatecl_boards::BoardSpec;
use gatecl_ir::Remark;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::analysis::implies;
use crate::graph::{Access, AccessId, Graph, Item, Kind, NodeId, Storage, TOP};

/// The work-items of a group, times the array's accesses.
const MOST_TRIES: usize = 1 << 15;

pub fn run(graph: &mut Graph, _: &BoardSpec) {
    let Some(size) = graph.header.required_group.filter(|_| graph.choices.has_barriers()) else { return };
    let items: Vec<[u32; 3]> = (0..size.iter().product())
        .map(|rank: u32| [rank % size[0], rank / size[0] % size[1], rank / size[0] / size[1]])
        .collect();
    let is_barrier = |&id: &NodeId| matches!(graph[id].kind, Kind::Barrier { .. }) && graph[id].scope == TOP;
    let barriers: Vec<NodeId> = graph.ids().filter(is_barrier).collect();
    for array in graph.objects.keys().filter(|&it| graph[it].storage == Storage::Local).collect::<Vec<_>>() {
        let all: Vec<AccessId> = graph.accesses.keys().filter(|&it| graph[it].object == array).collect();
        let is_plain = |it: &Access| graph.scope_of(it) == TOP && !it.is_atomic() && !it.volatile;
        if all.len() * items.len() > MOST_TRIES || !all.iter().all(|&it| is_plain(&graph[it])) {
            continue;
        }
        let phase = |it: AccessId| barriers.partition_point(|&barrier| barrier < graph[it].node);
        let stores: Vec<usize> = (0..all.len()).filter(|&at| graph[all[at]].writes()).collect();
        let firsts = stores.windows(2).filter(|it| phase(all[it[0]]) < phase(all[it[1]])).map(|it| it[1]);
        let cuts: Vec<usize> =
            firsts.filter(|&at| is_written_anew(graph, &all[at..], &barriers, &items)).collect();
        for at in cuts {
            let renamed = graph.objects.push(graph[array].clone());
            all[at..].iter().for_each(|&it| graph.accesses[it].object = renamed);
            graph.remarks.insert(Remark::RenamedArray);
        }
    }
}

/// Whether these loads read only what these stores have written before a barrier.
fn is_written_anew(graph: &Graph, accesses: &[AccessId], barriers: &[NodeId], items: &[[u32; 3]]) -> bool {
    let bytes = |it: &Access| -> Option<Vec<u128>> {
        let offsets: Vec<u128> =
            items.iter().map(|&item| value_for(graph, it.offset(), item)).collect::<Option<_>>()?;
        Some(offsets.into_iter().flat_map(|offset| offset..offset + u128::from(it.bytes)).collect())
    };
    // For each byte, the first barrier at which it has been written, if that is reached.
    let (mut written, mut checked) = (FxHashMap::default(), FxHashSet::default());
    accesses.iter().map(|&it| &graph[it]).all(|access| {
        let reached = |barrier: NodeId| graph.operands(barrier)[0];
        if access.writes() {
            let next = barriers.iter().find(|&&it| it > access.node);
            if let Some(&barrier) = next.filter(|&&it| implies(graph, reached(it), access.active, true)) {
                bytes(access).into_iter().flatten().for_each(|it| _ = written.entry(it).or_insert(barrier));
            }
            return true;
        }
        let mut is_past = |barrier: NodeId| {
            !checked.insert((access.node, barrier))
                || barrier < access.node && implies(graph, access.active, reached(barrier), true)
        };
        bytes(access).is_some_and(|all| all.iter().all(|it| written.get(it).is_some_and(|&it| is_past(it))))
    })
}

/// `None` unless the node follows from the local ids alone.
fn value_for(graph: &Graph, id: NodeId, item: [u32; 3]) -> Option<u128> {
    fn fold(old: &Graph, new: &mut Graph, id: NodeId, item: [u32; 3], steps: &mut u32) -> Option<NodeId> {
        *steps = steps.checked_sub(1)?;
        match &old[id].kind {
            &Kind::Item(Item::LocalId(axis)) => {
                Some(new.constant(old.width(id), item[usize::from(axis)].into()))
            }
            Kind::Op { op, operands } => {
                let operands: Option<Vec<_>> =
                    operands.iter().map(|&it| fold(old, new, it, item, steps)).collect();
                Some(new.op(op.clone(), old.width(id), &operands?))
            }
            _ => None,
        }
    }
    let mut constants = Graph::default();
    fold(graph, &mut constants, id, item, &mut 128).and_then(|it| constants.value(it))
}
