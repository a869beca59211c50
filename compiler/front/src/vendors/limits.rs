//! `#pragma ii`, `max_concurrency` and their like, as one hint of Clang's on the loop.
//!
//! A loop has each hint once, so their numbers share that of `vectorize_width`, which no pass here reads.

use std::ops::Range;

use gatecl_ir::LoopPragmas;
use gatecl_llvm::Val;

use super::tokens::Text;

const FIELD_BITS: u32 = 10;
const LARGEST: u64 = (1 << FIELD_BITS) - 1;
/// No user asks for vectors so wide.
const MARK: u64 = 1 << (3 * FIELD_BITS);
/// The pragmas of each field.
const FIELDS: [&[&str]; 3] =
    [&["ii", "II"], &["max_concurrency", "disable_loop_pipelining"], &["max_interleaving"]];

pub fn is_limit(name: &str) -> bool {
    FIELDS.iter().any(|it| it.contains(&name))
}

/// `pragmas` stand before one loop. Of two with one field, the last counts.
pub fn hint(text: &Text, pragmas: &[Range<usize>]) -> String {
    let field = |(number, names): (u32, &[&str])| {
        let pragma = pragmas.iter().rfind(|it| names.contains(&text.word(it.start + 2)))?;
        let most = if pragma.len() > 3 { text.joined(pragma.start + 3..pragma.end) } else { "1".into() };
        Some(format!(" + ((({most}) < 0 || ({most}) > {LARGEST} ? 0 : ({most})) << {})", number * FIELD_BITS))
    };
    format!("clang loop vectorize_width({MARK}{})", (0..).zip(FIELDS).filter_map(field).collect::<String>())
}

/// From a loop's properties. As in Intel's compiler, 0 is no limit.
pub fn loop_pragmas(properties: &[Val]) -> LoopPragmas {
    let is_list = |it: &&Val| it.tag().is_some_and(|tag| tag.contains("followup"));
    let mut all =
        properties.iter().copied().chain(properties.iter().filter(is_list).flat_map(|it| it.operands()));
    let width = all.find(|it| it.tag().as_deref() == Some("llvm.loop.vectorize.width"));
    let fields = width.and_then(|it| it.operand(1).as_number()?.checked_sub(MARK)).unwrap_or(0);
    let [interval, concurrency, interleaving] =
        [0, 1, 2].map(|number| Some((fields >> (number * FIELD_BITS) & LARGEST) as u32).filter(|&it| it > 0));
    LoopPragmas { interval, concurrency, interleaving }
}
