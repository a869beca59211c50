//! An argument's type, written as in OpenCL C: `global const uchar*`, `float4`, `read_only image2d_t`.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct ArgType {
    /// As `CL_KERNEL_ARG_TYPE_NAME` gives it, without qualifiers: `uchar*`.
    pub name: String,
    pub space: AddressSpace,
    pub access: Option<Access>,
    pub is_const: bool,
    pub is_restrict: bool,
    pub is_volatile: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum AddressSpace {
    #[default]
    Private,
    Global,
    Constant,
    Local,
}

/// What a kernel may do with an image.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    ReadOnly,
    WriteOnly,
    ReadWrite,
}

/// What a launch must supply for an argument.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ArgKind {
    Buffer,
    Local,
    Value,
    Image,
    Sampler,
}

/// Each holds the type as it was written.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ArgTypeError {
    #[error("`{0}` names no type")]
    Nameless(String),
    #[error("the pointer `{0}` needs an address space: global, constant or local")]
    NoAddressSpace(String),
    #[error("`{0}` has an address space, so it is a pointer, and lacks its `*`")]
    NoStar(String),
}

const SPACES: [(&str, AddressSpace); 4] = [
    ("private", AddressSpace::Private),
    ("global", AddressSpace::Global),
    ("constant", AddressSpace::Constant),
    ("local", AddressSpace::Local),
];
const ACCESSES: [(&str, Access); 3] =
    [("read_only", Access::ReadOnly), ("write_only", Access::WriteOnly), ("read_write", Access::ReadWrite)];
const SCALARS: [(&str, u32); 11] = [
    ("char", 1),
    ("uchar", 1),
    ("short", 2),
    ("ushort", 2),
    ("half", 2),
    ("int", 4),
    ("uint", 4),
    ("float", 4),
    ("long", 8),
    ("ulong", 8),
    ("double", 8),
];
/// A vector's suffix, and the elements that it has room for.
const WIDTHS: [(&str, u32); 6] = [("", 1), ("2", 2), ("3", 4), ("4", 4), ("8", 8), ("16", 16)];

fn meaning<T: Copy>(table: &[(&str, T)], word: &str) -> Option<T> {
    table.iter().find(|(name, _)| *name == word).map(|&(_, value)| value)
}

fn spelling<T: PartialEq>(table: &[(&'static str, T)], wanted: T) -> Option<&'static str> {
    table.iter().find(|(_, value)| *value == wanted).map(|&(name, _)| name)
}

pub(crate) fn built_in_size(name: &str) -> Option<u32> {
    let scalar = name.trim_end_matches(|c: char| c.is_ascii_digit());
    Some(meaning(&SCALARS, scalar)? * meaning(&WIDTHS, &name[scalar.len()..])?)
}

impl ArgType {
    pub fn kind(&self) -> ArgKind {
        match self.space {
            _ if self.access.is_some() => ArgKind::Image,
            AddressSpace::Global | AddressSpace::Constant => ArgKind::Buffer,
            AddressSpace::Local => ArgKind::Local,
            AddressSpace::Private if self.name == "sampler_t" => ArgKind::Sampler,
            AddressSpace::Private => ArgKind::Value,
        }
    }

    /// The bytes of a scalar or vector type.
    pub fn built_in_size(&self) -> Option<u32> {
        built_in_size(&self.name)
    }
}

impl FromStr for ArgType {
    type Err = ArgTypeError;

    fn from_str(text: &str) -> Result<Self, ArgTypeError> {
        let mut ty = Self::default();
        let mut name = Vec::new();
        let spaced = text.replace('*', "* ");
        for word in spaced.split_whitespace() {
            let bare = word.strip_prefix("__").unwrap_or(word);
            if let Some(space) = meaning(&SPACES, bare) {
                ty.space = space;
            } else if let Some(access) = meaning(&ACCESSES, bare) {
                ty.access = Some(access);
            } else {
                match bare {
                    "const" => ty.is_const = true,
                    "restrict" => ty.is_restrict = true,
                    "volatile" => ty.is_volatile = true,
                    _ => name.push(word),
                }
            }
        }
        ty.name = name.join(" ").replace(" *", "*").replace("* ", "*");
        let is_built_in = |name: &&str| built_in_size(&format!("u{}", name.trim_end_matches('*'))).is_some();
        if let Some(signed) = ty.name.strip_prefix("unsigned ").filter(is_built_in) {
            ty.name = format!("u{signed}");
        }
        if ty.name.trim_matches('*').is_empty() {
            return Err(ArgTypeError::Nameless(text.into()));
        }
        if ty.name.ends_with('*') && ty.space == AddressSpace::Private {
            return Err(ArgTypeError::NoAddressSpace(text.into()));
        }
        if ty.space != AddressSpace::Private && ty.built_in_size().is_some() {
            return Err(ArgTypeError::NoStar(text.into()));
        }
        Ok(ty)
    }
}

impl fmt::Display for ArgType {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let words = [
            spelling(&SPACES[1..], self.space),
            self.access.and_then(|access| spelling(&ACCESSES, access)),
            self.is_const.then_some("const"),
            self.is_volatile.then_some("volatile"),
            Some(&self.name),
            self.is_restrict.then_some("restrict"),
        ];
        f.write_str(&words.into_iter().flatten().collect::<Vec<_>>().join(" "))
    }
}

impl TryFrom<String> for ArgType {
    type Error = ArgTypeError;

    fn try_from(text: String) -> Result<Self, ArgTypeError> {
        text.parse()
    }
}

impl From<ArgType> for String {
    fn from(ty: ArgType) -> String {
        ty.to_string()
    }
}
