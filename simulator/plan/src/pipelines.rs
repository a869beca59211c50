//! A pipeline is evaluated once for each token, in *stages*: each step as soon as its last input is
//! there. What a later time needs of a stage waits in a ring that the clock indexes.

use std::collections::BTreeMap;

use gatecl_netlist::{Op, Pipeline, Source};

use crate::graph::Graph;
use crate::layout::{Allocator, Column};
use crate::lower::{Effects, Lowering};
use crate::{Slot, Value};

pub(crate) struct PipelineLayout {
    /// Bit `t` of these words together says whether there is a token at time `t + 1`.
    tokens: Vec<Slot>,
    /// The time at which each step is evaluated; none if it is the same for every token.
    stages: Vec<Option<u32>>,
    /// The ring of each step that outlives its stage, and its length.
    rings: Vec<Option<(Column, u32)>>,
}

impl PipelineLayout {
    pub fn of(pipeline: &Pipeline, next: &mut Allocator) -> PipelineLayout {
        let mut stages: Vec<Option<u32>> = Vec::new();
        let mut uses: Vec<_> = pipeline.taps.iter().filter_map(|tap| Some((tap.step?, tap.time))).collect();
        for step in &pipeline.steps {
            stages.push(match &step.source {
                Source::Input(_) => Some(step.start),
                Source::Steady(_) => None,
                Source::Op(_, operands) => {
                    let stage = operands.iter().filter_map(|&it| stages[it as usize]).max();
                    uses.extend(operands.iter().filter_map(|&it| Some((it, stage?))));
                    stage
                }
            });
        }
        let times = stages.iter().flatten().chain(pipeline.taps.iter().map(|tap| &tap.time));
        let depth = times.copied().max().unwrap_or(0);
        // A stage has one ring, with the longest wait and the steps that wait.
        let mut waiting = BTreeMap::<u32, (u32, Vec<u32>)>::new();
        let mut waits = vec![false; stages.len()];
        for (step, time) in uses {
            if let Some(stage) = stages[step as usize].filter(|&stage| stage < time) {
                let (longest, steps) = waiting.entry(stage).or_default();
                *longest = (time - stage).max(*longest);
                steps.extend((!std::mem::replace(&mut waits[step as usize], true)).then_some(step));
            }
        }
        let tokens = (0..depth).step_by(64).map(|low| next.one((depth - low).min(64))).collect();
        let mut rings = vec![None; stages.len()];
        for (longest, steps) in waiting.into_values() {
            let length = (longest + 1).next_power_of_two();
            let widths: Vec<u32> = steps.iter().map(|&it| pipeline.steps[it as usize].width).collect();
            for (step, column) in steps.into_iter().zip(next.ring(&widths, length as usize)) {
                rings[step as usize] = Some((column, length));
            }
        }
        PipelineLayout { tokens, stages, rings }
    }

    pub fn stage(&self, step: u32) -> Option<u32> {
        self.stages[step as usize]
    }

    /// Whether there is a token at `time`, from 1.
    pub fn token(&self, graph: &mut Graph, time: u32) -> Value {
        let word = graph.read(self.tokens[(time - 1) as usize / 64]);
        graph.slice(word, (time - 1) % 64, 1)
    }

    /// The step's result for the token at `time`, if that comes from its ring.
    pub fn recall(&self, graph: &mut Graph, clock: Slot, step: u32, time: Option<u32>) -> Option<Value> {
        let waited = time?.checked_sub(self.stage(step)?).filter(|&cycles| cycles > 0)?;
        let (ring, length) = self.rings[step as usize]?;
        let index = ring_index(graph, clock, waited, length);
        Some(graph.load(ring.width, ring.place(index)))
    }
}

fn ring_index(graph: &mut Graph, clock: Slot, ago: u32, length: u32) -> Value {
    let now = graph.read(clock);
    let then = if ago == 0 { now } else { graph.with_constant(Op::Sub, now, ago.into()) };
    graph.with_constant(Op::And, then, u64::from(length) - 1)
}

impl Lowering<'_> {
    pub(crate) fn advance_pipeline(&mut self, index: usize, effects: &mut Effects) {
        let (pipeline, layout) = (&self.netlist.pipelines[index], &self.layout.pipelines[index]);
        let [enter, clear] = [pipeline.enter, pipeline.clear].map(|net| self.net(net));
        let mut entries = BTreeMap::<u32, Vec<_>>::new();
        for (step, (ring, stage)) in layout.rings.iter().zip(&layout.stages).enumerate() {
            let (&Some((ring, length)), &Some(stage)) = (ring, stage) else { continue };
            let place = ring.place(ring_index(&mut self.graph, self.layout.clock, 0, length));
            entries.entry(stage).or_default().push((place, self.step(index, step as u32)));
        }
        for (stage, entry) in entries {
            let token = if stage == 0 { enter } else { layout.token(&mut self.graph, stage) };
            self.store_entry(token, entry, effects);
        }
        let graph = &mut self.graph;
        let mut carry = enter;
        for &slot in &layout.tokens {
            let (word, entering) = (graph.read(slot), graph.resize(carry, slot.width));
            let moved = graph.with_constant(Op::Shl, word, 1);
            effects.store(graph.constant(1, 1), slot.place(None), graph.or(moved, entering));
            effects.overrule(clear, slot.place(None), graph.constant(slot.width, 0));
            carry = graph.slice(word, slot.width - 1, 1);
        }
    }
}
