//! Whether two accesses can touch the same bytes.

use cranelift_entity::PrimaryMap;
use gatecl_netlist::Op;
use rustc_hash::FxHashMap;

use super::Linears;
use crate::graph::{Access, AccessId, Graph, NodeId, ScopeId, Storage, Stride};

/// An address that moves no further than this in an iteration takes 2²⁴ of them to come round again.
const SHORT_STRIDE: u32 = 256;

pub struct Aliasing<'a> {
    pub graph: &'a Graph,
    pub linears: Linears<'a>,
    /// For each access. Pairs are many, so what concerns one alone is worked out once.
    summaries: PrimaryMap<AccessId, Summary>,
}

struct Summary {
    /// Equal for offsets that differ only in their constant.
    terms: usize,
    constant: i32,
    sides: Vec<(u32, bool)>,
}

impl<'a> Aliasing<'a> {
    pub fn new(graph: &'a Graph) -> Self {
        let linears = Linears::new(graph);
        let mut numbers = FxHashMap::default();
        let summarise = |access: &Access| {
            let sum = linears.of(access.offset());
            let count = numbers.len();
            Summary {
                terms: *numbers.entry(&sum.terms).or_insert(count),
                constant: sum.constant,
                sides: match access.share {
                    Some(_) => access.source.sides.clone(),
                    None => sides(graph, access),
                },
            }
        };
        let summaries = graph.accesses.values().map(summarise).collect();
        Aliasing { graph, linears, summaries }
    }

    fn summary(&self, access: &Access) -> &Summary {
        &self.summaries[self.graph.access_id(access.node).expect("an access is its node's")]
    }

    /// Whether another argument may be the same buffer.
    pub fn is_open(&self, access: &Access) -> bool {
        matches!(self.graph[access.object].storage, Storage::Buffer { exclusive: false, .. })
    }

    /// One of them writes, and they are in one object or in arguments that may be one buffer.
    pub fn related(&self, a: &Access, b: &Access) -> bool {
        let together = (a.object, a.bank) == (b.object, b.bank) && !a.is_transfer();
        (a.writes() || b.writes()) && (together || a.object != b.object && self.is_open(a) && self.is_open(b))
    }

    /// The constant part of its offset.
    pub fn place(&self, access: &Access) -> i64 {
        self.summary(access).constant.into()
    }

    /// How far `b` lies after `a`, if that is constant while their common loop stays in one iteration.
    fn distance(&self, a: &Access, b: &Access) -> Option<i64> {
        let (graph, from, to) = (self.graph, self.summary(a), self.summary(b));
        let scopes = [a, b].map(|it| graph[it.node].scope);
        let is_settled = |&(term, _): &(NodeId, i32)| {
            let [around_a, around_b] = scopes.map(|it| graph.encloses(graph[term].scope, it));
            around_a == around_b
        };
        let are_settled =
            || scopes[0] == scopes[1] || self.linears.of(a.offset()).terms.iter().all(is_settled);
        (a.object == b.object && from.terms == to.terms && are_settled())
            .then(|| to.constant.wrapping_sub(from.constant).into())
    }

    /// Within one iteration of their common loop.
    pub fn meet(&self, a: &Access, b: &Access) -> bool {
        self.related(a, b)
            && self.distance(a, b).is_none_or(|distance| overlap(a, b, distance))
            && !self.exclusive(a, b)
            && !self.in_other_lanes(a, b, self.graph.scope_of(a))
    }

    /// Whether `later` can meet `earlier` of an earlier iteration of the loop, whatever the source promises.
    pub fn meet_across_iterations(&self, earlier: &Access, later: &Access, scope: ScopeId) -> bool {
        if self.in_other_lanes(earlier, later, scope) {
            return false;
        }
        let (Some(distance), &Stride::Constant(stride)) =
            (self.distance(earlier, later), self.graph.stride(later, scope))
        else {
            return true;
        };
        // An address that wraps around leaves its object on the way, where only a condition keeps it from a fault.
        let may_come_round =
            |it: &Access| it.source.may_wrap && self.graph.encloses(scope, self.graph[it.active].scope);
        if stride.unsigned_abs() > SHORT_STRIDE && may_come_round(earlier) && may_come_round(later) {
            return true;
        }
        // The distance is monotonic in the iterations between, so only those around its zero matter.
        let stride = i64::from(stride);
        let nearest = if stride == 0 { 1 } else { -distance / stride };
        (nearest - 1..=nearest + 1).any(|apart| overlap(earlier, later, distance + apart.max(1) * stride))
    }

    /// They are on the two sides of one branch.
    fn exclusive(&self, a: &Access, b: &Access) -> bool {
        let (these, those) = (self.summary(a), self.summary(b));
        let (one, other) = (&self.graph[a.node], &self.graph[b.node]);
        one.scope == other.scope && these.sides.iter().any(|&(on, holds)| those.sides.contains(&(on, !holds)))
    }

    /// They are for different work-items, or for different iterations of `scope`, which `widen` found independent.
    fn in_other_lanes(&self, a: &Access, b: &Access, scope: ScopeId) -> bool {
        let graph = self.graph;
        a.share.as_ref().zip(b.share.as_ref()).is_some_and(|(a, b)| a.is_apart_from(b))
            && (!graph.header.task || [a, b].iter().all(|it| graph.scope_of(it) == scope))
    }

    /// Some of the nodes that hold whenever the access happens, and some of those that then do not.
    pub fn sides(&self, access: &Access) -> &[(u32, bool)] {
        &self.summary(access).sides
    }
}

fn sides(graph: &Graph, access: &Access) -> Vec<(u32, bool)> {
    let mut found = vec![access.active];
    for at in 0..16 {
        if let Some((Op::And, args)) = found.get(at).and_then(|&id| graph.as_op(id)) {
            found.extend(args);
        }
    }
    let side = |id: NodeId| match graph.as_op(id) {
        Some((Op::Not, &[inverse])) => (inverse.as_u32(), false),
        _ => (id.as_u32(), true),
    };
    found.into_iter().map(side).collect()
}

fn overlap(a: &Access, b: &Access, distance: i64) -> bool {
    distance < a.bytes.into() && -distance < b.bytes.into()
}
