//! Carries what `#pragma ivdep` promises through LLVM's passes, in terms of the source's own arrays
//! and iterations.
//!
//! While a function still stands as it was written, with only its callees inlined, each access that a
//! promise covers gets a *tag*, and the loop gets two *markers*: calls at its entry and at the start of
//! each iteration. Inlining, rotating and unrolling copy both faithfully, and an access that LLVM makes
//! up has no tag. [`Marks`] reads them back.

mod coverage;
mod marks;

use std::ops::Range;

use gatecl_llvm::{Bb, Builder, FUNCTION, Module, Val};
use rustc_hash::{FxHashMap, FxHashSet};

pub use self::marks::Marks;
use self::marks::{Marker, Tag};

/// Starts the name of every function that stands for the pragma.
pub const PREFIX: &str = "__gatecl_ivdep_";
const BEGINS: &str = "__gatecl_ivdep_begins";
const ARRAY: &str = "__gatecl_ivdep_array";
/// In the place of an initiation interval, these number the loops. No user asks for one so long.
pub const LOOP_NUMBERS: Range<u64> = 0x7abc_0000..0x7abd_0000;
pub const NO_SAFELEN: u32 = i32::MAX as u32;

/// A loop of the source that has the pragma.
struct PromisingLoop {
    /// Unlike the pragma's number, it is not repeated in another source of the program.
    id: u32,
    number: u64,
    /// The `safelen` of its promise about all arrays, if it makes one.
    of_all: Option<u32>,
    /// How many of its function's variables are known to be declared before it.
    earlier_variables: usize,
}

/// Leaves a module without the pragma as it is.
pub fn mark(module: &Module) {
    let mut next_id = 0..;
    let mut waiting: Vec<(String, Vec<PromisingLoop>)> = Vec::new();
    for function in module.functions() {
        let loops = add_markers(module, function, &mut next_id);
        if !loops.is_empty() {
            coverage::number_variables(function);
            function.remove_attribute(FUNCTION, "alwaysinline");
            waiting.push((function.name(), loops));
        }
    }
    for call in calls_of(module, BEGINS) {
        call.replace_uses(call.ty().constant(0));
        call.erase();
    }
    // Callees go first, as a promise also covers what they do in the loop.
    while !waiting.is_empty() {
        module.run("function(mem2reg),always-inline");
        waiting.retain(|(name, loops)| {
            let Some(function) = module.function(name) else { return false };
            let mut calls = function.insts().filter_map(Val::as_call);
            if calls.any(|call| !call.callee().is_declaration()) {
                return true;
            }
            add_tags(function, loops);
            function.add_attribute(FUNCTION, "alwaysinline");
            false
        });
    }
    calls_of(module, ARRAY).into_iter().for_each(Val::erase);
}

fn calls_of(module: &Module, name: &str) -> Vec<Val> {
    module.function(name).into_iter().flat_map(Val::users).filter_map(Val::as_call).collect()
}

fn predecessors(function: Val) -> FxHashMap<Bb, Vec<Bb>> {
    let mut predecessors = FxHashMap::<Bb, Vec<Bb>>::default();
    for block in function.blocks() {
        block.terminator().targets().for_each(|target| predecessors.entry(target).or_default().push(block));
    }
    predecessors
}

