//! Channels and pipes at program scope.

use super::tokens::Text;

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
        text.replace(start..start + 1, "__attribute__((weak, annotate(\"channel\",1))) constant");
        end = start;
        while end == start || text.word(end) == "," {
            end = text.find_outside_brackets(end + 1, &[",", ";"]);
            text.append(end - 1, " = {}");
        }
    }
    end > 0
}
