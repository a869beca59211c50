//! A stage: a pipeline that never stalls, and the queues in which its tokens wait for their answers.
//!
//! A token enters only if there is a place for it at the end. What it merely carries takes that
//! place at once, and what the pipeline computes joins it there.

use std::collections::BTreeMap;

use gatecl_bitstreams::FaultKind;
use gatecl_ir::Atomic;
use gatecl_netlist::{Signal, counter, flag, named};

use super::Tokens;
use super::datapath::Datapath;
use super::lane::Lane;
use super::servers::Read;
use crate::bits::bits_for;
use crate::graph::{Action, Id, Kind, ScopeId};
use crate::objects::End;
use crate::schedule::Stage;
use crate::units::Site;

pub struct Events<'c> {
    pub enters: Signal<'c>,
    /// For each time in the pipeline, whether a token is there.
    pub present: Vec<Signal<'c>>,
    pub leaves: Signal<'c>,
    /// A token could enter but for an earlier pass.
    pub waits_for_pass: Signal<'c>,
    /// The oldest token lacks an answer.
    pub waits_for_memory: Signal<'c>,
    pub waits_for_channel: Signal<'c>,
    /// If a streamed loop's condition is computed here: that it is known, and whether it holds.
    pub again: Option<(Signal<'c>, Signal<'c>)>,
}

