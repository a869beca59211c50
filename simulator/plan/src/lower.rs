//! Expresses every primitive as loads from the state and guarded stores to it.

use std::mem::offset_of;

use gatecl_netlist::{Driver, Net, Netlist, Op, Source};
use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::graph::Graph;
use crate::steady::Steady;
use crate::{Header, Layout, Mode, Place, Slot, Store, Value, Variant};

#[derive(Clone, Copy)]
pub struct Effect {
    pub guard: Value,
    pub store: Store,
}

#[derive(Default)]
pub struct Effects {
    /// Those to one place come in the order in which they must happen.
    pub stores: Vec<Effect>,
    /// Resets and the like, which happen last, and seldom.
    pub overruling: Vec<Effect>,
}

impl Effects {
    /// In the order in which they happen.
    pub fn all(&self) -> impl Iterator<Item = &Effect> {
        self.stores.iter().chain(&self.overruling)
    }

    pub fn store(&mut self, guard: Value, place: Place, value: Value) {
        self.stores.push(Effect { guard, store: Store { place, value, mode: Mode::Whole } });
    }

    pub fn add(&mut self, guard: Value, counter: Slot, value: Value) {
        self.stores
            .push(Effect { guard, store: Store { place: counter.place(None), value, mode: Mode::Add } });
    }

    pub fn overrule(&mut self, guard: Value, place: Place, value: Value) {
        self.overruling.push(Effect { guard, store: Store { place, value, mode: Mode::Whole } });
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Key {
    Net(Net),
    Step(usize, u32),
}

/// A primitive's output that follows other values within the cycle.
#[derive(Clone, Copy)]
enum Follower {
    Same(Key),
    Read { ram: usize, address: Net },
}

pub(crate) struct Lowering<'a> {
    pub netlist: &'a Netlist,
    pub layout: &'a Layout,
    pub graph: Graph,
    known: FxHashMap<Key, Value>,
    followers: FxHashMap<Net, Follower>,
}

pub fn lower(netlist: &Netlist, layout: &Layout, variant: Variant) -> (Graph, Effects, Vec<Steady>) {
    let (graph, known, followers) = Default::default();
    let mut lowering = Lowering { netlist, layout, graph, known, followers };
    let mut effects = Effects::default();
    lowering.bind_sources();
    lowering.drive_outputs(&mut effects);
    (0..netlist.fifos.len()).for_each(|it| lowering.advance_fifo(it, variant.check, &mut effects));
    (0..netlist.pipelines.len()).for_each(|it| lowering.advance_pipeline(it, &mut effects));
    (0..netlist.rams.len()).for_each(|it| lowering.advance_ram(it, &mut effects));
    (0..netlist.registers.len()).for_each(|it| lowering.advance_register(it, &mut effects));
    lowering.instrument(variant, &mut effects);
    let always = lowering.graph.constant(1, 1);
    lowering.count(always, layout.clock, &mut effects);
    let steady = lowering.steady_states(&mut effects);
    (lowering.graph, effects, steady)
}

const ATTENTION: Slot = Slot { offset: offset_of!(Header, attention), width: 64 };

impl Lowering<'_> {
    fn bind_sources(&mut self) {
        let Lowering { netlist, layout, graph, known, followers } = self;
        let mut bind = |net, value| known.insert(Key::Net(net), value);
        for pin in layout.interface.pins.iter().filter(|pin| !pin.is_output) {
            let place = Slot { offset: pin.offset, width: pin.width }.place(None);
            let is_exact = pin.width == 1 && pin.valid.is_none();
            bind(pin.net, if is_exact { graph.load(1, place) } else { graph.load_part(place, 0, pin.width) });
        }
        for (register, &slot) in netlist.registers.iter().zip(&layout.registers) {
            bind(register.value, graph.read(slot));
        }
        for (index, (ram, slots)) in netlist.rams.iter().zip(&layout.rams).enumerate() {
            for (port, &slot) in ram.reads.iter().zip(&slots.read_data) {
                if port.enable.is_some() {
                    bind(port.data, graph.read(slot));
                } else {
                    followers.insert(port.data, Follower::Read { ram: index, address: port.address });
                }
            }
        }
        for (fifo, slots) in netlist.fifos.iter().zip(&layout.fifos) {
            let ([held, popped], none) =
                ([slots.held, slots.popped].map(|it| graph.read(it)), graph.constant(32, 0));
            bind(fifo.not_empty, graph.op(Op::Ult, 1, &[none, held]));
            bind(fifo.full, graph.equals(held, fifo.depth.into()));
            let index = graph.with_constant(Op::And, popped, u64::from(fifo.depth) - 1);
            for (field, slot) in fifo.fields.iter().zip(&slots.fields) {
                bind(field.head, graph.load(slot.width, slot.place(index)));
            }
        }
        for (index, (pipeline, slots)) in netlist.pipelines.iter().zip(&layout.pipelines).enumerate() {
            for tap in &pipeline.taps {
                let stored = match tap.step {
                    None if tap.time == 0 => Err(Key::Net(pipeline.enter)),
                    None => Ok(slots.token(graph, tap.time)),
                    Some(step) => {
                        slots.recall(graph, layout.clock, step, Some(tap.time)).ok_or(Key::Step(index, step))
                    }
                };
                match stored {
                    Ok(value) => _ = bind(tap.net, value),
                    Err(key) => _ = followers.insert(tap.net, Follower::Same(key)),
                }
            }
        }
    }

