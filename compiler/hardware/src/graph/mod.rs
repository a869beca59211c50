//! A kernel without branches: words that flow from node to node, in a tree of loops.
//!
//! Nodes are in program order, and a node's operands come before it. Every node of a loop is
//! computed in every pass; those with an effect take a first operand that says whether it happens.
//! After a loop, its nodes stand for their values in its last pass.

mod fold;
mod linear;
mod promises;
mod ranges;
mod rebuild;

use std::collections::BTreeSet;
use std::ops::Index;

use gatecl_bitstreams::FaultKind;
use gatecl_ir::{Atomic, Location, Remark, Residue};
use gatecl_netlist::Op;
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

pub use linear::Linears;
pub use promises::{Promised, Promises};
pub use ranges::Ranges;
pub use rebuild::Rebuild;

use crate::objects::ObjectId;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Id(pub u32);

impl Id {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// The kernel's body, or that of a loop. An index in [`Graph::scopes`].
pub type ScopeId = usize;
pub const TOP: ScopeId = 0;

#[derive(Clone, Debug, Default)]
pub struct Scope {
    pub parent: Option<ScopeId>,
    pub depth: u32,
    pub at: Location,
    /// Its passes follow each other down the pipeline. Any other loop is a ring of work-items.
    pub streamed: bool,
}

/// A register that the host writes before a launch. Arguments go by their index.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Setting {
    Word { param: u32, word: u32 },
    Size(u32),
    Overlap(u32),
    GlobalSize(u8),
    LocalSize(u8),
    NumGroups(u8),
    GlobalOffset(u8),
    WorkDim,
}

/// What a work-item starts with.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Item {
    GlobalId(u8),
    LocalId(u8),
    GroupId(u8),
    /// Its place in its group, counted through all dimensions.
    Rank,
    /// Which copy of `local` memory its group holds.
    Slot,
    /// Which copy of `private` memory it holds.
    Ticket,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Kind {
    Op(Op),
    Setting(Setting),
    Item(Item),
    /// Whether this is the loop's first pass.
    First,
    /// `[initial, first]`: a value that goes from pass to pass.
    Phi,
    /// `[phi, value]`: what the phi is this many passes later. Only `recall` makes that more than 1.
    Next(u32),
    /// `[condition]`: whether there is another pass.
    Again,
    /// Stands in the outer scope, after the nodes of the loop.
    Loop(ScopeId),
    /// `[active, address, data, expected]`, as far as needed, then any mask. An index in [`Graph::accesses`].
    Access(usize),
    /// `[active, slot, work-items in a group]`.
    Barrier,
    Fence,
    /// `[condition]`.
    Fault(FaultKind, Option<ObjectId>),
    /// `[slot, ticket, work-items in a group, mask of the slots in use]`: the work-item's end.
    Retire,
}

#[derive(Clone, Debug)]
pub struct Node {
    pub kind: Kind,
    pub args: SmallVec<[Id; 3]>,
    /// 0 for a node without a value.
    pub width: u32,
    pub scope: ScopeId,
    pub at: Location,
    /// The same for the whole launch, so computed once before it and carried by no work-item.
    pub uniform: bool,
    pub trailing_zeros: u32,
}

impl Kind {
    fn is_pure(&self) -> bool {
        matches!(self, Kind::Op(_) | Kind::Setting(_) | Kind::Item(_))
    }
}

impl Node {
    pub fn is_pure(&self) -> bool {
        self.kind.is_pure()
    }

    pub fn has_effect(&self) -> bool {
        use Kind::*;
        matches!(self.kind, Again | Loop(_) | Access(_) | Barrier | Fence | Fault(..) | Retire)
    }

    /// Costs no logic, so it is made anew wherever it is used and only its operands travel.
    pub fn is_wiring(&self) -> bool {
        matches!(self.kind, Kind::Op(Op::Const(_) | Op::ZExt | Op::SExt | Op::Concat | Op::Replicate))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    Load,
    Store,
    Atomic(Atomic),
    /// Through a channel's end. It gives a bit that says whether the item moved, then any item received.
    Transfer {
        waits: bool,
    },
}

#[derive(Clone, Debug)]
pub struct Access {
    pub object: ObjectId,
    /// Which of the object's memories, if it is split.
    pub bank: u32,
    /// It is one of a set, one for each bank, of which the address picks one.
    pub may_miss: bool,
    pub action: Action,
    pub bytes: u32,
    pub align: u32,
    pub volatile: bool,
    /// With a mask, the bytes that each of its bits enables. Those bytes are known to be in bounds.
    pub mask_grain: Option<u32>,
    pub node: Id,
    /// The bytes from the object's start. Narrowing drops it.
    pub offset: Id,
    /// Of the offset as the source computes it.
    pub residue: Residue,
    /// The source's arithmetic for the offset may wrap around.
    pub may_wrap: bool,
    pub promises: Promises,
}

impl Access {
    /// One that is not yet in a graph.
    pub fn new(object: ObjectId, action: Action, offset: Id, bytes: u32, align: u32) -> Access {
        Access {
            object,
            bank: 0,
            may_miss: false,
            action,
            bytes,
            align,
            volatile: false,
            mask_grain: None,
            node: offset,
            offset,
            residue: Residue::ANY,
            may_wrap: true,
            promises: Promises::default(),
        }
    }