impl<'c> Lane<'_, '_, 'c> {
    pub fn stage(
        &mut self,
        scope: ScopeId,
        index: usize,
        input: Tokens<'c>,
        locked: Signal<'c>,
    ) -> (Tokens<'c>, Events<'c>) {
        let context = self.context;
        let (circuit, clear, graph) = (context.circuit, context.env.clear, context.flow.graph);
        let stage = &context.schedule.bodies[scope].stages[index];
        let name = format!("stage{index}_line{}", graph.scopes[scope].at.line);
        let _inside = circuit.instance(&context.kind(&name), &name);
        let enters = circuit.wire(1).named("enters");
        let mut datapath = Datapath::new(context, "datapath", enters, &input.fields);
        let present: Vec<_> =
            (0..=stage.latency).map(|time| if time == 0 { enters } else { datapath.present(time) }).collect();
        let earlier_faults = self.activity.faults.len();
        let again = self.compute(stage, &mut datapath, &present);

        let (end, pop) = (stage.latency, circuit.wire(1));
        let (mut completes, mut closed) = (present[end as usize], context.env.frozen);
        // A kernel that prints goes on after a fault, for the tokens ahead. This one and those behind end here.
        if let (Some(&(fails, _)), Some(_)) =
            (self.activity.faults.get(earlier_faults), context.flow.subject.printf_buffer())
        {
            let has_failed = flag(fails, clear);
            (completes, closed) = (completes & !fails & !has_failed, closed | has_failed);
        }
        let (mut carried, mut computed) = (Vec::new(), Vec::new());
        for &id in stage.outputs.iter().filter(|id| !stage.requests.contains(id)) {
            match stage.nodes.binary_search(&id) {
                Ok(_) => computed.push((id, datapath.tap(id, end))),
                Err(_) => carried.push((id, input.fields[&id])),
            }
        }
        // A request's own field says whether it was issued.
        let issued: Vec<_> =
            stage.requests.iter().map(|&id| (id, datapath.tap(graph[id].args[0], end))).collect();
        computed.extend(issued.iter().filter(|it| it.1.as_constant().is_none()));
        if end == 0 {
            carried.append(&mut computed);
        }
        let mut fields = BTreeMap::new();
        let mut queue = |part: &str, push, entry: &[(Id, Signal<'c>)]| {
            let inputs: Vec<_> = entry.iter().map(|it| it.1).collect();
            let queue = circuit.fifo(part, stage.depth, push, &inputs, clear);
            queue.pop.drive(pop);
            fields.extend(entry.iter().map(|it| it.0).zip(queue.head));
            (queue.not_empty, queue.full)
        };
        let (mut arrived, full) = queue("tokens", if end > 0 { enters } else { completes }, &carried);
        if end > 0 {
            arrived = queue("results", completes, &computed).0;
        }

        let (mut lacks_memory, mut waits) = (circuit.bit(false), Vec::new());
        for (id, active) in issued {
            let was_active = fields.remove(&id).unwrap_or(active);
            let operands = graph[id].args[1..].iter().map(|&arg| datapath.tap(arg, end)).collect();
            let site = self.site(id, stage.depth, completes & active, operands, pop & was_active);
            let lacking = was_active & !site.answered;
            let (at, object) = (graph[id].at, site.access.object);
            let cause = match context.flow.subject.objects[object].end() {
                Some(End { receives, .. }) => {
                    let kind = if receives { FaultKind::ChannelEmpty } else { FaultKind::ChannelFull };
                    waits.push((arrived & lacking, context.fault(kind, Some(object), at)));
                    if receives { "an item" } else { "room" }
                }
                None => {
                    lacks_memory = lacks_memory | lacking;
                    "memory"
                }
            };
            context.probe(self.describe(id), at, site.request, &[(cause, arrived & lacking)]);
            fields.extend(site.result.map(|result| (id, was_active.mux(result, result.like(0)))));
        }
        datapath.finish();

        let mut too_soon = locked;
        if let Some((interval, _)) = stage.interval {
            let wait = circuit.wire(bits_for(interval)).named("interval_left");
            wait.latch(
                enters.mux(wait.like((interval - 1).into()), wait.plus(u128::MAX)),
                enters | !wait.is(0),
                clear,
            );
            too_soon = too_soon | !wait.is(0);
        }
        enters.drive(input.valid & !full & !too_soon & !closed);
        input.pop.drive(enters);
        self.activity.moves.push(enters);
        self.activity.longest_pipeline =
            self.activity.longest_pipeline.max(stage.latency + stage.depth * stage.requests.len() as u32);
        let (waits_for_pass, waits_for_memory) = (input.valid & too_soon, arrived & lacks_memory);
        let waits_for_channel = circuit.any(waits.iter().map(|it| it.0));
        self.activity.waits.splice(..0, waits);
        let out = Tokens { valid: arrived & !lacks_memory & !waits_for_channel, pop, fields };
        input.name_signals("in");
        out.name_signals("out");
        named!(locked, waits_for_pass, waits_for_memory, waits_for_channel);
        (
            out,
            Events {
                enters,
                present,
                leaves: pop,
                waits_for_pass,
                waits_for_memory,
                waits_for_channel,
                again,
            },
        )
    }

    fn compute(
        &mut self,
        stage: &Stage,
        datapath: &mut Datapath<'_, '_, 'c>,
        present: &[Signal<'c>],
    ) -> Option<(Signal<'c>, Signal<'c>)> {
        let context = self.context;
        let (circuit, graph, places) = (context.circuit, context.flow.graph, &context.schedule.places);
        let (mut again, mut conditions, mut faults) = (None, Vec::new(), Vec::new());
        for &id in &stage.nodes {
            let (node, place) = (&graph[id], places[id.index()]);
            let here = present[place.start as usize];
            match node.kind {
                Kind::Phi => {
                    datapath.phi(id, self.carried.entry(id).or_insert((circuit.wire(node.width), here)).0)
                }
                Kind::Next(passes @ 2..) => {
                    let ((carried, read), clear) = (self.carried[&node.args[0]], context.env.clear);
                    let (next, depth) =
                        (datapath.tap(node.args[1], place.start), (passes + 1).next_power_of_two());
                    let queue = circuit.fifo(&self.name_of("recalled", id), depth, here, &[next], clear);
                    let is_primed = circuit.wire(1);
                    is_primed.drive(counter(bits_for(passes), read & !is_primed, clear).is(passes.into()));
                    queue.pop.drive(read & is_primed);
                    carried.drive(queue.head[0]);
                }
                Kind::Next(_) => {
                    let (next, read) =
                        (datapath.tap(node.args[1], place.start), places[node.args[0].index()]);
                    let forwarded = read.stage == place.stage && place.is_forwarded(read.start);
                    let kept = next.held(here).named(&self.name_of("carried", id));
                    self.carried[&node.args[0]].0.drive(if forwarded { here.mux(next, kept) } else { kept });
                }
                Kind::Again => again = Some((here, datapath.tap(node.args[0], place.start))),
                Kind::Access(index) => {
                    let [active, address] = [0, 1].map(|at| datapath.tap(node.args[at], place.start));
                    let read = Read {
                        name: self.access_name(id),
                        index,
                        address,
                        enable: here & active,
                        data: circuit.wire(node.width),
                        written: node.args.get(2).map(|&data| datapath.tap(data, place.start)),
                    };
                    read.name_signals(&format!("{}_", read.name));
                    context.probe(self.describe(id), node.at, read.enable, &[]);
                    datapath.receive(id, read.data, place.start + 1);
                    self.needs.reads.push(read);
                }
                Kind::Fault(kind, object) => {
                    conditions.push(node.args[0]);
                    faults.push(context.fault(kind, object, node.at));
                }
                _ => datapath.compute(id),
            }
        }
        if !faults.is_empty() {
            let bits = datapath.tap_together(&conditions, stage.latency);
            let any = present[stage.latency as usize] & !bits.is(0);
            bits.named("faults");
            any.named("faulted");
            self.activity
                .faults
                .push((any, (0..).map(|at| bits.at(at)).take(faults.len()).zip(faults).collect()));
        }
        again
    }

    fn site(
        &mut self,
        id: Id,
        depth: u32,
        request: Signal<'c>,
        operands: Vec<Signal<'c>>,
        taken: Signal<'c>,
    ) -> Site<'c> {
        let (circuit, flow) = (self.context.circuit, self.context.flow);
        let (index, name, width) = (flow.access_index(id), self.access_name(id), flow.graph.width(id));
        let site = Site {
            access: flow.graph.accesses[index].clone(),
            depth,
            request,
            answered: circuit.wire(1),
            result: (width > 0).then(|| circuit.wire(width)),
            operands,
            taken,
            name,
        };
        site.name_signals(&format!("{}_", site.name));
        self.needs.sites.push((index, site.clone()));
        site
    }

    fn describe(&self, id: Id) -> String {
        let flow = self.context.flow;
        let access = &flow.graph.accesses[flow.access_index(id)];
        let object = &flow.subject.objects[access.object];
        let action = match access.action {
            Action::Load => "load of",
            Action::Store => "store to",
            Action::Atomic(Atomic::Exchange) => "exchange with",
            Action::Atomic(_) => "atomic on",
            Action::Transfer { .. } if object.end().is_some_and(|end| end.receives) => "read of",
            Action::Transfer { .. } => "write to",
        };
        format!("{action} {}", object.name)
    }

    fn access_name(&self, id: Id) -> String {
        self.name_of(&self.describe(id).replace([' ', '.'], "_"), id)
    }
}
