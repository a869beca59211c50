//! NumPy's `.npy` files.

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;

use super::element::{Array, Element, Kind, Scalar, little_endian};

const MAGIC: &[u8] = b"\x93NUMPY";

#[derive(Deserialize)]
struct Header {
    /// The byte order, the kind and the bytes, as in `<f4`.
    descr: String,
    fortran_order: bool,
    shape: Vec<u64>,
}

pub fn is_one(bytes: &[u8]) -> bool {
    bytes.starts_with(MAGIC)
}

fn dtype(Scalar { kind, bytes }: Scalar) -> String {
    let name = match kind {
        Kind::Signed => "int",
        Kind::Unsigned => "uint",
        Kind::Float => "float",
    };
    format!("{name}{}", 8 * bytes)
}

/// Gives the data too. The header is a Python literal, which is JSON but for its spelling.
fn header(bytes: &[u8]) -> Option<(Header, &[u8])> {
    let (version, rest) = bytes.strip_prefix(MAGIC)?.split_at_checked(2)?;
    let (length, rest) = rest.split_at_checked(if version[0] == 1 { 2 } else { 4 })?;
    let (text, data) = rest.split_at_checked(little_endian(length) as usize)?;
    let spellings = [
        (" ", ""),
        ("'", "\""),
        (",)", ")"),
        (",}", "}"),
        ("(", "["),
        (")", "]"),
        ("True", "true"),
        ("False", "false"),
    ];
    let json = spellings
        .iter()
        .fold(str::from_utf8(text).ok()?.to_owned(), |text, (from, to)| text.replace(from, to));
    Some((serde_json::from_str(&json).ok()?, data))
}

/// The array, as elements of `wanted` if the type is known, in C's order whatever the file's.
pub fn parse(bytes: &[u8], wanted: Option<Element>) -> Result<Array> {
    let (header, bytes) =
        header(bytes).context("it is no .npy file of plain numbers; save records with `tofile`")?;
    let (order, ty) = header.descr.split_at_checked(1).unwrap_or_default();
    let (kind, parts) = match ty {
        "i1" | "i2" | "i4" | "i8" => (Kind::Signed, 1),
        "b1" | "u1" | "u2" | "u4" | "u8" => (Kind::Unsigned, 1),
        "f2" | "f4" | "f8" => (Kind::Float, 1),
        "c8" | "c16" => (Kind::Float, 2),
        _ => bail!("it holds `{}`, which is no type of OpenCL C", header.descr),
    };
    let scalar = Scalar { kind, bytes: ty[1..].parse::<usize>()? / parts };
    let element = wanted.unwrap_or(Element { scalar, lanes: parts });
    ensure!(
        element.scalar == scalar,
        "it holds {}, and the kernel takes `{element}`; save it with `.astype(np.{})`",
        dtype(scalar),
        dtype(element.scalar)
    );
    let stated =
        header.shape.iter().try_fold((scalar.bytes * parts) as u64, |bytes, &size| bytes.checked_mul(size));
    ensure!(
        stated == Some(bytes.len() as u64),
        "it is cut short or damaged: its size does not suit its shape"
    );

    let (mut shape, lanes) = (header.shape.clone(), element.lanes);
    shape.extend((parts > 1).then_some(2));
    // Vectors of three come with their padding, unless the shape shows that there is none.
    let stored = if shape.last() == Some(&3) { lanes } else { lanes.next_power_of_two() };
    let scalars = bytes.len() / scalar.bytes;
    ensure!(scalars.is_multiple_of(stored), "its {scalars} numbers do not make whole `{element}`s");
    match shape[..] {
        [_, ..] if lanes == 1 => {}
        [_, .., last] if last == stored as u64 => _ = shape.pop(),
        _ => shape = vec![(scalars / stored) as u64],
    }
    Ok(Array::from_fn(element, shape, |index| {
        let index = index / lanes * stored + index % lanes;
        let mut item = (index / parts) as u64;
        if header.fortran_order {
            let reverse = |(rest, item), size: &u64| (rest / size, item * size + rest % size);
            item = header.shape.iter().rev().fold((item, 0), reverse).1;
        }
        let bits =
            little_endian(&bytes[(item as usize * parts + index % parts) * scalar.bytes..][..scalar.bytes]);
        if order == ">" { bits.swap_bytes() >> (64 - 8 * scalar.bytes) } else { bits }
    }))
}
