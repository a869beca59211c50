//! The optimisations that a kernel's hardware ended up with.

use std::collections::BTreeSet;

use gatecl_ir::Remark;

use crate::graph::TOP;
use crate::memory::Server;
use crate::schedule::{Flow, Schedule};

pub fn remarks(flow: &Flow, schedule: &Schedule) -> BTreeSet<Remark> {
    let loops = (0..flow.graph.scopes.len()).filter(|&scope| scope != TOP);
    let loops =
        loops.map(|it| if flow.is_ring(it) { Remark::InterleavedLoop } else { Remark::PipelinedLoop });
    let servers = flow.plan.servers.iter().filter_map(|server| match server {
        Server::Loader(cache) if cache.tagged => Some(Remark::CachedLoad),
        Server::Loader(_) => Some(Remark::StreamedLoad),
        Server::Copy => Some(Remark::RamCopy),
        _ => None,
    });
    let mut locks = schedule.bodies.iter().flat_map(|body| &body.locks);
    let decided = [
        (Remark::Lanes, flow.subject.shape.lanes > 1),
        (Remark::SpeculatedLoop, !flow.remedies.speculative.is_empty()),
        (Remark::ResidentBuffer, !flow.remedies.resident.is_empty()),
        (Remark::ArrayInRegisters, !flow.remedies.registers.is_empty()),
        (Remark::TableWindow, !flow.plan.windows.is_empty()),
        (Remark::OverlapCheck, locks.any(|lock| !lock.when.always)),
    ];
    let decided = decided.into_iter().filter_map(|(remark, holds)| holds.then_some(remark));
    let noted = flow.graph.remarks.iter().chain(&flow.hazards.remarks).copied();
    noted.chain(loops).chain(servers).chain(decided).collect()
}
