//! The vendors' pragmas that gatecl honours. Clang warns that it ignores all others.

use super::ivdep;
use super::tokens::Text;

const EXTENSIONS: [&str; 3] =
    ["cl_altera_channels", "cl_intel_arbitrary_precision_integers", "cl_intel_channels"];

/// Gives the declarations that the translated pragmas need.
pub fn translate(text: &mut Text) -> String {
    let pragmas: Vec<_> =
        text.directives().filter(|it| it.len() > 2 && text.word(it.start + 1) == "pragma").collect();
    let mut promising_loops = 0;
    for run in pragmas.chunk_by(|a, b| a.end == b.start) {
        let mut promises = Vec::new();
        for pragma in run {
            let name = text.word(pragma.start + 2);
            let enables_extension = name == "OPENCL" && EXTENSIONS.contains(&text.word(pragma.start + 4));
            if name == "unroll" && is_plain_statement(text, run[run.len() - 1].end) {
                text.replace(pragma.start + 2..pragma.start + 3, "unroll_with_no_loop");
            }
            if name == "ivdep" || enables_extension {
                text.replace(pragma.clone(), "");
            }
            promises.extend((name == "ivdep").then(|| pragma.clone()));
        }
        if !promises.is_empty() {
            ivdep::translate(text, run, &promises, promising_loops);
            promising_loops += 1;
        }
    }
    if promising_loops > 0 { ivdep::DECLARATIONS.into() } else { String::new() }
}

/// One that no macro could make a loop of. Intel's compiler lets `#pragma unroll` stand before it.
fn is_plain_statement(text: &Text, at: usize) -> bool {
    text.word(at) == "if" || text.is_name(at) && ["=", "[", "."].contains(&text.word(at + 1))
}
