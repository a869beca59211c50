//! Gives a load the value that a store wrote a known number of iterations before: through a register, or a delay line.
//!
//! The load stays for the iterations that have no such store before them. An array that is then never read goes.

use std::collections::BTreeMap;

use gatecl_boards::BoardSpec;
use gatecl_ir::Remark;
use gatecl_netlist::Op;

use crate::analysis::{Aliasing, Apart, Early, implies};
use crate::bits::bits_for;
use crate::graph::{Access, Action, Graph, Kind, NodeId, Rebuild, Stride};

/// A store that is further back has arrived by itself.
const FURTHEST_IN_ARRAY: u32 = 16;
const FURTHEST_IN_BUFFER: u32 = 128;
/// Each load is tried with each store.
const MOST_PAIRS: usize = 1 << 16;

pub fn run(graph: &mut Graph, _: &BoardSpec) {
    let is_candidate =
        |it: &&Access| graph[graph.scope_of(it)].pipelined && graph.is_innermost(graph.scope_of(it));
    let (writes, loads): (Vec<_>, Vec<_>) =
        graph.accesses.values().filter(is_candidate).partition(|it| it.writes());
    if !(1..=MOST_PAIRS).contains(&(writes.len() * loads.len())) {
        return;
    }
    let aliasing = Aliasing::new(graph);
    let sources: BTreeMap<NodeId, (&Access, u32)> =
        loads.iter().filter_map(|it| Some((it.node, source(&aliasing, &writes, it)?))).collect();
    if sources.is_empty() {
        return;
    }
    let is_gone = |it: &Access| sources.get(&it.node).is_some_and(|it| it.1 == 0);
    let is_unread = |object| {
        let mut all = graph.accesses.values().filter(|it| it.object == object);
        graph[object].is_array() && all.all(|it| it.action == Action::Store || is_gone(it))
    };
    let unread: Vec<_> = graph.objects.keys().filter(|&it| is_unread(it)).collect();
    let (ends, mut early, mut open) = (graph.loop_ends(), Early::new(graph), Vec::new());
    *graph = Rebuild::run(graph, |pass, id| {
        if let Kind::Again { .. } = graph[id].kind {
            for (phi, value, distance) in open.drain(..) {
                pass.new.add(Kind::Next { phi, value: pass.get(value), distance }, 0);
            }
        }
        let (old, &(store, distance)) = match (graph.access(id), sources.get(&id)) {
            (Some(store), None) if unread.contains(&store.object) => {
                pass.new.check_bounds(&pass.access(store));
                return None;
            }
            (Some(load), Some(source)) => (load, source),
            _ => return Some(pass.copy(id)),
        };
        let (scope, data) = (graph[id].scope, store.request.data?);
        if distance == 0 {
            return Some(pass.get(data));
        }
        let mut delayed = |pass: &mut Rebuild, value: NodeId| {
            let phi = pass.new.add_register(graph.width(value));
            open.push((phi, value, distance));
            phi
        };
        let (value, mut load) = (delayed(pass, data), pass.access(old));
        let mut is_written = has_gone_round(pass.get(ends[scope].0), distance, &mut pass.new);
        if !is_always_made(graph, store, old) {
            let was_active = delayed(pass, store.active);
            is_written = pass.new.and(is_written, was_active);
        }
        if is_always_made(graph, store, old) || early.is(store.active, scope, store.object) {
            load.active = pass.new.and_not(load.active, is_written);
        }
        load.source.is_forwarded = true;
        let loaded = pass.new.add_access(load, graph.width(id));
        Some(pass.new.mux(is_written, value, loaded))
    });
    graph.remarks.insert(Remark::ForwardedStore);
}

/// Whether the store happens in all iterations of a run in which the load does.
fn is_always_made(graph: &Graph, store: &Access, load: &Access) -> bool {
    !graph.encloses(graph.scope_of(store), graph[store.active].scope)
        && implies(graph, load.active, store.active, true)
}

/// Whether so many iterations have gone before.
fn has_gone_round(first: NodeId, count: u32, graph: &mut Graph) -> NodeId {
    if count == 1 {
        return graph.not(first);
    }
    let initial = graph.constant(bits_for(count), count.into());
    let left = graph.add(Kind::Phi { initial, first }, bits_for(count));
    let (is_over, fewer) = (graph.is_zero(left), graph.with_constant(Op::Sub, left, 1));
    let next = graph.mux(is_over, left, fewer);
    graph.add_next(left, next);
    is_over
}

/// The one store that the load reads from, and how many iterations before.
fn source<'g>(aliasing: &Aliasing, writes: &[&'g Access], load: &Access) -> Option<(&'g Access, u32)> {
    let (graph, scope) = (aliasing.graph, aliasing.graph.scope_of(load));
    let related =
        || writes.iter().copied().filter(|it| graph.scope_of(it) == scope && aliasing.related(it, load));
    let is_alike =
        |it: &&Access| it.action == Action::Store && it.bytes == load.bytes && !it.volatile && !load.volatile;
    let has_fence = || graph.nodes.values().any(|it| it.kind == Kind::Fence && it.scope == scope);
    if let Some(last) = related().rfind(|it| it.node < load.node && aliasing.meet(it, load)) {
        let is_same =
            aliasing.distance(last, load) == Some(0) && implies(graph, load.active, last.active, true);
        return Some(last).filter(|it| is_alike(it) && is_same && !has_fence()).map(|it| (it, 0));
    }
    let mut meeting = related().filter_map(|it| Some((it, aliasing.iterations_apart(it, load, scope)?)));
    let (Some((store, Apart::Exactly(apart))), None) = (meeting.next(), meeting.next()) else { return None };
    let &Stride::Constant(stride) = graph.stride(load, scope) else { return None };
    let is_only_time =
        if stride == 0 { is_always_made(graph, store, load) } else { stride.unsigned_abs() >= load.bytes };
    let furthest = if graph[load.object].is_buffer() { FURTHEST_IN_BUFFER } else { FURTHEST_IN_ARRAY };
    let is_exact = aliasing.distance(store, load)? + i64::from(apart) * i64::from(stride) == 0;
    (is_alike(&store) && is_exact && is_only_time && apart <= furthest && !has_fence())
        .then_some((store, apart))
}
