//! Chooses the intervals at which operations share operators: first where that costs no time, then to fit.

use std::collections::BTreeMap;

use gatecl_netlist::Op;
use rustc_hash::FxHashMap;

use super::lanes::Shape;
use super::{Budget, Explored};
use crate::error::Error;
use crate::estimate::throughput;
use crate::graph::{Choices, Graph, NodeId, ObjectId, ScopeId, TOP, Unit};
use crate::lower::Lowered;

/// A counted loop whose count is not a constant is taken to have at least this many iterations.
const GUESSED_ITERATIONS: u32 = 2;
/// Each stage of an outer scope may wait as many cycles, so its interval stays short.
const LONGEST_IDLE: u32 = 8;
/// The intervals that folding tries. Outer scopes go first, as they run less often.
const FOLDS: [u32; 16] = [1, 2, 3, 4, 6, 8, 12, 16, 24, 32, 48, 64, 96, 128, 256, 1024];
const OUTER_SCOPES_FIRST: u32 = 4;
/// Where no folding fits, it is the least that comes this near to the smallest, in percent.
pub const NEAR_ENOUGH: u64 = 105;

/// The most operations of one kind, outside the preparation.
fn most_alike(graph: &Graph) -> u32 {
    let mut counts = FxHashMap::default();
    for kind in graph.ids().filter(|&id| !graph[id].uniform).filter_map(|id| graph.operator_kind(id)) {
        *counts.entry(kind).or_insert(0) += 1;
    }
    counts.into_values().max().unwrap_or(0)
}

/// Whether no part of the loop's condition comes from outside it and differs between work-items.
fn is_entered_by_all(graph: &Graph, scope: ScopeId, condition: NodeId) -> bool {
    match graph.as_op(condition) {
        // A token enters if any of its lanes does.
        _ if graph.choices.lanes() > 1 => true,
        _ if !graph.encloses(scope, graph[condition].scope) => graph[condition].uniform,
        Some((Op::And, parts)) => parts.iter().all(|&it| is_entered_by_all(graph, scope, it)),
        _ => true,
    }
}

/// The cycles that the scope's tokens are apart anyway: for a recurrence, or for a loop inside.
fn idle_interval(Lowered { graph, schedule }: &Lowered, scope: ScopeId, guesses: bool) -> u32 {
    let iterations = |inner: ScopeId| {
        let count = graph[inner]
            .trip_count
            .as_ref()
            .filter(|_| is_entered_by_all(graph, inner, schedule.flow.conditions[inner].1))?;
        count.parse::<u64>().map_or(guesses.then_some(GUESSED_ITERATIONS), |count| {
            Some((count / 2).min(LONGEST_IDLE.into()) as u32)
        })
    };
    // A context that has no run takes no time in the inner loops.
    if graph.contexts(scope) > 1 {
        return 1;
    }
    if let Some(asked) = graph[scope].pragmas.interval {
        return asked;
    }
    let runs_once = (scope == TOP && graph.header.task).then_some(LONGEST_IDLE);
    let recurrences = schedule.bodies[scope].stages.iter().filter_map(|stage| stage.interval);
    schedule
        .inner_loops(graph, scope)
        .filter_map(iterations)
        .chain(runs_once)
        .chain(recurrences)
        .max()
        .unwrap_or(1)
}

pub fn share_idle_operators(kernel: &mut Explored) -> Result<(), Error> {
    let (graph, bus) = (&kernel.lowered.graph, &kernel.input.board.memory);
    if most_alike(graph) < 2 {
        return Ok(());
    }
    let idle = graph
        .scopes
        .keys()
        .map(|scope| (scope, idle_interval(&kernel.lowered, scope, kernel.allowance.guesses)));
    let mut intervals: BTreeMap<ScopeId, u32> = idle.filter(|it| it.1 > 1).collect();
    let interval_of = |kernel: &Explored, scope| throughput(&kernel.lowered, bus, scope).initiation_interval;
    let allowed: BTreeMap<_, _> =
        intervals.iter().map(|(&scope, &idle)| (scope, idle.max(interval_of(kernel, scope)))).collect();
    // Waiting for a turn makes an iteration longer, which matters where the next one waits for its end.
    while kernel.lowered.graph.choices.intervals != intervals {
        kernel.lowered.graph.choices.intervals = intervals.clone();
        kernel.reschedule()?;
        let shares =
            |scope: ScopeId| kernel.lowered.schedule.bodies[scope].stages.iter().any(|it| it.phases > 1);
        intervals.retain(|&scope, _| shares(scope) && interval_of(kernel, scope) <= allowed[&scope]);
    }
    Ok(())
}

