//! Channels and pipes at program scope.

use rustc_hash::FxHashSet;

use super::loops::opens_attributes;
use super::tokens::Text;

const OPENING: &str = "__attribute__((weak, annotate(\"channel\",1))) constant";
/// After these, the keyword is a name.
const BEFORE_NAMES: [&str; 9] = ["struct", "union", "enum", "define", "undef", "ifdef", "ifndef", ".", "("];

/// Makes each declaration that `keyword` opens one of `constant` data, and gives whether there was any.
/// Only a definition carries annotations, so each name also gets a value.
pub fn translate(text: &mut Text, keyword: &str) -> bool {
    let mut end = 0;
    for start in text.indices() {
        let declares = text.word(start) == keyword
            && text.is_name(start + 1)
            && text.directive_of(start) == text.directive_of(start + 1)
            && !BEFORE_NAMES.contains(&text.word(start.wrapping_sub(1)));
        if start < end || !declares {
            continue;
        }
        text.replace(start..start + 1, OPENING);
        end = start;
        while end == start || text.word(end) == "," {
            end = text.find_outside_brackets(end + 1, &[",", ";"]);
            text.append(end - 1, " = {}");
        }
    }
    end > 0
}

/// The last name in a declarator, outside its brackets and attributes.
pub fn declared_name<'a>(text: &Text<'a>, mut at: usize, end: usize) -> &'a str {
    let mut name = "";
    while at < end {
        if text.is_name(at) && !opens_attributes(text, at) && text.directive_of(at).is_none() {
            name = text.word(at);
        } else if ["(", "[", "{"].contains(&text.word(at)) {
            at = text.find_outside_brackets(at + 1, &[]);
        }
        at += 1;
    }
    name
}

/// Leaves each channel its first definition, and makes the later ones declarations, whose types Clang then checks.
/// A name may come from a macro, so this takes translated source that has been preprocessed.
pub fn without_repeats(source: &[u8]) -> Option<Vec<u8>> {
    let (mut text, opening) = (Text::new(source), Text::new(OPENING.as_bytes()));
    let mut defined = FxHashSet::default();
    for start in text.indices() {
        if !opening.indices().all(|it| text.word(start + it) == opening.word(it)) {
            continue;
        }
        let mut separator = start;
        while separator == start || text.word(separator) == "," {
            let value = text.find_outside_brackets(separator + 1, &["=", ";"]);
            let end = text.find_outside_brackets(value, &[",", ";"]);
            if !defined.insert(declared_name(&text, separator + 1, value)) && value < end {
                text.replace(start..start + 1, "extern __attribute__");
                text.replace(value..end, "");
            }
            separator = end;
        }
    }
    text.is_edited().then(|| text.finish())
}
