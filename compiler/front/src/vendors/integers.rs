//! Intel's integers of any width, as Clang's `_BitInt`.

use super::tokens::Text;

pub const ATTRIBUTE: &str = "__ap_int";
/// How far from the attribute the type's words may stand.
const NEAR: usize = 4;

/// What gatecl gives for `ihc_apint.h`.
pub fn header() -> String {
    let types = (1..=64).map(|bits| {
        let (signed, unsigned) = match bits {
            32 => ("int".into(), "uint".into()),
            64 => ("long".into(), "ulong".into()),
            _ => (format!("_BitInt({bits})"), format!("unsigned _BitInt({bits})")),
        };
        let signed = if bits > 1 { format!("typedef {signed} int{bits}_t; ") } else { String::new() };
        format!("{signed}typedef {unsigned} uint{bits}_t;\n")
    });
    format!("#ifndef IHC_APINT_H\n#define IHC_APINT_H\n{}#endif\n", types.collect::<String>())
}

/// Gives the width that the attribute at `at` states to the nearest type around the list from `start` on.
pub fn translate(text: &mut Text, start: usize, at: usize, end: usize) {
    let is_in_declaration = |&it: &usize| {
        text.directive_of(it) == text.directive_of(start) && (text.is_name(it) || text.word(it) == ")")
    };
    let after = text.find_outside_brackets(start + 2, &[]) + 1;
    let before = (0..start).rev().take(NEAR).take_while(is_in_declaration);
    let near: Vec<usize> = before.chain((after..).take(NEAR).take_while(is_in_declaration)).collect();
    let width = text.joined(at + 1..end);
    let found = [("int", ""), ("uint", "unsigned "), ("unsigned", "unsigned "), ("signed", "")]
        .into_iter()
        .find_map(|(word, sign)| Some((*near.iter().find(|&&it| text.word(it) == word)?, sign)));
    match found {
        Some((word, sign)) => {
            text.replace(word..word + 1, format!("{sign}_BitInt{width}"));
            text.replace(at..end, "");
        }
        // Ignoring it would change results.
        None => text
            .replace(at..end, r#"_Pragma("GCC error \"__ap_int must stand beside `int` or `unsigned`\"")"#),
    }
}
