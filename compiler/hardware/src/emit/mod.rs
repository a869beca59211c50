//! Builds the netlist of a scheduled kernel.

mod barrier;
pub mod control_port;
mod controller;
mod datapath;
mod dispatch;
mod lane;
mod loops;
mod servers;
mod stage;

use std::collections::BTreeMap;

use gatecl_bitstreams::{Fault, FaultKind};
use gatecl_ir::Location;
use gatecl_netlist::{Circuit, Probe, Signal};
use rustc_hash::FxHashMap;

use crate::graph::{Id, Kind, Setting};
use crate::memory::When;
use crate::registers::Layout;
use crate::schedule::{Flow, Role, Schedule};
use crate::units::Environment;
use crate::units::bus::{Reader, Writer};
use crate::units::channel::Mouth;
use crate::units::lease::Lease;
use control_port::Window;
use controller::{Activity, Controller};
use datapath::Datapath;
use lane::Lane;

/// Work-items, or passes of a loop, on offer to the next part. That part drives `pop`.
#[derive(Clone)]
struct Tokens<'c> {
    valid: Signal<'c>,
    pop: Signal<'c>,
    fields: BTreeMap<Id, Signal<'c>>,
}

impl Tokens<'_> {
    /// Names the handshake as ports of the current instance.
    fn name_signals(&self, side: &str) {
        self.valid.named(&format!("{side}_valid"));
        self.pop.named(&format!("{side}_taken"));
    }
}

/// What every part of a kernel's hardware can see.
struct Context<'a, 'c> {
    circuit: &'c Circuit,
    flow: &'a Flow<'a>,
    schedule: &'a Schedule,
    env: Environment<'c>,
    settings: BTreeMap<Setting, Signal<'c>>,
    uniforms: FxHashMap<Id, Signal<'c>>,
}

/// How a kernel joins the rest of the design.
pub struct Attachment<'c> {
    pub readers: Vec<Reader<'c>>,
    pub writers: Vec<Writer<'c>>,
    /// That of its cache for atomics.
    pub lease: Option<Lease<'c>>,
    pub active: Signal<'c>,
    /// It has been asked to run, and does not just wait on a channel.
    pub goes_on: Signal<'c>,
    pub interrupt: Signal<'c>,
    pub faults: Vec<Fault>,
}

/// What joins the kernels to each other.
pub struct Joints<'c> {
    /// Each channel's two ends: the sender's, and the receiver's.
    pub channels: Vec<[Mouth<'c>; 2]>,
    /// Some launch waits on a channel, and no kernel goes on.
    pub standstill: Signal<'c>,
}

pub fn kernel<'c>(
    flow: &Flow,
    schedule: &Schedule,
    layout: &Layout,
    joints: &Joints<'c>,

    mut window: Window<'_, 'c>,
) -> Attachment<'c> {
    let controller = Controller::new(&mut window, flow.subject);
    let env = controller.env;
    env.name_signals();
    let registers = env.circuit.instance("arguments", "arguments");
    let value = |setting: Setting, offset: u32| match setting {
        _ if !flow.subject.kernel.attributes.autorun => {
            window.register(offset).named(&setting_name(flow.subject.kernel, setting))
        }
        Setting::GlobalOffset(_) => env.circuit.constant(32, 0),
        _ => env.circuit.constant(32, 1),
    };
    let settings =
        layout.offsets.iter().map(|(&setting, &offset)| (setting, value(setting, offset))).collect();
    drop(registers);
    let mut context =
        Context { circuit: env.circuit, flow, schedule, env, settings, uniforms: FxHashMap::default() };
    let prepared = context.prepare(controller.begins);

    let mut activity = Activity::default();
    let groups = dispatch::walk_groups(&context, prepared, &mut activity);
    let lanes = groups
        .into_iter()
        .enumerate()
        .map(|(index, groups)| Lane::build(&context, index, groups, &mut activity));
    let lanes: Vec<servers::Needs> = lanes.collect();
    servers::build(&context, lanes, joints, &mut activity);
    controller.finish(&mut window, prepared, joints.standstill, activity)
}

