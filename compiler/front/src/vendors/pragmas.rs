//! The vendors' pragmas that gatecl honours. Clang warns that it ignores all others.

use std::ops::Range;

use super::loops::has_loop_after;
use super::tokens::Text;
use super::{ivdep, limits};

const EXTENSIONS: [&str; 3] =
    ["cl_altera_channels", "cl_intel_arbitrary_precision_integers", "cl_intel_channels"];

/// Clang never sees these. Every nest is coalesced.
const DROPPED: [&str; 2] = ["ivdep", "loop_coalesce"];

/// Gives the declarations that the translated pragmas need.
pub fn translate(text: &mut Text) -> String {
    let pragmas: Vec<_> =
        text.directives().filter(|it| it.len() > 2 && text.word(it.start + 1) == "pragma").collect();
    let (mut promising_loops, mut limited) = (0, None);
    for run in pragmas.chunk_by(|a, b| a.end == b.start) {
        let mut promises = Vec::new();
        for pragma in run {
            let name = text.word(pragma.start + 2);
            let enables_extension = name == "OPENCL" && EXTENSIONS.contains(&text.word(pragma.start + 4));
            if name == "unroll" && is_plain_statement(text, run[run.len() - 1].end) {
                text.replace(pragma.start + 2..pragma.start + 3, "unroll_with_no_loop");
            }
            if DROPPED.contains(&name) || enables_extension {
                text.replace(pragma.clone(), "");
            }
            // There a `safelen` counts the iterations of the whole nest, and says nothing of this loop's.
            let is_of_nest = run.iter().any(|it| text.word(it.start + 2) == "loop_coalesce")
                && pragma.clone().any(|it| text.word(it) == "safelen");
            promises.extend((name == "ivdep" && !is_of_nest).then(|| pragma.clone()));
        }
        let mut limits: Vec<_> =
            run.iter().filter(|it| limits::is_limit(text.word(it.start + 2))).cloned().collect();
        // Clang takes no second hint for a loop, and none before anything else.
        if !has_loop_after(text, run[run.len() - 1].end)
            || limited.is_some_and(|end| may_both_hold(text, end..run[0].start))
        {
            limits.clear();
        }
        let hint =
            limits.last().map(|_| ivdep::as_operator(&limits::hint(text, &limits))).unwrap_or_default();
        limited = limits.last().map(|it| it.end).or(limited);
        limits.iter().for_each(|it| text.replace(it.clone(), ""));
        if !promises.is_empty() {
            let is_dropped = |it: &Range<usize>| {
                limits.contains(it) || DROPPED.contains(&text.word(it.start + 2)) && !promises.contains(it)
            };
            let kept: Vec<_> = run.iter().filter(|it| !is_dropped(it)).cloned().collect();
            ivdep::translate(text, &kept, &promises, promising_loops, &hint);
            promising_loops += 1;
        } else if let Some(last) = limits.pop() {
            text.replace(last, hint);
        }
    }
    if promising_loops > 0 { ivdep::DECLARATIONS.into() } else { String::new() }
}

/// One that no macro could make a loop of. Intel's compiler lets `#pragma unroll` stand before it.
fn is_plain_statement(text: &Text, at: usize) -> bool {
    text.word(at) == "if" || text.is_name(at) && ["=", "[", "."].contains(&text.word(at + 1))
}

/// Whether only directives lie here, with no `#else` to part the two ends.
fn may_both_hold(text: &Text, mut between: Range<usize>) -> bool {
    between.all(|at| text.directive_of(at).is_some_and(|it| !["else", "elif"].contains(&text.word(it + 1))))
}

/// For a source that is to be preprocessed alone, which would leave the macros in loops' hints as they are.
pub fn with_hints_expanded(source: &[u8]) -> Vec<u8> {
    const MACROS: &str = "#define __gatecl_quoted(...) _Pragma(#__VA_ARGS__)\n\
                          #define __gatecl_hint(...) __gatecl_quoted(__VA_ARGS__)\n";
    let is_hint = |it: &str| it.starts_with("unroll") || it.starts_with("clang loop ");
    let mut text = Text::new(source);
    let directives = text.directives().filter(|it| it.len() > 3 && text.word(it.start + 1) == "pragma");
    let directives = directives.map(|it| (text.joined(it.start + 2..it.end), it));
    let operators =
        text.indices().filter(|&at| text.word(at) == "_Pragma" && text.word(at + 2).starts_with('"'));
    let operators = operators.map(|at| (text.word(at + 2).trim_matches('"').to_owned(), at..at + 4));
    let hints: Vec<_> = directives.chain(operators).filter(|it| is_hint(&it.0)).collect();
    for (hint, tokens) in hints {
        text.replace(tokens, format!("__gatecl_hint({hint})"));
    }
    [MACROS.as_bytes(), &text.finish()].concat()
}
