//! Tags and markers: how they are written in LLVM's module, and the IR's promises that they come to.

use std::collections::BTreeMap;

use gatecl_ir::{BlockId, Cfg, Kernel, Op, Promise, Value};
use gatecl_llvm::{Builder, FUNCTION, Val};
use rustc_hash::FxHashMap;

use super::{NO_SAFELEN, PREFIX};

/// For LLVM's `memory` attribute: what its arguments point to, and what nothing else can reach. As a marker
/// has no arguments it hinders no analysis, yet no load is sunk past it into the next iteration.
const MARKER_EFFECTS: u64 = 0b1111;

/// Each holds the id of its loop.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Marker {
    Entry(u32),
    Iteration(u32),
}

impl Marker {
    pub fn add(self, builder: &Builder) {
        let name = match self {
            Marker::Entry(id) => format!("{PREFIX}entry.{id}"),
            Marker::Iteration(id) => format!("{PREFIX}iteration.{id}"),
        };
        let function = builder.call(&name, builder.module.context().void(), &[]).callee();
        function.add_counted_attribute(FUNCTION, "memory", MARKER_EFFECTS);
        ["nounwind", "nosync", "willreturn"].into_iter().for_each(|it| function.add_attribute(FUNCTION, it));
    }

    pub fn parse(symbol: &str) -> Option<Marker> {
        let (kind, id) = symbol.strip_prefix(PREFIX)?.split_once('.')?;
        id.parse().ok().map(if kind == "entry" { Marker::Entry } else { Marker::Iteration })
    }
}

#[derive(Clone, Copy)]
pub enum Direction {
    Read,
    Write,
}

impl Direction {
    /// Where LLVM merges accesses, it keeps only what these lists have in common. The first is dropped
    /// from a load that is moved into an earlier iteration, and the second outlasts the merging of stores.
    fn list(self) -> &'static str {
        match self {
            Direction::Read => "llvm.mem.parallel_loop_access",
            Direction::Write => "noalias",
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Tag {
    pub loop_id: u32,
    /// Which of the loop's pragmas and names.
    pub promise: u32,
    pub safelen: u32,
}

impl Tag {
    pub fn add(self, inst: Val, direction: Direction) {
        inst.add_to_list(
            direction.list(),
            &format!("{PREFIX}{} {} {}", self.loop_id, self.promise, self.safelen),
        );
    }

    fn parse(text: &str) -> Option<Tag> {
        let mut numbers = text.strip_prefix(PREFIX)?.split(' ').map_while(|number| number.parse().ok());
        Some(Tag { loop_id: numbers.next()?, promise: numbers.next()?, safelen: numbers.next()? })
    }
}

/// Those of one kernel, gathered while it is lowered in reverse postorder.
#[derive(Default)]
pub struct Marks {
    /// Each with its block, and the first value that was made after it.
    markers: FxHashMap<Marker, Vec<(BlockId, Value)>>,
    tagged: BTreeMap<Tag, Vec<Value>>,
}

impl Marks {
    /// Takes a call, and gives whether it is a marker's.
    pub fn note_call(&mut self, symbol: &str, kernel: &Kernel, block: BlockId) -> bool {
        let place = (block, Value(kernel.insts.len() as u32));
        Marker::parse(symbol).map(|marker| self.markers.entry(marker).or_default().push(place)).is_some()
    }

    /// `inst` has become the kernel's values from `first` on.
    pub fn note_accesses(&mut self, inst: Val, kernel: &Kernel, first: usize) {
        for value in (first..kernel.insts.len()).map(|it| Value(it as u32)) {
            let direction = match kernel[value].op {
                _ if self.markers.is_empty() => return,
                Op::Load { .. } => Direction::Read,
                Op::Store { .. } | Op::Atomic { .. } => Direction::Write,
                _ => continue,
            };
            for tag in inst.list(direction.list()).filter_map(|text| Tag::parse(&text)) {
                self.tagged.entry(tag).or_default().push(value);
            }
        }
    }

    /// Gives each loop the promises that it runs the iterations of.
    pub fn keep_promises(self, kernel: &mut Kernel) {
        if self.tagged.is_empty() {
            return;
        }
        let (cfg, homes) = (Cfg::new(kernel), kernel.homes());
        let places = |marker| self.markers.get(&marker).map_or(&[][..], Vec::as_slice);
        for (tag, accesses) in &self.tagged {
            let iterations = places(Marker::Iteration(tag.loop_id));
            let mut loops: Vec<_> = iterations.iter().filter_map(|it| cfg.loop_of(it.0)).collect();
            loops.sort();
            loops.dedup();
            for id in loops {
                let starts: Vec<_> = iterations.iter().filter(|it| cfg.contains(id, it.0)).collect();
                let always_begin = starts
                    .iter()
                    .all(|it| cfg.loop_of(it.0) == Some(id) && cfg.dominates(it.0, cfg[id].latch));
                // With the entry inside, this is a loop around the one that the promise is about.
                if !always_begin || places(Marker::Entry(tag.loop_id)).iter().any(|it| cfg.contains(id, it.0))
                {
                    continue;
                }
                let is_inside =
                    |access: &&Value| homes[access.0 as usize].is_some_and(|it| cfg.contains(id, it));
                let begun = |&access: &Value| (access, starts.partition_point(|it| it.1 <= access) as u32);
                kernel[cfg[id].latch].promises.push(Promise {
                    unrolled: starts.len() as u32,
                    safelen: Some(tag.safelen).filter(|&it| it != NO_SAFELEN),
                    accesses: accesses.iter().filter(is_inside).map(begun).collect(),
                });
            }
        }
    }
}
