//! Carries out one request at a time. Each takes its header, does its work, and then has its reply queued.
//!
//! Most work is a *sweep*, with a step for each of the request's count. That of a read follows its reply's header.

use gatecl_boards::frames::{GREETING, Operation};
use gatecl_netlist::{Circuit, Queue, Signal, counter, flag, later, named};

use crate::arbiter::Served;
use crate::control::Outcome;
use crate::replies::Reply;

/// Of a count, and of an index of words or blocks.
pub const COUNT_BITS: u32 = 30;

/// Its fields hold until its reply is queued.
pub struct Request<'c> {
    pub start: Signal<'c>,
    /// With `start`: its epoch begins with it.
    pub is_first: Signal<'c>,
    /// `Status`, if its epoch is over.
    operation: Signal<'c>,
    pub flags: Signal<'c>,
    pub number: Signal<'c>,
    pub address: Signal<'c>,
    pub value: Signal<'c>,
    /// The shell's.
    pub epoch: Signal<'c>,
    /// A step is on offer, for the word or the block at `index`.
    pub offers_step: Signal<'c>,
    pub index: Signal<'c>,
    /// What a step writes.
    pub word: Signal<'c>,
    pub begins_reply: Signal<'c>,
    pub design_reset: Signal<'c>,
}

impl<'c> Request<'c> {
    pub fn is(&self, operation: Operation) -> Signal<'c> {
        self.operation.is(operation as u128)
    }
}

/// What the parts that are built later tell it.
pub struct Feedback<'c> {
    register_done: Signal<'c>,
    step_allowed: Signal<'c>,
    has_room: Signal<'c>,
    header_queued: Signal<'c>,
    reply_queued: Signal<'c>,
}

impl<'c> Feedback<'c> {
    pub fn new(circuit: &'c Circuit) -> Self {
        let [register_done, step_allowed, has_room, header_queued, reply_queued] =
            [(); 5].map(|()| circuit.wire(1));
        Feedback { register_done, step_allowed, has_room, header_queued, reply_queued }
    }

    pub fn connect(&self, control: &Outcome<'c>, served: &Served<'c>, reply: &Reply<'c>) {
        self.register_done.drive(control.done);
        self.step_allowed.drive(served.allows_step);
        self.has_room.drive(reply.has_room);
        self.header_queued.drive(reply.header_queued);
        self.reply_queued.drive(reply.queued);
    }
}

pub fn run<'c>(waiting: &Queue<'c>, feedback: &Feedback<'c>, reset: Signal<'c>) -> Request<'c> {
    let (circuit, next) = (reset.circuit, waiting.head[0]);
    let busy = circuit.wire(1);
    let takes_header = waiting.not_empty & !busy & feedback.has_room;
    let position = counter(2, takes_header, reset);
    let [head, address, value, epoch] = [0, 1, 2, 3].map(|at| next.held(takes_header & position.is(at)));
    let has_header = takes_header & position.is(3);
    busy.drive(flag(has_header, reset | feedback.reply_queued));

    let (flags, current) = (head.slice(8, 8), circuit.wire(32));
    let ahead = later(epoch - current, 1);
    let is_judged = has_header.delayed(reset).delayed(reset);
    let is_greeting = flags.at(GREETING.ilog2());
    let is_late = (is_greeting | ahead.at(31)).held(is_judged);
    let is_first = (!is_greeting & !ahead.at(31) & !ahead.is(0)).held(is_judged);
    let is_known = is_judged.delayed(reset);
    current.latch(epoch, is_known & is_first, reset);
    let operation = later(is_late.mux(head.resize(3).like(Operation::Status as u128), head.resize(3)), 1);
    let start = is_known.delayed(reset);

    let is = |wanted: Operation| operation.is(wanted as u128);
    // A late write's words are swept away too.
    let has_words = later(head.resize(3).is(Operation::WriteMemory as u128), 1);
    let sweeps_first =
        has_words | circuit.any([Operation::Reset, Operation::ZeroMemory, Operation::Grant].map(is));
    let [sweeping, left, index] = [1, COUNT_BITS, COUNT_BITS].map(|width| circuit.wire(width));
    let has_steps = circuit.wire(1);
    let offers_step = sweeping & has_steps & (waiting.not_empty | !has_words);
    let step = offers_step & feedback.step_allowed;
    let swept = sweeping & !has_steps;
    sweeping.drive(flag(
        start & sweeps_first | feedback.header_queued & is(Operation::ReadMemory),
        reset | swept,
    ));
    left.latch(is_known.mux(value.resize(COUNT_BITS), left - left.like(1)), is_known | step, reset);
    has_steps.latch(start.mux(!left.is(0), !left.is(1)), start | step, reset);
    index.latch(start.mux(address.resize(COUNT_BITS), index.plus(1)), start | step, reset);
    waiting.pop.drive(takes_header | step & has_words);

    let is_at_once = !has_words & (is(Operation::Status) | is(Operation::ReadMemory));
    let begins_reply =
        (start & is_at_once | swept & !is(Operation::ReadMemory) | feedback.register_done).delayed(reset);
    named!(busy, start, is_late, is_first, current, operation, sweeping, step, index, begins_reply);
    Request {
        start,
        is_first,
        operation,
        flags,
        number: head.above(16),
        address,
        value,
        epoch: current,
        offers_step,
        index,
        word: has_words.mux(next, next.like(0)),
        begins_reply,
        design_reset: later(reset | sweeping & is(Operation::Reset), 1),
    }
}
