//! The vendors' pragmas that gatecl honours. Clang warns that it ignores all others.

use std::collections::BTreeSet;
use std::hash::BuildHasher;
use std::ops::Range;

use super::tokens::Text;

const EXTENSIONS: [&str; 2] = ["cl_altera_channels", "cl_intel_channels"];

/// Gives the declarations that the translated pragmas need.
pub fn translate(text: &mut Text) -> String {
    let pragmas: Vec<_> =
        text.directives().filter(|it| it.len() > 2 && text.word(it.start + 1) == "pragma").collect();
    let mut declarations = BTreeSet::new();
    for run in pragmas.chunk_by(|a, b| a.end == b.start) {
        let mut promises = Vec::new();
        for pragma in run {
            let name = text.word(pragma.start + 2);
            let enables_channels = name == "OPENCL" && EXTENSIONS.contains(&text.word(pragma.start + 4));
            if name == "unroll" && is_plain_statement(text, run[run.len() - 1].end) {
                text.replace(pragma.start + 2..pragma.start + 3, "unroll_with_no_loop");
            }
            if name == "ivdep" || enables_channels {
                text.replace(pragma.clone(), "");
            }
            promises.extend((name == "ivdep").then(|| pragma.clone()));
        }
        if let Some(last) = promises.last() {
            let (pragma, declaration) = ivdep(text, &promises);
            text.replace(last.clone(), pragma);
            declarations.insert(declaration);
        }
    }
    declarations.into_iter().collect()
}

/// One that no macro could make a loop of. Intel's compiler lets `#pragma unroll` stand before it.
fn is_plain_statement(text: &Text, at: usize) -> bool {
    text.word(at) == "if" || text.is_name(at) && ["=", "[", "."].contains(&text.word(at + 1))
}

/// All of one loop's promises as a pragma of Clang's. That carries only numbers, so the arrays' names
/// go in an annotation, under the same number.
fn ivdep(text: &Text, pragmas: &[Range<usize>]) -> (String, String) {
    let clauses = |name: &'static str| {
        pragmas.iter().map(move |pragma| {
            let at = pragma.clone().find(|&it| text.word(it) == name && text.word(it + 1) == "(")? + 2;
            Some(text.joined(at..text.find_outside_brackets(at, &[])))
        })
    };
    let names = clauses("array").collect::<Option<Vec<_>>>().unwrap_or_default().join(",");
    let names = names.replace(['"', '\\'], "");
    let number = rustc_hash::FxBuildHasher.hash_one(&names) % i32::MAX as u64 + 1;
    let within = clauses("safelen").flatten().reduce(|a, b| format!("({a}) < ({b}) ? ({a}) : ({b})"));
    let within = within.map_or(String::new(), |passes| format!(" interleave_count({passes})"));
    (
        format!("#pragma clang loop pipeline_initiation_interval({number}){within}"),
        format!(
            "__attribute__((weak, annotate(\"ivdep {names}\", {number}))) constant int __gatecl_ivdep_{number} = 0;\n"
        ),
    )
}
