//! Computes each value as late, and under as many guards, as its uses allow, so that what is idle
//! costs nothing. A load comes before any store to its cell, and so gives the state before the edge.

use gatecl_netlist::Op;
use rustc_hash::FxHashMap;

use crate::{Definition, Expr, Statement, Value};

/// Under how many separate guards a value is computed anew, before it is computed once outside them.
const NARROW_COPIES: usize = 2;
const WIDE_COPIES: usize = 6;

/// A *position* is the point just before the statement with that index.
struct Scopes {
    /// For each position, the `If` that encloses it.
    opener: Vec<Option<usize>>,
    /// For each `If`, its `End`.
    closer: Vec<usize>,
}

impl Scopes {
    fn of(outline: &[Statement]) -> Scopes {
        let (mut open, mut opener, mut closer) = (Vec::new(), Vec::new(), vec![0; outline.len()]);
        for (position, statement) in outline.iter().enumerate() {
            opener.push(open.last().copied());
            match statement {
                Statement::If { .. } => open.push(position),
                Statement::End => closer[open.pop().expect("an End has its If")] = position,
                _ => {}
            }
        }
        Scopes { opener, closer }
    }

    /// Whether what is computed at `from` is there at the later position `to`.
    fn reaches(&self, from: usize, to: usize) -> bool {
        self.opener[from].is_none_or(|opener| to <= self.closer[opener])
    }

    /// The last position that reaches both.
    fn meet(&self, mut first: usize, second: usize) -> usize {
        while let Some(opener) = self.opener[first].filter(|_| !self.reaches(first, second)) {
            first = opener;
        }
        first
    }

    /// Positions that together reach all of `uses`, which are sorted, with none on another's path.
    fn cover(&self, uses: &[usize]) -> Vec<usize> {
        let mut kept: Vec<usize> = Vec::new();
        for &position in uses {
            if kept.last().is_some_and(|&last| self.reaches(last, position)) {
                continue;
            }
            let inside = kept.partition_point(|&it| self.opener[position].is_some_and(|opener| it <= opener));
            let position = kept.get(inside).map_or(position, |&first| self.meet(first, position));
            kept.truncate(inside);
            kept.push(position);
        }
        kept
    }
}

pub fn schedule(values: &[Definition], outline: &[Statement]) -> Vec<Statement> {
    let scopes = Scopes::of(outline);
    let mut uses = vec![Vec::new(); values.len()];
    let mut first_store = FxHashMap::default();
    for (position, statement) in outline.iter().enumerate() {
        match statement {
            Statement::If { guard, .. } => uses[guard.0 as usize].push(position),
            Statement::Store(store) => {
                store.operands().for_each(|it| uses[it.0 as usize].push(position));
                first_store.entry(store.place.cell).or_insert(position);
            }
            _ => {}
        }
    }
    let mut computed = vec![Vec::new(); outline.len()];
    for (index, definition) in values.iter().enumerate().rev() {
        let mut positions = std::mem::take(&mut uses[index]);
        let copies = match &definition.expr {
            Expr::Op(Op::Const(_), _) => continue,
            Expr::Load(place) => {
                if let Some(&store) = first_store.get(&place.cell).filter(|_| place.cell.is_some()) {
                    positions
                        .iter_mut()
                        .filter(|it| **it > store)
                        .for_each(|it| *it = scopes.meet(store, *it));
                }
                usize::MAX
            }
            _ if definition.operands().iter().any(|it| values[it.0 as usize].width > 64) => WIDE_COPIES,
            _ if definition.width > 64 => WIDE_COPIES,
            _ => NARROW_COPIES,
        };
        positions.sort_unstable();
        let mut positions = scopes.cover(&positions);
        if positions.len() > copies {
            positions = vec![scopes.meet(positions[0], positions[positions.len() - 1])];
        }
        for position in positions {
            computed[position].push(Value(index as u32));
            definition.operands().iter().for_each(|it| uses[it.0 as usize].push(position));
        }
    }
    (computed.iter().zip(outline))
        .flat_map(|(values, &statement)| {
            values.iter().rev().copied().map(Statement::Compute).chain([statement])
        })
        .collect()
}
