//! Makes one stream of commands of the design's bursts and the host's steps, and stops those that are not granted.
//!
//! A beat takes three stages: its address, the table of rights, and the verdict. The host's go first. Memory keeps
//! its commands in order, so a write is answered as soon as it is queued.

use gatecl_boards::frames::Operation;
use gatecl_boards::{BoardSpec, Memory};
use gatecl_netlist::{Circuit, Signal, flag, later, named};

use crate::engine::Request;
use crate::parts::{Flow, level, promised_queue, ram};
use crate::socket::Socket;

/// Enough for a DRAM's latency.
const READS_IN_FLIGHT: u32 = 32;
const QUEUED_COMMANDS: u32 = 8;
const QUEUED_RESPONSES: u32 = 8;
const STAGES: u32 = 3;
const INCREMENTING: u128 = 1;

/// Between the arbiter and the memory, which drives `take` and `read`. Nothing holds a read's data back.
pub struct Port<'c> {
    pub valid: Signal<'c>,
    pub writes: Signal<'c>,
    /// In words of the memory's width.
    pub index: Signal<'c>,
    pub data: Signal<'c>,
    pub strobe: Signal<'c>,
    pub take: Signal<'c>,
    pub read: Flow<'c>,
}

impl<'c> Port<'c> {
    pub fn new(circuit: &'c Circuit, memory: &Memory) -> Self {
        let (bits, index_bits) = (memory.data_bits, (memory.bytes / memory.beat_bytes()).ilog2());
        let [valid, writes, index, data, strobe, take] =
            [1, 1, index_bits, bits, bits / 8, 1].map(|it| circuit.wire(it));
        Port {
            valid,
            writes,
            index,
            data,
            strobe,
            take,
            read: Flow { valid: circuit.wire(1), data: circuit.wire(bits) },
        }
    }
}

pub struct Served<'c> {
    pub allows_step: Signal<'c>,
    /// What the host's reads bring.
    pub word: Flow<'c>,
    /// These tell of the first access that was stopped since the design's reset.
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
    /// Its burst increments, within 32 bits of address.
    is_plain: Signal<'c>,
    is_last: Signal<'c>,
    id: Signal<'c>,
}

fn beats<'c>(socket: &Socket<'c>, channel: &str, beat_bits: u32, reset: Signal<'c>) -> Beats<'c> {
    let (circuit, name) = (socket.circuit, |signal: &str| format!("m_axi_{channel}{signal}"));
    let output = |signal: &str, width, usual| socket.output_or(&name(signal), width, usual);
    let [active, taken, left, address] = [1, 1, 8, 32].map(|width| circuit.wire(width));
    // A burst waits in a register, so that the design's logic and the arbiter's are not one path.
    let is_offered = circuit.wire(1);
    let (is_last, is_free) = (left.is(0), !is_offered);
    let advances = !active | taken & is_last;
    socket.drive(&name("ready"), is_free);
    is_offered.latch(is_free & output("valid", 1, 0), is_free | advances, reset);
    let offered = |signal: Signal<'c>| signal.held(is_free);
    let start = output("addr", 64, 0);
    let is_plain = offered(start.above(32).is(0) & output("burst", 2, INCREMENTING).is(INCREMENTING));

    active.latch(is_offered, advances, reset);
    left.latch(advances.mux(offered(output("len", 8, 0)), left - left.like(1)), advances | taken, reset);
    let stride = address.like(1).shift_left(offered(output("size", 3, beat_bits.into())).held(advances));
    address.latch(advances.mux(offered(start.resize(32)), address + stride), advances | taken, reset);
    let id = offered(output("id", socket.width(&name("id")), 0)).held(advances);
    Beats { active, taken, address, is_plain: is_plain.held(advances), is_last, id }
}

/// Queues answers on `channel`, and gives whether one more can be promised.
fn answer<'c>(
    socket: &Socket<'c>,
    (channel, depth): (&str, u32),
    [promise, push]: [Signal<'c>; 2],
    fields: &[(&str, Signal<'c>)],
    reset: Signal<'c>,
) -> Signal<'c> {
    let name = |signal: &str| format!("m_axi_{channel}{signal}");
    let entry: Vec<_> = fields.iter().map(|field| field.1).collect();
    let (queue, has_room) = promised_queue(channel, depth, promise, (push, &entry), reset);
    queue.pop.drive(queue.not_empty & socket.output_or(&name("ready"), 1, 1));
    socket.drive(&name("valid"), queue.not_empty);
    fields.iter().zip(&queue.head).for_each(|(field, &head)| socket.drive(&name(field.0), head));
    has_room
}

/// The beat that enters the first stage.
struct Chosen<'c> {
    valid: Signal<'c>,
    is_hosts: Signal<'c>,
    writes: Signal<'c>,
    address: Signal<'c>,
    data: Signal<'c>,
    strobe: Signal<'c>,
}

