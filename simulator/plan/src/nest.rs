//! Puts guards inside the conditions that they share, so that one test skips all of an idle unit.

use gatecl_netlist::Op;
use rustc_hash::FxHashMap;

use crate::Value;
use crate::graph::Graph;

/// How many of the conditions that a guard implies are looked at.
const MAX_CONDITIONS: usize = 24;

/// What must hold for a conjunction to, but for negations, which mostly hold in an idle unit too.
fn implied(graph: &Graph, bit: Value) -> impl Iterator<Item = Value> {
    let operands =
        graph.as_op(bit).filter(|(op, _)| **op == Op::And).map_or(&[][..], |(_, operands)| operands);
    operands.iter().copied().filter(|&it| !matches!(graph.as_op(it), Some((Op::Not, _))))
}

/// For each guard, the tests that lead to it, from the outermost. One that always holds has none.
pub fn nest(graph: &Graph, guards: &[Value]) -> Vec<Vec<Value>> {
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
        path.into_iter().rev().filter(|&bit| !graph.is(bit, 1)).collect()
    };
    guards.iter().map(path).collect()
}
