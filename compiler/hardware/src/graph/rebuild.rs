//! Passes copy a graph node by node, and build something else for the nodes that concern them.

use smallvec::SmallVec;

use super::{Access, Graph, Id, Kind};

pub struct Rebuild<'g> {
    pub old: &'g Graph,
    pub new: Graph,
    map: Vec<Option<Id>>,
}

impl<'g> Rebuild<'g> {
    /// `rewrite` gives the node that stands for each old one, if any does.
    pub fn run(old: &'g Graph, mut rewrite: impl FnMut(&mut Self, Id) -> Option<Id>) -> Graph {
        let new = Graph { scopes: old.scopes.clone(), remarks: old.remarks.clone(), ..Graph::default() };
        let mut rebuild = Rebuild { old, new, map: Vec::with_capacity(old.nodes.len()) };
        for id in old.ids() {
            (rebuild.new.scope, rebuild.new.at) = (old[id].scope, old[id].at);
            let result = rewrite(&mut rebuild, id);
            rebuild.map.push(result);
        }
        rebuild.new
    }

    pub fn get(&self, old: Id) -> Id {
        self.map[old.index()].expect("an operand has been rebuilt")
    }

    /// For a node that has been passed, and whose users are still to come.
    pub fn set(&mut self, old: Id, new: Id) {
        self.map[old.index()] = Some(new);
    }

    pub fn args(&self, old: Id) -> SmallVec<[Id; 3]> {
        self.old[old].args.iter().map(|&arg| self.get(arg)).collect()
    }

    pub fn copy(&mut self, old: Id) -> Id {
        self.copy_with(old, self.old.width(old), &self.args(old))
    }

    pub fn copy_with(&mut self, old: Id, width: u32, args: &[Id]) -> Id {
        match &self.old[old].kind {
            Kind::Op(op) => self.new.op(op.clone(), width, args),
            &Kind::Access(index) => {
                let access = self.old.accesses[index].clone();
                let offset = self.map[access.offset.index()].unwrap_or(args[1]);
                self.new.add_access(Access { offset, ..access }, width, args)
            }
            kind => self.new.add(kind.clone(), width, args),
        }
    }
}
