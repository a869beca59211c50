//! Passes copy a graph node by node, and build something else for the nodes that concern them.

use std::collections::BTreeSet;

use cranelift_entity::SecondaryMap;
use rustc_hash::FxHashMap;

use super::{Access, Graph, Kind, NodeId, ScopeId, SourceFacts};

pub struct Rebuild<'g> {
    pub old: &'g Graph,
    pub new: Graph,
    map: SecondaryMap<NodeId, Option<NodeId>>,
}

impl Graph {
    pub fn without_nodes(&self) -> Graph {
        Graph {
            header: self.header.clone(),
            choices: self.choices.clone(),
            objects: self.objects.clone(),
            scopes: self.scopes.clone(),
            remarks: self.remarks.clone(),
            ..Graph::default()
        }
    }

    /// Changes every mention of a scope, but not their table's order. No node may be added afterwards.
    pub fn renumber_scopes(&mut self, new: impl Fn(ScopeId) -> ScopeId) {
        let parents = self.scopes.values_mut().filter_map(|it| it.parent.as_mut());
        let homes = self.objects.values_mut().filter_map(|it| it.scope.as_mut());
        let facts = self.accesses.values_mut().flat_map(|access| {
            let SourceFacts { promises, apart_from, .. } = &mut access.source;
            promises.0.iter_mut().map(|it| &mut it.scope).chain(apart_from.iter_mut().map(|it| &mut it.0))
        });
        let places = self.nodes.values_mut().flat_map(|node| {
            let body = if let Kind::Loop { body } = &mut node.kind { Some(body) } else { None };
            [&mut node.scope].into_iter().chain(body)
        });
        parents.chain(homes).chain(facts).chain(places).for_each(|it| *it = new(*it));
    }
}

impl<'g> Rebuild<'g> {
    /// `rewrite` gives the node that stands for each old one, if any does.
    pub fn run(old: &'g Graph, mut rewrite: impl FnMut(&mut Self, NodeId) -> Option<NodeId>) -> Graph {
        let new = old.without_nodes();
        let mut rebuild = Rebuild { old, new, map: SecondaryMap::with_capacity(old.nodes.len()) };
        for (id, node) in &old.nodes {
            rebuild.new.scope = node.scope;
            rebuild.new.at = node.at;
            rebuild.map[id] = rewrite(&mut rebuild, id);
            if let (Some(new), Some(name)) = (rebuild.map[id], &node.name) {
                rebuild.new.name(new, name);
            }
        }
        rebuild.new
    }

    pub fn get(&self, old: NodeId) -> NodeId {
        self.map[old].expect("an operand has been rebuilt")
    }

    /// For a node that has been passed, and whose users are still to come.
    pub fn set(&mut self, old: NodeId, new: NodeId) {
        self.map[old] = Some(new);
    }

    /// The access with its operands in the new graph, to which it is yet to be added.
    pub fn access(&self, old: &Access) -> Access {
        old.clone().map_operands(|it| self.get(it))
    }

    pub fn copy(&mut self, old: NodeId) -> NodeId {
        let width = self.old.width(old);
        match self.old.access(old) {
            Some(access) => self.new.add_access(self.access(access), width),
            None => self.add_folded(self.old[old].kind.clone().map_operands(|it| self.get(it)), width),
        }
    }

    /// The new node for `wanted`, with whatever of it comes after `now` computed `early`.
    pub fn ahead_of_time(
        &mut self,
        early: &mut FxHashMap<NodeId, NodeId>,
        now: NodeId,
        wanted: NodeId,
    ) -> NodeId {
        let old = self.old;
        let mut missing = BTreeSet::new();
        let mut pending = vec![wanted];
        while let Some(id) = pending.pop() {
            if id > now && !early.contains_key(&id) && missing.insert(id) {
                pending.extend(old.operands(id));
            }
        }
        let find = |pass: &Rebuild, early: &FxHashMap<NodeId, NodeId>, id| {
            early.get(&id).copied().unwrap_or_else(|| pass.get(id))
        };
        for id in missing {
            let kind = old[id].kind.clone().map_operands(|it| find(self, early, it));
            self.new.at = old[id].at;
            early.insert(id, self.add_folded(kind, old.width(id)));
        }
        find(self, early, wanted)
    }

    /// For a kind whose operands are in the new graph.
    pub fn add_folded(&mut self, kind: Kind, width: u32) -> NodeId {
        match kind {
            Kind::Op { op, operands } => self.new.op(op, width, &operands),
            Kind::Call { function, operands } => self.new.call(function, &operands),
            kind => self.new.add(kind, width),
        }
    }
}
