//! The hardware that serves a kernel's accesses. Units know requests and buses, not schedules.

pub mod atomics;
pub mod bus;
pub mod channel;
pub mod loader;
pub mod parts;
pub mod port;
pub mod storer;

use gatecl_boards::Memory;
use gatecl_netlist::{Circuit, Queue, Signal};

use crate::graph::Access;

/// What all of a kernel's units share.
#[derive(Clone, Copy)]
pub struct Environment<'c> {
    pub circuit: &'c Circuit,
    pub memory: Memory,
    /// Holds while the kernel is idle, and empties everything.
    pub clear: Signal<'c>,
    /// The last cycle of `clear` before a launch.
    pub start: Signal<'c>,
    /// Every work-item has ended, so what is held back must go to memory.
    pub draining: Signal<'c>,
}

/// One access of one lane: its requests, and the wires on which its unit answers them in order.
/// The stage that issues them never has more than `depth` unanswered.
#[derive(Clone)]
pub struct Site<'c> {
    pub name: String,
    pub access: Access,
    pub depth: u32,
    pub request: Signal<'c>,
    /// The address, then the data and the expected value if there are any.
    pub operands: Vec<Signal<'c>>,
    pub answered: Signal<'c>,
    pub result: Option<Signal<'c>>,
    pub taken: Signal<'c>,
}

impl<'c> Site<'c> {
    pub fn requests(&self, clear: Signal<'c>) -> Queue<'c> {
        clear.circuit.fifo(
            &format!("{}.requests", self.name),
            self.depth,
            self.request,
            &self.operands,
            clear,
        )
    }

    /// A queue for answers, which cannot overflow.
    pub fn answers(&self, push: Signal<'c>, entry: &[Signal<'c>], clear: Signal<'c>) -> Queue<'c> {
        let answers = clear.circuit.fifo(&format!("{}.answers", self.name), self.depth, push, entry, clear);
        answers.pop.drive(self.taken);
        answers
    }
}

/// The requests of a site on the bus, as pieces that each lie in one beat.
pub struct Pieces<'c> {
    pub requests: Queue<'c>,
    pub beat: Signal<'c>,
    /// The rest of the request is in the next beat.
    pub unfinished: Signal<'c>,
    /// This is that rest.
    pub second: Signal<'c>,
    /// The unit drives it to take the piece.
    pub take: Signal<'c>,
}

/// The power of two in which an access's address and size are both counted.
pub fn grain(access: &Access) -> u32 {
    crate::bits::alignment_of(access.bytes, access.align)
}

/// The most bytes of an access that can lie before the end of a beat while the rest lie after it.
pub fn overhang(access: &Access) -> u32 {
    if access.bytes > access.align { access.bytes - grain(access) } else { 0 }
}

impl<'c> Pieces<'c> {
    pub fn new(env: &Environment<'c>, site: &Site<'c>) -> Self {
        let (circuit, beat_bits) = (env.circuit, env.memory.beat_bytes().ilog2());
        let (requests, take) = (site.requests(env.clear), circuit.wire(1));
        let address = requests.head[0];
        let (mut unfinished, mut second) = (circuit.bit(false), circuit.bit(false));
        if overhang(&site.access) > 0 {
            let reach = address.slice(0, beat_bits).resize(beat_bits + 1).plus(overhang(&site.access).into());
            second = circuit.wire(1);
            unfinished = reach.at(beat_bits) & !second;
            second.latch(unfinished, take, env.clear);
        }
        requests.pop.drive(take & !unfinished);
        let first_beat = address.above(beat_bits);
        let beat = if second.is_zero_constant() {
            first_beat
        } else {
            first_beat + second.resize(first_beat.width())
        };
        Pieces { requests, beat, unfinished, second, take }
    }
}
