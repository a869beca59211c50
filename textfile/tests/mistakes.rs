use std::collections::BTreeMap;

use gatecl_textfile::{decode, parse, read};

fn mistake(text: &str) -> String {
    parse::<BTreeMap<String, u32>>(text, 1).unwrap_err().to_string()
}

#[test]
fn a_mistake_has_its_line_and_its_cause() {
    let deep = format!("format = 1\na = {}", "[".repeat(81));
    for (text, start, end) in [
        ("", "line 1: the file must begin with `format = 1`", ""),
        ("\nformat = '1'", "line 2: the file must begin with `format = 1`", ""),
        ("format = 2\nnovelty = true", "line 1: the file has format 2, and this gatecl reads 1", ""),
        ("format = 1\r\n\r\na = true", "line 3: invalid type: boolean", "expected u32"),
        ("format = 1\na =\u{a0}2", "line 2: ", "U+00A0 can stand only between plain quotes, or in a comment"),
        ("format = 1\na = “b”", "line 2: ", "U+201C can stand only between plain quotes, or in a comment"),
        ("format = 1\na = \"my\\kernel\"", "line 2: ", "written with `/`, and a backslash as two"),
        (&deep, "line 2: cannot recurse further", ""),
    ] {
        let said = mistake(text);
        assert!(said.starts_with(start) && said.ends_with(end), "{said}");
    }
}

#[test]
fn values_nest_up_to_80_deep() {
    let text = format!("format = 1\na = {}{}", "[".repeat(80), "]".repeat(80));
    assert!(gatecl_textfile::table(&text, 1).is_ok());
}

#[test]
fn what_is_not_text_or_has_no_end_is_refused() {
    let cause = |result: std::io::Result<String>| result.unwrap_err().to_string();
    assert!(cause(decode(b"a = 1\n# caf\xe9".into())).starts_with("line 2 is not UTF-8 text"));
    assert_eq!(cause(read("/dev/zero".as_ref())), "it is larger than the limit of 4 MiB");
    assert!(decode(vec![b' '; 4 << 20]).is_ok());
}
