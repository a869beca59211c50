//! What a typedef, an enum or a struct is made of.

use serde::{Deserialize, Serialize};

use crate::arg_type::built_in_size;

/// A built-in type, a struct, or else bytes that are no numbers, as a union's are.
///
/// `name`, `offset` and `count` are for a struct's fields.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DataType {
    pub name: Option<String>,
    /// A scalar or a vector of OpenCL C.
    #[serde(rename = "type")]
    pub built_in: Option<String>,
    /// The bytes of any other type, with its padding.
    pub size: Option<u32>,
    pub offset: Option<u32>,
    /// The elements of an array, in all its dimensions.
    pub count: Option<u32>,
    /// In the order of their offsets.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub fields: Vec<DataType>,
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum DataTypeError {
    #[error("`{0}` is no scalar or vector type of OpenCL C")]
    NotBuiltIn(String),
    #[error("give either a `type`, or a `size` of at least 1 with any `fields`")]
    Shapeless,
    #[error("each field needs a `name` and an `offset`, and a `count` is at least 1")]
    IncompleteField,
    #[error("the field `{name}` takes bytes {start} to {}, and only {free} to {} are free", end - 1, size - 1)]
    Misplaced { name: String, start: u64, end: u64, free: u64, size: u64 },
}

impl DataType {
    /// Of one element. A checked manifest knows it.
    pub fn bytes(&self) -> Option<u32> {
        self.size.or_else(|| built_in_size(self.built_in.as_ref()?))
    }

    /// Gives the bytes of one element.
    pub(crate) fn check(&self) -> Result<u64, DataTypeError> {
        let size = match (&self.built_in, self.size) {
            (Some(name), None) if self.fields.is_empty() => {
                built_in_size(name).ok_or_else(|| DataTypeError::NotBuiltIn(name.clone()))?
            }
            (None, Some(size @ 1..)) => size,
            _ => return Err(DataTypeError::Shapeless),
        };
        let (size, mut free) = (u64::from(size), 0);
        for field in &self.fields {
            let (Some(name), Some(offset), count @ 1..) =
                (&field.name, field.offset, field.count.unwrap_or(1))
            else {
                return Err(DataTypeError::IncompleteField);
            };
            let start = u64::from(offset);
            let end = start + field.check()? * u64::from(count);
            if start < free || end > size {
                return Err(DataTypeError::Misplaced { name: name.clone(), start, end, free, size });
            }
            free = end;
        }
        Ok(size)
    }
}
