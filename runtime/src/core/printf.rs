//! Prints what a kernel's `printf` calls left in their hidden buffer.

use std::ffi::{CString, c_char};

use gatecl_bitstreams::{Manifest, PrintfBuffer};
use gatecl_hal::{Buffer, HostBytes, Shape, Slice, Work};

use super::platform::Device;
use crate::error::Result;

/// Records that start past this many bytes are lost.
pub const CAPACITY: usize = PrintfBuffer::SLOTS as usize * SLOT;
const SLOT: usize = 8;

pub struct Records(Buffer);

impl Records {
    pub fn new(device: &Device) -> Result<Records> {
        Ok(Records(device.allocate(PrintfBuffer::BYTES)?))
    }

    pub fn slice(&self) -> Slice {
        Slice::whole(&self.0)
    }

    fn read(&self, device: &Device, first: usize, count: usize) -> Result<Vec<u64>> {
        let mut slots = vec![0u64; count];
        // SAFETY: the read has ended before `slots` is used again.
        let to = unsafe { HostBytes::borrowed(slots.as_mut_ptr().cast(), count * SLOT) };
        let shape = Shape::linear((first * SLOT) as u64, 0, to.size());
        device.work(Work::Read { from: self.0.clone(), to, shape })?;
        Ok(slots)
    }

    pub fn print(&self, device: &Device, manifest: &Manifest) -> Result<()> {
        let used = self.read(device, 0, 1)?[0] as u32 as usize;
        let slots = self.read(device, 1, used.min(PrintfBuffer::BYTES as usize / SLOT - 1))?;
        let string = |index: u64| manifest.printf.get(index as usize).map_or("", String::as_str);
        let (mut text, mut at) = (Vec::new(), 0);
        while at < used.min(CAPACITY / SLOT) {
            let end = at + 1 + (slots[at] >> 32) as usize;
            let Some(values) = slots.get(at + 1..end) else { break };
            format(&mut text, string(slots[at] & 0xffff_ffff), values, &string);
            at = end;
        }
        if at < used {
            tracing::warn!("a launch printed more than the {CAPACITY} bytes that printf's buffer holds");
        }
        write_to_stdout(&text);
        Ok(())
    }
}

/// Goes through C's own stream, so that it keeps its place among what the application prints.
fn write_to_stdout(text: &[u8]) {
    unsafe extern "C" {
        static stdout: *mut libc::FILE;
    }
    // SAFETY: the C library's stream, and a whole slice.
    unsafe {
        libc::fwrite(text.as_ptr().cast(), 1, text.len(), stdout);
        libc::fflush(stdout);
    }
}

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

fn format<'a>(text: &mut Vec<u8>, mut format: &str, values: &[u64], string: &impl Fn(u64) -> &'a str) {
    let mut values = values.iter();
    while let Some((before, after)) = format.split_once('%') {
        text.extend(before.bytes());
        let parsed = parse(after);
        format = parsed.as_ref().map_or(after, |parsed| parsed.1);
        match parsed {
            Some((conversion, _)) if conversion.letter != '%' => {
                for (index, &value) in values.by_ref().take(conversion.elements).enumerate() {
                    text.extend((index > 0).then_some(b','));
                    conversion.append(text, value, string);
                }
            }
            _ => text.push(b'%'),
        }
    }
    text.extend(format.bytes());
}

impl Conversion<'_> {
    fn append<'a>(&self, text: &mut Vec<u8>, value: u64, string: &impl Fn(u64) -> &'a str) {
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
        let (start, length) = (text.len(), print(std::ptr::null_mut(), 0).clamp(0, CAPACITY as i32) as usize);
        text.resize(start + length + 1, 0);
        print(text[start..].as_mut_ptr().cast(), length + 1);
        text.pop();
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
