//! Builds the units and memories that the lanes' accesses need, as planned.

use std::collections::{BTreeMap, BTreeSet};

use gatecl_netlist::{Bits, Signal};

use super::controller::Activity;
use super::{Context, Joints};
use crate::bits::index_bits;
use crate::graph::Access;
use crate::memory::{Invalidation, Server};
use crate::objects::Storage;
use crate::units::parts::{Memory, Write};
use crate::units::port::Port;
use crate::units::{Site, atomics, channel, loader, storer};

/// A load that more stores to one buffer could make stale watches all of them, through one shared signal.
const MOST_WATCHED: usize = 32;

/// A load from a copy of its own, or an exchange with a memory of its own.
pub struct Read<'c> {
    pub name: String,
    pub index: usize,
    pub address: Signal<'c>,
    pub enable: Signal<'c>,
    pub data: Signal<'c>,
    pub written: Option<Signal<'c>>,
}

impl Read<'_> {
    /// Names its wires as ports of the current instance.
    pub fn name_signals(&self, prefix: &str) {
        let wires = [("address", self.address), ("enable", self.enable), ("data", self.data)];
        for (name, wire) in wires.into_iter().chain(self.written.map(|it| ("written", it))) {
            wire.named(&format!("{prefix}{name}"));
        }
    }
}

/// One lane's accesses, each with its index.
#[derive(Default)]
pub struct Needs<'c> {
    pub sites: Vec<(usize, Site<'c>)>,
    pub reads: Vec<Read<'c>>,
}

pub fn build<'c>(
    context: &Context<'_, 'c>,
    lanes: Vec<Needs<'c>>,
    joints: &Joints<'c>,
    activity: &mut Activity<'c>,
) {
    let (circuit, flow, env) = (context.circuit, context.flow, &context.env);
    let sites = || lanes.iter().flat_map(|lane| &lane.sites);
    // For each access, that the memory acknowledges a write of it from any lane, or its channel moves.
    let mut written = vec![circuit.bit(false); flow.graph.accesses.len()];

    for (object, end) in flow.subject.objects.iter().enumerate().filter_map(|(id, it)| Some((id, it.end()?)))
    {
        let mut own: Vec<_> = sites().filter(|it| it.1.access.object == object).cloned().collect();
        own.sort_by_key(|it| it.0);
        let (indices, own): (Vec<usize>, Vec<Site>) = own.into_iter().unzip();
        let _inside =
            circuit.instance("channel_port", &format!("{}_port", flow.subject.objects[object].name));
        let served = channel::serve(joints.channels[end.channel][usize::from(end.receives)], &own, env.clear);
        indices.iter().for_each(|&index| written[index] = served);
        activity.moves.push(served);
    }
    let (indices, shared): (Vec<usize>, Vec<Site>) =
        sites().filter(|it| flow.plan.servers[it.0] == Server::Atomics).cloned().unzip();
    if let Some(word) = shared.first().and_then(|site| flow.words.of(site.access.object)) {
        let overlaps = circuit.any(shared.iter().map(|site| context.overlaps(site.access.object)))
            | circuit.bit(flow.shares_memory());
        let unit = atomics::build(env, &shared, word, flow.plan.atomic_lines, overlaps);
        indices.iter().for_each(|&index| written[index] = unit.writer.burst.done);
        activity.readers.push(unit.reader);
        activity.moves.push(unit.lease.wanted);
        activity.lease = Some(unit.lease);
        activity.writers.push(unit.writer);
        activity.drained.push(unit.idle);
    }
    for (index, site) in sites().filter(|it| flow.plan.servers[it.0] == Server::Storer) {
        let unit = storer::build(env, site, context.holds(&flow.hazards.acknowledged[*index]));
        written[*index] = written[*index] | unit.writer.burst.done;
        activity.writers.push(unit.writer);
        activity.drained.push(unit.idle);
    }
    let mut any_write = BTreeMap::new();
    for (access, &done) in flow.graph.accesses.iter().zip(&written).filter(|it| it.0.writes()) {
        any_write.entry(access.object).and_modify(|any| *any = *any | done).or_insert(done);
    }
    let stale = |Invalidation { by, when }: &Invalidation| {
        context.holds(when)
            & match by.len() {
                ..=MOST_WATCHED => circuit.any(by.iter().map(|&index| written[index])),
                _ => any_write[&flow.graph.accesses[by[0]].object],
            }
    };
    for (index, site) in sites() {
        if let Server::Loader(cache) = flow.plan.servers[*index] {
            let stale = circuit.any(flow.hazards.invalidations[*index].iter().map(stale));
            activity.readers.push(loader::build(env, site, cache, stale));
        }
    }
    let on_chips = flow.graph.accesses.iter().filter(|it| !flow.subject.objects[it.object].is_buffer());
    let memories: BTreeSet<_> = on_chips.map(|it| (it.object, it.bank)).collect();
    for (lane, needs) in lanes.iter().enumerate() {
        memories.iter().for_each(|&(object, bank)| on_chip(context, lane, needs, object, bank));
    }
}

fn on_chip<'c>(context: &Context<'_, 'c>, lane: usize, needs: &Needs<'c>, object: usize, bank: u32) {
    let (circuit, flow, clear) = (context.circuit, context.flow, context.env.clear);
    let Some(word) = flow.words.of(object) else { return };
    let info = &flow.subject.objects[object];
    let initial: Vec<Bits> = match info.storage {
        Storage::Rom(contents) => contents.chunks(word as usize).map(Bits::from_le_bytes).collect(),
        _ => Vec::new(),
    };
    let suffix = if flow.words.banks(object) > 1 { format!("_bank{bank}") } else { String::new() };
    let _lane = circuit.reopen(&format!("lane{lane}"));
    let _inside = circuit.instance("memory", &format!("{}{suffix}", info.name.replace('.', "_")));
    let is_here = |access: &Access| (access.object, access.bank) == (object, bank);
    let mut memory = Memory {
        name: "words",
        width: word * 8,
        depth: flow.words.depth(object, flow.subject),
        initial: &initial,
        write: None,
    };

    let sites: Vec<Site> =
        needs.sites.iter().map(|it| &it.1).filter(|site| is_here(&site.access)).cloned().collect();
    if !sites.is_empty() {
        let (always, read) = (circuit.bit(true), circuit.wire(word * 8));
        let port = Port::new(&sites, word, always, clear);
        let write = port.finish(port.starts.delayed(clear), read, always);
        memory.write = sites.iter().any(|site| site.access.writes()).then_some(write);
        read.drive(if port.reads() { memory.read(port.starting_address, port.starts) } else { read.like(0) });
    }
    for read in needs.reads.iter().filter(|read| is_here(&flow.graph.accesses[read.index])) {
        let write = read
            .written
            .map(|data| Write { address: read.address, enable: read.enable, data })
            .or(memory.write);
        let name = format!("{}_copy", read.name);
        read.name_signals(&format!("{}_", read.name));
        let (mut copy, mut address) = (Memory { name: &name, write, ..memory }, read.address);
        if let Some(window) = flow.plan.windows.get(&read.index) {
            let [start, end] = [window.start, window.end].map(|it| initial.len().min(it as usize));
            (copy.depth, copy.initial) = (window.len() as u32, &initial[start..end]);
            address = address.resize(index_bits(copy.depth));
        }
        read.data.drive(copy.read(address, read.enable));
    }
}
