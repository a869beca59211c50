//! How many runs of a single work-item's inner loop take turns: as many as the cycles that an iteration waits for the last.

use gatecl_boards::Memory;

use crate::estimate::cycles_under;
use crate::graph::{Choices, Kind, NodeId, ScopeId, TOP, Wait};
use crate::lower::Lowered;
use crate::schedule::{Dependence, Lock};

const MOST_CONTEXTS: u32 = 64;
/// A loop that has fewer iterations in flight gives an inner one too few runs.
const FEWEST_RUNS: u32 = 2;

pub fn choose(lowered @ Lowered { graph, .. }: &Lowered, bus: &Memory, choices: &mut Choices) {
    for scope in graph.scopes.keys().skip(1).filter(|_| graph.header.task) {
        let most = graph[scope].pragmas.interleaving.unwrap_or(MOST_CONTEXTS).min(MOST_CONTEXTS);
        let wanted = needed(lowered, bus, scope).min(most);
        if wanted > graph.contexts(scope) {
            for it in loops_that_must_take_turns(lowered, scope).unwrap_or_default() {
                // The next round shows what the outer ones need.
                let count = choices.contexts.entry(it).or_insert(2);
                *count = if it == scope { wanted } else { *count };
                choices.speculated.remove(&it);
            }
        }
    }
}

fn needed(lowered @ Lowered { graph, schedule }: &Lowered, bus: &Memory, scope: ScopeId) -> u32 {
    let (body, now) = (&schedule.bodies[scope], graph.contexts(scope));
    let shares_port = |it: &Dependence| {
        [it.cause, it.waiter].iter().all(|&it| graph.access(it).is_some_and(|it| it.writes()))
    };
    let waiting = body.stages.iter().filter(|stage| stage.recurrence.is_some_and(|it| !shares_port(&it)));
    let recurrences =
        waiting.map(|it| if now == 1 { it.initiation_interval() } else { now + now.div_ceil(4) });
    let locks = body.locks.iter().filter(|it| it.is_certain() && it.wait != Wait::ForCopy);
    let locks = locks.map(|it| (cycles_under(lowered, bus, scope, it) * now).div_ceil(it.tokens));
    recurrences.chain(locks).max().unwrap_or(1)
}

/// The loop, and those around it up to one whose iterations do not wait for it.
fn loops_that_must_take_turns(Lowered { graph, schedule }: &Lowered, scope: ScopeId) -> Option<Vec<ScopeId>> {
    let mut loops = Vec::new();
    for inner in graph.loops_around(scope) {
        let (outer, pragmas) = (graph.parent(inner), graph[inner].pragmas);
        let is_watched = |id: NodeId| {
            graph[id].kind == Kind::Fence
                || graph
                    .access(id)
                    .is_some_and(|it| it.volatile || Some(it.object) == graph.header.printf_buffer)
        };
        let keeps_order = graph.ids().any(|id| graph.encloses(inner, graph[id].scope) && is_watched(id));
        if outer == TOP || keeps_order || pragmas.interleaving == Some(1) || pragmas.concurrency.is_some() {
            return None;
        }
        loops.push(inner);
        let body = &schedule.bodies[outer];
        let stage = body.stages.iter().position(|it| it.inner_loop(graph) == Some(inner))?;
        let spans =
            |it: &Lock| it.is_certain() && it.tokens < FEWEST_RUNS && (it.from..it.to).contains(&stage);
        if graph.contexts(outer) > 1 || !graph[inner].depends_on_last_run && !body.locks.iter().any(spans) {
            return Some(loops);
        }
    }
    None
}