    pub fn net(&mut self, net: Net) -> Value {
        self.value(Key::Net(net))
    }

    pub fn step(&mut self, pipeline: usize, step: u32) -> Value {
        self.value(Key::Step(pipeline, step))
    }

    /// Without recursion, as a design's logic may be of any depth.
    fn value(&mut self, wanted: Key) -> Value {
        let mut pending = vec![wanted];
        while let Some(&key) = pending.last() {
            if self.known.contains_key(&key) {
                pending.pop();
            } else if let Some(value) = self.define(key, &mut pending) {
                self.known.insert(key, value);
            }
        }
        self.known[&wanted]
    }

    /// Gives the value if its operands are known, and else adds them to `pending`.
    fn define(&mut self, key: Key, pending: &mut Vec<Key>) -> Option<Value> {
        let Lowering { netlist, layout, graph, known, followers } = self;
        let mut need = |key| {
            let value = known.get(&key).copied();
            pending.extend(value.is_none().then_some(key));
            value
        };
        let (op, width, operands): (_, _, SmallVec<[_; 3]>) = match key {
            Key::Net(net) => match (&netlist.nets[net.index()].driver, followers.get(&net)) {
                (Driver::Op(op, operands), _) => {
                    (op, netlist.width(net), operands.iter().map(|&it| need(Key::Net(it))).collect())
                }
                (&Driver::Wire(from), _) => return need(Key::Net(from)),
                (Driver::Outside, Some(&Follower::Same(key))) => return need(key),
                (Driver::Outside, Some(&Follower::Read { ram, address })) => {
                    let address = need(Key::Net(address))?;
                    return Some(self.read_ram(ram, address));
                }
                (Driver::Outside, None) => return Some(graph.constant(netlist.width(net), 0)),
            },
            Key::Step(pipeline, index) => {
                let (step, slots) =
                    (&netlist.pipelines[pipeline].steps[index as usize], &layout.pipelines[pipeline]);
                match &step.source {
                    &Source::Input(net) | &Source::Steady(net) => return need(Key::Net(net)),
                    Source::Op(op, operands) => {
                        let operand = |&it: &u32| {
                            let recalled = slots.recall(graph, layout.clock, it, slots.stage(index));
                            recalled.or_else(|| need(Key::Step(pipeline, it)))
                        };
                        (op, step.width, operands.iter().map(operand).collect())
                    }
                }
            }
        };
        let operands: SmallVec<[Value; 3]> = operands.into_iter().collect::<Option<_>>()?;
        Some(graph.op(op.clone(), width, &operands))
    }

