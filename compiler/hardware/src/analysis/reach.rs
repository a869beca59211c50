//! The offsets that an access to a small array can have.

use super::Linears;
use crate::bits::alignment_of;
use crate::graph::{Access, Graph};

#[derive(Clone, Copy)]
pub struct Reach {
    pub first: u32,
    /// A power of two.
    pub step: u32,
    pub count: u32,
}

impl Reach {
    pub fn new(graph: &Graph, linears: &Linears, access: &Access) -> Reach {
        let sum = linears.of(access.offset());
        let step = sum.terms.iter().fold(1 << 31, |step, term| alignment_of(term.1 as u32, step));
        let (first, step) = match graph.alignment(access) {
            align if step < align => (0, align),
            _ => (sum.constant as u32 % step, step),
        };
        let last = graph[access.object].size.checked_sub(access.bytes);
        let span = last.and_then(|last| last.checked_sub(first));
        Reach { first, step, count: span.map_or(0, |span| span / step + 1) }
    }

    pub fn offsets(self) -> impl Iterator<Item = u32> {
        (0..self.count).map(move |index| self.first + index * self.step)
    }
}
