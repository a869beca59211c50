//! The open mappings of a memory object.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::{Arc, OnceLock};

use super::host::HostPointer;
use super::storage::Writer;
use super::transfer::{Layout, Region};

pub struct Mapping {
    pub pointer: HostPointer,
    pub writable: Option<Writable>,
}

/// The bytes of the storage that the application may change through a mapping.
#[derive(Clone)]
pub struct Writable {
    pub layout: Layout,
    pub region: Region,
    /// Set when the command that maps has run.
    pub writer: Arc<OnceLock<Writer>>,
}

#[derive(Default)]
pub struct Mappings {
    by_address: HashMap<usize, Alike>,
    count: usize,
    writable_addresses: usize,
}

/// Mappings that start at one address cannot be told apart, so each counts as the widest that may be written.
#[derive(Default)]
struct Alike {
    count: usize,
    widest: Option<Writable>,
}

impl Mappings {
    pub fn count(&self) -> usize {
        self.count
    }

    pub fn any_is_writable(&self) -> bool {
        self.writable_addresses > 0
    }

    pub fn add(&mut self, Mapping { pointer, writable }: Mapping) {
        let alike = self.by_address.entry(pointer.get().addr()).or_default();
        let end = |it: &Option<Writable>| it.as_ref().map(|it| it.layout.span(it.region).end);
        if end(&writable) > end(&alike.widest) {
            self.writable_addresses += usize::from(alike.widest.is_none());
            alike.widest = writable;
        }
        alike.count += 1;
        self.count += 1;
    }

    pub fn remove(&mut self, pointer: HostPointer) -> Option<Mapping> {
        let Entry::Occupied(mut alike) = self.by_address.entry(pointer.get().addr()) else { return None };
        let writable = alike.get().widest.clone();
        alike.get_mut().count -= 1;
        self.count -= 1;
        if alike.get().count == 0 {
            self.writable_addresses -= usize::from(alike.remove().widest.is_some());
        }
        Some(Mapping { pointer, writable })
    }
}
