//! Channels and pipes, from their declarations to the IR's [`gatecl_ir::Op::Transfer`].

mod calls;
mod numbering;
mod order;
mod streams;

use gatecl_bitstreams::{Channel, Stream};
use gatecl_llvm::{DebugType, Module, TypeKind, Val};

pub use self::calls::{TRANSFER, pass_items_by_value};
pub use self::numbering::number;
pub use self::order::keep_iterations_in_step;
use super::vendors::Annotations;
use super::{Error, data_types};

/// Where the source states none, or leaves it to the compiler with 0.
const USUAL_DEPTH: u64 = 16;
const LARGEST_ITEM: u64 = 4096;

/// A channel, or an array of them.
pub struct Declared {
    pub symbol: String,
    pub dimensions: Vec<u32>,
    pub item_bytes: u32,
    pub depth: u32,
    pub stream: Option<Stream>,
    pub place: (String, u32),
}

pub fn declared(module: &Module, annotations: &Annotations) -> Result<Vec<Declared>, Error> {
    let declare = |global: Val, place: &(String, u32)| {
        let symbol = global.name();
        let refuse = |cause: String| {
            Err(Error { place: Some(place.clone()), cause: format!("`{symbol}` {cause}").into() })
        };
        if global.as_global().is_none() {
            return refuse("is a channel as an argument, and gatecl takes them only at program scope".into());
        }
        let (mut item, mut dimensions) = (global.value_type(), Vec::new());
        while item.kind() == TypeKind::LLVMArrayTypeKind {
            dimensions.extend(item.members());
            item = item.member(0);
        }
        let stated =
            annotations.on(global, &["depth", "xcl_reqd_pipe_depth"]).and_then(|it| it.first().copied());
        let depth = stated.filter(|&depth| depth > 0).unwrap_or(USUAL_DEPTH);
        let (bytes, places) = (module.layout().size(item), depth.clamp(2, 1 << 32).next_power_of_two());
        if !(1..=LARGEST_ITEM).contains(&bytes) {
            return refuse(format!("has items of {bytes} bytes, and a channel's have 1 to {LARGEST_ITEM}"));
        } else if places * bytes > Channel::MOST_BYTES {
            let most = Channel::MOST_BYTES;
            return refuse(format!(
                "has a depth of {depth} items of {bytes} bytes, and a channel holds {most} bytes at most"
            ));
        }
        let stream = annotations.named("io").find(|it| it.target == global).map(|it| {
            let holds = DebugType::of_global(global).and_then(data_types::held_by);
            streams::stream(it.text.as_deref(), holds, bytes as u32)
        });
        let stream = match stream.transpose() {
            Ok(stream) => stream,
            Err(cause) => return refuse(cause.to_string()),
        };
        Ok(Declared {
            stream,
            symbol,
            dimensions,
            item_bytes: bytes as u32,
            depth: places as u32,
            place: place.clone(),
        })
    };
    annotations.named("channel").map(|it| declare(it.target, &it.place)).collect()
}