    /// One access in the place of `members`, of which this one lies `start` bytes into it.
    pub fn widened<'a>(&self, start: u32, members: impl Iterator<Item = &'a Access> + Clone) -> Access {
        Access {
            residue: self.residue.plus(-i64::from(start)),
            may_wrap: members.clone().any(|it| it.may_wrap),
            promises: members.fold(self.promises.clone(), |all, it| all.shared_with(&it.promises)),
            ..*self
        }
    }

    pub fn is_transfer(&self) -> bool {
        matches!(self.action, Action::Transfer { .. })
    }

    pub fn writes(&self) -> bool {
        self.action != Action::Load
    }
}

/// A pure node's kind, operands, width and scope.
type Identity = (Kind, SmallVec<[Id; 3]>, u32, ScopeId);

#[derive(Default)]
pub struct Graph {
    pub nodes: Vec<Node>,
    pub scopes: Vec<Scope>,
    pub accesses: Vec<Access>,
    pub remarks: BTreeSet<Remark>,
    /// Where new nodes go.
    pub scope: ScopeId,
    pub at: Location,
    shared: FxHashMap<Identity, Id>,
}

impl Index<Id> for Graph {
    type Output = Node;
    fn index(&self, id: Id) -> &Node {
        &self.nodes[id.index()]
    }
}

impl Graph {
    pub fn ids(&self) -> impl DoubleEndedIterator<Item = Id> + use<> {
        (0..self.nodes.len() as u32).map(Id)
    }

    pub fn width(&self, id: Id) -> u32 {
        self[id].width
    }

    pub fn access(&self, id: Id) -> Option<&Access> {
        if let Kind::Access(index) = self[id].kind { Some(&self.accesses[index]) } else { None }
    }

    /// Adds a node as it is, or finds the pure node that equals it.
    pub fn add(&mut self, kind: Kind, width: u32, args: &[Id]) -> Id {
        let pure = kind.is_pure();
        let uniform = pure && !matches!(kind, Kind::Item(_)) && args.iter().all(|&arg| self[arg].uniform);
        let scope = if uniform || matches!(kind, Kind::Item(_)) { TOP } else { self.scope };
        let id = Id(self.nodes.len() as u32);
        if pure {
            let known = *self.shared.entry((kind.clone(), args.into(), width, scope)).or_insert(id);
            if known != id {
                return known;
            }
        }
        let trailing_zeros = self.trailing_zeros(&kind, args).min(width);
        self.nodes.push(Node { kind, args: args.into(), width, scope, at: self.at, uniform, trailing_zeros });
        id
    }

    pub fn add_access(&mut self, access: Access, width: u32, args: &[Id]) -> Id {
        let node = self.add(Kind::Access(self.accesses.len()), width, args);
        self.accesses.push(Access { node, ..access });
        node
    }

    pub fn add_fault(&mut self, kind: FaultKind, object: Option<ObjectId>, condition: Id) {
        if self.value(condition) != Some(0) {
            self.add(Kind::Fault(kind, object), 0, &[condition]);
        }
    }

    /// The scope and those around it, from the inside out.
    pub fn ancestry(&self, scope: ScopeId) -> impl Iterator<Item = ScopeId> {
        std::iter::successors(Some(scope), |&scope| self.scopes[scope].parent)
    }

    pub fn is_streamed(&self, scope: ScopeId) -> bool {
        self.scopes[scope].streamed
    }

    pub fn encloses(&self, outer: ScopeId, inner: ScopeId) -> bool {
        self.ancestry(inner).any(|scope| scope == outer)
    }

    pub fn common_scope(&self, a: ScopeId, b: ScopeId) -> ScopeId {
        self.ancestry(a).find(|&scope| self.encloses(scope, b)).unwrap_or(TOP)
    }

    /// The `Next` node of each phi.
    pub fn nexts(&self) -> FxHashMap<Id, Id> {
        self.ids()
            .filter(|&id| matches!(self[id].kind, Kind::Next(_)))
            .map(|id| (self[id].args[0], id))
            .collect()
    }
}
