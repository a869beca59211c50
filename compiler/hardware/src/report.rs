//! Tells the user how fast each loop is and why, and what each memory became.

use std::collections::BTreeMap;
use std::fmt::Write;

use gatecl_boards::BoardSpec;
use gatecl_ir::{Channel, Location};
use gatecl_netlist::Netlist;

use crate::graph::{Id, Kind, ScopeId, TOP};
use crate::memory::Server;
use crate::objects::{End, Storage};
use crate::schedule::{Flow, Lock, Release, Schedule};

fn counted(count: u32, thing: &str) -> String {
    match (count, thing.strip_suffix('y')) {
        (1, _) => format!("1 {thing}"),
        (_, Some(stem)) => format!("{count} {stem}ies"),
        _ => format!("{count} {thing}s"),
    }
}

pub fn kernel(flow: &Flow, schedule: &Schedule) -> String {
    let (subject, shape) = (flow.subject, &flow.subject.shape);
    let place = |at: Location| format!("{}:{}", subject.file(at), at.line);
    let mut text = format!(
        "kernel {} ({}): {}",
        subject.kernel.name,
        place(subject.kernel.at),
        counted(shape.lanes, "lane")
    );
    if shape.has_barriers() {
        _ = write!(
            text,
            ", {} of up to {} work-items in all at a barrier",
            counted(shape.slots, "group"),
            shape.capacity
        );
    }
    text.push('\n');
    for (scope, info) in flow.graph.scopes.iter().enumerate() {
        let (cycles, limit) = pace(flow, schedule, scope);
        let cycles = counted(cycles, "cycle");
        _ = match scope {
            TOP => writeln!(text, "  outside loops: {cycles} a work-item; limited by {limit}"),
            _ if flow.is_ring(scope) => {
                let items = schedule.ring_limit(flow, scope);
                writeln!(
                    text,
                    "  loop at {}: {cycles} a pass, with up to {items} work-items interleaved; limited by {limit}",
                    place(info.at)
                )
            }
            _ => writeln!(
                text,
                "  loop at {}: {cycles} a pass, with passes overlapped; limited by {limit}",
                place(info.at)
            ),
        };
    }
    for object in 0..subject.objects.len() {
        if let Some(End { channel, receives }) = subject.objects[object].end() {
            let Channel { name, item_bytes, depth, .. } = &subject.channels[channel];
            let verb = if receives { "read" } else { "written" };
            _ = writeln!(text, "  channel {name}: {verb}; holds {depth} x {item_bytes} bytes");
        } else if let Some(description) = memory(flow, object) {
            _ = writeln!(text, "  memory {}: {description}", subject.objects[object].name);
        }
    }
    text
}

/// The cycles for each pass of a scope, and the cause.
fn pace(flow: &Flow, schedule: &Schedule, scope: ScopeId) -> (u32, String) {
    let (graph, body) = (flow.graph, &schedule.bodies[scope]);
    let mut limits = Vec::new();
    for (cycles, next) in body.stages.iter().filter_map(|stage| stage.interval) {
        limits.push((cycles, waits_for(flow, next)));
    }
    for lock in body.locks.iter().filter(|lock| lock.when.always) {
        limits.push((
            cycles_under(flow, schedule, scope, lock).div_ceil(lock.tokens),
            waits_for(flow, lock.cause),
        ));
    }
    let requests = || body.stages.iter().flat_map(|stage| &stage.requests).map(|&id| flow.access_index(id));
    // Accesses whose bank is not known count as spread evenly.
    let mut shares = BTreeMap::<_, u32>::new();
    for index in requests().filter(|&it| matches!(flow.plan.servers[it], Server::Port | Server::Channel)) {
        let access = &graph.accesses[index];
        *shares.entry((access.object, access.bank)).or_default() +=
            if access.may_miss { 1 } else { flow.words.banks(access.object) };
    }
    for ((object, _), shares) in shares {
        let name = flow.subject.objects[object].name;
        limits.push((
            shares.div_ceil(flow.words.banks(object)),
            format!("the accesses that share the port of {name}"),
        ));
    }
    let atomics = requests().filter(|&it| flow.plan.servers[it] == Server::Atomics).count();
    limits.push((atomics as u32, "the accesses that share the unit for atomics".into()));

    let inner = body.stages.iter().any(|stage| stage.then.is_some_and(|id| flow.loop_of(id).is_some()));
    let on_bus = requests().any(|it| !matches!(flow.plan.servers[it], Server::Port | Server::Channel));
    let otherwise = match (inner, on_bus) {
        (true, _) => "the loops inside",
        (_, true) => "nothing but the memory's bandwidth",
        _ if requests().any(|it| flow.plan.servers[it] == Server::Channel) => "nothing but its channels",
        _ => "nothing",
    };
    let (cycles, mut cause) =
        limits.into_iter().filter(|it| it.0 > 1).max_by_key(|it| it.0).unwrap_or((1, otherwise.into()));
    if body.locks.iter().any(|lock| !lock.when.always) {
        cause += " (passes wait for each other in a launch whose arguments overlap)";
    }
    (cycles, cause)
}

fn waits_for(flow: &Flow, id: Id) -> String {
    let node = &flow.graph[id];
    match node.kind {
        Kind::Again => "its condition".into(),
        Kind::Access(index) => {
            let name = flow.subject.objects[flow.graph.accesses[index].object].name;
            format!("the access to {name} at line {}, which the next pass may depend on", node.at.line)
        }
        _ => format!("the value from line {}, which the next pass needs", flow.graph[node.args[1]].at.line),
    }
}

