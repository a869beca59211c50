//! Global memory in block RAM: a beat a cycle each way for the design, within the blocks it is granted.
//!
//! An access takes three stages: its address, the RAMs, and the verdict. The host's go first.

use gatecl_boards::frames::BLOCK_BYTES;
use gatecl_netlist::{Signal, flag, later};

use crate::parts::ram;
use crate::socket::Socket;

/// The answers that can wait for the design, on each of R and B.
const QUEUE_DEPTH: u32 = 8;
/// The ECP5's block RAM is this many bits of address deep, at most.
const BANK_BITS: u32 = 14;
const INCREMENTING: u128 = 1;

pub struct Host<'c> {
    pub read: Signal<'c>,
    pub read_index: Signal<'c>,
    pub write: Signal<'c>,
    pub grant: Signal<'c>,
    /// Of the word to write, or of the block to grant.
    pub index: Signal<'c>,
    pub data: Signal<'c>,
    pub rights: Signal<'c>,
}

pub struct Served<'c> {
    /// What the host last read.
    pub word: Signal<'c>,
    /// These tell of the first access that was stopped since the reset.
    pub stray: Signal<'c>,
    pub stray_write: Signal<'c>,
    pub stray_address: Signal<'c>,
}

/// The beats of one address channel's bursts.
struct Beats<'c> {
    active: Signal<'c>,
    /// The caller drives it, to take the beat.
    taken: Signal<'c>,
    address: Signal<'c>,
    /// These three are as of the third stage.
    last: Signal<'c>,
    id: Signal<'c>,
    allowed: Signal<'c>,
    /// The beat in the third stage is a real one.
    arrives: Signal<'c>,
    /// The beat that is on offer ends its burst.
    ends: Signal<'c>,
}

struct Port<'a, 'c> {
    socket: &'a Socket<'c>,
    host: &'a Host<'c>,
    address_bits: u32,
    reset: Signal<'c>,
}

impl<'c> Port<'_, 'c> {
    /// `right` is the bit of the rights that these accesses need.
    fn beats(&self, channel: &str, right: u32) -> Beats<'c> {
        let Port { socket, host, address_bits, reset } = *self;
        let (circuit, name) = (socket.circuit, |signal: &str| format!("m_axi_{channel}{signal}"));
        let output = |signal: &str, width, usual| socket.output_or(&name(signal), width, usual);
        let [active, taken, left, address] = [1, 1, 8, 32].map(|width| circuit.wire(width));
        let ends = left.is(0);
        let ready = !active | taken & ends;
        socket.drive(&name("ready"), ready);
        let (offered, start) = (output("valid", 1, 0), output("addr", 64, 0));
        active.latch(offered, ready, reset);
        left.latch(ready.mux(output("len", 8, 0), left - left.like(1)), ready | taken, reset);
        let stride = address.like(1).shift_left(output("size", 2, 2).held(ready));
        address.latch(ready.mux(start.resize(32), address + stride), ready | taken, reset);

        let is_plain =
            (start.above(32).is(0) & output("burst", 2, INCREMENTING).is(INCREMENTING)).held(ready);
        let block_bits = BLOCK_BYTES.ilog2();
        let block = later(address.resize(address_bits).above(block_bits), 1);
        let granting = [host.index.resize(block.width()), host.grant, host.rights.at(right)];
        let granted = ram(&format!("{channel}_rights"), block, granting);
        Beats {
            active,
            taken,
            address,
            last: later(ends, 3),
            id: later(output("id", socket.width(&name("id")), 0).held(ready), 3),
            allowed: later(granted & later(is_plain & address.above(address_bits).is(0), 2), 1),
            arrives: taken.delayed(reset).delayed(reset).delayed(reset),
            ends,
        }
    }

    /// Queues answers on `channel`, and gives whether one more can be promised.
    fn answer(
        &self,
        channel: &str,
        promise: Signal<'c>,
        push: Signal<'c>,
        fields: &[(&str, Signal<'c>)],
    ) -> Signal<'c> {
        let (socket, name) = (self.socket, |signal: &str| format!("m_axi_{channel}{signal}"));
        let entry: Vec<_> = fields.iter().map(|field| field.1).collect();
        let queue = socket.circuit.fifo(&format!("shell.{channel}"), QUEUE_DEPTH, push, &entry, self.reset);
        queue.pop.drive(queue.not_empty & socket.output_or(&name("ready"), 1, 1));
        socket.drive(&name("valid"), queue.not_empty);
        fields.iter().zip(&queue.head).for_each(|(field, &head)| socket.drive(&name(field.0), head));
        let width = QUEUE_DEPTH.ilog2() + 1;
        let promised = socket.circuit.wire(width);
        promised.drive((promised + promise.resize(width) - queue.pop.resize(width)).delayed(self.reset));
        !promised.at(width - 1)
    }
}

