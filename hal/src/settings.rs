//! The environment, as every part of gatecl reads it.

/// A variable of the environment. One that is empty counts as not set.
pub fn setting(name: &str) -> Option<String> {
    std::env::var_os(name).filter(|value| !value.is_empty()).map(|value| value.to_string_lossy().into_owned())
}
