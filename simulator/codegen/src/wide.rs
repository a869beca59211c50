//! Words that are too wide for a register, joined and cut at whole bytes. They stay vectors, where an integer
//! would take a shift for each of its words.

use gatecl_llvm::Opcode::LLVMMul;
use gatecl_llvm::{Builder, Val};
use gatecl_netlist::Op;
use gatecl_plan::Value;

use super::words::{Emitter, granule, suits_vectors};

impl Emitter<'_> {
    pub fn rearrange(&self, op: &Op, width: u32, operands: &[Value]) -> Option<Val> {
        let (first, whole) = (operands[0], self.plan.width(operands[0]));
        let is_vector = self.held(first).ty().is_vector();
        match *op {
            Op::ZExt | Op::Replicate if whole == width => Some(self.held(first)),
            Op::Concat if suits_vectors(width) || is_vector => {
                let parts: Vec<_> = operands.iter().map(|&it| (self.held(it), self.plan.width(it))).collect();
                parts.iter().all(|it| it.1 % 8 == 0).then(|| self.side_by_side(&parts))
            }
            Op::ZExt if suits_vectors(width) && whole % 8 == 0 => {
                Some(self.padded(self.held(first), whole, width))
            }
            Op::Replicate
                if (suits_vectors(width) || whole == gatecl_plan::lane_bits(whole)) && whole % 8 == 0 =>
            {
                let lane = granule(whole);
                let part = self.in_lanes(self.held(first), whole, lane);
                Some(match whole / lane {
                    1 => self.builder.splat(part, width / lane),
                    lanes => self.builder.shuffle(part, part, (0..width / lane).map(|it| it % lanes)),
                })
            }
            Op::Slice { low } if suits_vectors(whole) || is_vector && whole % 8 == 0 => {
                let (start, end) = (low / 8 * 8, (low + width).next_multiple_of(8));
                let bytes = self.part(self.held(first), whole, start, end - start);
                Some(if end - start == width {
                    bytes
                } else {
                    self.slice(self.cast(bytes, self.context.int(end - start)), low - start, width)
                })
            }
            Op::Extract { stride }
                if suits_vectors(whole) && stride % 8 == 0 && width.is_multiple_of(8) && stride > 0 =>
            {
                Some(self.through_memory(first, operands[1], stride, width))
            }
            _ => None,
        }
    }

    fn in_lanes(&self, word: Val, width: u32, lane: u32) -> Val {
        self.cast(word, self.context.int(lane).vector(width / lane))
    }

    /// All are multiples of 8.
    pub fn part(&self, word: Val, whole: u32, low: u32, width: u32) -> Val {
        let lane = granule(whole | low | width);
        let vector = self.in_lanes(word, whole, lane);
        match width / lane {
            1 => self.builder.lane(vector, low / lane),
            lanes => self.builder.shuffle(vector, vector, low / lane..low / lane + lanes),
        }
    }

    pub fn padded(&self, word: Val, from: u32, to: u32) -> Val {
        let zeros = self.context.int(granule(to - from)).vector((to - from) / granule(to - from)).zero();
        self.side_by_side(&[(word, from), (zeros, to - from)])
    }

    fn side_by_side(&self, parts: &[(Val, u32)]) -> Val {
        let lane = granule(parts.iter().fold(0, |all, it| all | it.1));
        self.append(
            &parts
                .iter()
                .map(|&(word, width)| (self.in_lanes(word, width, lane), width / lane))
                .collect::<Vec<_>>(),
        )
        .0
    }

    /// Each with its count of lanes.
    fn append(&self, parts: &[(Val, u32)]) -> (Val, u32) {
        if parts.len() == 1 || parts.iter().all(|it| it.1 == 1) {
            let count = parts.iter().map(|it| it.1).sum();
            return (self.builder.gather(&parts.iter().map(|it| it.0).collect::<Vec<_>>()), count);
        }
        let (low, high) = parts.split_at(parts.len() / 2);
        let (low, high) = (self.append(low), self.append(high));
        let longest = low.1.max(high.1);
        let [a, b] = [low, high].map(|(vector, count)| match count {
            1 => self.builder.splat(vector, longest),
            _ => self.builder.shuffle(vector, vector, (0..longest).map(|it| it % count)),
        });
        (self.builder.shuffle(a, b, (0..low.1).chain(longest..longest + high.1)), low.1 + high.1)
    }

    /// Stores the word with zeros behind it, and loads the part that the index names.
    fn through_memory(&self, word: Value, index: Value, stride: u32, width: u32) -> Val {
        let (builder, byte, whole) = (&self.builder, self.context.int(8), self.plan.width(word));
        let (mut index, past_end) = (self.int(index), whole.div_ceil(stride));
        let (bits, mut last) = (index.ty().int_bits(), past_end);
        if bits > past_end.ilog2() {
            index =
                builder.intrinsic("llvm.umin", &[index.ty()], &[index, self.number(bits, past_end.into())]);
        } else {
            last = (1 << bits) - 1;
        }
        let needed = (last * stride + width).max(whole);
        let buffer =
            Builder::before(builder.module, self.entry).alloca(self.moving_type(needed.next_multiple_of(64)));
        buffer.set_align(32);
        builder.store(buffer, self.moved(word)).set_align(32);
        if needed > whole {
            let behind = builder.element(byte, buffer, self.number(64, (whole / 8).into()));
            builder.store(behind, self.moving_type(needed - whole).zero()).set_align(1);
        }
        let offset =
            builder.binary(LLVMMul, self.resize(index, 64, false), self.number(64, (stride / 8).into()));
        let part = builder.load(self.moving_type(width), builder.element(byte, buffer, offset));
        part.set_align(1);
        part
    }
}
