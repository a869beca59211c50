//! Lets several runs of the chosen loops take turns, an iteration each, so that none waits for its own last iteration.
//!
//! Each has a *context*. One that has no run takes its turn all the same, with no effect. So a run's next iteration
//! is always the same number of turns later.

use gatecl_boards::BoardSpec;
use gatecl_ir::Remark;
use gatecl_netlist::Op;

use crate::bits::index_bits;
use crate::graph::{Graph, Kind, NodeId, Rebuild};

/// The runs that a loop holds, from their start until they have left it in order.
pub fn runs_in_flight(contexts: u32) -> u32 {
    if contexts > 16 { 64 } else { 32 }
}

pub fn run(graph: &mut Graph, _: &BoardSpec) {
    if graph.choices.contexts.is_empty() {
        return;
    }
    // For each open loop with contexts, whether this turn has a run.
    let mut open = Vec::new();
    *graph = Rebuild::run(graph, |pass, id| {
        let contexts = graph.contexts(graph[id].scope);
        let has_run = open.last().copied();
        let masked = |pass: &mut Rebuild, old: NodeId| {
            has_run.map_or(pass.get(old), |it| masked(pass.get(old), it, &mut pass.new))
        };
        let kind = match graph[id].kind {
            Kind::First if contexts > 1 => {
                let first = pass.copy(id);
                let context = pass.new.add(Kind::Context, 1 + index_bits(runs_in_flight(contexts)));
                let own = pass.new.slice(context, 0, 1);
                open.push(has_run.map_or(own, |it| pass.new.and(it, own)));
                return Some(first);
            }
            Kind::Next { phi, value, distance } => {
                Kind::Next { phi: pass.get(phi), value: pass.get(value), distance: distance * contexts }
            }
            Kind::Access(access) => {
                let (active, mut access) = (masked(pass, graph[access].active), pass.access(&graph[access]));
                access.active = active;
                return Some(pass.new.add_access(access, graph.width(id)));
            }
            Kind::Fault { cause, object, condition } => {
                Kind::Fault { cause, object, condition: masked(pass, condition) }
            }
            Kind::Again { condition } => {
                open.pop_if(|_| contexts > 1);
                Kind::Again { condition: masked(pass, condition) }
            }
            _ => return Some(pass.copy(id)),
        };
        Some(pass.new.add(kind, 0))
    });
    graph.remarks.insert(Remark::InterleavedNest);
}

/// In an inner loop, the bit joins the part of the condition that is known before it.
fn masked(condition: NodeId, has_run: NodeId, graph: &mut Graph) -> NodeId {
    let scope = graph.scope;
    let is_outside = |it: NodeId| !graph.encloses(scope, graph[it].scope);
    let (outside, own) = match graph.as_op(condition) {
        Some((Op::And, &[a, b])) if is_outside(has_run) && is_outside(a) => (a, b),
        Some((Op::And, &[a, b])) if is_outside(has_run) && is_outside(b) => (b, a),
        _ => return graph.and(condition, has_run),
    };
    graph.scope = graph.parent(scope);
    let outside = graph.and(outside, has_run);
    graph.scope = scope;
    graph.and(outside, own)
}
