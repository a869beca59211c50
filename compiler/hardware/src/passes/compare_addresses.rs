//! Builds the comparisons that `order` has planned. A loop remembers where its last iterations went, and each access
//! gets a *clearance*: the number of those before the nearest that it meets.
//!
//! The memory goes on from one run of the loop to the next, so it serves the loops around it too.

use std::collections::BTreeMap;

use gatecl_boards::BoardSpec;
use gatecl_ir::Remark;
use gatecl_netlist::Op;
use rustc_hash::FxHashMap;

use crate::analysis::{Early, Linear, Linears, conjuncts};
use crate::bits::{alignment_of, bits_for, index_bits};
use crate::graph::{Access, Graph, Kind, NodeId, Rebuild, ScopeId, Wait};

/// Addresses that agree in so many low bits count as equal.
const MOST_BITS: u32 = 18;

/// Pairs of accesses that meet in the same iterations, as those of an unrolled loop mostly do. The first stands for all.
struct Check<'g> {
    pair: [&'g Access; 2],
    window: u32,
    /// For each of the two, what holds whenever any that it stands for happens.
    conditions: [Vec<NodeId>; 2],
}

/// The bytes that an access reaches, in units of `grain`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Measure {
    grain: u32,
    bits: u32,
    /// Otherwise it lies within one grain.
    has_end: bool,
}

pub fn run(graph: &mut Graph, _: &BoardSpec) {
    let (checks, of_accesses) = checks(graph);
    if checks.is_empty() {
        return;
    }
    let (ends, mut histories, mut built) = (graph.loop_ends(), BTreeMap::new(), FxHashMap::default());
    let mut clearances = FxHashMap::default();
    *graph = Rebuild::run(graph, |pass, id| {
        let scope = graph[id].scope;
        if let Kind::Again { .. } = graph[id].kind {
            for ((.., measure, conditions), (history, earlier)) in
                histories.extract_if(.., |key: &(ScopeId, _, _, _, Vec<_>), _| key.0 == scope)
            {
                let entry = entry(pass, earlier, &conditions, measure);
                let entry = pass.new.concat(&entry);
                let next = pass.new.shifted_in(history, entry);
                pass.new.add_next(history, next);
            }
        }
        let Some(own) = of_accesses.get(&id) else { return Some(pass.copy(id)) };
        let conflicts = |&number: &usize| {
            *built.entry(number).or_insert_with(|| {
                let Check { pair: [earlier, later], window, conditions } = &checks[number];
                let measure = measure(graph, earlier, later);
                let (own, key) = (
                    entry(pass, later, &conditions[1], measure),
                    (scope, earlier.node, *window, measure, conditions[0].clone()),
                );
                let width: u32 = own.iter().map(|&it| pass.new.width(it)).sum();
                let history = histories
                    .entry(key)
                    .or_insert_with(|| (pass.new.add_register(width * window), *earlier))
                    .0;
                let conflicts = conflicts(&mut pass.new, &own, history, *window);
                match later.source.is_forwarded {
                    true => of_earlier_runs(
                        conflicts,
                        pass.get(ends[scope].0),
                        graph.contexts(scope),
                        &mut pass.new,
                    ),
                    false => conflicts,
                }
            })
        };
        let (all, new): (Vec<NodeId>, _) = (own.iter().map(conflicts).collect(), &mut pass.new);
        let window = all.iter().map(|&it| new.width(it)).min()?;
        let nearest: Vec<NodeId> =
            all.into_iter().map(|it| new.slice(it, new.width(it) - window, window)).collect();
        let any = gatecl_netlist::balanced(nearest, |a, b| new.or(a, b))?;
        let value = new.op(Op::LeadingZeros, bits_for(window), &[any]);
        let clearance =
            *clearances.entry(value).or_insert_with(|| new.add(Kind::Handover { value }, bits_for(window)));
        let access = Access { clearance: Some(clearance), ..pass.access(graph.access(id)?) };
        Some(pass.new.add_access(access, graph.width(id)))
    });
    graph.remarks.insert(Remark::ComparedAddresses);
}

/// Also gives the checks of each access, by its node.
fn checks(graph: &Graph) -> (Vec<Check<'_>>, FxHashMap<NodeId, Vec<usize>>) {
    let carried =
        graph.accesses.values().flat_map(|later| later.dependences.carried.iter().map(move |it| (it, later)));
    let compared = carried.filter(|it| it.0.wait == Wait::Compared);
    let mut pairs = compared
        .flat_map(|(it, later)| it.on.iter().map(move |&earlier| ([&graph[earlier], later], it.distance)))
        .peekable();
    let (mut checks, mut of_accesses) = (Vec::<Check>::new(), FxHashMap::<_, Vec<_>>::default());
    let Some(linears) = pairs.peek().map(|_| Linears::new(graph)) else { return (checks, of_accesses) };
    let (mut early, mut numbers) = (Early::new(graph), FxHashMap::default());
    for (pair @ [earlier, later], window) in pairs {
        let scope = graph.scope_of(later);
        let [from, to]: [&Linear; 2] = pair.map(|it| linears.of(it.offset()));
        let shapes = pair.map(|it| (it.bytes, it.align >= it.bytes, it.request.mask, it.source.is_forwarded));
        let key = (
            scope,
            later.object,
            &from.terms,
            &to.terms,
            to.constant.wrapping_sub(from.constant),
            shapes,
            window,
        );
        let conditions = pair.map(|it| {
            let mut parts = conjuncts(graph, it.active);
            parts.retain(|&it| early.is(it, scope, earlier.object));
            parts
        });
        let number = *numbers.entry(key).or_insert(checks.len());
        match checks.get_mut(number) {
            Some(check) => check
                .conditions
                .iter_mut()
                .zip(&conditions)
                .for_each(|(all, own)| all.retain(|it| own.contains(it))),
            None => checks.push(Check { pair, window, conditions }),
        }
        of_accesses.entry(later.node).or_default().push(number);
    }
    (checks, of_accesses)
}

