//! What part each node plays in a schedule, and which values it waits for.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;

use crate::Subject;
use crate::graph::{Access, Graph, Id, Kind, ScopeId, TOP};
use crate::memory::{Hazards, Plan, Server, Words};
use crate::synthesis::{Lowered, Remedies};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    /// Nothing needs it.
    Dead,
    Wiring,
    /// Computed before the launch's first work-item.
    Uniform,
    /// A token has it when it enters the scope's first stage.
    Source,
    /// Computed in a stage's pipeline.
    Inline,
    /// Issued to a unit at a stage's end.
    Request,
    /// A loop or a barrier, between two stages.
    Between,
    /// Read from the token that leaves the scope's last stage.
    AtEnd,
    Fence,
}

/// A kernel as the scheduler and all after it see it.
pub struct Flow<'a> {
    pub subject: &'a Subject<'a>,
    pub graph: &'a Graph,
    pub words: &'a Words,
    pub plan: &'a Plan,
    pub hazards: &'a Hazards,
    pub remedies: &'a Remedies,
    pub nexts: FxHashMap<Id, Id>,
    /// The nodes of each scope that are scheduled in it, or read at its end.
    pub members: Vec<Vec<Id>>,
    roles: Vec<Role>,
    needs: Vec<Vec<Id>>,
    /// For each loop, the values from outside that its passes read.
    invariants: Vec<BTreeSet<Id>>,
    loop_nodes: Vec<Id>,
}

impl<'a> Flow<'a> {
    pub fn new(subject: &'a Subject, lowered: &'a Lowered) -> Self {
        let Lowered { graph, words, plan, hazards, remedies, .. } = lowered;
        let scopes = graph.scopes.len();
        let mut flow = Flow {
            subject,
            graph,
            words,
            plan,
            hazards,
            remedies,
            nexts: graph.nexts(),
            members: vec![Vec::new(); scopes],
            roles: vec![Role::Dead; graph.nodes.len()],
            needs: Vec::with_capacity(graph.nodes.len()),
            invariants: vec![BTreeSet::new(); scopes],
            loop_nodes: vec![Id(0); scopes],
        };
        let mut pending: Vec<Id> = graph.ids().filter(|&id| graph[id].has_effect()).collect();
        while let Some(id) = pending.pop() {
            if flow.role(id) == Role::Dead {
                flow.roles[id.index()] = flow.classify(id);
                pending.extend(flow.operands(id).iter().chain(flow.nexts.get(&id)));
            }
        }
        graph.ids().for_each(|id| flow.enter(id));
        flow
    }

    fn classify(&self, id: Id) -> Role {
        let node = &self.graph[id];
        let ring = self.is_ring(node.scope);
        match node.kind {
            _ if node.is_wiring() => Role::Wiring,
            _ if node.uniform => Role::Uniform,
            Kind::Item(_) | Kind::First => Role::Source,
            Kind::Phi if ring => Role::Source,
            Kind::Next(_) | Kind::Again if ring => Role::AtEnd,
            Kind::Retire => Role::AtEnd,
            Kind::Access(index) if self.plan.servers[index] != Server::Copy => Role::Request,
            Kind::Loop(_) | Kind::Barrier => Role::Between,
            Kind::Fence => Role::Fence,
            _ => Role::Inline,
        }
    }

