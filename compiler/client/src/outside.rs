//! Tells from a source's text whether Clang may read more than that text.

use crate::{Build, Source, split_options};

/// Part of each way to name a file or the date, and each spelling of `##`, which can put such a name together.
const SIGNS: [&str; 8] = ["include", "import", "embed", "__DATE", "__TIME", "##", "%:%:", "??="];

/// The text with each line that ends in a backslash joined to the next, wherever Clang does so.
pub fn without_splices(text: &[u8]) -> String {
    let text = String::from_utf8_lossy(text).replace("??/", "\\");
    let mut parts = text.split('\\');
    let mut joined = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let end = part.trim_start_matches([' ', '\t', '\x0b', '\x0c']);
        match ["\r\n", "\n\r", "\n", "\r"].iter().find_map(|it| end.strip_prefix(it)) {
            Some(next_line) => joined += next_line,
            None => joined.extend(["\\", part]),
        }
    }
    joined
}

impl Build {
    /// Whether the result may depend on files or on the date. It errs towards yes.
    pub(crate) fn reads_outside_itself(&self) -> bool {
        let Source::OpenClC(source) = &self.source else { return false };
        let options = split_options(&self.options).unwrap_or_default().join(" ");
        // Of the options only a macro's definition is source, but a folder named `include` costs little.
        let texts = [source, options.as_bytes()].map(without_splices);
        texts.iter().any(|text| SIGNS.iter().any(|sign| text.contains(sign)))
    }
}
