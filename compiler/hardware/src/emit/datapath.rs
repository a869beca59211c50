//! Nodes as the steps of one pipeline.

use std::collections::BTreeMap;

use gatecl_netlist::{Op, Pipeline, Signal, Source, Step, Tap};
use rustc_hash::FxHashMap;

use super::Context;
use super::operators::Operators;
use crate::graph::NodeId;
use crate::schedule::Role;

pub struct Datapath<'d, 'a, 'c> {
    context: &'d Context<'a, 'c>,
    /// What a token carries when it enters.
    fields: &'d BTreeMap<NodeId, Signal<'c>>,
    pipeline: Pipeline,
    steps: FxHashMap<NodeId, u32>,
    /// Wiring is made again at each time, so that only its narrower operands are delayed.
    wiring: FxHashMap<(NodeId, u32), u32>,
}

impl<'d, 'a, 'c> Datapath<'d, 'a, 'c> {
    pub fn new(
        context: &'d Context<'a, 'c>,
        interval: u32,
        enter: Signal<'c>,
        fields: &'d BTreeMap<NodeId, Signal<'c>>,
    ) -> Self {
        let pipeline = Pipeline { interval, ..Pipeline::new("datapath", enter.net, context.env.clear.net) };
        Datapath { context, fields, pipeline, steps: FxHashMap::default(), wiring: FxHashMap::default() }
    }

    pub fn finish(self) {
        self.context.circuit.netlist().pipelines.push(self.pipeline);
    }

    fn push(&mut self, source: Source, width: u32, start: u32, latency: u32) -> u32 {
        self.pipeline.steps.push(Step { source, width, start, latency });
        self.pipeline.steps.len() as u32 - 1
    }

    fn operator(&mut self, id: NodeId, start: u32, latency: u32) -> u32 {
        let graph = self.context.graph;
        let (op, args) = graph.as_op(id).expect("an operator");
        let operands = args.iter().map(|&arg| self.step(arg, start)).collect();
        self.push(Source::Op(op.clone(), operands), graph.width(id), start, latency)
    }

    /// The step that has the node's value by `time`.
    fn step(&mut self, id: NodeId, time: u32) -> u32 {
        if let Some(&step) = self.steps.get(&id).or(self.wiring.get(&(id, time))) {
            return step;
        }
        let source = match self.context.schedule.flow.role(id) {
            Role::Wiring => {
                let step = self.operator(id, time, 0);
                return *self.wiring.entry((id, time)).or_insert(step);
            }
            Role::Uniform => Source::Steady(self.context.uniforms[&id].net),
            _ => Source::Input(self.fields[&id].net),
        };
        let step = self.push(source, self.context.graph.width(id), 0, 0);
        *self.steps.entry(id).or_insert(step)
    }

    fn define(&mut self, id: NodeId, step: u32) {
        self.steps.insert(id, step);
        self.context.names[id].iter().for_each(|name| self.pipeline.name_step(step, name));
    }

    pub fn compute(&mut self, id: NodeId, operators: &mut Operators<'c>) {
        let (context, place) = (self.context, self.context.schedule.timings[id]);
        if context.schedule.operator_of[id].is_some() {
            let operands =
                context.graph.operands(id).into_iter().map(|it| self.tap(it, place.start)).collect();
            let result = operators.add_use(context, id, self.present(place.start), operands);
            return self.receive(id, result, place.ready());
        }
        let step = self.operator(id, place.start, place.latency);
        self.define(id, step);
    }

    pub fn alias(&mut self, id: NodeId, value: NodeId) {
        let step = self.step(value, self.context.schedule.timings[id].start);
        self.define(id, step);
    }

    /// The node is what `signal` shows when the token is at `time`.
    pub fn receive(&mut self, id: NodeId, signal: Signal<'c>, time: u32) {
        let step = self.push(Source::Input(signal.net), signal.width(), time, 0);
        self.define(id, step);
    }

    /// The phi is its initial value in the first iteration, and else what `carried` shows.
    pub fn phi(&mut self, id: NodeId, initial: NodeId, first: NodeId, carried: Signal<'c>) {
        let (node, start) = (&self.context.graph[id], self.context.schedule.timings[id].start);
        let earlier = self.push(Source::Input(carried.net), node.width, start, 0);
        let operands = [self.step(first, start), self.step(initial, start), earlier];
        let step = self.push(Source::Op(Op::Mux, operands.into()), node.width, start, 0);
        self.define(id, step);
    }

    fn add_tap(&mut self, step: Option<u32>, width: u32, time: u32) -> Signal<'c> {
        let signal = self.context.circuit.wire(width);
        self.pipeline.taps.push(Tap { net: signal.net, time, step });
        signal
    }

    /// The node's value for the token at `time`.
    pub fn tap(&mut self, id: NodeId, time: u32) -> Signal<'c> {
        let graph = self.context.graph;
        if let (Role::Wiring, Some((op, args))) = (self.context.schedule.flow.role(id), graph.as_op(id)) {
            let args: Vec<_> = args.iter().map(|&arg| self.tap(arg, time)).collect();
            return self.context.circuit.op(op.clone(), graph.width(id), &args);
        }
        if let Some(&uniform) = self.context.uniforms.get(&id) {
            return uniform;
        }
        let step = self.step(id, time);
        self.add_tap(Some(step), graph.width(id), time)
    }

    /// Whether there is a token at `time`.
    pub fn present(&mut self, time: u32) -> Signal<'c> {
        self.add_tap(None, 1, time)
    }

    /// Single bits as one word.
    pub fn tap_together(&mut self, bits: &[NodeId], time: u32) -> Signal<'c> {
        let operands = bits.iter().map(|&bit| self.step(bit, time)).collect();
        let step = self.push(Source::Op(Op::Concat, operands), bits.len() as u32, time, 0);
        self.add_tap(Some(step), bits.len() as u32, time)
    }
}
