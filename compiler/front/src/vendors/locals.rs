//! `local` variables in functions that are no kernels, which Intel's compiler takes and Clang does not.
//!
//! Clang gets a private variable, and each use goes through a call that says where it really is.

use std::ops::Range;

use gatecl_llvm::{Module, Val};

use super::declarations::declared_name;
use super::tokens::Text;

const ADDRESS: &str = "__gatecl_local_address";
const LOCAL_SPACE: u32 = 3;

/// Takes preprocessed source. A later declaration that hides such a variable becomes a syntax error.
pub fn translate(source: &[u8]) -> Option<Vec<u8>> {
    let mut text = Text::new(source);
    let (mut at, end) = (0, text.indices().end);
    while at < end {
        let opening = text.find_outside_brackets(at, &["{", ";"]);
        let is_kernel = (at..opening).any(|it| matches!(text.word(it), "kernel" | "__kernel"));
        at = if text.word(opening) == "{" { text.find_outside_brackets(opening + 1, &[]) } else { opening }
            + 1;
        for start in (opening..at.min(end)).filter(|_| !is_kernel) {
            if ["{", "}", ";"].contains(&text.word(start)) {
                translate_statement(&mut text, start + 1);
            }
        }
    }
    let declaration = format!("local void *{ADDRESS}(const volatile private void *);\n");
    text.is_edited().then(|| [declaration.as_bytes(), &text.finish()].concat())
}

fn translate_statement(text: &mut Text, start: usize) {
    // A pointer to `local` memory is itself private.
    let end = text.find_outside_brackets(start, &[";", "*", "=", "{", "typedef"]);
    let find = |words: &[&str]| {
        Some(text.find_outside_brackets(start, &[words, &[";", "*", "=", "{"]].concat()))
            .filter(|&it| it < end)
    };
    let (";", Some(keyword)) = (text.word(end), find(&["local", "__local"])) else { return };
    let qualifiers = if find(&["volatile"]).is_some() { "volatile local" } else { "local" };
    text.replace(keyword..keyword + 1, "");
    let mut declarator = start;
    while declarator < end {
        let next = text.find_outside_brackets(declarator, &[",", ";"]);
        let name = declared_name(text, declarator, next);
        let used = format!("(*({qualifiers} __typeof_unqual__({name}) *){ADDRESS}(&{name}))");
        replace_uses(text, end..text.find_outside_brackets(end, &[]), name, &used);
        declarator = next + 1;
    }
}

fn replace_uses(text: &mut Text, scope: Range<usize>, name: &str, with: &str) {
    for at in scope {
        let is_member =
            text.word(at - 1) == "." || text.joined(at - 2..at) == "->" && text.word(at - 3) != "-";
        if text.word(at) == name && !is_member && text.directive_of(at).is_none() {
            text.replace(at..at + 1, with);
        }
    }
}

/// Gives each of those variables its place in `local` memory: one, which all calls of its function share.
pub fn place(module: &Module) {
    let Some(address) = module.function(ADDRESS) else { return };
    let mut places = rustc_hash::FxHashMap::default();
    for call in address.users().filter_map(Val::as_call).collect::<Vec<_>>() {
        let variable = call.operand(0);
        let add = || module.add_variable(&format!("helper.{}", variable.name()), variable, LOCAL_SPACE);
        if let Some(place) = *places.entry(variable).or_insert_with(add) {
            call.replace_uses(place);
            call.erase();
        }
    }
}
