//! Typed indices. Each prints as its prefix and its number, and parses from that.

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident $prefix:literal,)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $name(u32);
        cranelift_entity::entity_impl!($name, $prefix);

        /// One that nothing has, so that the verifier finds it where it is left.
        impl Default for $name {
            fn default() -> Self {
                cranelift_entity::packed_option::ReservedValue::reserved_value()
            }
        }

        impl serde::Serialize for $name {
            fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
                serializer.collect_str(self)
            }
        }

        impl<'de> serde::Deserialize<'de> for $name {
            fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
                let word = String::deserialize(deserializer)?;
                let number = word.strip_prefix($prefix).and_then(|number| number.parse().ok());
                number.map($name).ok_or_else(|| serde::de::Error::custom(format!("`{word}` is no {}", stringify!($name))))
            }
        }
    )*};
}

pub(crate) use ids;
