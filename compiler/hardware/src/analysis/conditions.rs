//! What follows from a condition. Each answer is yes only where that is sure.

use gatecl_netlist::Op;

use crate::graph::{Graph, NodeId};

/// Past these, a part of a condition counts as one unknown.
const MOST_CASES: usize = 8;
const MOST_STEPS: u32 = 96;

/// Nodes of one bit, each with the value that it has.
type Case = Vec<(NodeId, bool)>;

/// One of these holds whenever the node has this value.
fn cases(graph: &Graph, id: NodeId, holds: bool, steps: &mut u32) -> Vec<Case> {
    let own = || vec![vec![(id, holds)]];
    let Some(left) = steps.checked_sub(1) else { return own() };
    *steps = left;
    match graph.as_op(id) {
        Some((Op::Const(bits), _)) => Vec::from_iter((bits.is_zero() != holds).then(Vec::new)),
        Some((Op::Not, &[inverse])) => cases(graph, inverse, !holds, steps),
        Some((op @ (Op::And | Op::Or), &[a, b])) => {
            let [a, b] = [a, b].map(|it| cases(graph, it, holds, steps));
            let mut all: Vec<Case> = match (*op == Op::And) == holds {
                true => a.iter().flat_map(|a| b.iter().map(move |b| [&a[..], b].concat())).collect(),
                false => [a, b].concat(),
            };
            all.iter_mut().for_each(|it| it.push((id, holds)));
            if all.len() > MOST_CASES { own() } else { all }
        }
        _ => own(),
    }
}

fn contradict(graph: &Graph, a: (NodeId, bool), b: (NodeId, bool)) -> bool {
    let equality = |(id, holds): (NodeId, bool)| match graph.as_op(id)? {
        (Op::Eq, &[value, constant]) if holds => Some((value, graph.value(constant)?)),
        _ => None,
    };
    a == (b.0, !b.1) || equality(a).zip(equality(b)).is_some_and(|(a, b)| a.0 == b.0 && a.1 != b.1)
}

fn never_both(graph: &Graph, a: (NodeId, bool), b: (NodeId, bool)) -> bool {
    let [a, b] = [a, b].map(|(id, holds)| cases(graph, id, holds, &mut { MOST_STEPS }));
    let clash = |a: &Case, b: &Case| a.iter().any(|&a| b.iter().any(|&b| contradict(graph, a, b)));
    a.iter().all(|a| b.iter().all(|b| clash(a, b)))
}

pub fn excludes(graph: &Graph, a: NodeId, b: NodeId) -> bool {
    never_both(graph, (a, true), (b, true))
}

/// Whether `a` gives `b` this value.
pub fn implies(graph: &Graph, a: NodeId, b: NodeId, holds: bool) -> bool {
    a == b && holds || never_both(graph, (a, true), (b, !holds))
}

/// The condition is all of these together.
pub fn conjuncts(graph: &Graph, condition: NodeId) -> Vec<NodeId> {
    let (mut parts, mut pending, mut steps) = (Vec::new(), vec![condition], 0..MOST_STEPS);
    while let Some(id) = pending.pop() {
        match graph.as_op(id) {
            Some((Op::And, both)) if steps.next().is_some() => pending.extend(both),
            _ => parts.push(id),
        }
    }
    parts.sort_unstable();
    parts.dedup();
    parts
}
