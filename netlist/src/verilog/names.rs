//! Identifiers from any text.

/// Verilog's and SystemVerilog's other keywords are lower-case letters and digits alone.
const KEYWORDS_WITH_UNDERSCORES: &str = "accept_on always_comb always_ff always_latch first_match \
    ignore_bins illegal_bins join_any join_none pulsestyle_ondetect pulsestyle_onevent reject_on s_always \
    s_eventually s_nexttime s_until s_until_with sync_accept_on sync_reject_on until_with wait_order";

fn is_plain(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte == b'_'
}

/// What tools call a port or the top module of this name: the name itself if it has only letters,
/// digits and underscores. Any other byte becomes `$` and two hexadecimal digits.
pub fn verilog_name(name: &str) -> String {
    let spell = |byte| if is_plain(byte) { char::from(byte).to_string() } else { format!("${byte:02x}") };
    if name.is_empty() { "_$".into() } else { name.bytes().map(spell).collect() }
}

/// [`verilog_name`], escaped if it could be taken for something else.
pub(super) fn public(name: &str) -> String {
    let name = verilog_name(name);
    let bare = name.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_')
        && name.contains(|it: char| it == '_' || it.is_ascii_uppercase())
        && !KEYWORDS_WITH_UNDERSCORES.split(' ').any(|keyword| keyword == name);
    if bare { name } else { format!("\\{name} ") }
}

/// A name that no other `kind` and `index`, and no public name, can have. `kind` is a letter past `f`.
pub(super) fn private(hint: &str, kind: char, index: usize) -> String {
    const LONGEST_HINT: usize = 64;
    let hint = hint.bytes().take(LONGEST_HINT).map(|byte| if is_plain(byte) { byte.into() } else { '_' });
    let hint: String = hint.collect();
    let start = if hint.starts_with(|first: char| !first.is_ascii_digit()) { "" } else { "_" };
    format!("{start}{hint}${kind}{index}")
}
