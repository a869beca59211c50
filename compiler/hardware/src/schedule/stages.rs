//! Puts each node of a scope in a stage: accesses as early as they can go, arithmetic where the
//! fewest bits must travel.

use cranelift_entity::SecondaryMap;
use gatecl_netlist::Op;

use super::printing::PrintOrder;
use super::{Dataflow, Role, Stage};
use crate::components::components;
use crate::graph::{Access, Graph, Kind, NodeId, ScopeId};

/// A bounds check comes at most this many stages before its access. Each stage between them must carry the
/// address, so in a long chain of accesses the hardware would grow with the square of their number.
const EARLIEST_CHECK: usize = 8;

/// In tokens.
const NEAR: u32 = 16;

/// Members go by their index in the scope.
struct Order<'a> {
    graph: &'a Graph,
    flow: &'a Dataflow,
    scope: ScopeId,
    members: &'a [NodeId],
    /// For each member, those that give its operands or that must be over before it.
    after: Vec<Vec<usize>>,
    /// For a transfer, the one before. They may share a stage, as neither then holds up the other.
    not_before: Vec<Option<usize>>,
}

pub fn assign(
    graph: &Graph,
    flow: &Dataflow,
    scope: ScopeId,
    stage_of: &mut SecondaryMap<NodeId, usize>,
) -> Vec<Stage> {
    let order = Order::new(graph, flow, scope);
    let (mut earliest, pinned) = order.earliest();
    // Only `printf` waits for a check.
    if graph.header.printf_buffer.is_none() {
        order.delay_early_checks(&mut earliest);
    }
    let ends = |(&id, &stage): (&NodeId, &usize)| stage + usize::from(flow.role(id) == Role::Between);
    let scheduled = order
        .members
        .iter()
        .zip(&earliest)
        .filter(|it| !matches!(flow.role(*it.0), Role::AtEnd | Role::Fence));
    let last = scheduled.map(ends).max().unwrap_or(0);
    let mut chosen = order.latest(&earliest, &pinned, last);
    order.hoist_narrowing(&mut chosen, &pinned);

    let mut stages: Vec<Stage> = (0..=last).map(|_| Stage::default()).collect();
    for (&id, stage) in order.members.iter().zip(chosen) {
        stage_of[id] = stage;
        match flow.role(id) {
            Role::Inline => stages[stage].nodes.push(id),
            Role::Request => stages[stage].requests.push(id),
            Role::Between => stages[stage].then = Some(id),
            _ => {}
        }
    }
    stages
}

impl<'a> Order<'a> {
    fn new(graph: &'a Graph, flow: &'a Dataflow, scope: ScopeId) -> Self {
        let mut order = Order {
            graph,
            flow,
            scope,
            members: &flow.members[scope],
            after: Vec::new(),
            not_before: Vec::new(),
        };
        // Nothing with an effect passes a loop, a barrier or a fence.
        let (mut divider, mut since, mut transfer) = (None, Vec::new(), None);
        let mut print_order = PrintOrder::default();
        for (at, &id) in order.members.iter().enumerate() {
            let mut after: Vec<usize> = flow.needs(id).iter().filter_map(|&it| order.index(it)).collect();
            match graph[id].kind {
                Kind::Access(access) => {
                    let earlier = graph[access].dependences.after.iter().map(|&it| graph[it].node);
                    after.extend(earlier.filter_map(|it| order.index(it)).chain(divider));
                    since.push(at);
                }
                Kind::Fault { .. } => after.extend(divider),
                ref kind if kind.divides_accesses() => {
                    after.extend(since.drain(..).chain(divider.replace(at)))
                }
                _ => {}
            }
            after.extend(print_order.place(graph, at, id, flow.role(id)));
            order.after.push(after);
            let is_transfer = graph.access(id).is_some_and(Access::is_transfer);
            order.not_before.push(if is_transfer { transfer.replace(at) } else { None });
        }
        order
    }

    fn index(&self, id: NodeId) -> Option<usize> {
        self.members.binary_search(&self.flow.member_for(self.graph, id, self.scope)?).ok()
    }

    fn ready(&self, stages: &[usize], at: usize) -> usize {
        stages[at] + usize::from(self.flow.ends_stage(self.members[at]))
    }

