//! Reads the TOML files that people type, so that all have the same limits and the same messages.
//! It knows of no key but `format`.

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;

use serde::de::DeserializeOwned;
use toml::Spanned;
use toml::de::{DeTable, DeValue, Deserializer};

const MAX_MIB: usize = 4;
/// How many characters a message quotes.
const QUOTED: usize = 20;

#[derive(Debug, thiserror::Error)]
#[error("line {line}: {cause}")]
pub struct Mistake {
    pub line: usize,
    pub cause: String,
}

impl Mistake {
    fn at(text: &str, position: usize, cause: impl Into<String>) -> Self {
        Mistake { line: line_at(text.as_bytes(), position), cause: cause.into() }
    }
}

pub fn line_at(text: &[u8], position: usize) -> usize {
    1 + text.iter().take(position).filter(|&&byte| byte == b'\n').count()
}

pub fn read(path: &Path) -> io::Result<String> {
    let mut bytes = Vec::new();
    File::open(path)?.take((MAX_MIB << 20) as u64 + 1).read_to_end(&mut bytes)?;
    decode(bytes)
}

/// The text of a file that has been read already.
pub fn decode(bytes: Vec<u8>) -> io::Result<String> {
    if bytes.len() > MAX_MIB << 20 {
        return Err(io::Error::other(format!("it is larger than the limit of {MAX_MIB} MiB")));
    }
    String::from_utf8(bytes).map_err(|error| {
        let line = line_at(error.as_bytes(), error.utf8_error().valid_up_to());
        io::Error::other(format!("line {line} is not UTF-8 text; save the file as UTF-8"))
    })
}

/// The file's table, if its `format` is this one. That comes first, as a newer one may have other keys.
pub fn table(text: &str, format: u32) -> Result<Spanned<DeTable<'_>>, Mistake> {
    let table = DeTable::parse(text).map_err(|error| bad_syntax(text, &error))?;
    let stated = table.get_ref().get("format");
    let cause = match stated.map(Spanned::get_ref) {
        Some(DeValue::Integer(it)) if u32::from_str_radix(it.as_str(), it.radix()) == Ok(format) => {
            return Ok(table);
        }
        Some(DeValue::Integer(it)) => format!("the file has format {it:.20}, and this gatecl reads {format}"),
        _ => format!("the file must begin with `format = {format}`"),
    };
    Err(Mistake::at(text, stated.map_or(0, |it| it.span().start), cause))
}

pub fn parse<T: DeserializeOwned>(text: &str, format: u32) -> Result<T, Mistake> {
    T::deserialize(Deserializer::from(table(text, format)?))
        .map_err(|error| Mistake::at(text, start_of(&error), error.message()))
}

fn start_of(error: &toml::de::Error) -> usize {
    error.span().map_or(0, |span| span.start)
}

/// Web pages, word processors and Windows bring characters that look right.
fn bad_syntax(text: &str, error: &toml::de::Error) -> Mistake {
    let start = text.floor_char_boundary(start_of(error));
    let (before, rest) = text.split_at(start);
    let near: String = rest.chars().take(QUOTED).take_while(|&it| it != '\n').collect();
    let hint = match rest.chars().next() {
        _ if before.ends_with('\\') => "; a path is written with `/`, and a backslash as two".into(),
        Some(odd) if !odd.is_ascii() => {
            format!("; U+{:04X} can stand only between plain quotes, or in a comment", u32::from(odd))
        }
        _ => String::new(),
    };
    Mistake::at(text, start, format!("{}, at {near:?}{hint}", error.message()))
}
