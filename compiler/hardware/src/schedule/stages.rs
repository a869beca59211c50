//! Puts each node of a scope in a stage: accesses as early as they can go, arithmetic where the
//! fewest bits must travel.

use gatecl_netlist::Op;

use super::flow::knots;
use super::printing::PrintOrder;
use super::{Flow, Place, Role, Stage};
use crate::graph::{Access, Id, Kind, ScopeId};

/// Members go by their index in the scope.
struct Order<'a> {
    flow: &'a Flow<'a>,
    scope: ScopeId,
    members: &'a [Id],
    /// For each member, those that give its operands or that must be over before it.
    after: Vec<Vec<usize>>,
    /// For a transfer, the one before. They may share a stage, as neither then holds up the other.
    not_before: Vec<Option<usize>>,
}

pub fn assign(flow: &Flow, scope: ScopeId, places: &mut [Place]) -> Vec<Stage> {
    let order = Order::new(flow, scope);
    let (earliest, pinned) = order.earliest();
    let ends = |(&id, &stage): (&Id, &usize)| stage + usize::from(flow.role(id) == Role::Between);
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
        places[id.index()].stage = stage;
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
    fn new(flow: &'a Flow, scope: ScopeId) -> Self {
        let mut order =
            Order { flow, scope, members: &flow.members[scope], after: Vec::new(), not_before: Vec::new() };
        // Nothing with an effect passes a loop, a barrier or a fence.
        let (mut divider, mut since, mut transfer) = (None, Vec::new(), None);
        let mut print_order = PrintOrder::default();
        for (at, &id) in order.members.iter().enumerate() {
            let mut after: Vec<usize> = flow.needs(id).iter().filter_map(|&it| order.index(it)).collect();
            match flow.graph[id].kind {
                Kind::Access(index) => {
                    let earlier = flow.hazards.after[index].iter().map(|&it| flow.graph.accesses[it].node);
                    after.extend(earlier.filter_map(|it| order.index(it)).chain(divider));
                    since.push(at);
                }
                Kind::Fault(..) => after.extend(divider),
                Kind::Loop(_) | Kind::Barrier | Kind::Fence => {
                    after.extend(since.drain(..).chain(divider.replace(at)))
                }
                _ => {}
            }
            after.extend(print_order.place(flow, at, id));
            order.after.push(after);
            let is_transfer = flow.access(id).is_some_and(Access::is_transfer);
            order.not_before.push(if is_transfer { transfer.replace(at) } else { None });
        }
        order
    }

    fn index(&self, id: Id) -> Option<usize> {
        self.members.binary_search(&self.flow.member_for(id, self.scope)?).ok()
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
        let is_next = |&at: &usize| {
            matches!(flow.graph[self.members[at]].kind, Kind::Next(_)) && flow.graph.is_streamed(self.scope)
        };
        let phi_of = |next: usize| self.index(flow.graph[self.members[next]].args[0]).map(|phi| (next, phi));
        let forward = (0..count)
            .flat_map(|to| self.after[to].iter().chain(&self.not_before[to]).map(move |&from| (from, to)));
        let mut stages = vec![0; count];
        let mut pinned: Vec<bool> =
            self.members.iter().map(|&id| flow.role(id) != Role::Inline || !self.may_wait(id)).collect();
        for knot in knots(count, forward.chain((0..count).filter(is_next).filter_map(phi_of))) {
            knot.iter().for_each(|&at| stages[at] = self.operands_ready(&stages, at));
            // A recurrence that waits for nothing stays in one stage, where its timing is static.
            if knot.len() > 1 && !knot.iter().any(|&at| flow.ends_stage(self.members[at])) {
                let stage = knot.iter().map(|&at| stages[at]).max().unwrap_or(0);
                knot.iter().for_each(|&at| (stages[at], pinned[at]) = (stage, true));
            }
        }
        (stages, pinned)
    }

    /// A read from a RAM's copy is best late, where the next pass waits least for its write.
    fn may_wait(&self, id: Id) -> bool {
        matches!(self.flow.graph[id].kind, Kind::Op(_) | Kind::Phi | Kind::Access(_))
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
        let graph = self.flow.graph;
        let is_slice = |id: Id| matches!(graph.as_op(id), Some((Op::Slice { .. }, _)));
        let mut users: rustc_hash::FxHashMap<Id, Vec<usize>> = Default::default();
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
                let goes_round = self.flow.is_ring(self.scope) && self.index(need).is_none();
                !goes_round && users[&need].iter().all(|&user| moves_too(user) || stages[user] <= stage)
            });
            if freed.map(|&need| graph.width(need)).sum::<u32>() >= graph.width(id) {
                stages[at] = stage;
            }
        }
    }
}
