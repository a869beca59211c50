//! What helps a pipelined loop whose iterations would wait long for each other.

use std::collections::BTreeSet;

use crate::graph::{Choices, Kind, ObjectId, TOP, Unit};
use crate::lower::Lowered;

/// Registers come first, as they may leave nothing else to wait for.
pub fn choose(lowered: &Lowered, small_arrays: &BTreeSet<ObjectId>, choices: &mut Choices) {
    let slow: Vec<ObjectId> = slow_memories(lowered).intersection(small_arrays).copied().collect();
    if slow.is_empty() {
        shorten_waits(lowered, choices);
    }
    slow.into_iter().for_each(|object| choices.memory_mut(object).in_registers = true);
}

/// The objects that a loop waits for, or whose port it uses twice.
fn slow_memories(Lowered { graph, schedule }: &Lowered) -> BTreeSet<ObjectId> {
    let awaited =
        schedule.bodies.values().flat_map(|body| &body.locks).filter_map(|lock| graph.access(lock.cause));
    let mut used = BTreeSet::new();
    let crowding = graph.accesses.values().filter(|access| {
        let scope = graph.scope_of(access);
        // Values would bring back the dependence that `ivdep` denies.
        let counts = access.unit == Unit::Port && scope != TOP && !access.source.promises.concern(scope);
        counts && !used.insert((access.object, access.bank, scope))
    });
    awaited.chain(crowding).map(|access| access.object).collect()
}

/// An innermost loop does not wait for its condition, nor for the bus to bring back what it has just written.
fn shorten_waits(Lowered { graph, schedule }: &Lowered, choices: &mut Choices) {
    for (scope, body) in
        schedule.bodies.iter().filter(|it| it.1.stages.iter().all(|stage| stage.then.is_none()))
    {
        for lock in body.locks.iter().filter(|lock| lock.when.is_always()) {
            match graph[lock.cause].kind {
                Kind::Again { .. } => _ = choices.speculated.insert(scope),
                Kind::Access(access)
                    if graph[access].unit == Unit::Storer && lock.tokens == 1 && !graph.shares_memory() =>
                {
                    choices.memory_mut(graph[access].object).resident = true;
                }
                _ => {}
            }
        }
    }
}
