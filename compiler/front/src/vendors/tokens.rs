//! A source as tokens, and edits to it that leave every line its number.

use std::collections::BTreeMap;
use std::ops::Range;

struct Token {
    bytes: Range<usize>,
    /// The index of the `#` that opens its line, if one does.
    directive: Option<usize>,
}

pub struct Text<'a> {
    source: &'a [u8],
    tokens: Vec<Token>,
    /// By the first token: the one after the last, and what replaces them.
    edits: BTreeMap<usize, (usize, String)>,
}

fn is_in_name(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..)
}

/// The bytes up to `end` or the end of the line, past whatever a backslash escapes.
fn length_until(text: &[u8], end: u8) -> usize {
    let mut at = 1;
    while at < text.len() && text[at] != end && text[at] != b'\n' {
        at += if text[at..].starts_with(b"\\\r\n") { 3 } else { 1 + usize::from(text[at] == b'\\') };
    }
    at.min(text.len())
}

impl<'a> Text<'a> {
    pub fn new(source: &'a [u8]) -> Self {
        let (mut tokens, mut at) = (Vec::new(), 0);
        let (mut directive, mut starts_line) = (None, true);
        while at < source.len() {
            let rest = &source[at..];
            let (length, is_token) = match *rest {
                [b'\n', ..] => {
                    (directive, starts_line) = (None, true);
                    (1, false)
                }
                [b'\\', b'\n', ..] => (2, false),
                [b'\\', b'\r', b'\n', ..] => (3, false),
                [b'/', b'/', ..] => (length_until(rest, b'\n'), false),
                [b'/', b'*', ..] => {
                    (rest[2..].windows(2).position(|it| it == b"*/").map_or(rest.len(), |it| it + 4), false)
                }
                [quote @ (b'"' | b'\''), ..] => {
                    let open = length_until(rest, quote);
                    (open + usize::from(rest.get(open) == Some(&quote)), true)
                }
                _ => (
                    rest.iter().take_while(|&&it| is_in_name(it)).count().max(1),
                    !rest[0].is_ascii_whitespace(),
                ),
            };
            if is_token {
                if std::mem::take(&mut starts_line) && rest[0] == b'#' {
                    directive = Some(tokens.len());
                }
                tokens.push(Token { bytes: at..at + length, directive });
            }
            at += length;
        }
        Text { source, tokens, edits: BTreeMap::new() }
    }

    pub fn indices(&self) -> Range<usize> {
        0..self.tokens.len()
    }

    /// Empty past either end.
    pub fn word(&self, index: usize) -> &'a str {
        self.tokens
            .get(index)
            .and_then(|it| str::from_utf8(&self.source[it.bytes.clone()]).ok())
            .unwrap_or("")
    }

    pub fn is_name(&self, index: usize) -> bool {
        self.word(index).bytes().next().is_some_and(|first| is_in_name(first) && !first.is_ascii_digit())
    }

    pub fn mentions(&self, words: &[&str]) -> bool {
        self.indices().any(|index| words.contains(&self.word(index)))
    }

    /// The tokens' text, on one line and without comments.
    pub fn joined(&self, tokens: Range<usize>) -> String {
        let touches = |index: usize| self.tokens[index - 1].bytes.end == self.tokens[index].bytes.start;
        let first = tokens.start;
        tokens
            .flat_map(|index| [if index == first || touches(index) { "" } else { " " }, self.word(index)])
            .collect()
    }

    /// The index of the `#` that opens the token's line, if one does.
    pub fn directive_of(&self, index: usize) -> Option<usize> {
        self.tokens.get(index)?.directive
    }

    pub fn directives(&self) -> impl Iterator<Item = Range<usize>> {
        let end = |start| (start..).find(|&it| self.directive_of(it) != Some(start)).unwrap_or(start);
        self.indices().filter(|&it| self.directive_of(it) == Some(it)).map(move |start| start..end(start))
    }

    /// The first of `stops` from `start` on that is in no bracket opened since, or else the bracket
    /// that closes one opened before, or the end of a directive that `start` is in.
    pub fn find_outside_brackets(&self, start: usize, stops: &[&str]) -> usize {
        let (directive, mut depth) = (self.directive_of(start.wrapping_sub(1)), 0u32);
        for index in start..self.tokens.len() {
            match self.word(index) {
                _ if directive.is_some() && self.directive_of(index) != directive => return index,
                word if depth == 0 && (stops.contains(&word) || [")", "]", "}"].contains(&word)) => {
                    return index;
                }
                "(" | "[" | "{" => depth += 1,
                ")" | "]" | "}" => depth -= 1,
                _ => {}
            }
        }
        self.tokens.len()
    }

    /// The `(` that the `)` at this index closes.
    pub fn opening_bracket(&self, closing: usize) -> Option<usize> {
        let mut depth = 0;
        (0..=closing).rev().find(|&index| {
            depth += i32::from(self.word(index) == ")") - i32::from(self.word(index) == "(");
            depth == 0
        })
    }

    /// What lies within an edit that starts earlier is dropped.
    pub fn replace(&mut self, tokens: Range<usize>, text: impl Into<String>) {
        self.edits.insert(tokens.start, (tokens.end.min(self.tokens.len()), text.into()));
    }

    pub fn append(&mut self, index: usize, text: &str) {
        let word = self.word(index);
        match self.edits.range_mut(..=index).next_back().filter(|(_, (end, _))| index < *end) {
            Some((_, (_, replacement))) => *replacement += text,
            None => self.replace(index..index + 1, format!("{word}{text}")),
        }
    }

    pub fn is_edited(&self) -> bool {
        !self.edits.is_empty()
    }

    pub fn finish(self) -> Vec<u8> {
        let (mut result, mut copied) = (Vec::new(), 0);
        for (&first, (end, text)) in &self.edits {
            let replaced = self.tokens[first].bytes.start..self.tokens[end - 1].bytes.end;
            if replaced.start >= copied {
                let newline = if self.tokens[first].directive.is_some() { " \\\n" } else { "\n" };
                let lines = self.source[replaced.clone()].iter().filter(|&&byte| byte == b'\n').count();
                result.extend(&self.source[copied..replaced.start]);
                result.extend(format!("{text}{}", newline.repeat(lines)).bytes());
                copied = replaced.end;
            }
        }
        result.extend(&self.source[copied..]);
        result
    }
}
