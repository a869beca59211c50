//! A program's kernels as one design, behind one control port and one memory port.

use std::collections::BTreeSet;

use gatecl_bitstreams::{Hardware, LARGEST_GROUP, Manifest};
use gatecl_boards::BoardSpec;
use gatecl_ir::{Channel, Program, Remark};
use gatecl_netlist::{Circuit, Driver, Netlist, Op, Signal, named};

use crate::emit::control_port::{ControlPort, Window};
use crate::emit::{Attachment, Joints};
use crate::graph::{Action, Kind};
use crate::memory::Server;
use crate::objects::{Storage, objects};
use crate::registers::{CONTENDED, HASH, Layout, OCCUPIED};
use crate::schedule::{Flow, Role};
use crate::shape::Shape;
use crate::units::bus::Bus;
use crate::units::channel;
use crate::units::lease;
use crate::units::parts::flag;
use crate::{Subject, emit, limits, report, synthesis};

const TOP_MODULE: &str = "gatecl_design";

pub struct Design {
    pub netlist: Netlist,
    pub report: String,
    pub warnings: Vec<String>,
    /// For each kernel.
    pub remarks: Vec<BTreeSet<Remark>>,
}

/// `manifest` lists the program's kernels in order, and gains their registers, limits and faults.
/// An error is a line for the build log.
pub fn compile(program: &Program, board: &BoardSpec, manifest: &mut Manifest) -> Result<Design, String> {
    let mut subjects = Vec::new();
    for (kernel, entry) in program.kernels.iter().zip(manifest.all_kernels_mut()) {
        let objects = objects(kernel, &program.channels, board.local_memory_bytes);
        let (shape, layout) = (Shape::new(kernel, &objects, board), Layout::new(kernel, &objects, entry));
        let subject =
            Subject { kernel, files: &program.files, channels: &program.channels, board, objects, shape };
        limits::check(&subject)?;
        subjects.push((subject, layout));
    }
    let window_bytes = subjects.iter().map(|it| it.1.end.next_power_of_two()).max().unwrap_or(0).max(0x100);
    let address_bits = (window_bytes * subjects.len() as u32).next_power_of_two().ilog2().max(12);

    let circuit = Circuit::default();
    let mut port = ControlPort::new(&circuit, address_bits);
    let hash = circuit.wire(32);
    Window { port: &mut port, base: 0 }.show(HASH, hash);
    let queue = |it: &Channel| channel::queue(&circuit, it, &program.files[it.at.file as usize], port.reset);
    let joints =
        Joints { channels: program.channels.iter().map(queue).collect(), standstill: circuit.wire(1) };
    for (mouths, entry) in joints.channels.iter().zip(&manifest.channels) {
        mouths
            .iter()
            .zip([&entry.writer, &entry.reader])
            .filter(|it| it.1.is_none())
            .for_each(|it| it.0.leave_unused());
    }
    let (mut attachments, mut report, mut remarks) = (Vec::new(), String::new(), Vec::new());
    let mut occupied: Vec<_> = joints.channels.iter().map(|[_, receiver]| receiver.ready).collect();
    let may_overlap = manifest.kernels.len() > 1;
    for ((index, (mut subject, layout)), entry) in (0..).zip(subjects).zip(manifest.all_kernels_mut()) {
        let (lowered, schedule) = synthesis::synthesise(&mut subject);
        let flow = Flow::new(&subject, &lowered);
        entry.base = index * window_bytes;
        let _inside = circuit.instance(&format!("kernel_{}", subject.kernel.name), &subject.kernel.name);
        let attachment =
            emit::kernel(&flow, &schedule, &layout, &joints, Window { port: &mut port, base: entry.base });
        describe_groups(&subject, entry);
        entry.cached = cached_arguments(&flow);
        entry.contended = (may_overlap && !entry.cached.is_empty()).then_some(CONTENDED);
        if let Some(lease) = attachment.lease {
            let window = Window { port: &mut port, base: entry.base };
            lease.contended.drive(entry.contended.map_or(circuit.bit(false), |it| window.register(it).at(0)));
        }
        if subject.kernel.attributes.autorun {
            occupied.push(autorun_keeps_state(&flow, &attachment, &joints, port.reset));
        }
        entry.faults = attachment.faults.clone();
        report += &report::kernel(&flow, &schedule);
        remarks.push(crate::remarks::remarks(&flow, &schedule));
        attachments.push(attachment);
    }
    let launched = circuit.any(attachments[..manifest.kernels.len()].iter().map(|it| it.active));
    let has_channels = circuit.bit(!program.channels.is_empty());
    named!(launched, joints.standstill, port.reset);
    joints.standstill.drive(
        (has_channels & launched & !circuit.any(attachments.iter().map(|it| it.goes_on))).delayed(port.reset),
    );
    lease::connect(&attachments.iter().filter_map(|it| it.lease).collect::<Vec<_>>(), !launched);
    let occupied_offset = (!program.channels.is_empty()).then_some(OCCUPIED);
    if let Some(offset) = occupied_offset {
        Window { port: &mut port, base: 0 }.show(offset, circuit.any(occupied));
    }
    let bus = Bus { circuit: &circuit, memory: board.memory, reset: port.reset, idle: !launched };
    bus.connect_readers(&attachments.iter().flat_map(|it| it.readers.clone()).collect::<Vec<_>>());
    bus.connect_writers(&attachments.iter().flat_map(|it| it.writers.clone()).collect::<Vec<_>>());
    circuit.output("interrupt", circuit.any(attachments.iter().map(|it| it.interrupt)) | joints.standstill);
    port.finish();

    let hash_net = hash.net;
    let mut netlist = circuit.finish(TOP_MODULE);
    let hash = u32::from_le_bytes(
        *blake3::hash(&netlist.fingerprint()).as_bytes().first_chunk().expect("a long hash"),
    );
    netlist.nets[hash_net.index()].driver =
        Driver::Op(Op::Const(u128::from(hash).into()), Default::default());
    netlist.simplify().map_err(|error| match netlist.check_limits() {
        Err(limit) => format!("error: the program is too large for hardware: {limit}"),
        Ok(()) => format!("error: gatecl made a wrong netlist, which is its own fault: {error}"),
    })?;
    manifest.hardware = Some(Hardware {
        top: Some(TOP_MODULE.into()),
        hash: Some(hash),
        hash_offset: Some(HASH),
        coherent: true,
        occupied_offset,
        ..Hardware::default()
    });
    let (room, mut warnings) = report::room(&netlist, board);
    for kernel in program.kernels.iter().filter(|it| it.is_task() && it.attributes.lanes > Some(1)) {
        warnings.push(format!(
            "kernel '{}' is written for one work-item, which uses one lane; `#pragma unroll N` widens its loops",
            kernel.name
        ));
    }
    Ok(Design { netlist, report: report + &room, warnings, remarks })
}

