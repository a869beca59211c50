//! Makes one loop of those that follow each other with the same counter, where one hands an array to the next element
//! by element, or `xcl_dataflow` asks for it. They then run at once.
//!
//! Where that is right only for arguments that do not overlap, a loop around it makes a pass for each of the old
//! loops in a launch in which they do.

use std::collections::BTreeSet;

use gatecl_boards::BoardSpec;
use gatecl_ir::{LoopPragmas, Remark};
use gatecl_netlist::Op;
use rustc_hash::FxHashMap;

use crate::analysis::Aliasing;
use crate::bits::index_bits;
use crate::graph::{Access, Graph, Kind, NodeId, ObjectId, Rebuild, Scope, ScopeId, Stride};

/// Each try copies the graph. These are the nodes of all tries.
const MOST_WORK: usize = 200_000;

type Pairs = BTreeSet<(ObjectId, ObjectId)>;

fn after(scope: ScopeId) -> ScopeId {
    ScopeId::from_u32(scope.as_u32() + 1)
}

pub fn run(graph: &mut Graph, _: &BoardSpec) {
    let mut tries = 0..if graph.header.task && graph.header.printf_buffer.is_none() {
        MOST_WORK / graph.nodes.len().max(1)
    } else {
        0
    };
    let mut scope = ScopeId::from_u32(1);
    while graph.scopes.is_valid(scope) {
        // For each of the old loops, how many accesses and checks the loop has up to its end.
        let (mut parts, mut apart) = (vec![effects(graph, scope).count()], Pairs::new());
        while is_followed(graph, scope) && tries.next().is_some() {
            let Some((fused, pairs)) = fused(graph, scope)
                .and_then(|it| needs_apart(&it, scope, parts[parts.len() - 1]).map(|pairs| (it, pairs)))
            else {
                break;
            };
            if !(apart.is_empty() && pairs.is_empty() || has_no_results(&fused, scope)) {
                break;
            }
            *graph = fused;
            graph.remarks.insert(Remark::FusedLoops);
            apart.extend(pairs);
            parts.push(effects(graph, scope).count());
        }
        if !apart.is_empty() {
            *graph = in_passes(graph, scope, &parts, &apart);
            scope = after(scope);
        }
        scope = after(scope);
    }
}

fn effects(graph: &Graph, scope: ScopeId) -> impl Iterator<Item = NodeId> {
    graph.ids().filter(move |&id| {
        graph[id].scope == scope && matches!(graph[id].kind, Kind::Access(_) | Kind::Fault { .. })
    })
}

fn has_no_results(graph: &Graph, scope: ScopeId) -> bool {
    graph
        .ids()
        .all(|id| graph[id].scope == scope || graph.operands(id).iter().all(|&it| graph[it].scope != scope))
}

/// Whether the next loop looks like one to join.
fn is_followed(graph: &Graph, scope: ScopeId) -> bool {
    let (own, next) = (&graph[scope], after(scope));
    let accesses = |scope: ScopeId| graph.accesses.values().filter(move |it| graph.scope_of(it) == scope);
    let is_alike =
        |it: &Scope| (it.parent, &it.trip_count) == (own.parent, &own.trip_count) && it.trip_count.is_some();
    let is_plain = |scope: ScopeId| {
        graph.is_innermost(scope)
            && graph[scope].pragmas == LoopPragmas::default()
            && accesses(scope).all(|it| !it.volatile && !it.is_atomic() && !it.source.promises.concern(scope))
    };
    let is_handed_on = |store: &Access| {
        store.writes()
            && graph[store.object].is_array()
            && accesses(next).any(|it| it.object == store.object && !it.writes())
    };
    graph.scopes.get(next).is_some_and(is_alike)
        && is_plain(scope)
        && is_plain(next)
        && (graph.header.dataflow || accesses(scope).any(is_handed_on))
}

/// `None` unless the two have one condition, and the second needs nothing from the first's end.
fn fused(graph: &Graph, scope: ScopeId) -> Option<Graph> {
    let (next, ends, nexts) = (after(scope), graph.loop_ends(), graph.nexts());
    let [end, last] = [scope, next].map(|body| graph.ids().find(|&it| graph[it].kind == Kind::Loop { body }));
    let is_in_the_way = |id: NodeId| {
        let is_inside = [scope, next].contains(&graph[id].scope);
        graph[id].kind == Kind::Fence
            || Some(id) > end
                && (!is_inside && !graph[id].kind.is_pure()
                    || graph.operands(id).iter().any(|&it| graph[it].scope == scope))
    };
    if graph.ids().filter(|&id| id > ends[scope].0 && Some(id) < last).any(is_in_the_way) {
        return None;
    }
    let counter = |phi: NodeId| match (&graph[phi].kind, graph.as_op(nexts.get(&phi)?.1)?) {
        (&Kind::Phi { initial, .. }, (Op::Add, &[own, step])) if own == phi && graph[step].uniform => {
            Some((initial, step))
        }
        _ => None,
    };
    let of_loop = |scope: ScopeId| {
        graph.ids().filter(move |&id| graph[id].scope == scope).filter_map(|id| Some((counter(id)?, id)))
    };
    let counters: FxHashMap<_, _> = of_loop(scope).collect();
    let twins: FxHashMap<NodeId, NodeId> =
        of_loop(next).filter_map(|(counter, id)| Some((id, *counters.get(&counter)?))).collect();
    let mut is_one_condition = false;
    let mut new = Rebuild::run(graph, |pass, id| {
        let is_second = graph[id].scope == next;
        pass.new.scope = if is_second { scope } else { graph[id].scope };
        match graph[id].kind {
            Kind::Again { .. } if graph[id].scope == scope => return None,
            Kind::Loop { body } if body == scope => return None,
            Kind::Next { phi, .. } if twins.contains_key(&phi) => return None,
            Kind::First if is_second => return Some(pass.get(ends[scope].0)),
            Kind::Again { condition } if is_second => {
                is_one_condition = pass.get(condition) == pass.get(ends[scope].1)
            }
            _ => {}
        }
        Some(match twins.get(&id) {
            Some(&twin) => pass.get(twin),
            None => pass.copy(id),
        })
    });
    new.scopes = graph.scopes.iter().filter(|it| it.0 != next).map(|it| it.1.clone()).collect();
    new.renumber_scopes(|it| ScopeId::from_u32(it.as_u32() - u32::from(it >= next)));
    is_one_condition.then_some(new)
}