    fn operands_ready(&self, stages: &[usize], at: usize) -> usize {
        self.after[at]
            .iter()
            .map(|&it| self.ready(stages, it))
            .chain(self.not_before[at].map(|it| stages[it]))
            .max()
            .unwrap_or(0)
    }

    /// Each member's first possible stage, and whether it must stay there.
    fn earliest(&self) -> (Vec<usize>, Vec<bool>) {
        let (flow, count) = (self.flow, self.members.len());
        let back_to_phi = |next: usize| match self.graph[self.members[next]].kind {
            Kind::Next { phi, .. } if self.graph[self.scope].pipelined => Some((next, self.index(phi)?)),
            _ => None,
        };
        let forward = (0..count)
            .flat_map(|to| self.after[to].iter().chain(&self.not_before[to]).map(move |&from| (from, to)));
        let mut stages = vec![0; count];
        let mut pinned: Vec<bool> =
            self.members.iter().map(|&id| flow.role(id) != Role::Inline || !self.may_wait(id)).collect();
        // Accesses that wait for each other's recent tokens are best in one stage, where that is timed to the cycle.
        let near = (0..count).flat_map(|to| {
            let near =
                flow.memory_order[self.members[to]].iter().filter(|it| (1..=NEAR).contains(&it.distance));
            near.filter_map(|it| self.index(it.node)).flat_map(move |from| [(from, to), (to, from)])
        });
        for component in components(count, forward.chain((0..count).filter_map(back_to_phi)).chain(near)) {
            component.iter().for_each(|&at| stages[at] = self.operands_ready(&stages, at));
            // A recurrence that waits for nothing stays in one stage, where its timing is static.
            if component.len() > 1 && !component.iter().any(|&at| flow.ends_stage(self.members[at])) {
                let stage = component.iter().map(|&at| stages[at]).max().unwrap_or(0);
                component.iter().for_each(|&at| (stages[at], pinned[at]) = (stage, true));
            }
        }
        (stages, pinned)
    }

    /// A check stands before the access that it guards.
    fn delay_early_checks(&self, stages: &mut [usize]) {
        let mut guarded = 0;
        for (stage, &id) in stages.iter_mut().zip(self.members).rev() {
            match &self.graph[id].kind {
                Kind::Access(_) => guarded = *stage,
                Kind::Fault { object: Some(_), .. } if guarded > *stage + EARLIEST_CHECK => *stage = guarded,
                kind if kind.divides_accesses() => guarded = 0,
                _ => {}
            }
        }
    }

    /// A read from a RAM's copy is best late, where the next iteration waits least for its write.
    fn may_wait(&self, id: NodeId) -> bool {
        matches!(
            self.graph[id].kind,
            Kind::Op { .. } | Kind::Call { .. } | Kind::Phi { .. } | Kind::Access(_)
        )
    }

    fn latest(&self, earliest: &[usize], pinned: &[bool], last: usize) -> Vec<usize> {
        let mut stages = vec![last; earliest.len()];
        for at in (0..earliest.len()).rev() {
            if pinned[at] {
                stages[at] = earliest[at];
            }
            self.after[at].iter().for_each(|&it| stages[it] = stages[it].min(stages[at]));
        }
        stages
    }

    /// Moves a node up to its operands if it is narrower than what then need not travel.
    fn hoist_narrowing(&self, stages: &mut [usize], pinned: &[bool]) {
        let graph = self.graph;
        let is_slice = |id: NodeId| matches!(graph.as_op(id), Some((Op::Slice { .. }, _)));
        let mut users: rustc_hash::FxHashMap<NodeId, Vec<usize>> = Default::default();
        for (at, &id) in self.members.iter().enumerate() {
            self.flow.needs(id).iter().for_each(|&it| users.entry(it).or_default().push(at));
        }
        for (at, &id) in self.members.iter().enumerate() {
            if pinned[at] || graph.as_op(id).is_none() {
                continue;
            }
            let stage = self.operands_ready(stages, at);
            let moves_too = |user: usize| user == at || is_slice(id) && is_slice(self.members[user]);
            let freed = self.flow.needs(id).iter().filter(|&&need| {
                let goes_round = graph.is_interleaved(self.scope) && self.index(need).is_none();
                !goes_round && users[&need].iter().all(|&user| moves_too(user) || stages[user] <= stage)
            });
            if freed.map(|&need| graph.width(need)).sum::<u32>() >= graph.width(id) {
                stages[at] = stage;
            }
        }
    }
}
