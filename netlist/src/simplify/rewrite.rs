//! Identities of one operator, for whatever holds expressions.

use smallvec::{SmallVec, smallvec};

use crate::{Bits, Op, Value};

/// Operators and their operands: nets, the steps of a pipeline, or a simulator's values.
pub trait Expressions {
    type Id: Copy + Ord;
    fn width(&self, id: Self::Id) -> u32;
    fn op(&self, id: Self::Id) -> Option<(&Op, &[Self::Id])>;
}

pub enum Rewritten<Id> {
    Same(Id),
    Op(Op, SmallVec<[Id; 3]>),
}

/// The simplest single operator that gives the same. Operands are taken to be rewritten already.
pub fn rewrite<E: Expressions>(
    graph: &E,
    mut op: Op,
    width: u32,
    mut operands: SmallVec<[E::Id; 3]>,
) -> Rewritten<E::Id> {
    // The bound keeps the pass linear however deeply slices and concatenations nest.
    for _ in 0..16 {
        if matches!(op, Op::And | Op::Or | Op::Xor | Op::Add | Op::Mul { .. } | Op::Eq) {
            operands.sort_by_key(|&id| (constant(graph, id).is_some(), id));
        }
        match once(graph, &op, width, &operands) {
            Some(Rewritten::Op(simpler, fewer)) => (op, operands) = (simpler, fewer),
            Some(same) => return same,
            None => break,
        }
    }
    Rewritten::Op(op, operands)
}

fn constant<E: Expressions>(graph: &E, id: E::Id) -> Option<&Bits> {
    match graph.op(id) {
        Some((Op::Const(bits), _)) => Some(bits),
        _ => None,
    }
}

fn once<E: Expressions>(graph: &E, op: &Op, width: u32, operands: &[E::Id]) -> Option<Rewritten<E::Id>> {
    let value = |&id: &E::Id| Some(Value { words: constant(graph, id)?.words(), width: graph.width(id) });
    let known = |bits: Bits| Rewritten::Op(Op::Const(bits), SmallVec::new());
    if operands.is_empty() {
        return None;
    } else if let Some(values) = operands.iter().map(value).collect::<Option<SmallVec<[_; 3]>>>() {
        return Some(known(op.fold(width, &values)));
    }
    let zero = |id| constant(graph, id).is_some_and(Bits::is_zero);
    let ones = |id| constant(graph, id).is_some_and(|bits| bits.count_ones() == graph.width(id));
    let one = |id| constant(graph, id).is_some_and(|bits| bits.words() == [1]);
    let unary = |op, id| Rewritten::Op(op, smallvec![id]);
    let inverse = |id| graph.op(id).filter(|(op, _)| **op == Op::Not).map(|(_, operands)| operands[0]);
    let whole = |id| graph.width(id) == width;
    Some(match (op, operands) {
        (Op::Not, &[a]) => Rewritten::Same(inverse(a)?),
        (Op::And | Op::Mul { .. } | Op::Ult, &[_, b]) if zero(b) => known(Bits::default()),
        (Op::Shl | Op::LShr | Op::AShr | Op::Extract { .. }, &[a, _]) if zero(a) => known(Bits::default()),
        (Op::Xor | Op::Sub | Op::Ult | Op::Slt, &[a, b]) if a == b => known(Bits::default()),
        (Op::Ult, &[a, _]) if ones(a) => known(Bits::default()),
        (Op::Eq, &[a, b]) if a == b => known(1.into()),
        (Op::And | Op::Or, &[a, b]) if a == b => Rewritten::Same(a),
        (Op::And, &[a, b]) if ones(b) => Rewritten::Same(a),
        (Op::Or, &[_, b]) if ones(b) => Rewritten::Same(b),
        (Op::Xor, &[a, b]) if ones(b) => unary(Op::Not, a),
        (Op::Or | Op::Xor | Op::Add | Op::Sub | Op::Shl | Op::LShr | Op::AShr, &[a, b]) if zero(b) => {
            Rewritten::Same(a)
        }
        (Op::Mul { .. }, &[a, b]) if one(b) && !ones(b) && whole(a) => Rewritten::Same(a),
        (Op::Eq, &[a, b]) if graph.width(a) == 1 && one(b) => Rewritten::Same(a),
        (Op::Eq, &[a, b]) if graph.width(a) == 1 && zero(b) => unary(Op::Not, a),
        (Op::Mux, &[select, a, b]) if one(select) || a == b => Rewritten::Same(a),
        (Op::Mux, &[select, _, b]) if zero(select) => Rewritten::Same(b),
        (Op::Mux, &[select, a, b]) if width == 1 && zero(b) => Rewritten::Op(Op::And, smallvec![select, a]),
        (Op::Mux, &[select, a, b]) if width == 1 && one(a) => Rewritten::Op(Op::Or, smallvec![select, b]),
        (Op::Mux, &[select, a, b]) => Rewritten::Op(Op::Mux, smallvec![inverse(select)?, b, a]),
        (Op::Slice { .. } | Op::Concat | Op::Replicate | Op::ZExt | Op::SExt, &[a]) if whole(a) => {
            Rewritten::Same(a)
        }
        (Op::ZExt | Op::SExt, &[a]) => match graph.op(a)? {
            (inner, &[a]) if inner == op || *inner == Op::ZExt => unary(inner.clone(), a),
            _ => return None,
        },
        (&Op::Extract { stride }, &[a, index]) => {
            let index = constant(graph, index).filter(|bits| bits.length() < 32)?.word(0) as u32;
            let low = index.checked_mul(stride).filter(|low| low.saturating_add(width) <= graph.width(a))?;
            unary(Op::Slice { low }, a)
        }
        (&Op::Slice { low }, &[a]) => slice(graph, a, low, width)?,
        (Op::Concat, &[a, b]) if zero(b) => unary(Op::ZExt, a),
        (Op::Concat, _) => {
            let (whole, low) = adjacent_slices(graph, operands)?;
            unary(Op::Slice { low }, whole)
        }
        _ => return None,
    })
}

