//! The labels and attributes that stand before a loop.

use rustc_hash::FxHashSet;

use super::tokens::Text;

/// Looking no further keeps a long row of them from taking quadratic time.
const MOST_HEADS: usize = 16;
const MOST_BETWEEN: usize = 256;

pub fn opens_attributes(text: &Text, at: usize) -> bool {
    matches!([0, 1, 2].map(|it| text.word(at + it)), ["__attribute__" | "__attribute", "(", "("])
}

fn is_label(text: &Text, at: usize) -> bool {
    text.is_name(at) && text.word(at + 1) == ":" && text.word(at) != "default"
}

/// The first of these tokens that is in no line such as `#endif`, which may stand between a loop and its heads.
fn past_conditions(text: &Text, tokens: impl Iterator<Item = usize>) -> usize {
    let is_between = |at: &usize| {
        text.directive_of(*at).is_some_and(|it| !["define", "pragma"].contains(&text.word(it + 1)))
    };
    tokens.take(MOST_BETWEEN).find(|at| !is_between(at)).unwrap_or(text.indices().end)
}

pub fn leads_to_loop(text: &Text, start: usize) -> bool {
    let next = |&at: &usize| {
        let after = match opens_attributes(text, at) {
            true => text.find_outside_brackets(at + 2, &[]) + 1,
            false => is_label(text, at).then_some(at + 2)?,
        };
        Some(if text.directive_of(at).is_some() { after } else { past_conditions(text, after..) })
    };
    let mut heads = std::iter::successors(Some(start), next).take(MOST_HEADS);
    heads.any(|at| ["for", "while", "do"].contains(&text.word(at)))
}

/// Directives and attributes may come first.
pub fn has_loop_after(text: &Text, start: usize) -> bool {
    (start..)
        .take(MOST_BETWEEN)
        .find(|&at| text.directive_of(at).is_none())
        .is_some_and(|at| leads_to_loop(text, at))
}

/// Xilinx's style names each loop by a label, to which Clang would give the attributes beside it.
pub fn drop_labels(text: &mut Text) {
    let targets: FxHashSet<&str> =
        text.indices().filter(|&it| text.word(it) == "goto").map(|it| text.word(it + 1)).collect();
    for at in text.indices().skip(2) {
        if !is_label(text, at) {
            continue;
        }
        let before = past_conditions(text, (1..at).rev());
        let after_directive = text.directive_of(at - 1).map(|it| text.word(it + 1));
        let after_hint =
            after_directive == Some("pragma") || [text.word(before - 1), text.word(before)] == [")", ")"];
        let starts_statement =
            after_directive.is_some() || ["{", "}", ";", ")", ":", "else"].contains(&text.word(at - 1));
        if (after_hint || starts_statement && opens_attributes(text, past_conditions(text, at + 2..)))
            && leads_to_loop(text, at)
            && !targets.contains(text.word(at))
        {
            text.replace(at..at + 2, "");
        }
    }
}