fn cached_arguments(flow: &Flow) -> Vec<usize> {
    let served = flow.graph.accesses.iter().zip(&flow.plan.servers);
    let cached: BTreeSet<_> = served.filter(|it| *it.1 == Server::Atomics).map(|it| it.0.object).collect();
    cached.into_iter().filter(|&object| Some(object) != flow.subject.printf_buffer()).collect()
}

/// Whether an autorun kernel may go on differently than after a reset. One that answers each item from that
/// item alone keeps nothing while it waits for the next.
fn autorun_keeps_state<'c>(
    flow: &Flow,
    attachment: &Attachment<'c>,
    joints: &Joints<'c>,
    reset: Signal<'c>,
) -> Signal<'c> {
    let (graph, objects) = (flow.graph, &flow.subject.objects);
    let receives =
        graph.accesses.iter().filter(|it| objects[it.object].end().is_some_and(|end| end.receives));
    let carries_values = graph.ids().any(|id| graph[id].kind == Kind::Phi && flow.role(id) != Role::Dead);
    let stores = graph.accesses.iter().any(|it| !it.is_transfer() && it.action != Action::Load);
    if receives.count() == 1 && !carries_values && !stores {
        return attachment.goes_on;
    }
    let ends = objects.iter().filter_map(|object| object.end());
    let mouths = ends.map(|end| joints.channels[end.channel][usize::from(end.receives)]);
    flag(reset.circuit.any(mouths.map(|mouth| mouth.moves)), reset)
}

fn describe_groups(subject: &Subject, entry: &mut gatecl_bitstreams::Kernel) {
    let shape = &subject.shape;
    let bytes_of = |storage| {
        subject.objects.iter().filter(|it| it.storage == storage).map(|it| u64::from(it.size)).sum()
    };
    (entry.local_bytes, entry.private_bytes) = (bytes_of(Storage::Local), bytes_of(Storage::Private));
    if shape.has_barriers() && shape.capacity < entry.max_group_size.unwrap_or(LARGEST_GROUP) {
        entry.max_group_size = Some(shape.capacity);
    }
}
