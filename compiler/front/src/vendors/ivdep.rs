//! `#pragma ivdep`, as a hint of Clang's on the loop and calls before it.
//!
//! A hint carries only numbers: the loop's own, and the `safelen` of a promise about all arrays. What
//! `array()` names is evaluated in a `switch` around the loop, so that it means what it would in C.

use std::ops::Range;

use super::tokens::Text;
use crate::ivdep::{LOOP_NUMBERS, NO_SAFELEN};

pub const DECLARATIONS: &str = include_str!("ivdep.h");
const LOOP_HINTS: [&str; 4] = ["clang", "ivdep", "nounroll", "unroll"];

/// `run` holds the pragmas before one loop that Clang is to see, and `promises` those that are `ivdep`. `other_hint` joins its own.
pub fn translate(
    text: &mut Text,
    run: &[Range<usize>],
    promises: &[Range<usize>],
    ordinal: usize,
    other_hint: &str,
) {
    let number = LOOP_NUMBERS.start + ordinal as u64 % (LOOP_NUMBERS.end - LOOP_NUMBERS.start);
    let (mut calls, mut of_all) = (String::new(), None);
    for pragma in promises {
        let safelen = clause(text, pragma, "safelen").pop().unwrap_or_else(|| NO_SAFELEN.to_string());
        let names = clause(text, pragma, "array");
        for name in &names {
            calls += &format!("__gatecl_ivdep_names({number}, {safelen}, {name}), ");
        }
        if names.is_empty() {
            let longer = |other| format!("({other}) > ({safelen}) ? ({other}) : ({safelen})");
            of_all = Some(of_all.map_or(safelen.clone(), longer));
        }
    }
    let of_all = of_all.map_or(String::new(), |safelen| format!(" interleave_count({safelen})"));
    let mut hint =
        as_operator(&format!("clang loop pipeline_initiation_interval({number}){of_all}")) + other_hint;
    let (first, last) = (&run[0], &promises[promises.len() - 1]);
    let switch = format!("switch ({calls}__gatecl_ivdep_divide_variables) default: ");
    match starts_statement(text, first.start) {
        true if first == last => hint.insert_str(0, &switch),
        true if promises.contains(first) => text.replace(first.clone(), switch),
        true => text.replace(first.clone(), switch + &as_operator(&text.joined(first.start + 2..first.end))),
        false if calls.is_empty() => {}
        false => {
            let cause = "a macro or a conditional hint stands before it";
            hint.insert_str(0, &as_operator(&format!("GCC warning \"ivdep's array() is ignored: {cause}\"")));
        }
    }
    text.replace(last.clone(), hint);
}

pub fn as_operator(pragma: &str) -> String {
    format!("_Pragma(\"{}\")", pragma.replace('\\', "\\\\").replace('"', "\\\""))
}

/// The arguments of every clause of this name.
fn clause(text: &Text, pragma: &Range<usize>, name: &str) -> Vec<String> {
    let mut arguments = Vec::new();
    for mut before in pragma.clone().filter(|&it| text.word(it) == "(" && text.word(it - 1) == name) {
        while before < pragma.end && text.word(before) != ")" {
            let end = text.find_outside_brackets(before + 1, &[","]);
            arguments.push(text.joined(before + 1..end));
            before = end;
        }
    }
    arguments
}

/// Whether a statement may stand at `start`. It may not after a hint, which a macro could also be.
fn starts_statement(text: &Text, start: usize) -> bool {
    let mut before = start.wrapping_sub(1);
    while let Some(directive) = text.directive_of(before) {
        if text.word(directive + 1) == "pragma" && LOOP_HINTS.contains(&text.word(directive + 2)) {
            return false;
        }
        before = directive.wrapping_sub(1);
    }
    match text.word(before) {
        ")" => text
            .opening_bracket(before)
            .is_some_and(|opening| ["if", "for", "while"].contains(&text.word(opening.wrapping_sub(1)))),
        word => [";", "{", "}", ":", "else", "do"].contains(&word),
    }
}
