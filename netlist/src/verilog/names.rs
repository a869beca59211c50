//! Identifiers from any text.

use std::sync::LazyLock;

use rustc_hash::{FxHashMap, FxHashSet};

/// The keywords of Verilog and SystemVerilog, and the few more that common tools keep.
static KEYWORDS: LazyLock<FxHashSet<&str>> =
    LazyLock::new(|| include_str!("keywords.txt").split_whitespace().collect());

pub fn is_verilog_keyword(name: &str) -> bool {
    KEYWORDS.contains(name)
}

fn is_plain(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

fn starts_well(name: &str) -> bool {
    name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
}

/// What tools call a port or the top module of this name: the name itself if it has only letters,
/// digits and underscores. Any other byte becomes `$` and two hexadecimal digits.
pub fn verilog_name(name: &str) -> String {
    let spell = |byte| if is_plain(byte) { char::from(byte).to_string() } else { format!("${byte:02x}") };
    if name.is_empty() { "_$".into() } else { name.bytes().map(spell).collect() }
}

/// The identifiers of one scope.
#[derive(Clone, Default)]
pub(super) struct Namespace {
    /// Each with the last number that was put after it to make another.
    taken: FxHashMap<String, u32>,
}

impl Namespace {
    pub fn contains(&self, name: &str) -> bool {
        self.taken.contains_key(name)
    }

    /// [`verilog_name`], escaped if it could be taken for something else.
    pub fn exactly(&mut self, name: &str) -> String {
        let name = verilog_name(name);
        self.taken.insert(name.clone(), 0);
        if starts_well(&name) && !KEYWORDS.contains(&*name) { name } else { format!("\\{name} ") }
    }

    /// A new identifier, as like the hint as can be.
    pub fn fresh(&mut self, hint: &str) -> String {
        self.fresh_unless(hint, |_| false)
    }

    pub fn fresh_unless(&mut self, hint: &str, is_barred: impl Fn(&str) -> bool) -> String {
        const LONGEST_HINT: usize = 100;
        let letters =
            hint.bytes().take(LONGEST_HINT).map(|byte| if is_plain(byte) { byte.into() } else { '_' });
        let mut stem: String = letters.collect();
        if !starts_well(&stem) {
            stem.insert(0, '_');
        }
        if KEYWORDS.contains(&*stem) {
            stem.push('_');
        }
        let mut name = stem.clone();
        while self.contains(&name) || is_barred(&name) {
            let count = self.taken.entry(stem.clone()).or_default();
            *count += 1;
            name = format!("{stem}_{count}");
        }
        self.taken.insert(name.clone(), 0);
        name
    }
}
