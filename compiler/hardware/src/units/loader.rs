//! A load from the bus, with a cache of its own that never blocks.
//!
//! A request that misses takes the next line of a ring and asks for it at once. Later requests
//! count that line as there, and wait behind the first in one queue. So as many misses are in flight
//! as the queue holds, and answers keep their order.

use gatecl_netlist::{Signal, named};

use super::bus::{Burst, Reader};
use super::parts::{Memory, Step, Write, counter, flag, hashed, level};
use super::pieces::{Pieces, grain, overhang};
use super::{Environment, Site};
use crate::bits::index_bits;
use crate::graph::Cache;

/// Tags hold the number of lines taken before theirs, and that count must not wrap. With a line's address they
/// fill a block RAM's word.
const SERIAL_BITS: u32 = 46;
/// A tag is read this many requests before it is judged.
const LOOKUPS_IN_FLIGHT: u32 = 2;

/// `stale` drops all that the cache holds.
pub fn build<'c>(env: &Environment<'c>, site: &Site<'c>, cache: Cache, stale: Signal<'c>) -> Reader<'c> {
    let (circuit, access) = (env.circuit, &site.access);
    let _inside = circuit.instance("loader", &site.name);
    site.name_signals("");
    let (beat_bits, line_bits) = (env.memory.beat_bytes().ilog2(), cache.beats_in_line.ilog2());
    let line_of = |beat: Signal<'c>| beat.above(line_bits);
    let stride = if overhang(access) > 0 { grain(access) } else { access.align };

    // The requests of a row of lanes are long, and mostly start where the last one ended.
    let mut lookup = Pieces::new(env, site, (access.share.is_some() && !access.volatile).then_some(stale));
    // A line stays for as long as any request that found it can still be waiting.
    let remembered = match cache.tagged {
        _ if access.volatile => 0,
        true => LOOKUPS_IN_FLIGHT,
        false => 1 + u32::from(overhang(access) > 0),
    };
    let most_misses =
        if cache.tagged { site.depth.min(cache.lines / 2).min(64) } else { cache.lines - remembered };
    let (fetch, slot_bits) = (circuit.wire(1), cache.lines.ilog2());
    let next_slot = counter(slot_bits, fetch, env.clear);
    let (mut hit, mut slot) = (circuit.bit(false), next_slot);
    if cache.tagged {
        let reading = lookup.registered("reading_tag", env.clear);
        let judging = reading.registered("judging_tag", env.clear);
        let laps = Laps::new(env, next_slot, fetch, stale);
        let data = circuit.concat(&[next_slot, laps.count, line_of(judging.beat)]);
        let write = Write { address: hashed(line_of(judging.beat), slot_bits), enable: fetch, data };
        let tag = Memory::written("tags", cache.lines, write)
            .read(hashed(line_of(lookup.beat), slot_bits), lookup.take);
        let is_same_line = tag.above(SERIAL_BITS).equals(line_of(reading.beat)).held(reading.take);
        let serial = tag.resize(SERIAL_BITS).held(reading.take).named("tag_serial");
        hit = is_same_line & laps.is_within(serial, next_slot, cache.lines - most_misses);
        (slot, lookup) = (hit.mux(serial.resize(slot_bits), next_slot), judging);
    } else if overhang(access) > 0 {
        lookup = lookup.registered("piece", env.clear);
    }
    // Where the result starts in the beat and the overhang of the one before.
    let in_beat = lookup.request.address.slice(0, beat_bits).plus(overhang(access).into());
    let position =
        if stride.ilog2() < beat_bits { in_beat.above(stride.ilog2()) } else { circuit.bit(false) };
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
    let entry = [word, !hit, position, lookup.unfinished, lookup.looks_back];
    let waiting = circuit.fifo("waiting", site.depth, lookup.take, &entry, env.clear);
    let [word, missed, position, unfinished, looks_back] = waiting.head[..] else {
        unreachable!("five fields")
    };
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
        let tail = window.above(window.width() - overhang(access) * 8).held(waiting.pop & !looks_back);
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

/// Counts how often the ring has been gone round. A line's *serial* is that count above its slot.
struct Laps<'c> {
    count: Signal<'c>,
    previous: Signal<'c>,
    /// The count rose as the ring closed, and not to make every tag too old at once.
    continues: Signal<'c>,
}

impl<'c> Laps<'c> {
    fn new(env: &Environment<'c>, next_slot: Signal<'c>, fetch: Signal<'c>, stale: Signal<'c>) -> Self {
        let (wraps, forgets) = (fetch & next_slot.is(u128::MAX), env.start | stale);
        let count = counter(SERIAL_BITS - next_slot.width(), wraps | forgets, env.circuit.bit(false));
        let (previous, continues) = (count.held(wraps), flag(wraps, forgets));
        named!(previous, continues);
        Laps { count: count.named("laps"), previous, continues }
    }

    /// Whether at most `age` lines have been taken since the one of this serial. That is less than a lap.
    fn is_within(&self, serial: Signal<'c>, next_slot: Signal<'c>, age: u32) -> Signal<'c> {
        let lap = serial.above(next_slot.width());
        let now = serial.circuit.concat(&[next_slot, self.count.at(0)]);
        let is_recent = lap.equals(self.count) | self.continues & lap.equals(self.previous);
        // Against a round number, only the top bits of the lines in between matter.
        let between = (now + !serial.resize(now.width())).above(age.trailing_zeros());
        is_recent & between.below(between.like((age >> age.trailing_zeros()).into()))
    }
}
