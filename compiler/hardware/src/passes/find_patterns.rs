//! Notes which accesses to buffers come in a steady row, and how much of its memory each load can reach.

use std::cell::LazyCell;
use std::ops::Range;

use cranelift_entity::SecondaryMap;
use gatecl_boards::BoardSpec;
use gatecl_netlist::Op;

use crate::analysis::{Linears, Ranges};
use crate::bits::bits_for;
use crate::graph::{Access, Choices, Graph, Item, Kind, NodeId, Pattern, Storage, Stride, TOP};

pub fn run(graph: &mut Graph, _: &BoardSpec) {
    let patterns: Vec<Pattern> = {
        let rows = LazyCell::new(|| Rows::new(graph));
        let ranges = LazyCell::new(|| Ranges::new(graph));
        let pattern = |access: &Access| match graph[access.object].storage {
            Storage::Buffer { .. } => {
                let steady_step =
                    steady_step(graph, &rows, access).and_then(|it| at_its_unit(graph, access, it));
                let offsets = (!access.writes()).then(|| ranges.unsigned(access.offset())).flatten();
                Pattern {
                    steady_step,
                    span: offsets.and_then(|it| u16::try_from(it.1 - it.0).ok()).map(u32::from),
                    reach: None,
                }
            }
            Storage::Rom { .. } => {
                Pattern { reach: Some(reach(graph, &ranges, access)), ..Pattern::default() }
            }
            _ => Pattern::default(),
        };
        graph.accesses.values().map(pattern).collect()
    };
    graph.accesses.values_mut().zip(patterns).for_each(|(access, pattern)| access.pattern = pattern);
}

fn reach(graph: &Graph, ranges: &Ranges, access: &Access) -> Range<u32> {
    let word = i128::from(graph[access.object].word_bytes.unwrap_or(1));
    let depth = graph.bank_depth(access.object);
    let (least, most) = ranges.unsigned(access.offset()).unwrap_or((0, i128::MAX));
    let [first, last] = [least, most].map(|it| (it / word).min((depth - 1).into()) as u32);
    let length = 1 << bits_for(first ^ last);
    let start = first / length * length;
    start..depth.min(start + length)
}

/// Lanes that take turns share the way from one token to the next, unless they are in different rows.
fn at_its_unit(graph: &Graph, access: &Access, step: u32) -> Option<u32> {
    let Some(share) = access.share.as_ref().filter(|_| access.takes_turns()) else { return Some(step) };
    let Choices { columns, rows, .. } = graph.choices;
    (share.rows.len() as u32 == rows).then(|| step / columns * share.columns.len() as u32)
}

fn steady_step<'g>(
    graph: &Graph,
    rows: &LazyCell<Rows<'g>, impl FnOnce() -> Rows<'g>>,
    access: &Access,
) -> Option<u32> {
    let scope = graph.scope_of(access);
    match graph.stride(access, scope) {
        _ if graph[access.offset()].uniform => Some(0),
        Stride::Constant(stride) if graph[scope].pipelined && graph.contexts(scope) == 1 => {
            Some(stride.unsigned_abs())
        }
        _ if scope == TOP => rows
            .step(access)
            .map(|it| it.saturating_mul(if graph.header.task { 1 } else { graph.choices.columns })),
        _ => None,
    }
}

/// How offsets differ between work-items that are next to each other.
struct Rows<'g> {
    graph: &'g Graph,
    linears: Linears<'g>,
    varies: SecondaryMap<NodeId, bool>,
    /// From here on, work-items may be out of order.
    first_ring: Option<NodeId>,
}

impl<'g> Rows<'g> {
    fn new(graph: &'g Graph) -> Self {
        let mut varies = SecondaryMap::new();
        for (id, node) in &graph.nodes {
            varies[id] = match graph.access(id) {
                // Whether a load happens says nothing about what it gives.
                Some(access) => access.request.parts().any(|it| varies[it.1]),
                None if is_along_row(&node.kind) || matches!(node.kind, Kind::Phi { .. }) => true,
                None => graph.operands(id).iter().any(|&it| varies[it]),
            };
        }
        let first_ring =
            graph.ids().find(|&id| graph[id].kind == Kind::First && graph.is_interleaved(graph[id].scope));
        Rows { graph, linears: Linears::new(graph), varies, first_ring }
    }

    fn step(&self, access: &Access) -> Option<u32> {
        if self.first_ring.is_some_and(|ring| ring < access.node) {
            return None;
        }
        let mut moving = self.linears.of(access.offset()).terms.iter().filter(|term| self.varies[term.0]);
        moving.try_fold(0u32, |sum, &(term, factor)| {
            let source = self.graph.as_op(term).filter(|it| *it.0 == Op::ZExt).map_or(term, |it| it.1[0]);
            is_along_row(&self.graph[source].kind).then(|| sum.saturating_add(factor.unsigned_abs()))
        })
    }
}

fn is_along_row(kind: &Kind) -> bool {
    matches!(kind, Kind::Item(Item::GlobalId(0) | Item::LocalId(0)))
}
