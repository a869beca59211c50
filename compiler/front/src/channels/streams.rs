//! The AXI4-Stream signals of a channel with `io("name")`, from the type of its items.

use gatecl_bitstreams::{DataType, Stream, StreamSignal};

/// Each goes on from the channel's name.
#[derive(Debug, thiserror::Error)]
pub enum NoStream {
    #[error(
        "needs a name for its port in `io(\"…\")`: a letter, and up to 63 letters, digits and underscores"
    )]
    Name,
    #[error("has items with no field for `tdata`")]
    NoData,
    #[error("has `{0}` between the fields that make `tdata`: put it before or after them")]
    Between(String),
    #[error("has a `tkeep` of {bits} bits, for {bytes} bytes of data")]
    ShortKeep { bits: u32, bytes: u32 },
}

pub fn stream(name: Option<&str>, holds: Option<DataType>, item_bytes: u32) -> Result<Stream, NoStream> {
    let name = name.filter(|it| Stream::is_name(it)).ok_or(NoStream::Name)?.into();
    let holds = holds.filter(|it| it.bytes() == Some(item_bytes));
    let whole = |field: &DataType| {
        let bytes = field.bytes().unwrap_or(1) * field.count.unwrap_or(1);
        let is_bool = bytes == 1 && field.built_in.is_none() && field.fields.is_empty();
        let (name, offset) = (field.name.clone().unwrap_or_default(), field.offset.unwrap_or(0));
        StreamSignal { name, offset, bytes, bits: if is_bool { 1 } else { 8 * bytes } }
    };
    let fields = holds.iter().flat_map(|it| &it.fields).map(whole);
    let (mut signals, data): (Vec<_>, Vec<_>) = fields.partition(|it| Stream::SIDEBAND.contains(&&*it.name));
    let (offset, end) = match data.first().zip(data.last()) {
        _ if signals.is_empty() => (0, item_bytes),
        Some((first, last)) => (first.offset, last.offset + last.bytes),
        None => return Err(NoStream::NoData),
    };
    let bytes = end - offset;
    for signal in &mut signals {
        signal.bits = match &*signal.name {
            _ if (offset..end).contains(&signal.offset) => {
                return Err(NoStream::Between(signal.name.clone()));
            }
            "tlast" => 1,
            "tkeep" if signal.bits < bytes => return Err(NoStream::ShortKeep { bits: signal.bits, bytes }),
            "tkeep" => bytes,
            _ => signal.bits,
        };
    }
    signals.push(StreamSignal { name: Stream::DATA.into(), offset, bytes, bits: 8 * bytes });
    signals.sort_by_key(|it| it.offset);
    Ok(Stream { name, holds, signals })
}
