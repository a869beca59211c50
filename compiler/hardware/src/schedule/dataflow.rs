//! What part each node plays in a schedule, and which values it waits for.

use std::collections::BTreeSet;

use cranelift_entity::{EntitySet, PrimaryMap, SecondaryMap};
use rustc_hash::FxHashMap;
use smallvec::smallvec;

use super::memory_order::{Follows, memory_order};
use crate::graph::{Graph, Kind, NodeId, Operands, ScopeId};

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Role {
    /// Nothing needs it.
    #[default]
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

#[derive(Default)]
pub struct Dataflow {
    /// As [`Graph::nexts`] gives them.
    pub nexts: FxHashMap<NodeId, (NodeId, NodeId)>,
    /// The nodes of each scope that are scheduled in it, or read at its end.
    pub members: SecondaryMap<ScopeId, Vec<NodeId>>,
    /// For each loop, the values from outside that its iterations read.
    pub invariants: SecondaryMap<ScopeId, BTreeSet<NodeId>>,
    /// For each loop, its `Again` node and that node's condition.
    pub conditions: SecondaryMap<ScopeId, (NodeId, NodeId)>,
    /// For each loop whose runs take turns, its `Context` node.
    pub contexts: SecondaryMap<ScopeId, Option<NodeId>>,
    pub memory_order: SecondaryMap<NodeId, Vec<Follows>>,
    handovers: EntitySet<NodeId>,
    roles: SecondaryMap<NodeId, Role>,
    needs: PrimaryMap<NodeId, Operands>,
    users: SecondaryMap<NodeId, Operands>,
    loop_nodes: SecondaryMap<ScopeId, NodeId>,
}

impl Dataflow {
    pub fn new(graph: &Graph) -> Self {
        let mut flow =
            Dataflow { nexts: graph.nexts(), memory_order: memory_order(graph), ..Dataflow::default() };
        let mut pending: Vec<NodeId> = graph
            .ids()
            .filter(|&id| graph[id].kind.has_effect() || graph[id].kind == Kind::Context)
            .collect();
        while let Some(id) = pending.pop() {
            if flow.role(id) == Role::Dead {
                flow.roles[id] = classify(graph, id);
                pending.extend(operands(graph, id).into_iter().chain(flow.nexts.get(&id).map(|it| it.0)));
            }
        }
        graph.ids().for_each(|id| flow.enter(graph, id));
        flow
    }

    fn enter(&mut self, graph: &Graph, id: NodeId) {
        let role = self.role(id);
        let scope = graph[id].scope;
        let mut needs: Operands = operands(graph, id).into_iter().flat_map(|it| self.carriers(it)).collect();
        match graph[id].kind {
            Kind::Again { condition } => self.conditions[scope] = (id, condition),
            Kind::Context => self.contexts[scope] = Some(id),
            Kind::Handover { .. } => _ = self.handovers.insert(id),
            Kind::Loop { body } => {
                self.loop_nodes[body] = id;
                let starts = self.members[body].iter().filter(|&&it| self.role(it) == Role::Source);
                needs.extend(starts.flat_map(|&phi| self.needs(phi)).chain(&self.invariants[body]).copied());
            }
            _ => {}
        }
        needs.sort_unstable();
        needs.dedup();
        if !matches!(role, Role::Dead | Role::Wiring | Role::Uniform) {
            self.members[scope].push(id);
            needs.iter().for_each(|&it| self.users[it].push(id));
            if role != Role::Source {
                let outside = needs.iter().filter(|&&it| !graph.encloses(scope, graph[it].scope));
                self.invariants[scope].extend(outside);
            }
        }
        self.needs.push(needs);
    }

    pub fn role(&self, id: NodeId) -> Role {
        self.roles[id]
    }

    /// The nodes that a token must carry for this one's value to be at hand.
    pub fn carriers(&self, id: NodeId) -> Operands {
        match self.role(id) {
            Role::Uniform | Role::Dead => Operands::new(),
            Role::Wiring => self.needs[id].clone(),
            _ => smallvec![id],
        }
    }

    /// The carriers of its operands; for a loop, of all that it takes from outside.
    pub fn needs(&self, id: NodeId) -> &[NodeId] {
        &self.needs[id]
    }

    /// The members, of any scope, that need it.
    pub fn users(&self, id: NodeId) -> &[NodeId] {
        &self.users[id]
    }

    /// The member of `scope` that gives this node: itself, or the loop that it is in.
    pub fn member_for(&self, graph: &Graph, id: NodeId, scope: ScopeId) -> Option<NodeId> {
        let own = graph[id].scope;
        if own == scope {
            return Some(id);
        }
        graph.ancestry(own).find(|&it| graph[it].parent == Some(scope)).map(|inner| self.loop_nodes[inner])
    }

    /// Whether the node's result, or its being over, is known only in the stage after its own.
    pub fn ends_stage(&self, id: NodeId) -> bool {
        matches!(self.role(id), Role::Request | Role::Between) || self.handovers.contains(id)
    }
}

fn classify(graph: &Graph, id: NodeId) -> Role {
    let node = &graph[id];
    let in_ring = graph.is_interleaved(node.scope);
    match node.kind {
        _ if node.kind.is_wiring() => Role::Wiring,
        _ if node.uniform => Role::Uniform,
        Kind::Item(_) | Kind::First | Kind::Context => Role::Source,
        Kind::Phi { .. } if in_ring => Role::Source,
        Kind::Next { .. } | Kind::Again { .. } if in_ring => Role::AtEnd,
        Kind::Retire { .. } => Role::AtEnd,
        Kind::Access(access) if !graph[access].is_inline() => Role::Request,
        Kind::Loop { .. } | Kind::Barrier { .. } => Role::Between,
        Kind::Fence => Role::Fence,
        _ => Role::Inline,
    }
}

/// A ring's phis change hands where it closes, and so do without their bookkeeping.
fn operands(graph: &Graph, id: NodeId) -> Operands {
    match graph[id].kind {
        Kind::Phi { initial: only, .. } | Kind::Next { value: only, .. }
            if graph.is_interleaved(graph[id].scope) =>
        {
            smallvec![only]
        }
        _ => graph.operands(id),
    }
}
