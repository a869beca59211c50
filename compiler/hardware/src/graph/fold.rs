//! Constructors of pure nodes, which simplify as they go.

use gatecl_ir::mask;
use gatecl_netlist::{Bits, Op, Value};

use super::{Graph, Item, Kind, NodeId, Operands};

impl Graph {
    /// The low `width` bits of `value`.
    pub fn constant(&mut self, width: u32, value: u128) -> NodeId {
        self.wide_constant(width, (value & mask(width)).into())
    }

    pub fn wide_constant(&mut self, width: u32, bits: Bits) -> NodeId {
        self.add(Kind::Op { op: Op::Const(bits), operands: Operands::new() }, width)
    }

    pub fn like(&mut self, model: NodeId, value: u128) -> NodeId {
        self.constant(self.width(model), value)
    }

    pub fn as_op(&self, id: NodeId) -> Option<(&Op, &[NodeId])> {
        match &self[id].kind {
            Kind::Op { op, operands } => Some((op, operands)),
            _ => None,
        }
    }

    pub(super) fn bits(&self, id: NodeId) -> Option<&Bits> {
        match self.as_op(id)? {
            (Op::Const(bits), _) => Some(bits),
            _ => None,
        }
    }

    /// A constant of up to 128 bits.
    pub fn value(&self, id: NodeId) -> Option<u128> {
        let bits = self.bits(id).filter(|_| self.width(id) <= 128)?;
        Some(u128::from(bits.word(1)) << 64 | u128::from(bits.word(0)))
    }

    /// The amount of a shift, if it is constant.
    pub fn amount(&self, id: NodeId) -> Option<u32> {
        self.value(id).map(|amount| amount.min(1 << 24) as u32)
    }

    pub(super) fn trailing_zeros(&self, kind: &Kind) -> u32 {
        let (op, args) = match kind {
            Kind::Op { op, operands } => (op, operands),
            // A token's first lane is at a multiple of its width.
            Kind::Item(Item::LocalId(0)) if self.header.is_widened => {
                return self.choices.columns.trailing_zeros();
            }
            _ => return 0,
        };
        let of = |arg: usize| self[args[arg]].trailing_zeros;
        match op {
            Op::Const(bits) if bits.is_zero() => u32::MAX,
            Op::Const(bits) => bits.word(0).trailing_zeros(),
            Op::Add | Op::Sub | Op::Or | Op::Xor => of(0).min(of(1)),
            Op::And => of(0).max(of(1)),
            Op::Mul { .. } => of(0) + of(1),
            Op::Shl => of(0) + self.amount(args[1]).unwrap_or(0),
            Op::LShr | Op::AShr => self.amount(args[1]).map_or(0, |by| of(0).saturating_sub(by)),
            Op::Slice { low } => of(0).saturating_sub(*low),
            Op::ZExt | Op::SExt | Op::Concat => of(0),
            Op::Mux => of(1).min(of(2)),
            _ => 0,
        }
    }

    pub fn op(&mut self, op: Op, width: u32, args: &[NodeId]) -> NodeId {
        let constants: Option<Vec<_>> = args
            .iter()
            .map(|&arg| Some(Value { words: self.bits(arg)?.words(), width: self.width(arg) }))
            .collect();
        if let Some(constants) = constants {
            let bits = op.fold(width, &constants);
            return self.wide_constant(width, bits);
        }
        if matches!(op, Op::And | Op::Or | Op::Xor | Op::Add | Op::Mul { .. } | Op::Eq)
            && (self.bits(args[0]).is_some(), args[0]) > (self.bits(args[1]).is_some(), args[1])
        {
            return self.op(op, width, &[args[1], args[0]]);
        }
        self.simpler(&op, width, args)
            .unwrap_or_else(|| self.add(Kind::Op { op, operands: args.into() }, width))
    }

    /// A constant operand of a commutative operator is the second.
    fn simpler(&mut self, op: &Op, width: u32, args: &[NodeId]) -> Option<NodeId> {
        let first = args[0];
        let second = args.get(1).and_then(|&arg| self.value(arg));
        let (zero, ones) = (second == Some(0), second == Some(mask(width)));
        match *op {
            Op::Not => match self.as_op(first)? {
                (Op::Not, inner) => Some(inner[0]),
                _ => None,
            },
            Op::Add | Op::Sub | Op::Or | Op::Xor | Op::Shl | Op::LShr | Op::AShr if zero => Some(first),
            Op::And if ones => Some(first),
            Op::And if zero => Some(args[1]),
            Op::Or if ones => Some(args[1]),
            Op::And | Op::Or if first == args[1] => Some(first),
            Op::Xor if ones => Some(self.not(first)),
            Op::Add => self.join_constants(first, second?),
            Op::Mux => self.simpler_mux(first, args[1], args[2]),
            Op::Slice { low } => self.simpler_slice(first, low, width),
            Op::Extract { stride } => {
                let low = self.amount(args[1])?.saturating_mul(stride);
                let inside = self.width(first).saturating_sub(low).min(width);
                let part = if inside == 0 { self.constant(1, 0) } else { self.slice(first, low, inside) };
                Some(self.resize(part, width))
            }
            Op::ZExt | Op::SExt | Op::Concat | Op::Replicate if self.width(first) == width => Some(first),
            Op::ZExt | Op::SExt => match self.as_op(first)? {
                (inner, &[source]) if inner == op || *inner == Op::ZExt => {
                    Some(self.op(inner.clone(), width, &[source]))
                }
                _ => None,
            },
            _ => None,
        }
    }