/// The arguments that must not overlap, if the accesses after the first `count` effects may then go before those of
/// later iterations.
fn needs_apart(graph: &Graph, scope: ScopeId, count: usize) -> Option<Pairs> {
    let (aliasing, all, mut apart) =
        (Aliasing::new(graph), Vec::from_iter(effects(graph, scope)), Pairs::new());
    let [first, second] =
        [&all[..count], &all[count..]].map(|ids| ids.iter().filter_map(|&it| graph.access(it)));
    for (a, b) in
        first.flat_map(|a| second.clone().map(move |b| (a, b))).filter(|it| aliasing.related(it.0, it.1))
    {
        if a.object == b.object && aliasing.meet_across_iterations(b, a, scope) {
            return None;
        }
        apart.extend((a.object != b.object).then_some((a.object.min(b.object), a.object.max(b.object))));
    }
    Some(apart)
}

fn in_passes(old: &mut Graph, scope: ScopeId, parts: &[usize], apart: &Pairs) -> Graph {
    let (inner, own) = (after(scope), old[scope].clone());
    old.renumber_scopes(|it| ScopeId::from_u32(it.as_u32() + u32::from(it >= scope)));
    let pragmas = LoopPragmas { concurrency: Some(1), ..LoopPragmas::default() };
    let mut scopes: Vec<Scope> = old.scopes.values().cloned().collect();
    scopes[scope.as_u32() as usize] = Scope { parent: Some(scope), depth: own.depth + 1, ..own.clone() };
    scopes.insert(scope.as_u32() as usize, Scope { trip_count: Some("1".into()), pragmas, ..own });
    old.scopes = scopes.into_iter().collect();
    let (graph, effects): (&Graph, Vec<_>) = (old, effects(old, inner).collect());
    let (mut is_due, mut goes_on) = (Vec::new(), NodeId::default());
    Rebuild::run(graph, |pass, id| {
        let is_own_due =
            effects.binary_search(&id).ok().map(|at| is_due[parts.partition_point(|&it| it <= at)]);
        match (graph[id].kind.clone(), is_own_due) {
            (Kind::First, _) if graph[id].scope == inner => {
                pass.new.scope = scope;
                (is_due, goes_on) = count_passes(&mut pass.new, parts.len() as u32, apart);
                pass.new.scope = inner;
            }
            (Kind::Loop { body }, _) if body == inner => {
                pass.new.scope = scope;
                pass.new.add(Kind::Loop { body }, 0);
                pass.new.add(Kind::Again { condition: goes_on }, 0);
                pass.new.scope = graph[id].scope;
                return Some(pass.new.add(Kind::Loop { body: scope }, 0));
            }
            (Kind::Access(access), Some(is_due)) => {
                let mut access = pass.access(&graph[access]);
                // The part of its condition that is the same in all iterations stays outside the loop.
                pass.new.scope = if pass.new[access.active].scope == inner { inner } else { scope };
                access.active = pass.new.and(access.active, is_due);
                pass.new.scope = inner;
                access.source.strides.insert(graph[scope].depth as usize - 1, Stride::Irregular);
                return Some(pass.new.add_access(access, graph.width(id)));
            }
            (Kind::Fault { cause, object, condition }, Some(is_due)) => {
                let condition = pass.new.and(pass.get(condition), is_due);
                return Some(pass.new.add(Kind::Fault { cause, object, condition }, 0));
            }
            _ => {}
        }
        Some(pass.copy(id))
    })
}

/// Opens the loop of passes. Gives whether each part has its turn, and whether another pass follows.
fn count_passes(graph: &mut Graph, parts: u32, apart: &Pairs) -> (Vec<NodeId>, NodeId) {
    let (first, initial) = (graph.add(Kind::First, 1), graph.constant(index_bits(parts), 0));
    let (turn, overlaps) =
        (graph.add(Kind::Phi { initial, first }, index_bits(parts)), graph.any_overlap(apart));
    let (next, are_apart) = (graph.plus(turn, 1), graph.not(overlaps));
    graph.add_next(turn, next);
    let is_due = |part: u32| {
        let part = graph.like(turn, part.into());
        let is_own = graph.compare(Op::Eq, turn, part);
        graph.or(is_own, are_apart)
    };
    let is_due: Vec<NodeId> = (0..parts).map(is_due).collect();
    let goes_on = graph.not(is_due[is_due.len() - 1]);
    (is_due, goes_on)
}