    /// A ring's phis change hands where it closes, and so do without their bookkeeping.
    fn operands(&self, id: Id) -> &'a [Id] {
        let node = &self.graph[id];
        match node.kind {
            Kind::Phi if self.is_ring(node.scope) => &node.args[..1],
            Kind::Next(_) if self.is_ring(node.scope) => &node.args[1..],
            _ => &node.args,
        }
    }

    fn enter(&mut self, id: Id) {
        let (role, scope) = (self.role(id), self.graph[id].scope);
        let mut needs: BTreeSet<Id> = self.operands(id).iter().flat_map(|&arg| self.carriers(arg)).collect();
        if let Some(inner) = self.loop_of(id) {
            self.loop_nodes[inner] = id;
            let starts = self.members[inner].iter().filter(|&&it| self.role(it) == Role::Source);
            needs.extend(starts.flat_map(|&phi| self.needs(phi)).chain(&self.invariants[inner]));
        }
        if !matches!(role, Role::Dead | Role::Wiring | Role::Uniform) {
            self.members[scope].push(id);
            if role != Role::Source {
                let outside = needs.iter().filter(|&&it| !self.graph.encloses(scope, self.graph[it].scope));
                self.invariants[scope].extend(outside);
            }
        }
        self.needs.push(needs.into_iter().collect());
    }

    pub fn role(&self, id: Id) -> Role {
        self.roles[id.index()]
    }

    /// The nodes that a token must carry for this one's value to be at hand.
    pub fn carriers(&self, id: Id) -> Vec<Id> {
        match self.role(id) {
            Role::Uniform | Role::Dead => Vec::new(),
            Role::Wiring => self.needs(id).to_vec(),
            _ => vec![id],
        }
    }

    /// The carriers of its operands; for a loop, of all that it takes from outside.
    pub fn needs(&self, id: Id) -> &[Id] {
        &self.needs[id.index()]
    }

    pub fn invariants(&self, scope: ScopeId) -> &BTreeSet<Id> {
        &self.invariants[scope]
    }

    /// The member of `scope` that gives this node: itself, or the loop that it is in.
    pub fn member_for(&self, id: Id, scope: ScopeId) -> Option<Id> {
        let own = self.graph[id].scope;
        if own == scope {
            return Some(id);
        }
        let inner = self.graph.ancestry(own).find(|&it| self.graph.scopes[it].parent == Some(scope));
        inner.map(|inner| self.loop_nodes[inner])
    }

    /// Whether other kernels may use its buffers while it runs, so that no write may linger in a cache.
    pub fn shares_memory(&self) -> bool {
        let accesses = &self.graph.accesses;
        accesses.iter().any(Access::is_transfer)
            && (accesses.iter().any(|it| it.volatile && !it.is_transfer())
                || self.graph.nodes.iter().any(|it| it.kind == Kind::Fence))
    }

    pub fn is_ring(&self, scope: ScopeId) -> bool {
        scope != TOP && !self.graph.is_streamed(scope)
    }

    pub fn loop_of(&self, id: Id) -> Option<ScopeId> {
        match self.graph[id].kind {
            Kind::Loop(scope) => Some(scope),
            _ => None,
        }
    }

    pub fn access(&self, id: Id) -> Option<&'a Access> {
        self.graph.access(id)
    }

    pub fn access_index(&self, id: Id) -> usize {
        let Kind::Access(index) = self.graph[id].kind else { unreachable!("not an access") };
        index
    }

    pub fn members_of_kind(&self, scope: ScopeId, kind: Kind) -> impl Iterator<Item = Id> {
        self.members[scope].iter().copied().filter(move |&id| self.graph[id].kind == kind)
    }

    /// The loop's `Again` node.
    pub fn again(&self, scope: ScopeId) -> Id {
        self.members_of_kind(scope, Kind::Again).next().expect("a loop has a condition")
    }

    /// Whether the node's result, or its being over, is known only in the stage after its own.
    pub fn ends_stage(&self, id: Id) -> bool {
        matches!(self.role(id), Role::Request | Role::Between)
    }
}

/// The strongly connected sets of `0..count`, each in rising order and after those that lead to it.
pub fn knots(count: usize, edges: impl Iterator<Item = (usize, usize)>) -> Vec<Vec<usize>> {
    let mut graph = petgraph::graph::DiGraph::<(), ()>::with_capacity(count, count);
    let nodes: Vec<_> = (0..count).map(|_| graph.add_node(())).collect();
    graph.extend_with_edges(edges.map(|(from, to)| (nodes[from], nodes[to])));
    let sorted = |knot: Vec<petgraph::graph::NodeIndex>| {
        let mut members: Vec<usize> = knot.into_iter().map(|node| node.index()).collect();
        members.sort_unstable();
        members
    };
    petgraph::algo::kosaraju_scc(&graph).into_iter().rev().map(sorted).collect()
}
