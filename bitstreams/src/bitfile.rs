//! Reads `.bit` files, AMD's and Lattice's, as far as the part that they are for.

/// The length of AMD's first field, that field, and the length of a tag.
const AMD_START: &[u8] = b"\x00\x09\x0f\xf0\x0f\xf0\x0f\xf0\x0f\xf0\x00\x00\x01";
const AMD_SYNC: &[u8] = b"\xaa\x99\x55\x66";
const LATTICE_START: &[u8] = b"\xff\x00";
const LATTICE_PREAMBLE: &[u8] = b"\xff\xff\xbd\xb3";
const LATTICE_VERIFY_ID: &[u8] = b"\xe2\x00\x00\x00";
/// How far into a bitstream the words that open it may lie.
const OPENING_BYTES: usize = 4096;
/// JTAG identities.
const ECP5_PARTS: [(u32, &str); 10] = [
    (0x2111_1043, "LFE5U-12F"),
    (0x4111_1043, "LFE5U-25F"),
    (0x4111_2043, "LFE5U-45F"),
    (0x4111_3043, "LFE5U-85F"),
    (0x0111_1043, "LFE5UM-25F"),
    (0x0111_2043, "LFE5UM-45F"),
    (0x0111_3043, "LFE5UM-85F"),
    (0x8111_1043, "LFE5UM5G-25F"),
    (0x8111_2043, "LFE5UM5G-45F"),
    (0x8111_3043, "LFE5UM5G-85F"),
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Bitfile<'a> {
    /// `None` for a file of another form, which does not say.
    pub part: Option<String>,
    /// What a configuration port takes: the file without AMD's header.
    pub payload: &'a [u8],
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BitfileError {
    #[error("the bitstream is empty")]
    Empty,
    #[error("the bitstream's header is cut short")]
    Truncated,
    #[error("the bitstream's header is damaged or cut short")]
    Damaged,
    #[error("the bitstream has {actual} bytes, and its header says {stated}")]
    Length { actual: usize, stated: u32 },
    #[error("the bitstream's header names no part")]
    NoPart,
    #[error("the bitstream lacks its sync word")]
    NoSyncWord,
    #[error("the bitstream lacks the identity of its part")]
    NoIdentity,
    #[error("the bitstream is for {own}, and the board `{board}` has {part}")]
    OtherPart { own: String, board: String, part: String },
    #[error(
        "the bitstream does not name its part, and the board `{board}` takes only a `.bit` file for {part}"
    )]
    UnknownPart { board: String, part: String },
}

impl<'a> Bitfile<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self, BitfileError> {
        match bytes.strip_prefix(AMD_START) {
            Some(fields) => read_amd(fields),
            None if bytes.is_empty() => Err(BitfileError::Empty),
            None => Ok(Self { part: read_ecp5(bytes)?, payload: bytes }),
        }
    }

    /// Refuses a bitstream that is not known to be for the board's part, if the board names one.
    pub fn check_part(&self, board: &str, part: Option<&str>) -> Result<(), BitfileError> {
        // Vivado leaves out the `xc` and the speed grade of older parts.
        let plain = |name: &str| name.to_ascii_lowercase().trim_start_matches("xc").replace('-', "");
        let agree = |one: &str, other: &str| plain(one).starts_with(&plain(other));
        match (self.part.as_deref(), part) {
            (_, None) => Ok(()),
            (Some(own), Some(part)) if agree(own, part) || agree(part, own) => Ok(()),
            (Some(own), Some(part)) => {
                Err(BitfileError::OtherPart { own: own.into(), board: board.into(), part: part.into() })
            }
            (None, Some(part)) => Err(BitfileError::UnknownPart { board: board.into(), part: part.into() }),
        }
    }
}

/// What follows `mark`, if that is near the start.
fn after<'a>(bytes: &'a [u8], mark: &[u8]) -> Option<&'a [u8]> {
    bytes
        .windows(mark.len())
        .take(OPENING_BYTES)
        .position(|it| it == mark)
        .map(|at| &bytes[at + mark.len()..])
}

/// Fields `a` to `d` are text with a 16-bit length, and `e` is the payload with a 32-bit one.
fn read_amd(mut rest: &[u8]) -> Result<Bitfile<'_>, BitfileError> {
    let mut part = None;
    let (stated, payload) = loop {
        match rest {
            [b'e', a, b, c, d, payload @ ..] => break (u32::from_be_bytes([*a, *b, *c, *d]), payload),
            [tag @ b'a'..=b'd', high, low, more @ ..] => {
                let field = more.split_at_checked(u16::from_be_bytes([*high, *low]).into());
                let (text, more) = field.ok_or(BitfileError::Truncated)?;
                if *tag == b'b' {
                    part = Some(text.strip_suffix(b"\0").unwrap_or(text));
                }
                rest = more;
            }
            _ => return Err(BitfileError::Damaged),
        }
    };
    if stated as usize != payload.len() {
        return Err(BitfileError::Length { actual: payload.len(), stated });
    }
    let part = part.filter(|name| (4..64).contains(&name.len()) && name.iter().all(u8::is_ascii_graphic));
    let part = String::from_utf8_lossy(part.ok_or(BitfileError::NoPart)?).into_owned();
    after(payload, AMD_SYNC).ok_or(BitfileError::NoSyncWord)?;
    Ok(Bitfile { part: Some(part), payload })
}

/// The identity that the device itself checks counts, not the comment before it.
fn read_ecp5(bytes: &[u8]) -> Result<Option<String>, BitfileError> {
    let Some(commands) = bytes.strip_prefix(LATTICE_START).and_then(|it| after(it, LATTICE_PREAMBLE)) else {
        return Ok(None);
    };
    let identity = after(commands, LATTICE_VERIFY_ID).and_then(<[u8]>::first_chunk);
    let identity = u32::from_be_bytes(*identity.ok_or(BitfileError::NoIdentity)?);
    let known = ECP5_PARTS.iter().find(|(known, _)| *known == identity);
    Ok(Some(known.map_or_else(|| format!("Lattice's part {identity:#010x}"), |(_, name)| name.to_string())))
}
