//! Replaces outputs of primitives that are constant, or equal to another net, by logic.

use std::hash::Hash;

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use super::rewrite::{Expressions, Rewritten, rewrite};
use crate::{Bits, Driver, Net, Netlist, Node, Op, Pipeline, Source, Step};

struct Nets<'a> {
    nodes: &'a mut Vec<Node>,
    changed: bool,
}

impl Nets<'_> {
    fn constant(&self, net: Net) -> Option<&Bits> {
        self.nodes[net.index()].driver.constant()
    }

    /// Drives `net` by `driver` if there is one, or else by an earlier net with the same key.
    /// Says whether its primitive must still drive it.
    fn keep<K: Eq + Hash>(
        &mut self,
        net: Net,
        driver: Option<Driver>,
        seen: &mut FxHashMap<K, Net>,
        key: K,
    ) -> bool {
        let twin = || Some(*seen.entry(key).or_insert(net)).filter(|&first| first != net).map(Driver::Wire);
        let Some(driver) = driver.or_else(twin) else { return true };
        self.nodes[net.index()].driver = driver;
        self.changed = true;
        false
    }
}

fn known(bits: &Bits) -> Driver {
    Driver::Op(Op::Const(bits.clone()), SmallVec::new())
}

/// Says whether any net has a new driver.
pub(super) fn fold(netlist: &mut Netlist) -> bool {
    let mut nets = Nets { nodes: &mut netlist.nets, changed: false };
    let mut seen = FxHashMap::default();
    netlist.registers.retain(|it| {
        let stuck = it.next == it.value
            || nets.constant(it.next) == Some(&it.initial)
            || nets.constant(it.enable).is_some_and(Bits::is_zero);
        let key = (it.next, it.enable, it.reset, it.initial.clone(), nets.nodes[it.value.index()].instance);
        nets.keep(it.value, stuck.then(|| known(&it.initial)), &mut seen, key)
    });
    for fifo in &mut netlist.fifos {
        let mut seen = FxHashMap::default();
        fifo.fields.retain(|it| nets.keep(it.head, nets.constant(it.input).map(known), &mut seen, it.input));
    }
    for pipeline in &mut netlist.pipelines {
        fold_steps(pipeline, &nets);
        let Pipeline { enter, steps, taps, .. } = pipeline;
        let mut seen = FxHashMap::default();
        taps.retain(|tap| {
            let driver = match tap.step.map(|step| &steps[step as usize]) {
                None if tap.time == 0 => Some(Driver::Wire(*enter)),
                Some(Step { source: Source::Op(Op::Const(bits), _), .. }) => Some(known(bits)),
                Some(&Step { source: Source::Steady(net), latency: 0, .. }) => Some(Driver::Wire(net)),
                Some(&Step { source: Source::Input(net), start, .. }) if start == tap.time => {
                    Some(Driver::Wire(net))
                }
                _ => None,
            };
            nets.keep(tap.net, driver, &mut seen, (tap.time, tap.step))
        });
    }
    nets.changed
}

impl Expressions for Vec<Step> {
    type Id = u32;

    fn width(&self, step: u32) -> u32 {
        self[step as usize].width
    }

    fn op(&self, step: u32) -> Option<(&Op, &[u32])> {
        match &self[step as usize].source {
            Source::Op(op, operands) => Some((op, operands)),
            _ => None,
        }
    }
}

fn fold_steps(pipeline: &mut Pipeline, nets: &Nets<'_>) {
    let mut renamed: Vec<u32> = Vec::with_capacity(pipeline.steps.len());
    let mut shared = FxHashMap::default();
    for mut step in std::mem::take(&mut pipeline.steps) {
        step.source = match step.source {
            Source::Input(net) | Source::Steady(net) => match nets.constant(net) {
                Some(bits) => Source::Op(Op::Const(bits.clone()), SmallVec::new()),
                None => step.source,
            },
            Source::Op(op, operands) => {
                let operands = operands.iter().map(|&it| renamed[it as usize]).collect();
                match rewrite(&pipeline.steps, op, step.width, operands) {
                    Rewritten::Op(op, operands) => Source::Op(op, operands),
                    Rewritten::Same(same) => {
                        renamed.push(same);
                        continue;
                    }
                }
            }
        };
        if let Source::Op(Op::Const(_), _) = step.source {
            (step.start, step.latency) = (0, 0);
        }
        renamed.push(*shared.entry(step).or_insert_with_key(|step| {
            pipeline.steps.push(step.clone());
            pipeline.steps.len() as u32 - 1
        }));
    }
    pipeline.taps.iter_mut().for_each(|tap| tap.step = tap.step.map(|step| renamed[step as usize]));
    for (step, name) in std::mem::take(&mut pipeline.names) {
        pipeline.name_step(renamed[step as usize], &name);
    }
}
