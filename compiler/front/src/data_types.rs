//! What an argument holds, behind its typedefs and inside its structs.

use gatecl_bitstreams::DataType;
use gatecl_llvm::DebugType;

const ARRAY: u16 = 0x01;
const ENUM: u16 = 0x04;
const POINTER: u16 = 0x0f;
const STRUCT: u16 = 0x13;
const TYPEDEF: u16 = 0x16;
const BASE: u16 = 0x24;
const CONST: u16 = 0x26;
const VOLATILE: u16 = 0x35;
const RESTRICT: u16 = 0x37;
const ATOMIC: u16 = 0x47;

/// A struct past these is not described, so that a manifest stays small.
const MOST_FIELDS: u32 = 1024;
const MOST_DEPTH: u32 = 16;
/// Bitcode from elsewhere may have types that name each other.
const MOST_NAMES: usize = 256;

/// What a pointer points at, or else the value itself. `None` for `void`, and for what has no fixed size.
pub fn held_by(param: DebugType) -> Option<DataType> {
    let ty = unnamed(param)?;
    let held = if ty.tag() == POINTER { ty.base()? } else { ty };
    let mut fields_left = MOST_FIELDS;
    // A pointer to rows points at their elements too.
    Some(DataType { count: None, ..describe(held, MOST_DEPTH, &mut fields_left)? })
}

fn unnamed(ty: DebugType) -> Option<DebugType> {
    let mut chain = std::iter::successors(Some(ty), |it| it.base()).take(MOST_NAMES);
    chain.find(|it| ![TYPEDEF, CONST, VOLATILE, RESTRICT, ATOMIC, ENUM].contains(&it.tag()))
}

fn built_in_name(ty: DebugType) -> Option<String> {
    let (scalar, lanes) = match ty.lanes() {
        Some(lanes) => (unnamed(ty.base()?)?, lanes.to_string()),
        None => (ty, String::new()),
    };
    let name = match (scalar.tag() == BASE).then(|| scalar.name())?.as_str() {
        "signed char" => "char".into(),
        "__fp16" | "_Float16" => "half".into(),
        name => name.replace("unsigned ", "u"),
    };
    Some(name + &lanes)
}

fn describe(ty: DebugType, depth_left: u32, fields_left: &mut u32) -> Option<DataType> {
    let ty = unnamed(ty)?;
    let depth_left = depth_left.checked_sub(1)?;
    let size = u32::try_from(ty.bytes()).ok().filter(|&size| size > 0)?;
    let number = DataType { built_in: built_in_name(ty), ..DataType::default() };
    if number.bytes() == Some(size) {
        return Some(number);
    }
    let mut fields = Vec::new();
    if ty.tag() == ARRAY && ty.lanes().is_none() {
        let element = describe(ty.base()?, depth_left, fields_left)?;
        return Some(DataType { count: Some(size / element.bytes()?), ..element });
    }
    if ty.tag() == STRUCT {
        for member in ty.members() {
            *fields_left = fields_left.checked_sub(1)?;
            let offset = Some(member.offset().try_into().ok()?);
            let field = describe(member.base()?, depth_left, fields_left)?;
            fields.push(DataType { name: Some(member.name()), offset, ..field });
        }
    }
    Some(DataType { size: Some(size), fields, ..DataType::default() })
}
