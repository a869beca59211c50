//! What helps a pipelined loop whose iterations would wait long for each other.

use std::collections::BTreeSet;

use gatecl_boards::Memory;

use super::memories::blocks;
use super::{Allowance, comparisons, contexts};
use crate::graph::{Choices, Graph, Kind, ObjectId, TOP, Unit, Wait};
use crate::lower::Lowered;
use crate::passes::bind::{self, SHALLOW};
use crate::schedule::{Dependence, Lock};

/// An array of no more words is smaller as registers.
const FEW_WORDS: u32 = 2;
/// With no more, iterations would meet too often to gain from comparing addresses.
const FEW_WORDS_IN_BANK: u32 = 4;
/// The copies of an array: enough for the loops that fill and empty it, and for short ones also for the memory's latency.
const USUAL_COPIES: u32 = 4;
const MOST_COPIES: u32 = 16;
/// The depth at which block RAM is widest.
const DEEP: u32 = 512;

/// Each kind of remedy waits for those before it, which may leave nothing else to wait for.
pub fn choose(
    lowered: &Lowered,
    small_arrays: &BTreeSet<ObjectId>,
    bus: &Memory,
    allowance: Allowance,
    choices: &mut Choices,
) {
    let before = choices.clone();
    for &object in better_in_registers(lowered).intersection(small_arrays) {
        *choices.memory_mut(object) =
            crate::graph::MemoryChoices { in_registers: true, ..Default::default() };
    }
    if *choices == before {
        copy_arrays(lowered, allowance, choices);
        comparisons::choose(lowered, bus, allowance, choices);
        shorten_waits(lowered, choices);
    }
    if *choices == before {
        contexts::choose(lowered, bus, choices);
    }
}

/// The objects that a loop waits for, or whose port it uses twice, and the tiny ones.
fn better_in_registers(Lowered { graph, schedule }: &Lowered) -> BTreeSet<ObjectId> {
    // As values, the words that the source keeps in banks would each depend on all the others.
    let stays_in_banks = |it: &Lock| {
        let object = graph.access(it.dependence.cause).map(|it| it.object).filter(|_| it.wait != Wait::Fixed);
        object
            .is_some_and(|it| !graph[it].partition.is_empty() && graph.words_in_bank(it) > FEW_WORDS_IN_BANK)
    };
    let locks = schedule.bodies.values().flat_map(|body| &body.locks);
    let locks = locks.filter(|it| it.wait != Wait::ForCopy && !stays_in_banks(it));
    let recurrences = schedule.bodies.values().flat_map(|body| &body.stages).filter_map(|it| it.recurrence);
    let awaited =
        locks.map(|it| it.dependence).chain(recurrences).filter_map(|Dependence { cause, waiter }| {
            // Between two loops, copies do better, and registers would keep both from being widened.
            let is_in_one_loop = graph[cause].scope == graph[waiter].scope;
            graph
                .access(cause)
                .filter(|it| is_in_one_loop || graph[it.object].scope.is_none() && graph.choices.lanes() == 1)
        });
    let mut used = BTreeSet::new();
    let crowding = graph.accesses.values().filter(|access| {
        let scope = graph.scope_of(access);
        // Values would bring back the dependence that `ivdep` denies.
        let counts = scope != TOP
            && (graph[access.object].scope == Some(scope) || !access.source.promises.concern(scope));
        let is_tiny = graph.words_in_bank(access.object) <= FEW_WORDS
            && !graph.choices.memory(access.object).wide_words;
        counts && access.writes() && is_tiny
            || counts && access.unit == Unit::Port && !used.insert((access.object, access.bank, scope))
    });
    awaited.chain(crowding).map(|access| access.object).collect()
}

fn copy_arrays(Lowered { graph, schedule }: &Lowered, allowance: Allowance, choices: &mut Choices) {
    let mut room = (allowance.block_rams / 2).saturating_sub(super::memories::blocks_of_objects(graph));
    for (id, object) in graph.objects.iter().filter(|it| graph.choices.memory(it.0).private_copies.is_none())
    {
        let Some(scope) = object.scope else { continue };
        let is_for_it = |it: &Lock| graph.access(it.dependence.cause).is_some_and(|it| it.object == id);
        let waits = graph.loops_around(scope).any(|it| schedule.bodies[it].locks.iter().any(is_for_it));
        let words = graph.words_in_bank(id);
        let free = if words * USUAL_COPIES <= SHALLOW { SHALLOW } else { DEEP } / words;
        let wanted = free
            .clamp(USUAL_COPIES, MOST_COPIES)
            .min(graph[scope].pragmas.concurrency.map_or(u32::MAX, u32::next_power_of_two));
        let added = |copies: u32| blocks_with(graph, id, words * copies) - blocks_with(graph, id, words);
        let mut counts = (1..=wanted.ilog2()).rev().map(|it| 1 << it).filter(|_| waits);
        if let Some(copies) = counts.find(|&it| added(it) <= room) {
            choices.memory_mut(id).private_copies = Some(copies);
            room -= added(copies);
        }
    }
}

/// The block RAMs of an array whose banks have so many words.
fn blocks_with(graph: &Graph, object: ObjectId, words: u32) -> u32 {
    let banks = bind::banks(graph).into_iter().filter(|it| it.0.0 == object);
    banks.map(|it| bind::copies(graph, &it.1)).sum::<u32>()
        * blocks(graph[object].word_bytes.unwrap_or(0) * 8, words)
}

/// An innermost loop does not wait for its condition, nor for the bus to bring back what it has just written.
fn shorten_waits(Lowered { graph, schedule }: &Lowered, choices: &mut Choices) {
    for (scope, body) in
        schedule.bodies.iter().filter(|it| it.1.stages.iter().all(|stage| stage.then.is_none()))
    {
        for lock in body.locks.iter().filter(|lock| lock.is_certain() && lock.tokens == 1) {
            match graph[lock.dependence.cause].kind {
                Kind::Again { .. } => _ = choices.speculated.insert(scope),
                Kind::Access(access) if graph[access].unit == Unit::Storer && !graph.shares_memory() => {
                    let (chosen, waits) =
                        (choices.memory_mut(graph[access].object), graph.access(lock.dependence.waiter));
                    let writes = (true, waits.is_some_and(|it| it.writes()));
                    let is_compared = lock.wait == Wait::Comparable
                        && chosen.compared.iter().any(|it| (it.scope, it.writes) == (scope, writes));
                    chosen.resident |= !is_compared;
                }
                _ => {}
            }
        }
    }
}