/// The buffers that have several units of their own.
fn crowded_buffers(graph: &Graph) -> impl Iterator<Item = ObjectId> {
    let mut units = BTreeMap::<ObjectId, u32>::new();
    for access in graph.accesses.values().filter(|it| matches!(it.unit, Unit::Loader(_) | Unit::Storer)) {
        *units.entry(access.object).or_default() += 1;
    }
    units
        .into_iter()
        .filter(|it| it.1 > 1 && !graph.shares_memory() && graph.choices.lanes() * graph.choices.copies == 1)
        .map(|it| it.0)
}

pub fn may_share_one_cache(kernel: &Explored) -> bool {
    crowded_buffers(&kernel.lowered.graph).next().is_some()
}

pub fn share_one_cache(graph: &Graph, choices: &mut Choices) {
    crowded_buffers(graph).for_each(|object| choices.memory_mut(object).resident = true);
}

/// The interval of the innermost scopes, and that of the others.
type Fold = (u32, u32);

fn apply(kernel: &mut Explored, idle: &BTreeMap<ScopeId, u32>, (inner, outer): Fold) -> Result<(), Error> {
    let Lowered { graph, schedule } = &mut kernel.lowered;
    let interval = |scope: ScopeId| {
        let asked = if schedule.inner_loops(graph, scope).next().is_some() { outer } else { inner };
        let allowed = graph[scope].pragmas.interval.unwrap_or(u32::MAX);
        (scope, asked.min(allowed).max(idle.get(&scope).copied().unwrap_or(1)))
    };
    graph.choices.intervals = graph.scopes.keys().map(interval).filter(|it| it.1 > 1).collect();
    graph.choices.folded = outer > 1;
    kernel.reschedule()
}

/// Folds the kernels alike, by as little as brings them within the budget beside `rest`.
/// Lanes that the source asks for each take a work-item in every cycle, so those are left alone.
pub fn fold(kernels: &mut [Explored], rest: gatecl_netlist::Area, budget: &Budget) -> Result<(), Error> {
    let total = |kernels: &[Explored]| kernels.iter().map(|it| it.area).fold(rest, |sum, it| sum + it);
    let (scarcest, unfolded) = budget.scarcest(total(kernels));
    let alike =
        |it: &Explored| if it.allowance.shape != Shape::ONE { 0 } else { most_alike(&it.lowered.graph) };
    let most: Vec<u32> = kernels.iter().map(alike).collect();
    let idle: Vec<_> = kernels.iter().map(|it| it.lowered.graph.choices.intervals.clone()).collect();
    let apply_all = |kernels: &mut [Explored], (inner, outer): Fold| {
        let foldable = kernels.iter_mut().zip(&idle).zip(&most).filter(|it| *it.1 > 1);
        foldable
            .into_iter()
            .try_for_each(|((kernel, idle), &most)| apply(kernel, idle, (inner.min(most), outer.min(most))))
    };
    let furthest = most.iter().copied().max().unwrap_or(0);
    let has_loops = kernels.iter().any(|it| it.lowered.graph.scopes.len() > 1);
    let useful = FOLDS.iter().take(FOLDS.partition_point(|&it| it < furthest) + 1);
    let folds = useful.flat_map(|&it| {
        [(it, it), (it, OUTER_SCOPES_FIRST * it)].into_iter().take(1 + usize::from(has_loops))
    });

    let mut shares = vec![((1, 1), unfolded)];
    for fold in folds.skip(1) {
        apply_all(kernels, fold)?;
        shares.push((fold, budget.scarcest(total(kernels)).1));
        if budget.holds(total(kernels)) {
            break;
        }
    }
    if !budget.holds(total(kernels)) {
        let smallest = shares.iter().map(|it| it.1).min().unwrap_or(unfolded);
        apply_all(
            kernels,
            shares.iter().find(|it| it.1 * 100 <= smallest * NEAR_ENOUGH).map_or((1, 1), |it| it.0),
        )?;
    }
    for kernel in kernels {
        kernel.folded_for = kernel.lowered.graph.choices.folded.then_some(scarcest);
    }
    Ok(())
}