/// About how long a lock is held, with loads that hit and inner loops of one pass.
fn cycles_under(flow: &Flow, schedule: &Schedule, scope: ScopeId, lock: &Lock) -> u32 {
    let stages = &schedule.bodies[scope].stages;
    let whole =
        |scope: ScopeId, stages: std::ops::Range<usize>| cycles_through(flow, schedule, scope, stages);
    whole(scope, lock.from..lock.to)
        + match lock.release {
            Release::At(time) => time + 1,
            Release::Leaving if stages[lock.to].then.is_some() => stages[lock.to].latency + 2,
            Release::Leaving => whole(scope, lock.to..lock.to + 1) + 1,
        }
}

fn cycles_through(flow: &Flow, schedule: &Schedule, scope: ScopeId, stages: std::ops::Range<usize>) -> u32 {
    let answer = |&id: &Id| {
        let index = flow.access_index(id);
        match flow.plan.servers[index] {
            Server::Storer if flow.hazards.acknowledged[index].always => {
                flow.subject.board.memory.latency + 8
            }
            Server::Loader(_) if flow.hazards.invalidations[index].iter().any(|it| it.when.always) => {
                flow.subject.board.memory.latency + 8
            }
            Server::Loader(cache) => 4 + u32::from(cache.tagged),
            _ => 2,
        }
    };
    let each = schedule.bodies[scope].stages[stages].iter().map(|stage| {
        let inner = stage.then.and_then(|id| flow.loop_of(id));
        let inner =
            inner.map_or(0, |it| cycles_through(flow, schedule, it, 0..schedule.bodies[it].stages.len()));
        stage.latency + 1 + stage.requests.iter().map(answer).max().unwrap_or(0) + inner
    });
    each.sum()
}

fn memory(flow: &Flow, object: usize) -> Option<String> {
    let (subject, info) = (flow.subject, &flow.subject.objects[object]);
    let all = flow.graph.accesses.iter().zip(&flow.plan.servers);
    let accesses: Vec<_> = all.filter(|it| it.0.object == object).collect();
    if flow.remedies.registers.contains(&object) {
        return Some(format!("{} bytes in registers", info.size));
    }
    let narrowest = accesses.iter().map(|it| it.0.bytes).min()?;
    let beat = subject.beat_bytes();
    if info.is_buffer() {
        let mut units: Vec<(String, u32)> = Vec::new();
        for (access, server) in accesses {
            let unit = match server {
                Server::Loader(cache) if cache.tagged => {
                    format!("{}-byte load with a cache of {} bytes", access.bytes, cache.lines * beat)
                }
                Server::Loader(cache) => format!(
                    "{}-byte load streamed in bursts of {} bytes",
                    access.bytes,
                    cache.beats_in_line * beat
                ),
                Server::Storer => format!("{}-byte store gathered into bursts", access.bytes),
                _ => format!("access through the {}-byte cache for atomics", flow.plan.atomic_lines * beat),
            };
            match units.iter_mut().find(|it| it.0 == unit) {
                Some(known) => known.1 += 1,
                None => units.push((unit, 1)),
            }
        }
        let units: Vec<String> = units.iter().map(|(unit, count)| format!("{count} x {unit}")).collect();
        return Some(format!("on the bus; {}", units.join(", ")));
    }
    let kind = match info.storage {
        Storage::Rom(_) => "constant",
        Storage::Private => "private",
        _ => "local",
    };
    let copies_of = |bank: u32| {
        let own = || accesses.iter().filter(move |it| it.0.bank == bank);
        let port_reads = own().any(|it| *it.1 == Server::Port && flow.graph.width(it.0.node) > 0);
        own().filter(|it| *it.1 == Server::Copy).count() as u32 + u32::from(port_reads)
    };
    let (split, depth) = (flow.words.banks(object), flow.words.depth(object, subject));
    let (banks, copies) = (split * flow.words.of(object)? / narrowest, (0..split).map(copies_of).max()?);
    let ports = match info.banks {
        Some(_) if split > 1 => format!("; split into {split} memories with ports of their own"),
        Some(_) => "; not split as asked, since too many of its accesses could be to any bank".into(),
        None if flow.plan.windows.keys().any(|&it| flow.graph.accesses[it].object == object) => {
            ", each cut down to what its load can reach".into()
        }
        None => String::new(),
    };
    Some(format!(
        "{kind}; {} of {depth} x {} bits, in {}{ports}",
        counted(banks, "bank"),
        narrowest * 8,
        counted(copies, "copy")
    ))
}

/// The design's estimated room, and a warning for each resource that the board is short of.
pub fn room(netlist: &Netlist, board: &BoardSpec) -> (String, Vec<String>) {
    let (area, room) = (netlist.area(), board.room);
    let rows = [
        ("LUTs", area.luts, room.lut),
        ("DSPs", area.dsps, room.dsp),
        ("block RAMs", area.bram36, room.bram),
        ("URAMs", area.uram, room.uram),
    ];
    let (mut parts, mut warnings) = (Vec::new(), Vec::new());
    for (name, used, there) in rows {
        parts.push(format!("{used} of {there} {name}"));
        if used > there.into() {
            warnings.push(format!(
                "the design needs about {used} {name}, and the board {} has {there}",
                board.name
            ));
        }
    }
    (format!("estimated room on {}: {}\n", board.name, parts.join(", ")), warnings)
}
