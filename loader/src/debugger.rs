//! GDB's interface for generated code: a list of objects in memory, and a function that it breaks on.

use std::mem::offset_of;
use std::ptr::null_mut;
use std::sync::Mutex;

use object::elf::SectionHeader64;
use object::read::elf::ElfFile64;
use object::{Endianness, SectionIndex};

#[repr(C)]
struct Entry {
    next: *mut Entry,
    previous: *mut Entry,
    object: *const u8,
    size: u64,
}

#[repr(C)]
struct Descriptor {
    version: u32,
    action: u32,
    relevant: *mut Entry,
    first: *mut Entry,
}

const REGISTER: u32 = 1;
const UNREGISTER: u32 = 2;

// Hidden, so that an LLVM in the same process keeps its own pair of these names.
std::arch::global_asm!(
    ".pushsection .text",
    ".globl __jit_debug_register_code",
    ".hidden __jit_debug_register_code",
    ".type __jit_debug_register_code, %function",
    ".balign 4",
    "__jit_debug_register_code: ret",
    ".section .data",
    ".globl __jit_debug_descriptor",
    ".hidden __jit_debug_descriptor",
    ".type __jit_debug_descriptor, %object",
    ".balign 8",
    "__jit_debug_descriptor: .long 1, 0, 0, 0, 0, 0",
    ".popsection",
);

unsafe extern "C" {
    fn __jit_debug_register_code();
    static mut __jit_debug_descriptor: Descriptor;
}

static LIST: Mutex<()> = Mutex::new(());

/// An object that the debugger knows of, until this is dropped.
#[derive(Debug)]
pub struct Announcement {
    entry: *mut Entry,
    _object: Vec<u8>,
}

// SAFETY: the entry is touched only under `LIST`.
unsafe impl Send for Announcement {}
// SAFETY: a shared reference gives access to nothing.
unsafe impl Sync for Announcement {}

impl Announcement {
    /// The debugger relocates the debug sections itself, given the addresses of the others.
    pub fn new(file: &ElfFile64<Endianness>, addresses: impl Iterator<Item = (SectionIndex, usize)>) -> Self {
        type Header = SectionHeader64<Endianness>;
        let mut object = file.data().to_vec();
        let headers = file.elf_header().e_shoff.get(file.endian()) as usize;
        for (index, address) in addresses {
            let at = headers + index.0 * size_of::<Header>() + offset_of!(Header, sh_addr);
            object[at..][..8].copy_from_slice(&address.to_ne_bytes());
        }
        let (start, size) = (object.as_ptr(), object.len() as u64);
        let entry =
            Box::into_raw(Box::new(Entry { next: null_mut(), previous: null_mut(), object: start, size }));
        let _list = LIST.lock();
        // SAFETY: the lock is held, and every entry in the list is owned by a live announcement.
        unsafe {
            (*entry).next = __jit_debug_descriptor.first;
            if let Some(next) = (*entry).next.as_mut() {
                next.previous = entry;
            }
            __jit_debug_descriptor.first = entry;
            notify(REGISTER, entry);
        }
        Announcement { entry, _object: object }
    }
}

impl Drop for Announcement {
    fn drop(&mut self) {
        let _list = LIST.lock();
        // SAFETY: the lock is held, the neighbours are live, and the entry came from a box.
        unsafe {
            let Entry { next, previous, .. } = *self.entry;
            match previous.as_mut() {
                Some(previous) => previous.next = next,
                None => __jit_debug_descriptor.first = next,
            }
            if let Some(next) = next.as_mut() {
                next.previous = previous;
            }
            notify(UNREGISTER, self.entry);
            drop(Box::from_raw(self.entry));
        }
    }
}

/// # Safety
/// The caller holds `LIST`.
unsafe fn notify(action: u32, entry: *mut Entry) {
    // SAFETY: the caller's lock guards the descriptor, and the function only returns.
    unsafe {
        __jit_debug_descriptor.action = action;
        __jit_debug_descriptor.relevant = entry;
        __jit_debug_register_code();
    }
}