/// Clang lays out blocks, and variables, in the order of the source.
fn add_markers(module: &Module, function: Val, ids: &mut impl Iterator<Item = u32>) -> Vec<PromisingLoop> {
    let hint = |block: Bb, tag: &str| {
        let properties = block.terminator().metadata("llvm.loop");
        // A hint for after unrolling stands in a list of its own.
        let is_list = |it: &&Val| it.tag().is_some_and(|tag| tag.contains("followup"));
        let later = properties.iter().filter(is_list).flat_map(|it| it.operands());
        properties
            .iter()
            .copied()
            .chain(later)
            .find(|it| it.tag().as_deref() == Some(tag))?
            .operand(1)
            .as_number()
    };
    let numbered = |block| {
        let number = hint(block, "llvm.loop.pipeline.initiationinterval")?;
        LOOP_NUMBERS.contains(&number).then_some((block, number))
    };
    let latches: Vec<(Bb, u64)> = function.blocks().filter_map(numbered).collect();
    if latches.is_empty() {
        return Vec::new();
    }
    let position: FxHashMap<Bb, usize> = function.blocks().zip(0..).collect();
    let first_use = |variable: Val| variable.users().map(|user| position[&user.block()]).min();
    let first_uses: Vec<Option<usize>> = coverage::variables(function).map(first_use).collect();
    let predecessors = predecessors(function);

    let (mut loops, mut seen) = (Vec::new(), FxHashSet::default());
    for ((latch, number), id) in latches.into_iter().filter(|it| seen.insert(it.1)).zip(ids) {
        let is_back = |target: &Bb| position[target] <= position[&latch];
        let Some(header) = latch.terminator().targets().find(is_back) else { continue };
        let is_earlier = |at: usize| at < position[&header];
        for entering in predecessors[&header].iter().filter(|&it| is_earlier(position[it])) {
            Marker::Entry(id).add(&Builder::before(module, entering.terminator()));
        }
        Marker::Iteration(id).add(&Builder::before(module, header.first().expect("a block has an end")));
        let last_earlier = first_uses.iter().rposition(|first| first.is_some_and(is_earlier));
        loops.push(PromisingLoop {
            id,
            number,
            of_all: hint(latch, "llvm.loop.interleave.count").map(|safelen| safelen as u32),
            earlier_variables: last_earlier.map_or(0, |last| last + 1),
        });
    }
    loops
}

fn add_tags(function: Val, loops: &[PromisingLoop]) {
    let predecessors = predecessors(function);
    let (mut markers, mut arrays) = (FxHashMap::<Marker, Vec<Bb>>::default(), Vec::new());
    for call in function.insts().filter_map(Val::as_call) {
        let name = call.callee().name();
        match Marker::parse(&name) {
            Some(marker) => markers.entry(marker).or_default().push(call.block()),
            None => arrays.extend((name == ARRAY).then_some(call)),
        }
    }
    for promising in loops {
        let blocks_of = |marker| markers.get(&marker).map_or(&[][..], Vec::as_slice);
        let (entries, headers) = (Marker::Entry(promising.id), Marker::Iteration(promising.id));
        let Some(body) = body(&predecessors, blocks_of(entries), blocks_of(headers)) else { continue };
        let of_all = promising.of_all.map(|safelen| {
            (safelen, coverage::Arrays::DeclaredBefore { function, variables: promising.earlier_variables })
        });
        let named = arrays.iter().filter_map(|call| {
            let [number, safelen, start, element_bytes] = call.args()[..] else { return None };
            let safelen = safelen.as_number().filter(|_| number.as_number() == Some(promising.number))?;
            let arrays = coverage::Arrays::named(start, element_bytes.as_number()?)?;
            Some((safelen.min(NO_SAFELEN.into()) as u32, arrays))
        });
        for (promise, (safelen, arrays)) in (0..).zip(of_all.into_iter().chain(named)) {
            let tag = Tag { loop_id: promising.id, promise, safelen };
            body.iter().flat_map(|block| block.insts()).for_each(|inst| arrays.tag_if_covered(inst, tag));
        }
    }
    // A caller's own loops may have the same numbers.
    arrays.into_iter().for_each(Val::erase);
}

/// The blocks that lead to another iteration. `None` if a jump enters the loop from the side.
fn body(predecessors: &FxHashMap<Bb, Vec<Bb>>, entries: &[Bb], headers: &[Bb]) -> Option<FxHashSet<Bb>> {
    let (mut body, mut pending) = (FxHashSet::default(), headers.to_vec());
    while let Some(block) = pending.pop() {
        if !entries.contains(&block) && body.insert(block) {
            match predecessors.get(&block) {
                Some(earlier) => pending.extend(earlier),
                None if block.function().entry() == Some(block) => return None,
                None => {}
            }
        }
    }
    Some(body)
}
