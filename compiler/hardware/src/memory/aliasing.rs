//! Whether two accesses can touch the same bytes.

use gatecl_netlist::Op;

use crate::graph::{Access, Graph, Id, Linears, ScopeId};
use crate::objects::{Object, Storage};

pub struct Aliasing<'a> {
    pub graph: &'a Graph,
    pub linears: Linears<'a>,
    objects: &'a [Object<'a>],
}

impl<'a> Aliasing<'a> {
    pub fn new(graph: &'a Graph, objects: &'a [Object]) -> Self {
        Aliasing { graph, linears: Linears::new(graph), objects }
    }

    /// One of them writes, and they are in one object or in arguments that may be one buffer.
    pub fn related(&self, a: &Access, b: &Access) -> bool {
        let open =
            |access: &Access| self.objects[access.object].storage == Storage::Buffer { exclusive: false };
        let together = (a.object, a.bank) == (b.object, b.bank) && !a.is_transfer();
        (a.writes() || b.writes()) && (together || a.object != b.object && open(a) && open(b))
    }

    /// The constant part of its offset.
    pub fn place(&self, access: &Access) -> i64 {
        self.linears.of(access.offset).constant.into()
    }

    /// How far `b` lies after `a`, if that is constant while their common loop stays in one pass.
    pub fn distance(&self, a: &Access, b: &Access) -> Option<i64> {
        let (from, to) = (self.linears.of(a.offset), self.linears.of(b.offset));
        let common = self.graph.common_scope(self.graph[a.node].scope, self.graph[b.node].scope);
        let settled = |term: Id| {
            let scope = self.graph[term].scope;
            let around = |access: &Access| self.graph.encloses(scope, self.graph[access.node].scope);
            self.graph.encloses(scope, common) || !around(a) && !around(b)
        };
        (a.object == b.object && from.terms == to.terms && from.terms.iter().all(|term| settled(term.0)))
            .then(|| to.constant.wrapping_sub(from.constant).into())
    }

    /// Within one pass of their common loop.
    pub fn meet(&self, a: &Access, b: &Access) -> bool {
        self.related(a, b)
            && self.distance(a, b).is_none_or(|distance| overlap(a, b, distance))
            && !self.exclusive(a, b)
    }

    /// The fewest passes of the loop by which `later` can follow `earlier` and meet it, if it can at all.
    pub fn passes_apart(&self, earlier: &Access, later: &Access, scope: ScopeId) -> Option<u32> {
        let is_named = |name: &String| [earlier, later].iter().any(|it| self.objects[it.object].name == name);
        let promise = self.graph.scopes[scope].independence.as_ref();
        let promise = promise.filter(|it| it.names.is_empty() || it.names.iter().any(is_named));
        promise.map_or(Some(1), |it| it.within).filter(|_| self.meet_across_passes(earlier, later, scope))
    }

    pub fn meet_across_passes(&self, earlier: &Access, later: &Access, scope: ScopeId) -> bool {
        let (Some(distance), Some(stride)) =
            (self.distance(earlier, later), self.linears.stride(later.offset, scope))
        else {
            return true;
        };
        // The distance is monotonic in the passes between, so only those around its zero matter.
        let stride = i64::from(stride);
        let nearest = if stride == 0 { 1 } else { -distance / stride };
        (nearest - 1..=nearest + 1).any(|passes| overlap(earlier, later, distance + passes.max(1) * stride))
    }

    /// They are on the two sides of one branch.
    fn exclusive(&self, a: &Access, b: &Access) -> bool {
        let graph = self.graph;
        if graph[a.node].scope != graph[b.node].scope {
            return false;
        }
        let (these, those) = (self.conditions(a), self.conditions(b));
        let denies = |one: &[Id], other: &[Id]| {
            one.iter().any(|&id| matches!(graph.as_op(id), Some((Op::Not, args)) if other.contains(&args[0])))
        };
        denies(&these, &those) || denies(&those, &these)
    }

    /// Some of what holds whenever the access happens.
    fn conditions(&self, access: &Access) -> Vec<Id> {
        let mut found = vec![self.graph[access.node].args[0]];
        for at in 0..16 {
            if let Some((Op::And, args)) = found.get(at).and_then(|&id| self.graph.as_op(id)) {
                found.extend(args);
            }
        }
        found
    }
}

fn overlap(a: &Access, b: &Access, distance: i64) -> bool {
    distance < a.bytes.into() && -distance < b.bytes.into()
}
