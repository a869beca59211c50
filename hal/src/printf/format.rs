//! Formats one record of `printf`.

use std::ffi::{CString, c_char};

use nix::libc;

use super::CAPACITY;

/// One `%…` of a format.
struct Conversion<'a> {
    /// Flags, width and precision, which mean what they do in C.
    style: &'a str,
    elements: usize,
    bits: u32,
    letter: char,
}

fn split_while(text: &str, wanted: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(|letter| !wanted(letter)).unwrap_or(text.len()))
}

/// Reads the conversion that follows a `%`, and gives the rest.
fn parse(text: &str) -> Option<(Conversion<'_>, &str)> {
    let (style, text) = split_while(text, |letter| "-+ #.0123456789".contains(letter));
    let (elements, text) =
        text.strip_prefix('v').map_or(("1", text), |text| split_while(text, |digit| digit.is_ascii_digit()));
    let (length, text) = split_while(text, |letter| "hlzjt".contains(letter));
    let bits = match length {
        "hh" => 8,
        "h" => 16,
        "" | "hl" => 32,
        _ => 64,
    };
    let letter = text.chars().next().filter(|&letter| "diouxXfFeEgGaAcsp%".contains(letter))?;
    Some((Conversion { style, elements: elements.parse().ok()?, bits, letter }, &text[1..]))
}

/// Gives whether each value's text is whole.
pub fn format<'a>(
    text: &mut Vec<u8>,
    mut format: &str,
    values: &[u64],
    string: &impl Fn(u64) -> &'a str,
) -> bool {
    let (mut values, mut is_whole) = (values.iter(), true);
    while let Some((before, after)) = format.split_once('%') {
        text.extend(before.bytes());
        let parsed = parse(after);
        format = parsed.as_ref().map_or(after, |parsed| parsed.1);
        match parsed {
            Some((conversion, _)) if conversion.letter != '%' => {
                for (index, &value) in values.by_ref().take(conversion.elements).enumerate() {
                    text.extend((index > 0).then_some(b','));
                    is_whole &= conversion.append(text, value, string);
                }
            }
            _ => text.push(b'%'),
        }
    }
    text.extend(format.bytes());
    is_whole
}

impl Conversion<'_> {
    fn append<'a>(&self, text: &mut Vec<u8>, value: u64, string: &impl Fn(u64) -> &'a str) -> bool {
        let length = if "diouxX".contains(self.letter) { "ll" } else { "" };
        let format = CString::new(format!("%{}{length}{}", self.style, self.letter)).unwrap_or_default();
        let literal = CString::new(if self.letter == 's' { string(value) } else { "" }).unwrap_or_default();
        let spare = 64 - self.bits;
        // SAFETY: the format has one conversion, and gets the type that its letter takes.
        let print = |to: *mut c_char, room: usize| unsafe {
            let format = format.as_ptr();
            match self.letter {
                'd' | 'i' => libc::snprintf(to, room, format, (value << spare) as i64 >> spare),
                'o' | 'u' | 'x' | 'X' => libc::snprintf(to, room, format, value << spare >> spare),
                'c' => libc::snprintf(to, room, format, value as i32),
                's' => libc::snprintf(to, room, format, literal.as_ptr()),
                'p' => libc::snprintf(to, room, format, value as usize),
                _ => libc::snprintf(to, room, format, f64::from_bits(value)),
            }
        };
        let wanted = print(std::ptr::null_mut(), 0);
        let (start, length) = (text.len(), wanted.clamp(0, CAPACITY as i32) as usize);
        text.resize(start + length + 1, 0);
        print(text[start..].as_mut_ptr().cast(), length + 1);
        text.pop();
        wanted == length as i32
    }
}

#[cfg(test)]
mod tests {
    fn printed(format: &str, values: &[u64]) -> String {
        let mut text = Vec::new();
        super::format(&mut text, format, values, &|_| "text");
        String::from_utf8(text).unwrap()
    }

    #[test]
    fn scalars_print_as_in_c() {
        let values = [0xffff_fffe, 255, u64::MAX, 1.5f64.to_bits(), 0, 65];
        assert_eq!(
            printed("%3d|%#x|%lu|%.2f|%-6s|%c%%", &values),
            " -2|0xff|18446744073709551615|1.50|text  |A%"
        );
    }

    #[test]
    fn vectors_print_with_commas() {
        assert_eq!(
            printed("%v4hhd %+.1v2hlf", &[1, 2, 255, 128, 0, 2f64.to_bits()]),
            "1,2,-1,-128 +0.0,+2.0"
        );
    }

    #[test]
    fn a_wrong_format_prints_as_it_stands() {
        assert_eq!(printed("%n %d %", &[]), "%n  %");
    }
}