fn measure(graph: &Graph, earlier: &Access, later: &Access) -> Measure {
    let object = &graph[later.object];
    // What `guard` makes of a row of lanes in an array starts anywhere in its word.
    let align = |it: &Access| if it.share.is_some() && !object.is_buffer() { 1 } else { it.align };
    let has_end = earlier.bytes != later.bytes
        || [earlier, later].iter().any(|it| it.bytes > align(it) || it.mask_grain.is_some());
    let grain_of = |it: &Access| alignment_of(it.bytes | it.mask_grain.unwrap_or(0), align(it));
    let grain =
        if has_end { grain_of(earlier).min(grain_of(later)) } else { later.bytes.next_power_of_two() };
    let in_array = index_bits(object.size.div_ceil(grain)) + 2 * u32::from(has_end);
    let for_lengths = bits_for(earlier.bytes.max(later.bytes) / grain) + 2;
    let bits = if object.is_sized_by_launch() {
        MOST_BITS
    } else {
        in_array.min(MOST_BITS).max(if has_end { for_lengths } else { 1 })
    };
    Measure { grain, bits, has_end }
}

/// Whether the access may happen, where it starts, and perhaps where it ends.
fn entry(
    pass: &mut Rebuild,
    old: &Access,
    conditions: &[NodeId],
    Measure { grain, bits, has_end }: Measure,
) -> Vec<NodeId> {
    let happens = conditions.iter().fold(pass.new.constant(1, 1), |all, &it| pass.new.and(all, pass.get(it)));
    let (offset, mask) = (pass.get(old.offset()), old.request.mask.map(|it| pass.get(it)));
    let graph = &mut pass.new;
    let start = graph.slice(offset, grain.ilog2(), bits);
    let mut end = graph.plus(start, (old.bytes / grain).into());
    // The end of a row is where the next starts, so lanes that are left over must not count.
    if let Some((mask, each)) = mask.zip(old.mask_grain).filter(|_| graph[old.object].is_buffer()) {
        let unused = graph.op(Op::LeadingZeros, bits_for(graph.width(mask)), &[mask]);
        let unused = graph.shifted_left(unused, (each / grain).ilog2(), bits);
        end = graph.binary(Op::Sub, end, unused);
    }
    [happens, start].into_iter().chain(has_end.then_some(end)).collect()
}

/// A bit for each iteration that is remembered, with the nearest at the top.
fn conflicts(graph: &mut Graph, own: &[NodeId], history: NodeId, window: u32) -> NodeId {
    let width = graph.width(history) / window;
    let meets = |back: u32| {
        let mut low = back * width;
        let field = |&like: &NodeId| {
            low += graph.width(like);
            graph.slice(history, low - graph.width(like), graph.width(like))
        };
        let other: Vec<NodeId> = own.iter().map(field).collect();
        let meets = match (own, &other[..]) {
            (&[_, start, end], &[_, other_start, other_end]) => {
                let [a, b] = [(start, other_end), (other_start, end)].map(|(start, end)| {
                    let gap = graph.binary(Op::Sub, start, end);
                    graph.sign(gap)
                });
                graph.and(a, b)
            }
            _ => graph.compare(Op::Eq, own[1], other[1]),
        };
        graph.and(meets, other[0])
    };
    let bits: Vec<NodeId> = (0..window).rev().map(meets).collect();
    let (all, happens) = (graph.concat(&bits), graph.replicate(own[0], window));
    graph.and(all, happens)
}

/// Within its run, a load that is forwarded to waits for no store.
fn of_earlier_runs(conflicts: NodeId, first: NodeId, contexts: u32, graph: &mut Graph) -> NodeId {
    let window = graph.width(conflicts);
    if window == 1 || contexts > 1 {
        return conflicts;
    }
    let (initial, one) = (graph.constant(window, 0), graph.constant(1, 1));
    let own_run = graph.add(Kind::Phi { initial, first }, window);
    let rest = graph.slice(own_run, 1, window - 1);
    let next = graph.concat(&[rest, one]);
    graph.add_next(own_run, next);
    graph.and_not(conflicts, own_run)
}