fn setting_name(kernel: &gatecl_ir::Kernel, setting: Setting) -> String {
    let argument = |param: u32| &kernel.params[param as usize].name;
    match setting {
        Setting::Word { param, word: 0 } => argument(param).clone(),
        Setting::Word { param, word } => format!("{}_word{word}", argument(param)),
        Setting::Size(param) => format!("{}_bytes", argument(param)),
        Setting::Overlap(param) => format!("{}_overlaps", argument(param)),
        Setting::GlobalSize(dimension) => format!("global_size{dimension}"),
        Setting::LocalSize(dimension) => format!("local_size{dimension}"),
        Setting::NumGroups(dimension) => format!("num_groups{dimension}"),
        Setting::GlobalOffset(dimension) => format!("global_offset{dimension}"),
        Setting::WorkDim => "work_dim".into(),
    }
}

impl<'c> Context<'_, 'c> {
    /// Computes the uniform nodes, and gives the signal that they are there.
    fn prepare(&mut self, begins: Signal<'c>) -> Signal<'c> {
        let (graph, stage) = (self.flow.graph, &self.schedule.preparation);
        let _inside = self.circuit.instance(&self.kind("preparation"), "preparation");
        let (settings, computed): (Vec<Id>, Vec<Id>) =
            stage.nodes.iter().partition(|&&id| graph.as_op(id).is_none());
        for id in settings {
            let Kind::Setting(setting) = graph[id].kind else { unreachable!("not uniform") };
            self.uniforms.insert(id, self.settings[&setting]);
        }
        let no_fields = BTreeMap::new();
        let mut datapath = Datapath::new(self, "datapath", begins, &no_fields);
        computed.iter().for_each(|&id| datapath.compute(id));
        let done = datapath.present(stage.latency).named("done");
        let results: Vec<_> = computed
            .iter()
            .map(|&id| (id, datapath.tap(id, stage.latency).held(done).named(&format!("uniform{}", id.0))))
            .collect();
        datapath.finish();
        self.uniforms.extend(results);
        crate::units::parts::flag(done, self.env.clear).named("prepared")
    }

    /// What the module of a part that is particular to this kernel is called.
    fn kind(&self, part: &str) -> String {
        format!("{}_{part}", self.flow.subject.kernel.name)
    }

    /// A node's value from what a token carries.
    fn value(&self, id: Id, fields: &BTreeMap<Id, Signal<'c>>) -> Signal<'c> {
        match (self.flow.role(id), self.flow.graph.as_op(id)) {
            (Role::Wiring, Some((op, args))) => {
                let args: Vec<_> = args.iter().map(|&arg| self.value(arg, fields)).collect();
                self.circuit.op(op.clone(), self.flow.graph.width(id), &args)
            }
            (Role::Uniform, _) => self.uniforms[&id],
            _ => fields[&id],
        }
    }

    fn operand(&self, id: Id, at: usize, fields: &BTreeMap<Id, Signal<'c>>) -> Signal<'c> {
        self.value(self.flow.graph[id].args[at], fields)
    }

    fn overlaps(&self, object: usize) -> Signal<'c> {
        self.settings.get(&Setting::Overlap(object as u32)).map_or(self.circuit.bit(false), |it| it.at(0))
    }

    fn holds(&self, when: &When) -> Signal<'c> {
        let pairs = when.overlapping.iter().map(|&(a, b)| self.overlaps(a) & self.overlaps(b));
        self.circuit.bit(when.always) | self.circuit.any(pairs)
    }

    fn fault(&self, kind: FaultKind, object: Option<usize>, at: Location) -> Fault {
        let subject = self.flow.subject;
        Fault {
            kind,
            file: (at.line > 0).then(|| subject.file(at).into()),
            line: (at.line > 0).then_some(at.line),
            name: object.map(|object| subject.objects[object].name.into()),
        }
    }

    fn probe(&self, unit: String, at: Location, busy: Signal<'c>, waits: &[(&str, Signal<'c>)]) {
        let subject = self.flow.subject;
        let waits = waits
            .iter()
            .filter(|it| !it.1.is_zero_constant())
            .map(|&(on, when)| (on.into(), when.net))
            .collect();
        let (kernel, file) = (subject.kernel.name.clone(), subject.file(at).into());
        self.circuit.netlist().probes.push(Probe {
            kernel,
            unit,
            file,
            line: at.line,
            busy: busy.net,
            waits,
        });
    }
}