/// Gives the word three cycles after its index. A block RAM leaves no time for logic, so a bank is chosen only after
/// each has had a register of its own.
fn banked<'c>(read_index: Signal<'c>, [index, strobe, data]: [Signal<'c>; 3]) -> Signal<'c> {
    if index.width() <= BANK_BITS {
        return later(ram("memory", later(read_index, 1), [index, strobe, data]), 1);
    }
    let (row, chosen) = (later(read_index.resize(BANK_BITS), 1), later(read_index.above(BANK_BITS), 3));
    let bank = |number: u128| {
        let strobe = index.above(BANK_BITS).is(number).mux(strobe, strobe.like(0));
        later(ram(&format!("memory{number}"), row, [index.resize(BANK_BITS), strobe, data]), 1)
    };
    let words: Vec<_> = (0..1 << chosen.width()).map(bank).collect();
    data.circuit.concat(&words).extract(chosen, 32, 32)
}

pub fn serve<'c>(socket: &Socket<'c>, host: &Host<'c>, bytes: u64, reset: Signal<'c>) -> Served<'c> {
    let port = Port { socket, host, address_bits: bytes.ilog2(), reset };
    let index_bits = port.address_bits - 2;
    let (reads, writes) = (port.beats("ar", 0), port.beats("aw", 1));

    let room =
        port.answer("b", writes.taken & writes.ends, writes.arrives & writes.last, &[("id", writes.id)]);
    let ready = writes.active & room & !host.write;
    socket.drive("m_axi_wready", ready);
    writes.taken.drive(ready & socket.output_or("m_axi_wvalid", 1, 0));
    let [index, strobe, data] = [
        (host.index.resize(index_bits), writes.address.slice(2, index_bits)),
        (socket.circuit.ones(4), socket.output_or("m_axi_wstrb", 4, 0xf)),
        (host.data, socket.output_or("m_axi_wdata", 32, 0)),
    ]
    .map(|(hosts, designs)| later(host.write.mux(hosts, designs), 3));
    let lands = later(host.write, 3) | writes.arrives & writes.allowed;

    let read_index = host.read.mux(host.read_index.resize(index_bits), reads.address.slice(2, index_bits));
    let word = banked(read_index, [index, strobe & lands.replicate(4), data]);
    let fields = [("data", reads.allowed.mux(word, word.like(0))), ("last", reads.last), ("id", reads.id)];
    reads.taken.drive(reads.active & !host.read & port.answer("r", reads.taken, reads.arrives, &fields));

    let [bad_read, bad_write] = [&reads, &writes].map(|beats| beats.arrives & !beats.allowed);
    let stray = flag(bad_read | bad_write, reset);
    Served {
        word: word.held(later(host.read, 3)),
        stray,
        stray_write: bad_write.held(!stray),
        stray_address: bad_write.mux(later(writes.address, 3), later(reads.address, 3)).held(!stray),
    }
}