pub fn serve<'c>(
    socket: &Socket<'c>,
    request: &Request<'c>,
    port: &Port<'c>,
    board: &BoardSpec,
    reset: Signal<'c>,
) -> Served<'c> {
    let (circuit, design_reset) = (socket.circuit, request.design_reset);
    let (beat_bits, bits) = (board.memory.beat_bytes().ilog2(), board.memory.data_bits);
    let [reads, writes] = ["ar", "aw"].map(|channel| beats(socket, channel, beat_bits, design_reset));
    let [has_room, may_read, may_write, is_idle] = [(); 4].map(|()| circuit.wire(1));

    // The turn changes between reads and writes at a burst's end, or when one side has nothing.
    let host_writes = request.is(Operation::WriteMemory) | request.is(Operation::ZeroMemory);
    let uses_memory = later(host_writes | request.is(Operation::ReadMemory), 1);
    let is_hosts = uses_memory & request.offers_step;
    let (is_open, prefers_writes) = (has_room & !is_hosts & !design_reset, circuit.wire(1));
    let wants_to_read = reads.active & may_read;
    let takes_data = is_open & writes.active & may_write & (prefers_writes | !wants_to_read);
    socket.drive("m_axi_wready", takes_data);
    writes.taken.drive(takes_data & socket.output_or("m_axi_wvalid", 1, 0));
    reads.taken.drive(is_open & wants_to_read & !writes.taken);
    prefers_writes.latch(writes.taken.mux(!writes.is_last, reads.is_last), writes.taken | reads.taken, reset);

    let lanes = bits / 32;
    let host_address = circuit.concat(&[circuit.constant(2, 0), request.index]);
    let host_strobe = port.strobe.like(0xf).shift_left(host_address.resize(beat_bits));
    let chosen = Chosen {
        valid: is_hosts & has_room | reads.taken | writes.taken,
        is_hosts,
        writes: is_hosts.mux(later(host_writes, 1), writes.taken),
        address: is_hosts.mux(host_address, writes.taken.mux(writes.address, reads.address)),
        data: is_hosts.mux(request.word.replicate(lanes), socket.output_or("m_axi_wdata", bits, 0)),
        strobe: is_hosts.mux(host_strobe, socket.output_or("m_axi_wstrb", bits / 8, u128::MAX)),
    };
    let is_plain = writes.taken.mux(writes.is_plain, reads.is_plain);
    let allowed = is_granted(request, &chosen, is_plain, board);
    let last = |signal: Signal<'c>| later(signal, STAGES);
    let arrives = (0..STAGES).fold(chosen.valid, |it, _| it.delayed(reset));
    let (is_write, address) = (last(chosen.writes), last(chosen.address));

    // A read that is stopped still takes its turn, so that answers stay in order.
    let strobe = allowed.mux(last(chosen.strobe), chosen.strobe.like(0));
    let command = [is_write, address.slice(beat_bits, port.index.width()), last(chosen.data), strobe];
    let (commands, has_place) =
        promised_queue("commands", QUEUED_COMMANDS, chosen.valid, (arrives, &command), reset);
    let is_void = commands.not_empty & commands.head[0] & commands.head[3].is(0);
    port.valid.drive(commands.not_empty & !is_void);
    [port.writes, port.index, port.data, port.strobe]
        .into_iter()
        .zip(&commands.head)
        .for_each(|it| it.0.drive(*it.1));
    commands.pop.drive(port.take | is_void);

    let lane = if lanes > 1 { address.slice(2, lanes.ilog2()) } else { circuit.bit(false) };
    let tag = [last(chosen.is_hosts), allowed, last(reads.is_last), last(reads.id), lane];
    let (tags, has_tag) = promised_queue(
        "tags",
        READS_IN_FLIGHT,
        chosen.valid & !chosen.writes,
        (arrives & !is_write, &tag),
        reset,
    );
    tags.pop.drive(port.read.valid);
    has_room.drive(has_place & has_tag);
    is_idle.drive(later(
        level(READS_IN_FLIGHT.ilog2() + 1, reads.taken, tags.pop & !tags.head[0], reset).is(0),
        1,
    ));

    let [for_host, was_allowed, was_last, id, lane] = [0, 1, 2, 3, 4].map(|at| later(tags.head[at], 1));
    let (comes, word) = (port.read.valid.delayed(reset), later(port.read.data, 1));
    let fields = [("data", was_allowed.mux(word, word.like(0))), ("last", was_last), ("id", id)];
    may_read.drive(answer(
        socket,
        ("r", READS_IN_FLIGHT),
        [reads.taken, comes & !for_host],
        &fields,
        design_reset,
    ));
    let ends = writes.taken & writes.is_last;
    let has_ended = (0..STAGES).fold(ends, |it, _| it.delayed(design_reset));
    may_write.drive(answer(
        socket,
        ("b", QUEUED_RESPONSES),
        [ends, has_ended],
        &[("id", last(writes.id))],
        design_reset,
    ));

    let stray = flag(arrives & !allowed, design_reset);
    named!(is_hosts, prefers_writes, has_room, allowed, arrives, stray, is_idle);
    Served {
        // A reset lasts until the design's reads are back.
        allows_step: uses_memory.mux(has_room, is_idle | !request.is(Operation::Reset)),
        word: Flow { valid: comes & for_host, data: word.extract(lane, 32, 32) },
        stray,
        stray_write: is_write.held(!stray),
        stray_address: address.held(!stray),
    }
}

/// In the last stage.
fn is_granted<'c>(
    request: &Request<'c>,
    chosen: &Chosen<'c>,
    is_plain: Signal<'c>,
    board: &BoardSpec,
) -> Signal<'c> {
    let (address, address_bits) = (later(chosen.address, 1), board.memory.bytes.ilog2());
    let block = address.resize(address_bits).above(board.block_bytes().ilog2());
    let grants = request.is(Operation::Grant) & request.offers_step;
    let rights = ram("rights", block, [request.index.resize(block.width()), grants, request.flags.resize(2)]);
    let is_inside = later(later(is_plain, 1) & address.above(address_bits).is(0), 1);
    later(later(chosen.is_hosts, 2) | is_inside & later(chosen.writes, 2).mux(rights.at(1), rights.at(0)), 1)
}
