//! Maps the machine code of a relocatable ELF object into this process, and tells a debugger of it.
//! It knows nothing of kernels, netlists or LLVM.
//!
//! Nothing is looked up by name: an object lists its entry points, as an array of addresses, in the
//! section [`ENTRY_SECTION`]. Its code is position-independent, in the small code model, and has no
//! writable data.

mod debugger;
mod floats;
mod imports;
mod relocate;

use std::collections::HashMap;
use std::ptr::NonNull;

use memmap2::{Mmap, MmapMut};
use object::read::elf::{ElfFile64, ElfSection64};
use object::{
    Endianness, Object, ObjectKind, ObjectSection, ObjectSymbol, RelocationFlags, RelocationTarget,
    SectionIndex, SymbolIndex, SymbolSection, elf,
};

pub use floats::{with_floats, with_standard_floats};

/// The section that holds the addresses of an object's entry points.
pub const ENTRY_SECTION: &str = ".gatecl.entries";

/// A mapping starts on a page, so no section can ask for more than the smallest page.
const MAX_ALIGN: u64 = 4096;
/// The reach of a relative address.
const MAX_SIZE: u64 = 1 << 31;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the machine code is not a well-formed object: {0}")]
    Malformed(String),
    #[error("the machine code is for {0:?}, and this machine is {here}", here = std::env::consts::ARCH)]
    Foreign(object::Architecture),
    #[error("the machine code calls `{0}`, which the loader does not provide")]
    Unresolved(String),
    #[error("the machine code has a relocation that cannot be applied: {0}")]
    Relocation(String),
    #[error("cannot map the machine code: {0}")]
    Map(#[from] std::io::Error),
}

impl From<object::Error> for Error {
    fn from(error: object::Error) -> Self {
        Error::Malformed(error.to_string())
    }
}

/// Loaded code, which stays callable until this is dropped.
#[derive(Debug)]
pub struct Image {
    _announcement: Option<debugger::Announcement>,
    memory: Mmap,
    entries: Vec<usize>,
}

impl Image {
    pub fn load(object: &[u8]) -> Result<Image, Error> {
        let file = ElfFile64::<Endianness>::parse(object)?;
        if file.architecture() != relocate::ARCHITECTURE {
            return Err(Error::Foreign(file.architecture()));
        }
        if file.kind() != ObjectKind::Relocatable {
            return Err(Error::Malformed("it is not relocatable".into()));
        }
        let layout = Layout::of(&file)?;
        let mut memory = MmapMut::map_anon(layout.size.max(1))?;
        layout.fill(&file, &mut memory)?;
        let entries = layout.entries(&file, &memory)?;
        let memory = memory.make_exec()?;
        relocate::flush_instructions(&memory);
        let announcement = file.section_by_name(".debug_info").map(|_| {
            let base = memory.as_ptr() as usize;
            let addresses = layout.sections.iter().map(|(index, at)| (*index, base + at));
            debugger::Announcement::new(&file, addresses)
        });
        Ok(Image { _announcement: announcement, memory, entries })
    }

    /// The address of the entry point with this index in [`ENTRY_SECTION`].
    pub fn entry(&self, index: usize) -> Option<NonNull<u8>> {
        self.entries.get(index).map(|&at| NonNull::from(&self.memory[at..]).cast())
    }
}

/// Where each section, and the stub of each import, lies in the mapping.
struct Layout {
    sections: HashMap<SectionIndex, usize>,
    stubs: HashMap<SymbolIndex, usize>,
    size: usize,
}

fn is_loaded(section: &ElfSection64<Endianness>) -> bool {
    matches!(section.flags(), object::SectionFlags::Elf { sh_flags, .. } if sh_flags.contains(elf::SHF_ALLOC))
}

impl Layout {
    fn of(file: &ElfFile64<Endianness>) -> Result<Layout, Error> {
        let mut size = 0u64;
        let mut place = |bytes: u64, align: u64| {
            let at = size.next_multiple_of(align.clamp(1, MAX_ALIGN));
            size = at.saturating_add(bytes).min(MAX_SIZE);
            match align <= MAX_ALIGN && size < MAX_SIZE {
                true => Ok(at as usize),
                false => Err(Error::Malformed(format!("a section has size {bytes} and alignment {align}"))),
            }
        };
        let sections = (file.sections().filter(is_loaded))
            .map(|section| Ok((section.index(), place(section.size(), section.align())?)))
            .collect::<Result<_, Error>>()?;
        let stubs = (file.symbols().filter(ObjectSymbol::is_undefined))
            .map(|symbol| Ok((symbol.index(), place(relocate::STUB_SIZE as u64, 16)?)))
            .collect::<Result<_, Error>>()?;
        Ok(Layout { sections, stubs, size: size as usize })
    }

    fn fill(&self, file: &ElfFile64<Endianness>, memory: &mut [u8]) -> Result<(), Error> {
        let base = memory.as_ptr() as u64;
        for (&symbol, &at) in &self.stubs {
            let name = file.symbol_by_index(symbol)?.name()?;
            let function = imports::address(name).ok_or_else(|| Error::Unresolved(name.into()))?;
            memory[at..][..relocate::STUB_SIZE].copy_from_slice(&relocate::stub(function as u64));
        }
        for section in file.sections().filter(is_loaded) {
            let at = self.sections[&section.index()];
            let bytes = &mut memory[at..][..section.size() as usize];
            let data = section.data()?;
            bytes[..data.len()].copy_from_slice(data);
            for (offset, relocation) in section.relocations() {
                let fault = || Error::Relocation(format!("{:?} at {offset:#x}", relocation.flags()));
                let (RelocationFlags::Elf { r_type }, RelocationTarget::Symbol(symbol)) =
                    (relocation.flags(), relocation.target())
                else {
                    return Err(fault());
                };
                let target = base.wrapping_add(self.symbol(file, symbol)?);
                let field = bytes.get_mut(offset as usize..).ok_or_else(fault)?;
                let place = base + at as u64 + offset;
                relocate::apply(r_type, field, place, target.wrapping_add_signed(relocation.addend()))
                    .ok_or_else(fault)?;
            }
        }
        Ok(())
    }

    fn symbol(&self, file: &ElfFile64<Endianness>, index: SymbolIndex) -> Result<u64, Error> {
        let symbol = file.symbol_by_index(index)?;
        let at = match symbol.section() {
            SymbolSection::Section(section) => self.sections.get(&section),
            _ => self.stubs.get(&index),
        };
        let at = at.ok_or_else(|| Error::Malformed(format!("symbol {} is not loaded", index.0)))?;
        Ok(symbol.address().wrapping_add(*at as u64))
    }

    fn entries(&self, file: &ElfFile64<Endianness>, memory: &[u8]) -> Result<Vec<usize>, Error> {
        let Some(section) = file.section_by_name(ENTRY_SECTION).filter(is_loaded) else {
            return Ok(Vec::new());
        };
        let table = &memory[self.sections[&section.index()]..][..section.size() as usize];
        let offset = |address: &[u8; 8]| {
            let at = usize::from_ne_bytes(*address).wrapping_sub(memory.as_ptr() as usize);
            let outside = || Error::Malformed("an entry point lies outside it".into());
            (at < self.size).then_some(at).ok_or_else(outside)
        };
        table.as_chunks().0.iter().map(offset).collect()
    }
}