/// Looks through wiring for where a slice's bits come from.
fn slice<E: Expressions>(graph: &E, of: E::Id, low: u32, width: u32) -> Option<Rewritten<E::Id>> {
    let within =
        |id, low| (low + width <= graph.width(id)).then(|| Rewritten::Op(Op::Slice { low }, smallvec![id]));
    match graph.op(of)? {
        (&Op::Slice { low: first }, &[a]) => within(a, first + low),
        (Op::Replicate, &[a]) => within(a, low % graph.width(a)),
        (Op::ZExt, &[a]) if low >= graph.width(a) => Some(Rewritten::Op(Op::Const(0.into()), smallvec![])),
        (op @ (Op::ZExt | Op::SExt), &[a]) => {
            within(a, low).or_else(|| (low == 0).then(|| Rewritten::Op(op.clone(), smallvec![a])))
        }
        (Op::Concat, parts) => {
            let mut low = low;
            for &part in parts {
                match low.checked_sub(graph.width(part)) {
                    Some(rest) => low = rest,
                    None => return within(part, low),
                }
            }
            None
        }
        _ => None,
    }
}

/// The word, and the place in it, that the parts put together again.
fn adjacent_slices<E: Expressions>(graph: &E, parts: &[E::Id]) -> Option<(E::Id, u32)> {
    let place = |id| match graph.op(id)? {
        (&Op::Slice { low }, &[whole]) => Some((whole, low)),
        _ => None,
    };
    let follows =
        |pair: &[E::Id]| place(pair[1]) == place(pair[0]).map(|(it, low)| (it, low + graph.width(pair[0])));
    place(parts[0]).filter(|_| parts.windows(2).all(follows))
}
