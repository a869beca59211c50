//! Puts guards inside the conditions that they share, so that one test skips all of an idle unit.

use gatecl_netlist::Op;
use rustc_hash::FxHashMap;

use crate::graph::Graph;
use crate::lower::Effects;
use crate::{Expr, Value};

/// How many of the conditions that a guard implies are looked at.
const MAX_CONDITIONS: usize = 24;

/// These mostly hold in an idle unit too, so they seldom skip it.
fn is_negation(graph: &Graph, bit: Value) -> bool {
    matches!(graph.as_op(bit), Some((Op::Not, _)))
}

/// What must hold for a conjunction to, but for negations.
fn implied(graph: &Graph, bit: Value) -> impl Iterator<Item = Value> {
    let operands =
        graph.as_op(bit).filter(|(op, _)| **op == Op::And).map_or(&[][..], |(_, operands)| operands);
    operands.iter().copied().filter(|&it| !is_negation(graph, it))
}

/// For each value, whether something other than a guard's conjunction needs it.
pub fn needed_as_data(graph: &Graph, effects: &Effects) -> Vec<bool> {
    let [mut is_data, mut is_tested] = [(); 2].map(|()| vec![false; graph.values.len()]);
    for effect in effects.all() {
        is_tested[effect.guard.0 as usize] = true;
        effect.store.operands().for_each(|it| is_data[it.0 as usize] = true);
    }
    for (index, definition) in graph.values.iter().enumerate().rev() {
        let is_conjunction = matches!(definition.expr, Expr::Op(Op::And, _));
        for &Value(operand) in definition.operands() {
            is_data[operand as usize] |= is_data[index] || is_tested[index] && !is_conjunction;
            is_tested[operand as usize] |= is_tested[index];
        }
    }
    is_data
}

/// Tests a conjunction part by part, unless it is computed anyway, and leaves out what is tested already.
fn in_parts(graph: &Graph, path: impl Iterator<Item = Value>, is_data: &[bool]) -> Vec<Value> {
    let (mut known, mut tests) = (Vec::new(), Vec::new());
    for guard in path {
        let (mut pending, outer) = (vec![guard], tests.len());
        while let Some(bit) = pending.pop() {
            match graph.as_op(bit) {
                _ if known.contains(&bit) => continue,
                Some((Op::And, parts))
                    if known.len() < MAX_CONDITIONS
                        && (!is_data[bit.0 as usize] || parts.iter().any(|it| known.contains(it))) =>
                {
                    pending.extend(parts)
                }
                _ => tests.push(bit),
            }
            known.push(bit);
        }
        tests[outer..].sort_by_key(|&bit| (is_negation(graph, bit), bit));
    }
    tests
}

/// For each guard, the tests that lead to it, from the outermost. One that always holds has none.
pub fn nest(graph: &Graph, guards: &[Value], is_data: &[bool]) -> Vec<Vec<Value>> {
    let mut sharers: FxHashMap<Value, usize> = FxHashMap::default();
    for &guard in guards {
        let mut conditions = vec![guard];
        for at in 0..MAX_CONDITIONS {
            let Some(&condition) = conditions.get(at) else { break };
            *sharers.entry(condition).or_default() += 1;
            let more: Vec<_> = implied(graph, condition).filter(|it| !conditions.contains(it)).collect();
            conditions.extend(more);
        }
    }
    let sharers = |bit: &Value| sharers.get(bit).copied().unwrap_or(0);
    let path = |&guard: &Value| {
        let outer = |&bit: &Value| implied(graph, bit).max_by_key(sharers);
        let mut path: Vec<_> = std::iter::successors(Some(guard), outer).take(MAX_CONDITIONS).collect();
        path.dedup_by_key(|bit| sharers(bit));
        in_parts(graph, path.into_iter().rev().filter(|&bit| !graph.is(bit, 1)), is_data)
    };
    guards.iter().map(path).collect()
}
