//! The cache in which a kernel's atomics on buffers happen, one a cycle while they hit.
//!
//! Every access to such a buffer comes here, from all lanes, so it alone holds the truth. A miss
//! stops the queue. Changed bytes go back to memory when their line must leave, at the end, or when
//! the cache's [`Lease`] ends.

use gatecl_netlist::{Signal, named};

use super::bus::{Burst, Reader, Writer, most_in_flight};
use super::lease::Lease;
use super::parts::{Memory, Step, Write, counter, hashed, level, spread};
use super::port::Port;
use super::{Environment, Site};

/// Lines of an earlier launch have another number, and 0 is no launch's.
const LAUNCH_BITS: u32 = 40;

#[derive(Clone, Copy)]
enum State {
    Serving,
    /// Reading the line that must leave.
    Looking,
    Evicting,
    Sending,
    /// Waiting for the writes, which a read could pass.
    Settling,
    Fetching,
    Filling,
    Rereading,
}

pub struct Atomics<'c> {
    pub reader: Reader<'c>,
    pub writer: Writer<'c>,
    /// Memory has all its changes, and it holds no line.
    pub idle: Signal<'c>,
    pub lease: Lease<'c>,
}

/// While `shared` holds, other units reach the same memory, so no line outlasts its request.
pub fn build<'c>(
    env: &Environment<'c>,
    sites: &[Site<'c>],
    word_bytes: u32,
    lines: u32,
    shared: Signal<'c>,
) -> Atomics<'c> {
    let (circuit, never) = (env.circuit, env.circuit.bit(false));
    let _inside = circuit.instance("atomics_cache", "atomics_cache");
    let words = env.memory.beat_bytes() as u32 / word_bytes;
    let line_of = |address: Signal<'c>| address.above(words.ilog2());
    let index_of = |address: Signal<'c>| hashed(line_of(address), lines.ilog2());
    let state = circuit.wire(3);
    let is = |wanted: State| state.is(wanted as u128);
    let launch = counter(LAUNCH_BITS, env.start, never);

    let (request, open) = (Step::new("request", env.clear), circuit.wire(1));
    let port = Port::new(sites, word_bytes, open, env.clear);
    request.enter.drive(port.starts);
    let newly_used = circuit.wire(1);
    let used = circuit.fifo("used", lines, newly_used, &[index_of(port.address)], env.clear);
    let idle = circuit.wire(1);
    let lease = Lease::new(port.asked, request.occupied, idle & !request.occupied, env.clear);
    let is_taken = shared & (used.not_empty | request.occupied);
    open.drive(is(State::Serving) & request.open & lease.allows & !is_taken);
    let index = request.occupied.mux(index_of(port.address), used.head[0]);

    let (read_index, read) = (
        port.starts.mux(index_of(port.starting_address), index),
        port.starts | is(State::Looking) | is(State::Rereading),
    );
    let (beat, answering) = (circuit.wire(env.memory.data_bits), circuit.wire(1));
    let word_index = if words > 1 { port.address.slice(0, words.ilog2()) } else { never };
    let serve = request.leave;
    let change = port.finish(serve, beat.extract(word_index, word_bytes * 8, word_bytes * 8), answering);
    let lanes = change.enable.width();
    let changed = change.enable.resize(lanes * words).shift_left(match lanes {
        1 => word_index,
        _ => circuit.concat(&[circuit.constant(lanes.ilog2(), 0), word_index]),
    });

    let line = line_of(port.address);
    let tag = circuit.wire(changed.width() + LAUNCH_BITS + line.width());
    let (held_line, valid) =
        (tag.above(changed.width() + LAUNCH_BITS), tag.slice(changed.width(), LAUNCH_BITS).equals(launch));
    let now_dirty = circuit.wire(changed.width());
    let just_changed = serve.delayed(env.clear) & index.held(serve).equals(index);
    let dirty = just_changed.mux(now_dirty.held(serve), tag.slice(0, changed.width()));
    now_dirty.drive(dirty | changed);
    let hit = valid & held_line.equals(line);
    serve.drive(is(State::Serving) & request.occupied & hit);

    let reader = Reader::new(Burst::new(is(State::Fetching), line, never), &env.memory);
    let must_write = valid & !dirty.is(0);
    let burst = Burst::new(is(State::Evicting) & must_write, held_line, never);
    let writer =
        Writer { burst, data: beat, strobe: spread(dirty, word_bytes / lanes), taken: circuit.wire(1) };
    let settled = level(most_in_flight(&env.memory), &[burst.granted], &[burst.done], env.clear).is(0);
    newly_used.drive(reader.arrives & !valid);
    used.pop.drive(is(State::Settling) & !request.occupied);

    let new_tag = circuit.concat(&[serve.mux(now_dirty, dirty.like(0)), launch, line]);
    let data = used.pop.mux(new_tag.like(0), new_tag);
    let write = Write { address: index, enable: serve | reader.arrives | used.pop, data };
    tag.drive(Memory::written("tags", lines, write).read(read_index, read));
    let enable = reader.arrives.mux(circuit.ones(changed.width()), changed);
    let write =
        Write { address: index, enable, data: reader.arrives.mux(reader.data, change.data.replicate(words)) };
    beat.drive(Memory::written("lines", lines, write).read(read_index, read));

    let must_leave = request.occupied.mux(!hit, used.not_empty & (env.draining | shared | !lease.allows));
    let moves = [
        (State::Serving, must_leave, State::Looking),
        (State::Looking, !never, State::Evicting),
        (State::Evicting, burst.granted, State::Sending),
        (State::Evicting, !must_write, State::Settling),
        (State::Sending, writer.taken, State::Settling),
        (State::Settling, !request.occupied, State::Serving),
        (State::Settling, request.occupied & settled, State::Fetching),
        (State::Fetching, reader.burst.granted, State::Filling),
        (State::Filling, reader.arrives, State::Rereading),
        (State::Rereading, !never, State::Serving),
    ];
    let next = moves
        .iter()
        .fold(state, |next, &(from, when, to)| (is(from) & when).mux(state.like(to as u128), next));
    state.latch(next, !never, env.clear).named("state");

    idle.drive(is(State::Serving) & !used.not_empty & settled);
    answering.drive(!shared | idle);
    named!(launch, hit, serve, dirty, settled, must_write, must_leave, index, line, shared, idle);
    reader.name_signals("read");
    writer.name_signals("write");
    Atomics { reader, writer, idle, lease }
}
