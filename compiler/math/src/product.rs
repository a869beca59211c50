//! Products as sums of tiles, each of which fits a DSP. Tiles that are too small to matter are left out.

use gatecl_netlist::{DSP_PORTS, Op};

use crate::fixed::Fixed;

impl<'c> Fixed<'c> {
    /// Of `size` bits each, from the top. The first also takes the sign.
    pub fn pieces(self, size: u32) -> Vec<Self> {
        let (mut pieces, mut rest) = (Vec::new(), self);
        loop {
            let piece = rest.cut(rest.high() - (size + u32::from(rest.signed)) as i32);
            pieces.push(piece);
            if piece.low == self.low {
                return pieces;
            }
            rest = Fixed { signed: false, ..rest.below(piece.low) };
        }
    }

    /// Exact if it has no bits below the weight `low`, and else short by less than three of that weight.
    pub fn times(self, other: Self, low: i32) -> Self {
        let [a, b] = [(self, other), (other, self)].map(|(it, by)| it.cut(low - 1 - by.high()));
        let [long, short] = DSP_PORTS;
        let ways = [(a.pieces(long), b.pieces(short)), (a.pieces(short), b.pieces(long))];
        let high = a.high() + b.high();
        let fewest = ways.iter().min_by_key(|(a, b)| tiles(a, b, low, high).len());
        let (a, b) = fewest.expect("there are two ways");
        product(a, b, low, high)
    }
}

fn tiles<'c>(a: &[Fixed<'c>], b: &[Fixed<'c>], low: i32, high: i32) -> Vec<(Fixed<'c>, Fixed<'c>)> {
    let pairs = a.iter().flat_map(|&x| b.iter().map(move |&y| (x, y)));
    pairs.filter(|(x, y)| x.high() + y.high() >= low && x.low + y.low < high).collect()
}

/// The product of two numbers that are in pieces, modulo 2 to the power of `high`.
pub fn product<'c>(a: &[Fixed<'c>], b: &[Fixed<'c>], low: i32, high: i32) -> Fixed<'c> {
    let tiles = tiles(a, b, low, high);
    let finest = low - tiles.len().next_power_of_two().ilog2() as i32;
    let tile = |(x, y): (Fixed<'c>, Fixed<'c>)| {
        let (low, signed) = (x.low + y.low, x.signed || y.signed);
        let ports = [x, y].map(|it| it.between(it.low, it.high() + i32::from(signed && !it.signed)));
        let width = (high.min(x.high() + y.high()) - low) as u32;
        Fixed { bits: x.bits.circuit.op(Op::Mul { signed }, width, &ports), low, signed }.cut(finest)
    };
    let mut terms: Vec<_> = tiles.into_iter().map(tile).collect();
    terms.sort_by_key(|term| term.high());
    while terms.len() > 1 {
        let sum = |pair: &[Fixed<'c>]| pair.get(1).map_or(pair[0], |&other| (pair[0] + other).below(high));
        terms = terms.chunks(2).map(sum).collect();
    }
    terms[0]
}
