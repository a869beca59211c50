//! Small circuits that many units are made of.

use gatecl_netlist::{Bits, Circuit, Op, Queue, Ram, ReadPort, Signal, WritePort};
pub use gatecl_netlist::{counter, flag};

use crate::bits::{bits_for, index_bits};

/// Rises by each of `ups` that holds and falls by each of `downs`, between 0 and `most`.
pub fn level<'c>(most: u32, ups: &[Signal<'c>], downs: &[Signal<'c>], clear: Signal<'c>) -> Signal<'c> {
    let (circuit, width) = (clear.circuit, bits_for(most));
    let level = circuit.wire(width);
    // Narrow sums need no carry chain.
    let count = |events: &[Signal<'c>]| {
        let bits = events.iter().map(|it| it.resize(bits_for(events.len() as u32)));
        bits.reduce(|sum, it| sum + it).map_or(level.like(0), |sum| sum.resize(width))
    };
    level.latch(level + count(ups) - count(downs), circuit.bit(true), clear)
}

/// Whether `event` held fewer than so many cycles ago, and before this one.
pub fn recently<'c>(name: &str, event: Signal<'c>, cycles: u32, clear: Signal<'c>) -> Signal<'c> {
    let wait = clear.circuit.wire(bits_for(cycles)).named(name);
    wait.latch(event.mux(wait.like((cycles - 1).into()), wait.plus(u128::MAX)), event | !wait.is(0), clear);
    !wait.is(0)
}

/// One step of a pipeline that can stall.
pub struct Step<'c> {
    pub occupied: Signal<'c>,
    /// It can take something in this cycle.
    pub open: Signal<'c>,
    /// Wires for its neighbours: something enters, which needs `open`; what is there leaves.
    pub enter: Signal<'c>,
    pub leave: Signal<'c>,
}

impl<'c> Step<'c> {
    pub fn new(name: &str, clear: Signal<'c>) -> Self {
        let [occupied, enter, leave] = [(); 3].map(|()| clear.circuit.wire(1));
        occupied.named(&format!("{name}_valid"));
        let open = (!occupied | leave).named(&format!("{name}_ready"));
        Step { occupied: occupied.latch(enter, open, clear), open, enter, leave }
    }
}

/// A FIFO, or for one entry a register.
pub fn queue<'c>(
    name: &str,
    depth: u32,
    push: Signal<'c>,
    entry: &[Signal<'c>],
    clear: Signal<'c>,
) -> Queue<'c> {
    if depth > 1 {
        return clear.circuit.fifo(name, depth, push, entry, clear);
    }
    let pop = clear.circuit.wire(1);
    let full = flag(push, pop | clear).named(&format!("{name}_full"));
    Queue { head: entry.iter().map(|it| it.held(push)).collect(), not_empty: full, full, pop }
}

/// The option that `index` names, by a tree of multiplexers.
pub fn select<'c>(index: Signal<'c>, options: &[Signal<'c>]) -> Signal<'c> {
    let mut options = options.to_vec();
    for bit in 0..options.len().next_power_of_two().ilog2() {
        options = options.chunks(2).map(|pair| index.at(bit).mux(pair[pair.len() - 1], pair[0])).collect();
    }
    options[0]
}

/// For each of `count` things, whether `event` holds and `index` names it.
pub fn addressed<'c>(event: Signal<'c>, index: Signal<'c>, count: usize) -> Vec<Signal<'c>> {
    (0..count).map(|at| if count == 1 { event } else { event & index.is(at as u128) }).collect()
}

/// Lets requests through in turn.
pub struct Arbiter<'c> {
    pub granted: Signal<'c>,
    pub index: Signal<'c>,
    pub grants: Vec<Signal<'c>>,
}

impl<'c> Arbiter<'c> {
    pub fn new(requests: &[Signal<'c>], open: Signal<'c>, clear: Signal<'c>) -> Self {
        let (circuit, count) = (open.circuit, requests.len() as u32);
        let granted = open & circuit.any(requests.iter().copied());
        let mut index = circuit.bit(false);
        if count > 1 {
            let asking = circuit.concat(&requests.iter().rev().copied().collect::<Vec<_>>());
            let after_last = circuit.wire(count).named("after_last_grant");
            let preferred = asking & after_last;
            let candidates = preferred.is(0).mux(asking, preferred);
            index = circuit.op(Op::LeadingZeros, bits_for(count), &[candidates]).resize(index_bits(count));
            after_last.latch(circuit.ones(count - 1).resize(count).shift_right(index), granted, clear);
        }
        Arbiter { granted, index, grants: addressed(granted, index, requests.len()) }
    }
}

/// Each bit of `mask`, `times` over.
pub fn spread(mask: Signal<'_>, times: u32) -> Signal<'_> {
    if times == 1 {
        return mask;
    }
    mask.circuit.concat(&(0..mask.width()).map(|bit| mask.at(bit).replicate(times)).collect::<Vec<_>>())
}

/// The lanes of `new` that `mask` names, and the others of `old`.
pub fn merge<'c>(mask: Signal<'c>, new: Signal<'c>, old: Signal<'c>) -> Signal<'c> {
    let lane = new.width() / mask.width();
    let each = |at: u32| mask.at(at).mux(new.slice(at * lane, lane), old.slice(at * lane, lane));
    mask.circuit.concat(&(0..mask.width()).map(each).collect::<Vec<_>>())
}

/// The word folded onto itself, so that addresses a power of two apart do not share an index.
pub fn hashed(word: Signal<'_>, width: u32) -> Signal<'_> {
    let parts = (0..word.width()).step_by(width as usize).map(|low| word.above(low).resize(width));
    parts.reduce(|a, b| a ^ b).expect("a word has bits")
}

#[derive(Clone, Copy)]
pub struct Write<'c> {
    pub address: Signal<'c>,
    /// One bit for each lane.
    pub enable: Signal<'c>,
    pub data: Signal<'c>,
}

/// A memory with one port that reads and at most one that writes.
pub struct Memory<'a, 'c> {
    pub name: &'a str,
    pub width: u32,
    pub depth: u32,
    pub initial: &'a [Bits],
    pub write: Option<Write<'c>>,
}

impl<'a, 'c> Memory<'a, 'c> {
    pub fn written(name: &'a str, depth: u32, write: Write<'c>) -> Self {
        Memory { name, width: write.data.width(), depth, initial: &[], write: Some(write) }
    }

    /// Makes a copy of the memory, and gives the word a cycle after each enabled read.
    pub fn read(&self, address: Signal<'c>, enable: Signal<'c>) -> Signal<'c> {
        let circuit: &Circuit = address.circuit;
        let data = circuit.wire(self.width);
        let fitted = |address: Signal<'c>| address.resize(index_bits(self.depth)).net;
        let port = |it: Write<'c>| WritePort {
            address: fitted(it.address),
            enable: it.enable.net,
            data: it.data.net,
        };
        let ram = Ram {
            name: self.name.into(),
            width: self.width,
            depth: self.depth,
            initial: self.initial.to_vec(),
            reads: vec![ReadPort { address: fitted(address), enable: Some(enable.net), data: data.net }],
            writes: self.write.into_iter().map(port).collect(),
        };
        circuit.netlist().rams.push(ram);
        data
    }
}
