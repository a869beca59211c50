//! Shortens the recurrences of a pipelined loop's sums. An iteration adds up its own terms first.
//!
//! Where the build options allow, a float sum becomes several partial ones, which iterations add to in turn. They are
//! a shift register, which `relax_recurrences` gives the time that an adder needs.

use std::collections::BTreeMap;

use gatecl_boards::BoardSpec;
use gatecl_ir::Remark;
use gatecl_netlist::balanced;

use crate::analysis::{Accumulation, Reduction, accumulations};
use crate::graph::{Graph, Kind, NodeId, Rebuild};
use crate::schedule::adder_latency;

/// A shorter loop would spend longer on adding the partial sums.
const FEWEST_ITERATIONS: u64 = 8;
const SUM: Reduction = Reduction::FloatSum;

pub fn run(graph: &mut Graph, board: &BoardSpec) {
    regroup_integers(graph);
    split_floats(graph, board);
}

/// What all of an iteration's terms add.
fn change(sum: &Accumulation, pass: &mut Rebuild) -> Option<NodeId> {
    let terms: Vec<_> = sum.terms.iter().map(|it| it.map(|it| pass.get(it))).collect();
    let operands: Vec<NodeId> = terms.iter().map(|it| sum.op.operand(&mut pass.new, it)).collect();
    balanced(operands, |a, b| sum.op.apply(&mut pass.new, a, b))
}

fn regroup_integers(graph: &mut Graph) {
    let nexts = graph.nexts();
    let all = graph.scopes.iter().filter(|it| it.1.pipelined).flat_map(|it| accumulations(graph, it.0));
    let chains =
        all.filter_map(|(phi, sum)| Some((phi, sum.filter(|it| it.op != SUM && it.terms.len() > 1)?)));
    let ends: BTreeMap<_, _> = chains.map(|it| (nexts[&it.0].1, it)).collect();
    if ends.is_empty() {
        return;
    }
    *graph = Rebuild::run(graph, |pass, id| {
        let Some((phi, sum)) = ends.get(&id) else { return Some(pass.copy(id)) };
        let (phi, change) = (pass.get(*phi), change(sum, pass)?);
        Some(sum.op.apply(&mut pass.new, phi, change))
    });
    graph.remarks.insert(Remark::RegroupedSum);
}

fn split_floats(graph: &mut Graph, board: &BoardSpec) {
    let sums = sums(graph);
    if sums.is_empty() {
        return;
    }
    let (nexts, mut partials) = (graph.nexts(), BTreeMap::<NodeId, Vec<NodeId>>::new());
    *graph = Rebuild::run(graph, |pass, id| {
        let width = graph.width(id);
        match graph[id].kind {
            Kind::Phi { first, .. } if sums.contains_key(&id) => {
                let initial = pass.new.constant(width, SUM.identity(width)?);
                let phi = Kind::Phi { initial, first: pass.get(first) };
                partials.insert(
                    id,
                    (0..adder_latency(width, board)).map(|_| pass.new.add(phi.clone(), width)).collect(),
                );
                Some(partials[&id][0])
            }
            Kind::Next { phi, .. } if sums.contains_key(&phi) => {
                let (change, phis) = (change(&sums[&phi], pass)?, partials.get_mut(&phi)?);
                let values = [&phis[1..], &[SUM.apply(&mut pass.new, phis[0], change)]].concat();
                phis.iter().zip(&values).for_each(|(&phi, &value)| pass.new.add_next(phi, value));
                *phis = values;
                None
            }
            Kind::Loop { body } => {
                let end = pass.copy(id);
                for (phi, values) in partials.iter().filter(|it| graph[*it.0].scope == body) {
                    let initial = pass.get(graph.operands(*phi)[0]);
                    let total = balanced(values.iter().copied().chain([initial]), |a, b| {
                        SUM.apply(&mut pass.new, a, b)
                    })?;
                    pass.set(nexts[phi].1, total);
                }
                Some(end)
            }
            _ => Some(pass.copy(id)),
        }
    });
    graph.remarks.insert(Remark::ReorderedSum);
}

/// By their phis, those of which nothing is used but the end.
fn sums(graph: &Graph) -> BTreeMap<NodeId, Accumulation> {
    let is_long = |count: &Option<String>| {
        count.as_ref().and_then(|it| it.parse().ok()).is_none_or(|it: u64| it >= FEWEST_ITERATIONS)
    };
    let loops = graph
        .scopes
        .iter()
        .filter(|it| graph.header.reorders_sums && it.1.pipelined && is_long(&it.1.trip_count));
    let all = loops.filter(|it| graph.contexts(it.0) == 1).flat_map(|it| accumulations(graph, it.0));
    let mut sums: BTreeMap<_, _> = all
        .filter_map(|(phi, sum)| Some((phi, sum.filter(|it| it.op == SUM && !graph.is_register(phi))?)))
        .collect();
    if sums.is_empty() {
        return sums;
    }
    let (nexts, mut is_live) = (graph.nexts(), cranelift_entity::EntitySet::new());
    let owners: BTreeMap<NodeId, NodeId> =
        sums.iter().flat_map(|(&phi, it)| it.members.iter().map(move |&id| (id, phi))).collect();
    for user in graph.ids().rev() {
        if graph[user].kind.is_pure() && !is_live.contains(user) {
            continue;
        }
        for id in graph.operands(user) {
            is_live.insert(id);
            let Some(phi) =
                owners.get(&id).filter(|&phi| owners.get(&user) != Some(phi) && user != nexts[phi].0)
            else {
                continue;
            };
            if id != nexts[phi].1 || graph.encloses(graph[id].scope, graph[user].scope) {
                sums.remove(phi);
            }
        }
    }
    sums
}
