//! A load from the bus, with a cache of its own that never blocks.
//!
//! A request that misses takes the next line of a ring and asks for it at once. Later requests
//! count that line as there, and wait behind the first in one queue. So as many misses are in flight
//! as the queue holds, and answers keep their order.

use gatecl_netlist::{Signal, named};

use super::bus::{Burst, Reader};
use super::parts::{Memory, Step, Write, counter, hashed, level};
use super::{Environment, Pieces, Site, grain, overhang};
use crate::bits::index_bits;
use crate::graph::Cache;

/// Tags hold the number of lines taken before theirs, and that count must not wrap.
const SERIAL_BITS: u32 = 48;

/// A piece of a request, on its way to being looked up.
#[derive(Clone, Copy)]
struct Lookup<'c> {
    valid: Signal<'c>,
    beat: Signal<'c>,
    /// Where the result starts in the beat and the overhang of the one before.
    position: Signal<'c>,
    unfinished: Signal<'c>,
    take: Signal<'c>,
}

/// `stale` drops all that the cache holds.
pub fn build<'c>(env: &Environment<'c>, site: &Site<'c>, cache: Cache, stale: Signal<'c>) -> Reader<'c> {
    let (circuit, access) = (env.circuit, &site.access);
    let _inside = circuit.instance("loader", &site.name);
    site.name_signals("");
    let (beat_bits, line_bits) = (env.memory.beat_bytes().ilog2(), cache.beats_in_line.ilog2());
    let line_of = |beat: Signal<'c>| beat.above(line_bits);
    let stride = if overhang(access) > 0 { grain(access) } else { access.align };

    let pieces = Pieces::new(env, site);
    let in_beat = pieces.requests.oldest.address.slice(0, beat_bits).plus(overhang(access).into());
    let position =
        if stride.ilog2() < beat_bits { in_beat.above(stride.ilog2()) } else { circuit.bit(false) };
    let Pieces { beat, unfinished, take, .. } = pieces;
    let mut lookup = Lookup { valid: pieces.requests.not_empty, beat, position, unfinished, take };

    // A line stays for as long as any request that found it can still be waiting.
    let remembered = if access.volatile { 0 } else { 1 + u32::from(overhang(access) > 0) };
    let most_misses =
        if cache.tagged { site.depth.min(cache.lines / 2).min(64) } else { cache.lines - remembered };
    let (fetch, slot_bits) = (circuit.wire(1), cache.lines.ilog2());
    let (mut hit, mut slot) = (circuit.bit(false), circuit.wire(slot_bits));
    let next_slot = slot;
    if cache.tagged {
        let step = Step::new("lookup", env.clear);
        step.enter.drive(lookup.valid & step.open);
        lookup.take.drive(step.enter);
        let [beat, position, unfinished] = [beat, position, unfinished].map(|it| it.held(step.enter));
        let serial = serial(env, cache.lines, fetch, stale);
        let data = circuit.concat(&[serial, line_of(beat)]);
        let write = Write { address: hashed(line_of(beat), slot_bits), enable: fetch, data };
        let tag = Memory::written("tags", cache.lines, write)
            .read(hashed(line_of(lookup.beat), slot_bits), step.enter);
        let age = serial - tag.slice(0, SERIAL_BITS);
        hit = tag.above(SERIAL_BITS).equals(line_of(beat))
            & age.below(age.like((cache.lines - most_misses + 1).into()));
        next_slot.drive(serial.resize(slot_bits));
        slot = hit.mux(tag.resize(slot_bits), next_slot);
        lookup = Lookup { valid: step.occupied, beat, position, unfinished, take: step.leave };
    } else {
        next_slot.drive(counter(slot_bits, fetch, env.clear));
    }
    // The latest lines are in registers: a stream needs no more, and a tag is written too late for them.
    let line = line_of(lookup.beat);
    let (mut known, mut latest) = (circuit.bit(true), line);
    for age in 1..=remembered {
        (known, latest) = (circuit.wire(1).latch(known, fetch, env.clear | stale), latest.held(fetch));
        named!(known, latest);
        let found = known & latest.equals(line);
        (hit, slot) = (hit | found, found.mux(next_slot - next_slot.like(age.into()), slot));
    }

    let wanted =
        circuit.fifo("misses", most_misses.next_power_of_two().clamp(2, 16), fetch, &[line], env.clear);
    let word = match line_bits {
        0 => slot,
        _ => circuit.concat(&[lookup.beat.slice(0, line_bits), slot]),
    };
    let entry = [word, !hit, lookup.position, lookup.unfinished];
    let waiting = circuit.fifo("waiting", site.depth, lookup.take, &entry, env.clear);
    let [word, missed, position, unfinished] = waiting.head[..] else { unreachable!("four fields") };
    let miss_served = waiting.pop & missed;
    let misses = level(most_misses, &[fetch], &[miss_served], env.clear);
    lookup.take.drive(lookup.valid & !waiting.full & (hit | !misses.is(most_misses.into()) & !wanted.full));
    fetch.drive(lookup.take & !hit);

    let first_beat = match line_bits {
        0 => wanted.head[0],
        _ => circuit.concat(&[circuit.constant(line_bits, 0), wanted.head[0]]),
    };
    let length = circuit.constant(index_bits(cache.beats_in_line), (cache.beats_in_line - 1).into());
    let reader = Reader::new(Burst::new(wanted.not_empty, first_beat, length), &env.memory);
    wanted.pop.drive(reader.burst.granted);
    let filled = counter(slot_bits + line_bits, reader.arrives, env.clear);
    let arrived = level(most_misses, &[reader.burst.done], &[miss_served], env.clear);

    let (reading, answer) = (Step::new("reading", env.clear), Step::new("answer", env.clear));
    waiting.pop.drive(waiting.not_empty & reading.open & !(missed & arrived.is(0)));
    reading.enter.drive(waiting.pop);
    let write = Write { address: filled, enable: reader.arrives, data: reader.data };
    let mut window = Memory::written("lines", cache.lines << line_bits, write).read(word, waiting.pop);
    let unfinished = if overhang(access) > 0 { unfinished.held(waiting.pop) } else { circuit.bit(false) };
    if overhang(access) > 0 {
        let tail = window.above(window.width() - overhang(access) * 8).held(reading.occupied & unfinished);
        window = circuit.concat(&[tail, window]);
    }
    reading.leave.drive(answer.open);
    answer.enter.drive(reading.occupied & !unfinished & answer.open);
    answer.leave.drive(site.taken);
    site.answered.drive(answer.occupied);
    let result = window.extract(position.held(waiting.pop), stride * 8, access.bytes * 8);
    site.result.expect("a load has a result").drive(result.held(answer.enter));
    named!(stale, fetch, hit, line, slot, next_slot, filled, arrived, miss_served, missed, position, word);
    misses.named("misses_in_flight");
    reader.name_signals("read");
    reader
}

/// Counts the lines taken. Skipping a whole ring's worth makes every tag too old at once.
fn serial<'c>(env: &Environment<'c>, lines: u32, fetch: Signal<'c>, stale: Signal<'c>) -> Signal<'c> {
    let (circuit, slot_bits) = (env.circuit, lines.ilog2());
    let slot = counter(slot_bits, fetch, env.clear);
    let wraps = fetch & slot.is((lines - 1).into());
    let laps = circuit.wire(SERIAL_BITS - slot_bits);
    let skip = env.start | stale;
    laps.latch(laps + circuit.concat(&[wraps, skip]).resize(laps.width()), wraps | skip, circuit.bit(false));
    named!(laps);
    circuit.concat(&[slot, laps]).named("serial")
}
