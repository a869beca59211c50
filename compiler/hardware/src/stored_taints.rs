//! Follows values that were read past an edge into the arrays that they are stored in, for `defer_checks`.
//!
//! Both ways may take a load to see such a value when it does not, but never the reverse.

use std::collections::BTreeMap;

use gatecl_ir::{Location, mask};
use gatecl_netlist::Op;

use crate::bits::index_bits;
use crate::graph::{Access, Graph, Kind, NodeId, ObjectId};

/// What a fault names.
pub type Source = (ObjectId, Location);
/// For each source that a value may come from, the bit that says that it was read outside.
pub type Taints = BTreeMap<Source, NodeId>;

/// A value that only ever gains bits, from iteration to iteration if it has a phi.
#[derive(Clone, Copy)]
pub struct Sticky {
    phi: Option<NodeId>,
    pub value: NodeId,
}

impl Sticky {
    /// `first` is that of the loop that it goes round, if any.
    pub fn new(graph: &mut Graph, width: u32, first: Option<NodeId>) -> Self {
        let initial = graph.constant(width, 0);
        let phi = first.map(|first| graph.add(Kind::Phi { initial, first }, width));
        Sticky { phi, value: phi.unwrap_or(initial) }
    }

    pub fn include(&mut self, graph: &mut Graph, bits: NodeId) {
        self.value = graph.or(self.value, bits);
    }

    /// At the iteration's end.
    pub fn close(self, graph: &mut Graph) {
        self.phi.into_iter().for_each(|phi| graph.add_next(phi, self.value));
    }
}

/// Where an array may hold such values: at the addresses whose every bit one of their stores had.
pub struct TaintedPlaces {
    /// No access lies across a multiple of `1 << low`.
    low: u32,
    /// The bits that have been 0, and those that have been 1.
    seen: [Sticky; 2],
    sources: BTreeMap<Source, Sticky>,
}

impl TaintedPlaces {
    pub fn new(
        old: &Graph,
        new: &mut Graph,
        array: ObjectId,
        sources: &[Source],
        first: Option<NodeId>,
    ) -> Self {
        let widest = old
            .accesses
            .values()
            .filter(|it| it.object == array)
            .map(|it| it.align.min(it.bytes.next_power_of_two()));
        let low = widest.max().unwrap_or(1).ilog2();
        let bits = index_bits(old[array].size.div_ceil(1 << low)).max(1);
        let sources = sources.iter().map(|&it| (it, Sticky::new(new, 1, first))).collect();
        TaintedPlaces { low, seen: [(); 2].map(|()| Sticky::new(new, bits, first)), sources }
    }

    /// Its address's bits that are 0, and those that are 1.
    fn bits(&self, graph: &mut Graph, access: &Access) -> [NodeId; 2] {
        let ones = graph.slice(access.offset(), self.low, graph.width(self.seen[0].value));
        [graph.not(ones), ones]
    }

    pub fn store(&mut self, graph: &mut Graph, store: &Access, taints: &Taints) {
        let mut any = graph.constant(1, 0);
        for (source, &bit) in taints {
            self.sources.get_mut(source).expect("it reaches the array").include(graph, bit);
            any = graph.or(any, bit);
        }
        for (bits, seen) in self.bits(graph, store).into_iter().zip(&mut self.seen) {
            let none = graph.like(bits, 0);
            let bits = graph.mux(any, bits, none);
            seen.include(graph, bits);
        }
    }

    pub fn load(&self, graph: &mut Graph, load: &Access) -> Taints {
        let [zeros, ones] = self.bits(graph, load);
        let [zeros, ones] = [(zeros, 0), (ones, 1)].map(|(bits, at)| graph.and(bits, self.seen[at].value));
        let known = graph.or(zeros, ones);
        let all = graph.like(known, mask(graph.width(known)));
        let is_there = graph.compare(Op::Eq, known, all);
        let is_loaded = graph.and(is_there, load.active);
        self.sources.iter().map(|(&source, bit)| (source, graph.and(is_loaded, bit.value))).collect()
    }

    pub fn close(self, graph: &mut Graph) {
        self.seen.into_iter().chain(self.sources.into_values()).for_each(|it| it.close(graph));
    }
}
