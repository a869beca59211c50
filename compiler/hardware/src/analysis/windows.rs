//! How the addresses of a token's lanes lie, and which accesses then fit one wide *window*.

use std::ops::Range;

use cranelift_entity::SecondaryMap;
use gatecl_netlist::Op;

use super::linear::Linear;
use super::{Aliasing, Lanes};
use crate::graph::{Access, AccessId, Graph, Item, Kind, NodeId, ObjectId, Storage};

/// Neighbours further apart than this, in elements or in bytes, leave most of a window unused.
const WIDEST_GAP: u32 = 4;
const WIDEST_STEP: u32 = 16;
/// Loads share a window if together they span no more bytes than this for each lane.
const LONGEST_SPAN: i64 = 32;

/// The addresses of a row of lanes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Across {
    Same,
    /// This many bytes apart, and near.
    Steady(i32),
    Scattered,
}

/// An access of some rows of lanes: of one, or of all if they have the same address.
#[derive(Clone)]
pub struct Member {
    pub access: AccessId,
    pub rows: Range<u32>,
    /// The bytes from the lowest member's address to its own.
    pub place: u32,
}

/// Accesses whose lanes lie at constant distances from each other.
pub struct Window {
    /// The first is the first in the program.
    pub members: Vec<Member>,
    pub step: i32,
    /// The bytes that the members cover for one column.
    pub span: u32,
}

impl Window {
    pub fn bytes(&self, columns: u32) -> u32 {
        self.step.unsigned_abs() * (columns - 1) + self.span
    }

    /// Cuts a row into parts of `most` bytes at most, unless one column needs more.
    pub fn parts(&self, columns: u32, most: u32) -> impl Iterator<Item = Range<u32>> + use<> {
        let fitting = most.saturating_sub(self.span) / self.step.unsigned_abs() + 1;
        let each = if fitting >= columns { columns } else { 1 << fitting.ilog2() };
        (0..columns).step_by(each as usize).map(move |first| first..columns.min(first + each))
    }
}

pub struct Windows<'a> {
    lanes: &'a Lanes<'a>,
    aliasing: &'a Aliasing<'a>,
    /// What each node grows by from one row to the next, modulo 2³².
    row_steps: SecondaryMap<NodeId, Option<Linear>>,
    /// For each node, the last that it depends on which is no plain operation.
    known_at: SecondaryMap<NodeId, Option<NodeId>>,
    /// The objects that have atomics, which take a word at a time.
    with_atomics: Vec<ObjectId>,
}

impl<'a> Windows<'a> {
    pub fn new(lanes: &'a Lanes<'a>, aliasing: &'a Aliasing<'a>) -> Self {
        let graph = lanes.graph;
        let with_atomics = graph.accesses.values().filter(|it| it.is_atomic()).map(|it| it.object).collect();
        let mut windows = Windows {
            lanes,
            aliasing,
            row_steps: SecondaryMap::new(),
            known_at: graph.known_at(),
            with_atomics,
        };
        for id in graph.ids().filter(|&id| lanes.spread(id).rows) {
            windows.row_steps[id] = windows.row_step(id);
        }
        windows
    }

    fn row_step(&self, id: NodeId) -> Option<Linear> {
        let (graph, linears) = (self.lanes.graph, &self.aliasing.linears);
        let of = |term: NodeId| match self.lanes.seen_from(graph[id].scope, term).0.rows {
            true => {
                self.row_steps[term].clone().filter(|_| graph.encloses(graph[term].scope, graph[id].scope))
            }
            false => Some(Linear::default()),
        };
        let is_id = |id: NodeId| matches!(graph[id].kind, Kind::Item(Item::GlobalId(1) | Item::LocalId(1)));
        match (graph.as_op(id), &linears.of(id).terms[..]) {
            _ if is_id(id) => Some(Linear { terms: Vec::new(), constant: 1 }),
            (Some((Op::ZExt, &[inner])), _) if is_id(inner) => of(inner),
            (_, terms) if terms != [(id, 1)] => terms
                .iter()
                .try_fold(Linear::default(), |sum, &(term, factor)| Some(sum.plus(&of(term)?, factor))),
            (Some((Op::Mul { .. }, &[a, b])), _) if graph.width(id) >= 32 => {
                [(a, b), (b, a)].into_iter().find_map(|(a, b)| {
                    let step = of(a).filter(|it| it.terms.is_empty() && graph[b].uniform)?;
                    Some(linears.of(b).times(step.constant))
                })
            }
            _ => None,
        }
    }