    fn join_constants(&mut self, sum: NodeId, constant: u128) -> Option<NodeId> {
        let (Op::Add, &[base, earlier]) = self.as_op(sum)? else { return None };
        let total = self.value(earlier)?.wrapping_add(constant);
        Some(self.plus(base, total))
    }

    fn simpler_mux(&mut self, select: NodeId, then: NodeId, otherwise: NodeId) -> Option<NodeId> {
        if let Some(known) = self.value(select).or((then == otherwise).then_some(1)) {
            return Some(if known == 1 { then } else { otherwise });
        }
        if self.width(then) > 1 {
            return None;
        }
        match (self.value(then), self.value(otherwise)) {
            (Some(1), _) => Some(self.or(select, otherwise)),
            (_, Some(0)) => Some(self.and(select, then)),
            _ => None,
        }
    }

    fn simpler_slice(&mut self, source: NodeId, low: u32, width: u32) -> Option<NodeId> {
        if width == self.width(source) {
            return Some(source);
        }
        let (op, parts) = self.as_op(source).map(|(op, parts)| (op.clone(), parts.to_vec()))?;
        match op {
            Op::Slice { low: inner } => Some(self.slice(parts[0], inner + low, width)),
            Op::ZExt if low >= self.width(parts[0]) => Some(self.constant(width, 0)),
            Op::ZExt | Op::SExt => {
                let low = low.min(self.width(parts[0]) - 1);
                let inside = self.slice(parts[0], low, width.min(self.width(parts[0]) - low));
                Some(self.op(op, width, &[inside]))
            }
            Op::Concat => {
                let (mut start, mut pieces) = (0, Vec::new());
                for part in parts {
                    let end = start + self.width(part);
                    let (from, to) = (low.max(start), (low + width).min(end));
                    if from < to {
                        pieces.push(self.slice(part, from - start, to - from));
                    }
                    start = end;
                }
                Some(self.concat(&pieces))
            }
            _ => None,
        }
    }

    /// An operator whose result is as wide as its first operand.
    pub fn binary(&mut self, op: Op, a: NodeId, b: NodeId) -> NodeId {
        self.op(op, self.width(a), &[a, b])
    }

    pub fn not(&mut self, a: NodeId) -> NodeId {
        self.op(Op::Not, self.width(a), &[a])
    }

    pub fn and(&mut self, a: NodeId, b: NodeId) -> NodeId {
        self.binary(Op::And, a, b)
    }

    pub fn and_not(&mut self, a: NodeId, b: NodeId) -> NodeId {
        let not_b = self.not(b);
        self.and(a, not_b)
    }

    pub fn or(&mut self, a: NodeId, b: NodeId) -> NodeId {
        self.binary(Op::Or, a, b)
    }

    pub fn with_constant(&mut self, op: Op, a: NodeId, value: u128) -> NodeId {
        let constant = self.like(a, value);
        self.binary(op, a, constant)
    }

    pub fn plus(&mut self, a: NodeId, value: u128) -> NodeId {
        self.with_constant(Op::Add, a, value)
    }

    pub fn negate(&mut self, a: NodeId) -> NodeId {
        let zero = self.like(a, 0);
        self.binary(Op::Sub, zero, a)
    }

    pub fn negate_if(&mut self, condition: NodeId, a: NodeId) -> NodeId {
        let negated = self.negate(a);
        self.mux(condition, negated, a)
    }

    pub fn compare(&mut self, op: Op, a: NodeId, b: NodeId) -> NodeId {
        self.op(op, 1, &[a, b])
    }

    pub fn below(&mut self, a: NodeId, limit: u128) -> NodeId {
        let limit = self.like(a, limit);
        self.compare(Op::Ult, a, limit)
    }

    pub fn mux(&mut self, select: NodeId, then: NodeId, otherwise: NodeId) -> NodeId {
        self.op(Op::Mux, self.width(then), &[select, then, otherwise])
    }

    pub fn slice(&mut self, a: NodeId, low: u32, width: u32) -> NodeId {
        self.op(Op::Slice { low }, width, &[a])
    }

    pub fn sign(&mut self, a: NodeId) -> NodeId {
        self.slice(a, self.width(a) - 1, 1)
    }

    pub fn concat(&mut self, parts: &[NodeId]) -> NodeId {
        self.op(Op::Concat, parts.iter().map(|&part| self.width(part)).sum(), parts)
    }

    /// Cut, or extended with zeros or with its sign.
    pub fn extend(&mut self, a: NodeId, width: u32, signed: bool) -> NodeId {
        if width <= self.width(a) {
            self.slice(a, 0, width)
        } else {
            self.op(if signed { Op::SExt } else { Op::ZExt }, width, &[a])
        }
    }

    pub fn resize(&mut self, a: NodeId, width: u32) -> NodeId {
        self.extend(a, width, false)
    }

    /// `a << by` as wiring, in `width` bits.
    pub fn shifted_left(&mut self, a: NodeId, by: u32, width: u32) -> NodeId {
        if by >= width {
            return self.constant(width, 0);
        }
        let kept = self.resize(a, width - by);
        if by == 0 {
            return kept;
        }
        let zeros = self.constant(by, 0);
        self.concat(&[zeros, kept])
    }
}
