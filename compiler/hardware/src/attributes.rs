//! For the text forms: a type's fields as words, `key=value` with the value in JSON, or just `key` for true.

use serde::Serialize;
use serde::de::{DeserializeOwned, Error};
use serde_json::{Map, Value};

/// The field that names an enum's variant.
pub const KIND: &str = "kind";

pub type Attributes = Map<String, Value>;

fn all_of(part: &impl Serialize) -> Attributes {
    match serde_json::to_value(part) {
        Ok(Value::Object(attributes)) => attributes,
        other => unreachable!("a graph's parts are structs, and this is {other:?}"),
    }
}

/// Those that differ from the default's, and any kind.
pub fn of<T: Serialize>(part: &T, default: Option<T>) -> Attributes {
    let default = default.as_ref().map(all_of).unwrap_or_default();
    let mut attributes = all_of(part);
    attributes.retain(|key, value| {
        key == KIND || !matches!(value, Value::Null | Value::Bool(false)) && default.get(key) != Some(value)
    });
    attributes
}

/// The kind comes first, and `label` after it. Each word has a space before it.
pub fn words(mut attributes: Attributes, label: &str) -> String {
    let kind = attributes.remove(KIND);
    let kind = kind.as_ref().and_then(Value::as_str).into_iter().chain([label]).map(String::from);
    let rest = attributes.iter().map(|(key, value)| word(key, value));
    kind.chain(rest).filter(|word| !word.is_empty()).map(|word| format!(" {word}")).collect()
}

/// The words for what differs from the default.
pub fn changed<T: Serialize + Default>(part: &T) -> String {
    words(of(part, Some(T::default())), "")
}

fn word(key: &str, value: &Value) -> String {
    match value {
        Value::Bool(true) => key.into(),
        Value::String(text) if read_value(text) == *value => format!("{key}={text}"),
        _ => format!("{key}={value}"),
    }
}

fn read_value(text: &str) -> Value {
    serde_json::from_str(text).unwrap_or_else(|_| text.into())
}

pub fn read_word(word: &str) -> (String, Value) {
    let (key, value) = word.split_once('=').unwrap_or((word, "true"));
    (key.into(), read_value(value))
}

/// The part that has these attributes, and the default's for the rest.
pub fn into<T: Serialize + DeserializeOwned>(given: Attributes, default: Option<T>) -> serde_json::Result<T> {
    let mut attributes = default.as_ref().map(all_of).unwrap_or_default();
    attributes.extend(given.clone());
    let part = serde_json::from_value(attributes.into())?;
    let known = all_of(&part);
    match given.keys().find(|&key| !known.contains_key(key)) {
        Some(unknown) => Err(Error::custom(format!("there is no attribute `{unknown}`"))),
        None => Ok(part),
    }
}

pub fn read<T: Serialize + DeserializeOwned + Default>(
    kind: Option<&str>,
    words: &[&str],
) -> serde_json::Result<T> {
    let kind = kind.map(|kind| (KIND.into(), kind.into()));
    into(words.iter().map(|it| read_word(it)).chain(kind).collect(), Some(T::default()))
}

/// A table's entries are written in order, each with its index.
pub fn expect_label(word: &str, next: impl ToString) -> serde_json::Result<()> {
    let next = next.to_string();
    if word == next { Ok(()) } else { Err(Error::custom(format!("the next is `{next}`, and not `{word}`"))) }
}