    fn drive_outputs(&mut self, effects: &mut Effects) {
        let (always, mut attention) = (self.graph.constant(1, 1), self.graph.constant(1, 0));
        for pin in self.layout.interface.pins.iter().filter(|pin| pin.is_output) {
            let (guard, value) = (pin.valid.map_or(always, |valid| self.net(valid)), self.net(pin.net));
            // The bus loads whole words, which the CPU cannot forward from a narrower store.
            let word = self.graph.resize(value, pin.width.max(64));
            effects.store(guard, Slot { offset: pin.offset, width: pin.width }.place(None), word);
            if pin.is_valid {
                attention = self.graph.or(attention, value);
            }
        }
        effects.store(always, ATTENTION.place(None), self.graph.resize(attention, 64));
    }

    fn count(&mut self, guard: Value, counter: Slot, effects: &mut Effects) {
        effects.add(guard, counter, self.graph.constant(counter.width, 1));
    }

    fn store_lanes(
        &mut self,
        guard: Value,
        enable: Value,
        place: Place,
        value: Value,
        effects: &mut Effects,
    ) {
        let mode = if self.graph.width(enable) > 1 { Mode::Lanes(enable) } else { Mode::Whole };
        let enabled = self.graph.may_be_set(enable);
        let guard = self.graph.and(guard, enabled);
        effects.stores.push(Effect { guard, store: Store { place, value, mode } });
    }

    /// Stores an entry of a ring, with the lanes among its parts as vectors.
    pub fn store_entry(&mut self, guard: Value, mut parts: Vec<(Place, Value)>, effects: &mut Effects) {
        parts.sort_by_key(|it| it.0.offset);
        let (places, values): (Vec<Place>, Vec<Value>) = parts.into_iter().unzip();
        for run in self.graph.runs(&values) {
            let value = if run.len() > 1 { self.graph.pack(&values[run.clone()]) } else { values[run.start] };
            effects.store(guard, places[run.start], value);
        }
    }

    fn advance_register(&mut self, index: usize, effects: &mut Effects) {
        let (register, slot) = (&self.netlist.registers[index], self.layout.registers[index]);
        let [value, mut next, enable, reset] =
            [register.value, register.next, register.enable, register.reset].map(|net| self.net(net));
        let mut guard = self.graph.constant(1, 1);
        // A choice of the register's own value is an enable.
        while let Some((Op::Mux, &[select, then, otherwise])) = self.graph.as_op(next) {
            let changes;
            (changes, next) = match (then == value, otherwise == value) {
                (_, true) => (select, then),
                (true, _) => (self.graph.not(select), otherwise),
                _ => break,
            };
            guard = self.graph.and(guard, changes);
        }
        match self.graph.steps_from(value, next).filter(|_| self.graph.width(enable) == 1) {
            Some(steps) => {
                let guard = self.graph.and(guard, enable);
                steps
                    .into_iter()
                    .for_each(|(when, step)| effects.add(self.graph.and(guard, when), slot, step));
            }
            None => self.store_lanes(guard, enable, slot.place(None), next, effects),
        }
        let initial = self.graph.bits(slot.width, register.initial.clone());
        // Most causes of a reset are shared with other registers.
        let causes = match self.graph.as_op(reset) {
            Some((Op::Or, causes)) => causes,
            _ => &[reset],
        };
        causes.iter().for_each(|&cause| effects.overrule(cause, slot.place(None), initial));
    }

    fn address_bits(&self, ram: usize) -> u32 {
        u64::from(self.netlist.rams[ram].depth).next_power_of_two().ilog2().max(1)
    }

    fn ram_place(&mut self, ram: usize, address: Value) -> Place {
        let index = self.graph.resize(address, self.address_bits(ram).min(self.graph.width(address)));
        self.layout.rams[ram].words.place(Some(index))
    }

