//! The least and the most that each node can be, read as a signed number.

use cranelift_entity::PrimaryMap;
use gatecl_netlist::Op;

use crate::graph::{Access, Graph, NodeId};

type Range = (i128, i128);

/// The widest word whose whole range is a `Range`, signed or not.
const WIDEST: u32 = 126;

pub struct Ranges<'g> {
    graph: &'g Graph,
    /// `None` where a word wider than that may be anything.
    ranges: PrimaryMap<NodeId, Option<Range>>,
}

fn whole(width: u32) -> Option<Range> {
    (1..=WIDEST).contains(&width).then(|| (-(1 << (width - 1)), (1 << (width - 1)) - 1))
}

fn magnitude_bits(value: i128) -> u32 {
    128 - (value ^ value >> 127).leading_zeros()
}

fn bits_with_sign((least, most): Range) -> u32 {
    magnitude_bits(least).max(magnitude_bits(most)) + 1
}

/// Every number of as many bits as the range needs.
fn rounded_out(range: Range) -> Range {
    let top = i128::MAX >> (128 - bits_with_sign(range));
    (if range.0 < 0 { !top } else { 0 }, top)
}

fn hull(a: Range, b: Range) -> Range {
    (a.0.min(b.0), a.1.max(b.1))
}

/// One bit: true is -1.
fn truth(always: bool, never: bool) -> Range {
    (if never { 0 } else { -1 }, if always { -1 } else { 0 })
}

impl<'g> Ranges<'g> {
    pub fn new(graph: &'g Graph) -> Self {
        let mut all = Ranges { graph, ranges: PrimaryMap::with_capacity(graph.nodes.len()) };
        for id in graph.ids() {
            let width = graph.width(id);
            let found = all.derive(id).filter(|&range| bits_with_sign(range) <= width.min(WIDEST));
            all.ranges.push(found.or(whole(width)));
        }
        all
    }

    fn signed(&self, id: NodeId) -> Option<Range> {
        self.ranges[id]
    }

    pub fn unsigned(&self, id: NodeId) -> Option<Range> {
        let (range, width) = (self.signed(id)?, self.graph.width(id));
        if range.0 >= 0 { Some(range) } else { whole(width).map(|all| (0, all.1 - all.0)) }
    }

    pub fn stays_inside(&self, access: &Access) -> bool {
        let (object, offsets) = (&self.graph[access.object], self.unsigned(access.offset()));
        !object.is_sized_by_launch()
            && offsets.is_some_and(|it| it.1 + i128::from(access.bytes) <= object.size.into())
    }

    pub fn constant(&self, id: NodeId) -> Option<i128> {
        self.signed(id).filter(|range| range.0 == range.1).map(|range| range.0)
    }

    pub fn may_be_negative(&self, id: NodeId) -> bool {
        self.signed(id).is_none_or(|range| range.0 < 0)
    }

    /// The bits from which the node is got back by extending its sign.
    pub fn signed_bits(&self, id: NodeId) -> u32 {
        self.signed(id).map_or(self.graph.width(id), bits_with_sign)
    }

    /// The bits from which it is got back by extending with zeros.
    pub fn unsigned_bits(&self, id: NodeId) -> u32 {
        if self.may_be_negative(id) { self.graph.width(id) } else { (self.signed_bits(id) - 1).max(1) }
    }

    /// The fewer of the two: signed if it may be negative.
    pub fn bits(&self, id: NodeId) -> u32 {
        self.signed_bits(id).min(self.unsigned_bits(id))
    }

    fn derive(&self, id: NodeId) -> Option<Range> {
        let (graph, width) = (self.graph, self.graph.width(id));
        let (op, args) = graph.as_op(id)?;
        let signed = |at: usize| self.signed(args[at]);
        let unsigned = |at: usize| self.unsigned(args[at]);
        let both = || signed(0).zip(signed(1));
        let shifted = |range: Range, by: u32| (range.0 >> by.min(127), range.1 >> by.min(127));
        let product = |a: Range, b: Range| {
            let corners =
                [a.0.checked_mul(b.0)?, a.0.checked_mul(b.1)?, a.1.checked_mul(b.0)?, a.1.checked_mul(b.1)?];
            corners.into_iter().map(|corner| (corner, corner)).reduce(hull)
        };
        match *op {
            Op::Const(_) => {
                let value = (graph.value(id)? << (128 - width)) as i128 >> (128 - width);
                Some((value, value))
            }
            Op::Not => signed(0).map(|a| (!a.1, !a.0)),
            Op::Add => both().map(|(a, b)| (a.0 + b.0, a.1 + b.1)),
            Op::Sub => both().map(|(a, b)| (a.0 - b.1, a.1 - b.0)),
            Op::Mul { .. } => product(signed(0)?, signed(1)?),
            Op::And | Op::Or | Op::Xor => {
                let masks =
                    [signed(0), signed(1)].into_iter().flatten().filter(|it| it.0 >= 0 && *op == Op::And);
                let most = masks.map(|range| range.1).min();
                most.map(|most| (0, most)).or_else(|| both().map(|(a, b)| rounded_out(hull(a, b))))
            }
            Op::Shl => {
                let by = unsigned(1).filter(|by| by.1 < WIDEST.min(width).into())?;
                product(signed(0)?, (1 << by.0, 1 << by.1))
            }
            Op::LShr | Op::AShr => {
                let from = if *op == Op::LShr { unsigned(0)? } else { signed(0)? };
                Some(graph.amount(args[1]).map_or(hull(from, (0, 0)), |by| shifted(from, by)))
            }
            Op::Slice { low } => signed(0).map(|range| shifted(range, low)),
            Op::ZExt => unsigned(0),
            Op::SExt => signed(0),
            Op::Mux => signed(1).zip(signed(2)).map(|(a, b)| hull(a, b)),
            Op::Eq => both().map(|(a, b)| truth(a.0 == a.1 && a == b, a.1 < b.0 || b.1 < a.0)),
            Op::Ult | Op::Slt => {
                let (a, b) = if *op == Op::Ult { (unsigned(0)?, unsigned(1)?) } else { both()? };
                Some(truth(a.1 < b.0, a.0 >= b.1))
            }
            Op::Div { signed: with_sign } | Op::Rem { signed: with_sign } => {
                let (a, b) = if with_sign { both()? } else { (unsigned(0)?, unsigned(1)?) };
                match (matches!(op, Op::Div { .. }), b.0 > 0) {
                    (true, true) => Some(hull((a.0 / b.0, a.1 / b.0), (0, 0))),
                    // Dividing by zero sets every bit that the quotient has.
                    (true, false) => (a.0 >= 0 && b.0 == 0).then(|| (0, rounded_out(a).1.max(1))),
                    (false, true) => Some((a.0.clamp(1 - b.1, 0), a.1.clamp(0, b.1 - 1))),
                    (false, false) => Some(hull(a, (0, 0))),
                }
            }
            _ => None,
        }
    }
}