    pub fn has_atomics(&self, object: ObjectId) -> bool {
        self.with_atomics.contains(&object)
    }

    /// Whatever its object is built as.
    pub fn across(&self, access: &Access) -> Across {
        let graph = self.lanes.graph;
        let (spread, step) = self.lanes.seen_from(graph.scope_of(access), access.offset());
        let is_near = |by: &i32| {
            let least = if access.writes() { access.bytes } else { 1 };
            (least..=WIDEST_STEP.max(WIDEST_GAP * access.bytes)).contains(&by.unsigned_abs())
        };
        match step.and_then(|it| i32::try_from(it.by).ok()).filter(is_near) {
            _ if graph[access.object].storage == Storage::Private && !graph.header.task => Across::Scattered,
            _ if !spread.columns => Across::Same,
            Some(by) if !access.volatile && !self.has_atomics(access.object) => Across::Steady(by),
            _ => Across::Scattered,
        }
    }

    /// The rows of lanes that have an address in common.
    pub fn rows(&self, access: &Access, rows: u32) -> impl Iterator<Item = Range<u32>> + use<> {
        let graph = self.lanes.graph;
        let differ = self.lanes.seen_from(graph.scope_of(access), access.offset()).0.rows
            || graph[access.object].storage == Storage::Private;
        let each = if differ { 1 } else { rows };
        (0..rows).step_by(each as usize).map(move |first| first..first + each)
    }

    /// Those of the steady accesses that `is_wide` holds for, in the order of their first members.
    pub fn find(&self, rows: u32, is_wide: impl Fn(&Access) -> bool) -> Vec<Window> {
        let graph = self.lanes.graph;
        let mut windows = Vec::<Window>::new();
        // Each with the address of its lowest member.
        let mut open = Vec::<(usize, Linear)>::new();
        for node in graph.nodes.values() {
            if node.kind == Kind::First || node.kind.divides_accesses() {
                open.clear();
            }
            let Kind::Access(id) = node.kind else { continue };
            let access = &graph[id];
            open.retain(|(at, _)| !self.aliasing.related(access, &graph[windows[*at].members[0].access]));
            let (Across::Steady(step), true) = (self.across(access), is_wide(access)) else { continue };
            for rows in self.rows(access, rows) {
                let address = self.address(access, rows.start).filter(|_| !access.writes());
                let member = Member { access: id, rows, place: 0 };
                let joins = |(at, lowest): &mut (usize, Linear)| {
                    address.as_ref().is_some_and(|it| self.join(&mut windows[*at], lowest, &member, it))
                };
                if !open.iter_mut().any(joins) {
                    open.extend(address.map(|it| (windows.len(), it)));
                    windows.push(Window { members: vec![member], step, span: access.bytes });
                }
            }
        }
        windows
    }

    fn address(&self, access: &Access, row: u32) -> Option<Linear> {
        let (graph, offset) = (self.lanes.graph, access.offset());
        let first = self.aliasing.linears.of(offset);
        let is_at_hand =
            |&(term, _): &(NodeId, i32)| graph.encloses(graph[term].scope, graph.scope_of(access));
        first.terms.iter().all(is_at_hand).then_some(())?;
        Some(if row == 0 { first.clone() } else { first.plus(self.row_steps[offset].as_ref()?, row as i32) })
    }

    /// Gives whether the load at `address` has become a member.
    fn join(&self, window: &mut Window, lowest: &mut Linear, member: &Member, address: &Linear) -> bool {
        let graph: &Graph = self.lanes.graph;
        let (first, access) = (&graph[window.members[0].access], &graph[member.access]);
        let place = i64::from(address.constant.wrapping_sub(lowest.constant));
        let (start, end) = (place.min(0), (place + i64::from(access.bytes)).max(window.span.into()));
        let is_known = graph.operands(access.node).iter().all(|&it| self.known_at[it] < Some(first.node));
        let fits = (first.object, first.source.is_checked_later)
            == (access.object, access.source.is_checked_later)
            && address.terms == lowest.terms
            && self.across(access) == Across::Steady(window.step)
            && end - start <= LONGEST_SPAN
            && is_known;
        if fits {
            window.members.iter_mut().for_each(|it| it.place += -start as u32);
            window.members.push(Member { place: (place - start) as u32, ..member.clone() });
            (window.span, lowest.constant) =
                ((end - start) as u32, lowest.constant.wrapping_add(start as i32));
        }
        fits
    }
}