    fn read_ram(&mut self, ram: usize, address: Value) -> Value {
        let place = self.ram_place(ram, address);
        self.graph.load(self.netlist.rams[ram].width, place)
    }

    fn advance_ram(&mut self, index: usize, effects: &mut Effects) {
        let ram = &self.netlist.rams[index];
        for (port, slot) in ram.reads.iter().zip(&self.layout.rams[index].read_data) {
            let Some(enable) = port.enable else { continue };
            let [enable, address] = [enable, port.address].map(|net| self.net(net));
            effects.store(enable, slot.place(None), self.read_ram(index, address));
        }
        for port in &ram.writes {
            let [enable, address, data] = [port.enable, port.address, port.data].map(|net| self.net(net));
            let bits = self.address_bits(index);
            let inside = match self.graph.width(address).saturating_sub(bits) {
                0 => self.graph.constant(1, 1),
                spare => {
                    let high = self.graph.slice(address, bits, spare);
                    self.graph.equals(high, 0)
                }
            };
            let place = self.ram_place(index, address);
            self.store_lanes(inside, enable, place, data, effects);
        }
    }

    fn advance_fifo(&mut self, index: usize, check: bool, effects: &mut Effects) {
        let (fifo, slots) = (&self.netlist.fifos[index], &self.layout.fifos[index]);
        let [push, pop, clear, not_empty, full] =
            [fifo.push, fifo.pop, fifo.clear, fifo.not_empty, fifo.full].map(|net| self.net(net));
        let pushed = self.graph.read(slots.pushed);
        let tail = self.graph.with_constant(Op::And, pushed, u64::from(fifo.depth) - 1);
        let entry = fifo
            .fields
            .iter()
            .zip(&slots.fields)
            .map(|(field, column)| (column.place(tail), self.net(field.input)));
        let entry = entry.collect();
        self.store_entry(push, entry, effects);
        if !fifo.fields.is_empty() {
            self.count(push, slots.pushed, effects);
            self.count(pop, slots.popped, effects);
        }
        self.count(push, slots.held, effects);
        effects.add(pop, slots.held, self.graph.constant(32, u32::MAX.into()));
        for counter in [slots.held, slots.pushed, slots.popped] {
            effects.overrule(clear, counter.place(None), self.graph.constant(32, 0));
        }
        if check {
            let graph = &mut self.graph;
            let (empty, in_use) = (graph.not(not_empty), graph.not(clear));
            for (code, (action, state)) in (2 + 2 * index as u64..).zip([(push, full), (pop, empty)]) {
                let fault = graph.and(action, state);
                effects.overrule(graph.and(fault, in_use), ATTENTION.place(None), graph.constant(64, code));
            }
        }
    }

    fn instrument(&mut self, variant: Variant, effects: &mut Effects) {
        let (layout, always) = (self.layout, self.graph.constant(1, 1));
        for (index, probe) in self.netlist.probes.iter().enumerate() {
            let nets = [probe.busy].into_iter().chain(probe.waits.iter().map(|wait| wait.1));
            for ((net, &counter), shown) in
                nets.zip(&layout.counters[index]).zip(&layout.observed_probes[index])
            {
                if variant.profile {
                    let holds = self.net(net);
                    self.count(holds, counter, effects);
                }
                if variant.observe {
                    effects.store(always, shown.shown_place(), self.net(net));
                }
            }
        }
        for (slot, name) in layout.observed.iter().filter(|_| variant.observe) {
            effects.store(always, slot.shown_place(), self.net(name.net));
        }
    }
}

/// The fault that an [`attention`](Header::attention) of 2 or more stands for.
pub fn fifo_fault(netlist: &Netlist, attention: u64) -> String {
    let fifo = &netlist.fifos[(attention as usize - 2) / 2];
    let name = [netlist.path(netlist.owner(fifo.not_empty)), vec![&fifo.name]].concat().join(".");
    let fault = ["overflows: it is pushed while full", "underflows: it is popped while empty"];
    format!("the FIFO `{name}` {}", fault[attention as usize % 2])
}
