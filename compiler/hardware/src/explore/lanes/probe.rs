//! Whether a kernel can be widened, and its graph at the point where that happens.

use std::collections::BTreeMap;

use cranelift_entity::{EntitySet, SecondaryMap};

use super::{Shape, WidthLimit};
use crate::analysis::{Across, Aliasing, Iterations, Lanes, Windows};
use crate::convert::{Input, header};
use crate::error::Error;
use crate::explore::{Allowance, occupancy};
use crate::graph::{Access, Graph, Kind, ScopeId, TOP};
use crate::lower;
use crate::passes::{BEFORE_LANES, converge};

/// A shorter loop spends its time filling and draining.
const FEWEST_ITERATIONS: u64 = 16;
const FEWEST_OUTER_ITERATIONS: u64 = 4;
/// The levels of a nest that are tried.
const HIGHEST_NEST: u32 = 6;

/// The kernel's graph as it comes to be widened, for lanes in every direction that it has.
pub fn probe(input: Input, allowance: Allowance) -> Result<Result<Graph, WidthLimit>, Error> {
    let header = header(input.kernel);
    if header.ordered || header.autorun || header.printf_buffer.is_some() {
        return Ok(Err(WidthLimit::Order));
    }
    let shape =
        Shape { columns: 2, rows: if header.one_dimensional || header.task { 1 } else { 2 }, copies: 1 };
    let mut graph = lower::start(input, &occupancy::first_choices(input, Allowance { shape, ..allowance }))?;
    lower::run(BEFORE_LANES, &mut graph, input.board)?;
    choose_loops(&mut graph);
    Ok(match header.task {
        true if graph.choices.widened.is_empty() => Err(WidthLimit::Dependence),
        false if may_wait_for_others(&graph) => Err(WidthLimit::Order),
        _ => {
            converge::run(&mut graph, input.board);
            Ok(graph)
        }
    })
}

/// Whether a loop may go on until another work-item has written something. One in the same token never would.
fn may_wait_for_others(graph: &Graph) -> bool {
    let (nexts, has_fences) = (graph.nexts(), graph.nodes.values().any(|it| it.kind == Kind::Fence));
    let is_condition = |id: &_| matches!(graph.nodes[*id].kind, Kind::Again { .. });
    let (mut pending, mut seen): (Vec<_>, _) = (graph.ids().filter(is_condition).collect(), EntitySet::new());
    while let Some(id) = pending.pop() {
        let is_news = |it: &Access| it.is_atomic() || it.volatile || has_fences;
        if graph.access(id).is_some_and(is_news) && graph[graph[id].scope].parent.is_some() {
            return true;
        }
        if seen.insert(id) {
            pending.extend(graph.operands(id).into_iter().chain(nexts.get(&id).map(|it| it.1)));
        }
    }
    false
}

/// In each nest the innermost loop whose iterations are independent, unless one further out has neighbours that
/// access neighbouring elements more often.
pub fn choose_loops(graph: &mut Graph) {
    if !graph.header.task {
        return;
    }
    let mut heights = SecondaryMap::<ScopeId, u32>::new();
    for scope in graph.scopes.keys().skip(1).rev() {
        heights[graph.parent(scope)] = heights[graph.parent(scope)].max(heights[scope] + 1);
    }
    // Each with its scattered accesses.
    let mut chosen = BTreeMap::<ScopeId, usize>::new();
    for height in 0..heights[TOP].min(HIGHEST_NEST) {
        let fewest = if height == 0 { FEWEST_ITERATIONS } else { FEWEST_OUTER_ITERATIONS };
        let is_short = |it: ScopeId| {
            graph[it].trip_count.as_ref().is_some_and(|it| it.parse().is_ok_and(|it: u64| it < fewest))
        };
        let may_widen =
            |&it: &ScopeId| heights[it] == height && !is_short(it) && graph[it].pragmas.concurrency.is_none();
        graph.choices.widened = graph.scopes.keys().skip(1).filter(may_widen).collect();
        let (lanes, aliasing) = (Lanes::new(graph), Aliasing::new(graph));
        let windows = Windows::new(&lanes, &aliasing);
        for &scope in
            graph.choices.widened.iter().filter(|&&it| Iterations::of(&lanes, &aliasing, it).is_some())
        {
            let is_innermost = |it: ScopeId| graph.encloses(scope, it) && graph.is_innermost(it);
            let busy = graph.accesses.values().filter(|it| is_innermost(graph.scope_of(it)));
            let scattered = busy.filter(|it| windows.across(it) == Across::Scattered).count();
            let is_served = |it: ScopeId| graph.ancestry(it).any(|it| chosen.contains_key(&it));
            let so_far: usize = chosen.iter().filter(|it| graph.encloses(scope, *it.0)).map(|it| it.1).sum();
            if scattered < so_far || !graph.scopes.keys().filter(|&it| is_innermost(it)).all(is_served) {
                chosen.retain(|&it, _| !graph.encloses(scope, it));
                chosen.insert(scope, scattered);
            }
        }
    }
    graph.choices.widened = chosen.into_keys().collect();
}
