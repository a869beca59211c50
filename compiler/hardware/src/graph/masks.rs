//! Words with a bit for each lane.

use gatecl_netlist::{Bits, Op};

use super::{Graph, NodeId};
use crate::bits::bits_for;

impl Graph {
    pub fn ones(&mut self, width: u32) -> NodeId {
        self.wide_constant(width, Bits::ones(width))
    }

    pub fn is_zero(&mut self, word: NodeId) -> NodeId {
        let zero = self.like(word, 0);
        self.compare(Op::Eq, word, zero)
    }

    pub fn any(&mut self, mask: NodeId) -> NodeId {
        match self.as_op(mask) {
            _ if self.width(mask) == 1 => mask,
            Some((Op::Replicate, &[part])) => self.any(part),
            _ => {
                let none = self.is_zero(mask);
                self.not(none)
            }
        }
    }

    pub fn replicate(&mut self, part: NodeId, times: u32) -> NodeId {
        self.op(Op::Replicate, self.width(part) * times, &[part])
    }

    /// `new` below all of `word` but as many of its top bits.
    pub fn shifted_in(&mut self, word: NodeId, new: NodeId) -> NodeId {
        let both = self.concat(&[new, word]);
        self.resize(both, self.width(word))
    }

    /// The lowest `count` of `width` bits. The count has a sign.
    pub fn lowest(&mut self, count: NodeId, width: u32) -> NodeId {
        let (bits, ones) = (bits_for(width), self.ones(width));
        let count = self.extend(count, self.width(count).max(bits + 2), true);
        let (low, high) = (self.slice(count, 0, bits), self.slice(count, bits, self.width(count) - bits));
        let rest = self.binary(Op::Shl, ones, low);
        let (some, none) = (self.not(rest), self.constant(width, 0));
        let (is_small, is_negative) = (self.is_zero(high), self.sign(count));
        let extreme = self.mux(is_negative, none, ones);
        self.mux(is_small, some, extreme)
    }

    /// The bits up to `last`, and with it.
    pub fn up_to(&mut self, last: NodeId, width: u32) -> NodeId {
        let ones = self.ones(width);
        let beyond_first = self.shifted_left(ones, 1, width);
        let beyond = self.binary(Op::Shl, beyond_first, last);
        self.not(beyond)
    }

    /// Bit `i` is whether `start + i`, which wraps around, is below `limit`, which may have one more bit.
    pub fn rising_below(&mut self, start: NodeId, limit: NodeId, lanes: u32) -> NodeId {
        let bits = self.width(start);
        let [start, limit] = [start, limit].map(|it| self.resize(it, bits + 3));
        let distance = self.binary(Op::Sub, limit, start);
        let modulus = self.like(start, 1 << bits);
        let (to_wrap, past_wrap) =
            (self.binary(Op::Sub, modulus, start), self.binary(Op::Add, modulus, distance));
        let [before, unwrapped, after] = [distance, to_wrap, past_wrap].map(|it| self.lowest(it, lanes));
        let wrapped = self.and_not(after, unwrapped);
        self.or(before, wrapped)
    }
}
