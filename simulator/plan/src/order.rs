//! Groups the stores under their guards, and orders the groups so that a wide word is read before
//! it is written, which spares a copy of it.

use rustc_hash::FxHashMap;
use smallvec::SmallVec;

use crate::graph::Graph;
use crate::lower::{Effect, Effects};
use crate::nest::{needed_as_data, nest};
use crate::{Expr, Mode, Statement, Store, Value};

/// How many wide cells a value is known to read. Forgetting the others costs only speed.
const MAX_READS: usize = 12;

type Cells = SmallVec<[usize; 2]>;

struct Group {
    guard: Value,
    stores: Vec<Store>,
    /// The groups that store to the same RAM first.
    follows: Vec<usize>,
}

/// The cycle's statements, without any `Compute`.
pub fn outline(graph: &Graph, effects: &Effects) -> Vec<Statement> {
    let mut statements = Vec::new();
    let is_data = needed_as_data(graph, effects);
    for (effects, seldom) in [(&effects.stores, false), (&effects.overruling, true)] {
        let groups = group(graph, effects, !seldom);
        let guards: Vec<_> = groups.iter().map(|group| group.guard).collect();
        let paths = nest(graph, &guards, &is_data);
        let mut open: &[Value] = &[];
        for index in readers_first(graph, &groups, neighbourly(&paths)) {
            let shared = open.iter().zip(&paths[index]).take_while(|(a, b)| a == b).count();
            statements.extend(open[shared..].iter().map(|_| Statement::End));
            open = &paths[index];
            statements.extend(open[shared..].iter().map(|&guard| Statement::If { guard, seldom }));
            statements.extend(groups[index].stores.iter().copied().map(Statement::Store));
        }
        statements.extend(open.iter().map(|_| Statement::End));
    }
    statements
}

/// An order in which paths with one beginning come together, and otherwise follow the data.
fn neighbourly(paths: &[Vec<Value>]) -> Vec<usize> {
    let mut order: Vec<_> = (0..paths.len()).collect();
    let mut first = FxHashMap::default();
    for (index, path) in paths.iter().enumerate() {
        path.iter().for_each(|&guard| _ = first.entry(guard).or_insert(index));
    }
    order.sort_by_cached_key(|&index| match &paths[index][..] {
        [] => vec![(index, Value(0))],
        path => path.iter().map(|guard| (first[guard], *guard)).collect(),
    });
    order
}

fn group(graph: &Graph, effects: &[Effect], order_matters: bool) -> Vec<Group> {
    let mut groups: Vec<Group> = Vec::new();
    let (mut by_guard, mut by_cell) = (FxHashMap::default(), FxHashMap::default());
    for &Effect { guard, store } in effects.iter().filter(|it| !graph.is(it.guard, 0)) {
        let earlier = store.place.cell.and_then(|cell| by_cell.get(&cell).copied());
        let index = match earlier.is_some() || graph.is(guard, 1) {
            true => groups.len(),
            false => *by_guard.entry(guard).or_insert(groups.len()),
        };
        if index == groups.len() {
            groups.push(Group { guard, stores: Vec::new(), follows: earlier.into_iter().collect() });
        }
        groups[index].stores.push(store);
        by_cell.extend(
            store.place.cell.filter(|_| order_matters && store.mode != Mode::Add).map(|cell| (cell, index)),
        );
    }
    groups
}

fn wide_reads(graph: &Graph) -> Vec<Cells> {
    let mut reads: Vec<Cells> = Vec::with_capacity(graph.values.len());
    for definition in &graph.values {
        let mut cells = Cells::new();
        if let Expr::Load(place) = definition.expr {
            cells.extend(place.cell.filter(|_| definition.width > 64 || place.index.is_some()));
        }
        cells.extend(definition.operands().iter().flat_map(|it| reads[it.0 as usize].iter().copied()));
        cells.sort_unstable();
        cells.dedup();
        cells.truncate(MAX_READS);
        reads.push(cells);
    }
    reads
}

fn readers_first(graph: &Graph, groups: &[Group], preferred: Vec<usize>) -> Vec<usize> {
    let reads = wide_reads(graph);
    let mut readers: FxHashMap<usize, Vec<usize>> = FxHashMap::default();
    for (index, group) in groups.iter().enumerate() {
        let operands = group.stores.iter().flat_map(Store::operands).chain([group.guard]);
        for &cell in operands.flat_map(|it| &reads[it.0 as usize]) {
            readers.entry(cell).or_default().push(index);
        }
    }
    let mut order = Vec::new();
    let (mut seen, mut placed) = (vec![false; groups.len()], vec![false; groups.len()]);
    let mut pending: Vec<_> = preferred.into_iter().rev().map(|index| (index, false)).collect();
    while let Some((index, readers_done)) = pending.pop() {
        if readers_done {
            // A cycle of readers may be broken anywhere, but the order of stores may not.
            match groups[index].follows.iter().find(|&&earlier| !placed[earlier]) {
                Some(&earlier) => pending.extend([(index, true), (earlier, true)]),
                None if !std::mem::replace(&mut placed[index], true) => order.push(index),
                None => {}
            }
        } else if !std::mem::replace(&mut seen[index], true) {
            pending.push((index, true));
            let cells = groups[index].stores.iter().filter_map(|store| store.place.cell);
            pending.extend(cells.filter_map(|cell| readers.get(&cell)).flatten().map(|&it| (it, false)));
        }
    }
    order
}
