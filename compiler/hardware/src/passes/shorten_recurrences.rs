//! Regroups the logic of a recurrence that would take more than a cycle, as the counters of a nest that was
//! flattened by hand do. It is kept where that saves a cycle.

use gatecl_boards::BoardSpec;
use gatecl_ir::Remark;
use rustc_hash::FxHashMap;

use crate::analysis::recurrences;
use crate::graph::{Graph, Kind, NodeId, Rebuild};
use crate::part;
use crate::regrouping::Regrouper;
use crate::schedule::operation;

const MOST_MEMBERS: usize = 2048;

struct Recurrence {
    /// Each with the delay of what follows it in the same iteration.
    tails: FxHashMap<NodeId, u32>,
    cycles: u32,
}

pub fn run(graph: &mut Graph, board: &BoardSpec) {
    let nexts = graph.nexts();
    let loops = graph.scopes.iter().filter(|it| it.1.pipelined && graph.contexts(it.0) == 1);
    let all = loops.flat_map(|it| recurrences(graph, &nexts, it.0));
    let mut slow: Vec<Recurrence> = all.filter_map(|it| slow_logic(graph, board, &it)).collect();
    while !slow.is_empty() {
        let (mut regrouped, cycles) = regrouped(graph, board, &slow);
        let (count, mut cycles) = (slow.len(), cycles.into_iter());
        slow.retain(|it| cycles.next() < Some(it.cycles));
        if slow.len() == count {
            regrouped.remarks.insert(Remark::ShortenedRecurrence);
            *graph = regrouped;
            return;
        }
    }
}

fn slow_logic(graph: &Graph, board: &BoardSpec, members: &[NodeId]) -> Option<Recurrence> {
    let mut tails: FxHashMap<NodeId, u32> = members.iter().map(|&id| (id, 0)).collect();
    let mut longest = 0;
    for &id in members.iter().rev() {
        let (node, cost) = (&graph[id], operation(graph, id, board));
        let is_logic = matches!(node.kind, Kind::Op { .. } | Kind::Phi { .. }) && cost.latency == 0;
        if !is_logic || node.scope != graph[members[0]].scope || members.len() > MOST_MEMBERS {
            return None;
        }
        let through = tails[&id] + cost.delay;
        longest = longest.max(through);
        for operand in graph.operands(id) {
            tails.entry(operand).and_modify(|it| *it = through.max(*it));
        }
    }
    Some(Recurrence { tails, cycles: longest.div_ceil(part::period(board)) }).filter(|it| it.cycles > 1)
}

/// Also gives the cycles that each then takes.
fn regrouped(graph: &Graph, board: &BoardSpec, slow: &[Recurrence]) -> (Graph, Vec<u32>) {
    let members = slow.iter().enumerate().flat_map(|(at, it)| it.tails.keys().map(move |&id| (id, at)));
    let (owners, period) = (members.collect::<FxHashMap<_, _>>(), part::period(board));
    let mut regroupers: Vec<_> = slow.iter().map(|_| Regrouper::new(board)).collect();
    let mut cycles = vec![1; slow.len()];
    let regrouped = Rebuild::run(graph, |pass, id| {
        let Some(&owner) = owners.get(&id) else { return Some(pass.copy(id)) };
        let regrouper = &mut regroupers[owner];
        let Some((op, operands)) = graph.as_op(id) else {
            let phi = pass.copy(id);
            regrouper.add_phi(&pass.new, phi);
            return Some(phi);
        };
        let operands: Vec<NodeId> = operands.iter().map(|&it| pass.get(it)).collect();
        let deadline = period.saturating_sub(slow[owner].tails[&id]);
        let (new, arrival) = regrouper.by_deadline(&mut pass.new, op, graph.width(id), &operands, deadline);
        cycles[owner] = arrival.div_ceil(period).max(cycles[owner]);
        Some(new)
    });
    (regrouped, cycles)
}
