//! The cache in which a kernel's atomics on buffers happen, one a cycle while they hit.
//!
//! Every access to such a buffer comes here, from all lanes, so it alone holds the truth. A miss
//! stops the queue. Changed bytes go back to memory when their line must leave, at the end, or when
//! the cache's [`Lease`] ends.
//!
//! ```text
//! requests ─► port ─► looking up: the RAMs answer ─► changing: a hit is written, a miss stops both steps
//! ```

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
    /// The RAMs give the line that must leave.
    Judging,
    Evicting,
    Sending,
    /// Waiting for the writes, which a read could pass.
    Settling,
    Fetching,
    Filling,
    /// The request that missed is looked up again, and then the one behind it.
    Rereading,
    Reloading,
}

/// A line as its RAM holds it: each part that can be written alone has a bit above it that says that it was.
struct Line<'c> {
    data: Signal<'c>,
    dirty: Signal<'c>,
}

impl<'c> Line<'c> {
    fn packed(&self) -> Signal<'c> {
        let bits = self.data.width() / self.dirty.width();
        let parts =
            (0..self.dirty.width()).flat_map(|at| [self.data.slice(at * bits, bits), self.dirty.at(at)]);
        self.data.circuit.concat(&parts.collect::<Vec<_>>())
    }

    fn unpacked(word: Signal<'c>, parts: u32) -> Self {
        let bits = word.width() / parts;
        let gathered = |low: u32, width: u32| {
            word.circuit.concat(&(0..parts).map(|at| word.slice(at * bits + low, width)).collect::<Vec<_>>())
        };
        Line { data: gathered(0, bits - 1), dirty: gathered(bits - 1, 1) }
    }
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
    let word_of = |address: Signal<'c>| if words > 1 { address.slice(0, words.ilog2()) } else { never };
    let state = circuit.wire(4);
    let is = |wanted: State| state.is(wanted as u128);
    let launch = counter(LAUNCH_BITS, env.start, never);

    let [open, idle, newly_used, answering, hit] = [(); 5].map(|()| circuit.wire(1));
    let mut port = Port::new(sites, word_bytes, open, env.clear);
    port.is_only_way = !shared;
    let (looking, changing) = (Step::new("looking", env.clear), Step::new("changing", env.clear));
    let serve = is(State::Serving) & changing.occupied & hit;
    looking.enter.drive(port.starts);
    looking.leave.drive(changing.enter);
    changing.enter.drive(is(State::Serving) & looking.occupied & changing.open);
    changing.leave.drive(serve);
    let looked_up = port.starting.held("looking", port.starts);
    let request = looked_up.held("changing", changing.enter);

    let used = circuit.fifo("used", lines, newly_used, &[index_of(request.address)], env.clear);
    let is_busy = looking.occupied | changing.occupied;
    let lease = Lease::new(port.asked, is_busy, idle & !is_busy, env.clear);
    let gives_up_lines = !is_busy & used.not_empty & (env.draining | shared | !lease.allows);
    let must_leave = is(State::Serving) & (changing.occupied & !hit | gives_up_lines);
    open.drive(is(State::Serving) & !must_leave & lease.allows & !(shared & is_busy));
    let index = changing.occupied.mux(index_of(request.address), used.head[0]);
    let read_index = open
        .mux(index_of(port.starting.address), is(State::Reloading).mux(index_of(looked_up.address), index));
    let read = port.starts | must_leave | is(State::Rereading) | is(State::Reloading);

    let (line, lanes) = (line_of(request.address), port.write.enable.width());
    let tag = circuit.wire(LAUNCH_BITS + line.width());
    let stored = circuit.wire(env.memory.data_bits + words * lanes);
    let (held, held_line) = (Line::unpacked(stored, words * lanes), tag.above(LAUNCH_BITS));
    let valid = tag.slice(0, LAUNCH_BITS).equals(launch);
    let (sought, loads) =
        (is(State::Reloading).mux(request.address, looked_up.address), changing.enter | is(State::Reloading));
    hit.drive((valid & held_line.equals(line_of(sought))).held(loads));
    let word = held.data.extract(word_of(sought), word_bytes * 8, word_bytes * 8);
    port.finish(request, port.registered(sought, word, loads), serve, answering);

    let [was_valid, is_dirty] = [valid, !held.dirty.is(0)].map(|it| it.held(is(State::Judging)));
    let must_write = was_valid & is_dirty;
    let reader = Reader::new(Burst::new(is(State::Fetching), line, never), &env.memory);
    let burst = Burst::new(is(State::Evicting) & must_write, held_line, never);
    let writer = Writer {
        burst,
        data: held.data,
        strobe: spread(held.dirty, word_bytes / lanes),
        taken: circuit.wire(1),
    };
    let settled = level(most_in_flight(&env.memory), &[burst.granted], &[burst.done], env.clear).is(0);
    newly_used.drive(reader.arrives & !was_valid);
    used.pop.drive(is(State::Settling) & !changing.occupied);

    let new_tag = circuit.concat(&[used.pop.mux(launch.like(0), launch), line]);
    let write = Write { address: index, enable: reader.arrives | used.pop, data: new_tag };
    tag.drive(Memory::written("tags", lines, write).read(read_index, read));
    let changed = port.write.enable.resize(lanes * words).shift_left(match lanes {
        1 => word_of(request.address),
        _ => circuit.concat(&[circuit.constant(lanes.ilog2(), 0), word_of(request.address)]),
    });
    let data = reader.arrives.mux(reader.data, port.write.data.replicate(words));
    let new = Line { data, dirty: (!reader.arrives).replicate(words * lanes) };
    let write = Write {
        address: index,
        enable: reader.arrives.mux(circuit.ones(changed.width()), changed),
        data: new.packed(),
    };
    stored.drive(Memory::written("lines", lines, write).read(read_index, read));

    let moves = [
        (State::Serving, must_leave, State::Judging),
        (State::Judging, !never, State::Evicting),
        (State::Evicting, burst.granted, State::Sending),
        (State::Evicting, !must_write, State::Settling),
        (State::Sending, writer.taken, State::Settling),
        (State::Settling, !changing.occupied, State::Serving),
        (State::Settling, changing.occupied & settled, State::Fetching),
        (State::Fetching, reader.burst.granted, State::Filling),
        (State::Filling, reader.arrives, State::Rereading),
        (State::Rereading, !never, State::Reloading),
        (State::Reloading, !never, State::Serving),
    ];
    let next = moves
        .iter()
        .fold(state, |next, &(from, when, to)| (is(from) & when).mux(state.like(to as u128), next));
    state.latch(next, !never, env.clear).named("state");

    idle.drive(is(State::Serving) & !used.not_empty & settled);
    answering.drive(!shared | idle);
    named!(launch, hit, serve, settled, must_write, must_leave, index, line, shared, idle, held.dirty);
    reader.name_signals("read");
    writer.name_signals("write");
    Atomics { reader, writer, idle: idle & !is_busy, lease }
}
