//! The hardware that serves a kernel's accesses. Units know requests and buses, not schedules.

pub mod atomics;
pub mod bus;
pub mod channel;
pub mod lease;
pub mod loader;
pub mod parts;
pub mod port;
pub mod storer;

use std::rc::Rc;

use gatecl_boards::Memory;
use gatecl_netlist::{Circuit, Queue, Signal, named};

use self::parts::Step;
use crate::graph::{Access, Request};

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
    /// The launch has failed, and no token may enter a stage.
    pub frozen: Signal<'c>,
}

impl Environment<'_> {
    /// Names its signals as ports of the current instance.
    pub fn name_signals(&self) {
        named!(self.clear, self.start, self.draining);
    }
}

/// One access of one lane: its requests, and the wires on which its unit answers them in order.
/// The stage that issues them never has more than `depth` unanswered.
#[derive(Clone)]
pub struct Site<'c> {
    pub name: String,
    pub access: Rc<Access>,
    pub depth: u32,
    pub request: Signal<'c>,
    pub operands: Request<Signal<'c>>,
    pub answered: Signal<'c>,
    pub result: Option<Signal<'c>>,
    pub taken: Signal<'c>,
}

/// A site's requests, as they wait for its unit. That drives `pop`.
pub struct Requests<'c> {
    pub oldest: Request<Signal<'c>>,
    pub not_empty: Signal<'c>,
    pub pop: Signal<'c>,
}

impl<'c> Site<'c> {
    /// Names its wires as ports of the current instance.
    pub fn name_signals(&self, prefix: &str) {
        let handshake = [("request", self.request), ("answered", self.answered), ("taken", self.taken)];
        let operands = self.operands.parts();
        for (name, wire) in handshake.into_iter().chain(operands).chain(self.result.map(|it| ("result", it)))
        {
            wire.named(&format!("{prefix}{name}"));
        }
    }

    pub fn requests(&self, name: &str, clear: Signal<'c>) -> Requests<'c> {
        let entry: Vec<_> = self.operands.parts().map(|it| it.1).collect();
        let queue = clear.circuit.fifo(name, self.depth, self.request, &entry, clear);
        let mut fields = queue.head.into_iter();
        let oldest = self.operands.map(|_| fields.next().expect("each operand is a field"));
        Requests { oldest, not_empty: queue.not_empty, pop: queue.pop }
    }

    /// A queue for answers, which cannot overflow.
    pub fn answers(
        &self,
        name: &str,
        push: Signal<'c>,
        entry: &[Signal<'c>],
        clear: Signal<'c>,
    ) -> Queue<'c> {
        let answers = clear.circuit.fifo(name, self.depth, push, entry, clear);
        answers.pop.drive(self.taken);
        answers
    }
}

/// The requests of a site on the bus, as pieces that each lie in one beat.
#[derive(Clone, Copy)]
pub struct Pieces<'c> {
    pub valid: Signal<'c>,
    /// The one that the piece is of.
    pub request: Request<Signal<'c>>,
    pub beat: Signal<'c>,
    /// The rest of the request is in the next beat.
    pub unfinished: Signal<'c>,
    /// A bit for each grain of the beat that is accessed.
    pub mask: Signal<'c>,
    /// The unit drives it to take the piece.
    pub take: Signal<'c>,
}

/// The power of two in which an access's address and size are both counted.
pub fn grain(access: &Access) -> u32 {
    access.mask_grain.unwrap_or(crate::bits::alignment_of(access.bytes, access.align))
}

/// The most bytes of an access that can lie before the end of a beat while the rest lie after it.
pub fn overhang(access: &Access) -> u32 {
    if access.bytes > access.align { access.bytes - grain(access) } else { 0 }
}

impl<'c> Pieces<'c> {
    pub fn new(env: &Environment<'c>, site: &Site<'c>) -> Self {
        let (circuit, beat_bits) = (env.circuit, env.memory.beat_bytes().ilog2());
        let (requests, take) = (site.requests("requests", env.clear), circuit.wire(1));
        let address = requests.oldest.address;
        let (mut unfinished, mut second) = (circuit.bit(false), circuit.bit(false));
        if overhang(&site.access) > 0 {
            let reach = address.slice(0, beat_bits).resize(beat_bits + 1).plus(overhang(&site.access).into());
            second = circuit.wire(1);
            unfinished = reach.at(beat_bits) & !second;
            second.latch(unfinished, take, env.clear);
        }
        requests.pop.drive(take & !unfinished);

        let grains = placed_grains(env, &site.access, requests.oldest);
        let in_beat = env.memory.beat_bytes() as u32 / grain(&site.access);
        let (mut beat, mut mask) = (address.above(beat_bits), grains.resize(in_beat));
        if overhang(&site.access) > 0 {
            let (early, late) = (mask, grains.above(in_beat));
            // A beat that the mask leaves out may be outside the buffer, so the other stands in for it.
            let is_late = site.access.mask_grain.map_or(second, |_| second.mux(!late.is(0), early.is(0)));
            (beat, mask) = (beat + is_late.resize(beat.width()), second.mux(late, early));
        }
        named!(take, unfinished, beat);
        Pieces { valid: requests.not_empty, request: requests.oldest, beat, mask, unfinished, take }
    }

    /// A cycle later, from registers.
    pub fn registered(self, name: &str, clear: Signal<'c>) -> Self {
        let step = Step::new(name, clear);
        step.enter.drive(self.valid & step.open);
        self.take.drive(step.enter);
        let held = |it: Signal<'c>| it.held(step.enter);
        let [beat, unfinished, mask] = [self.beat, self.unfinished, self.mask].map(held);
        beat.named(&format!("{name}_beat"));
        Pieces {
            valid: step.occupied,
            request: self.request.map(held),
            beat,
            unfinished,
            mask,
            take: step.leave,
        }
    }
}

/// A bit for each grain of a request's first beat, and of the next if it can reach there.
fn placed_grains<'c>(env: &Environment<'c>, access: &Access, request: Request<Signal<'c>>) -> Signal<'c> {
    let (grain, beats) = (grain(access), 1 + u32::from(overhang(access) > 0));
    let in_beat = env.memory.beat_bytes() as u32 / grain;
    let own = request.mask.unwrap_or(env.circuit.ones(access.bytes / grain));
    let own = own.resize(in_beat * beats);
    if in_beat > 1 { own.shift_left(request.address.slice(grain.ilog2(), in_beat.ilog2())) } else { own }
}
