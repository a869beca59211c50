//! What differs between the architectures: relocations, call stubs and the instruction cache.

use object::elf;

pub use machine::*;

/// A jump through the address in its last eight bytes, as an import may be out of a call's reach.
pub const STUB_SIZE: usize = 16;

pub fn stub(function: u64) -> [u8; STUB_SIZE] {
    (u128::from(function) << 64 | u128::from(JUMP)).to_le_bytes()
}

fn write<const N: usize>(field: &mut [u8], bytes: [u8; N]) -> Option<()> {
    *field.first_chunk_mut()? = bytes;
    Some(())
}

fn write_distance(field: &mut [u8], place: u64, target: u64) -> Option<()> {
    write(field, i32::try_from(target.wrapping_sub(place) as i64).ok()?.to_le_bytes())
}

#[cfg(target_arch = "x86_64")]
mod machine {
    use super::*;

    pub const ARCHITECTURE: object::Architecture = object::Architecture::X86_64;
    /// `jmp *2(%rip)`, `ud2`
    pub(super) const JUMP: u64 = 0x0b0f_0000_0002_25ff;

    /// Makes `field`, whose address is `place`, refer to `target`.
    pub fn apply(kind: elf::RelocationType, field: &mut [u8], place: u64, target: u64) -> Option<()> {
        match kind {
            elf::R_X86_64_64 => write(field, target.to_le_bytes()),
            elf::R_X86_64_PC32 | elf::R_X86_64_PLT32 => write_distance(field, place, target),
            _ => None,
        }
    }

    /// The instruction cache follows stores by itself here.
    pub fn flush_instructions(_code: &[u8]) {}
}

#[cfg(target_arch = "aarch64")]
mod machine {
    use super::*;

    pub const ARCHITECTURE: object::Architecture = object::Architecture::Aarch64;
    /// `ldr x16, .+8`, `br x16`
    pub(super) const JUMP: u64 = 0xd61f_0200_5800_0050;

    /// Makes `field`, whose address is `place`, refer to `target`.
    pub fn apply(kind: elf::RelocationType, field: &mut [u8], place: u64, target: u64) -> Option<()> {
        let signed = |value: i64, bits: u32| {
            (-1..=0).contains(&(value >> (bits - 1))).then_some(value as u32 & ((1 << bits) - 1))
        };
        let within_page = |scale: u32| (target as u32 & 0xfff) >> scale << 10;
        let immediate = match kind {
            elf::R_AARCH64_ABS64 => return write(field, target.to_le_bytes()),
            elf::R_AARCH64_PREL32 => return write_distance(field, place, target),
            elf::R_AARCH64_CALL26 | elf::R_AARCH64_JUMP26 => {
                signed(target.wrapping_sub(place) as i64 >> 2, 26)?
            }
            elf::R_AARCH64_ADR_PREL_PG_HI21 => {
                let pages = signed((target >> 12) as i64 - (place >> 12) as i64, 21)?;
                (pages & 3) << 29 | pages >> 2 << 5
            }
            elf::R_AARCH64_ADD_ABS_LO12_NC | elf::R_AARCH64_LDST8_ABS_LO12_NC => within_page(0),
            elf::R_AARCH64_LDST16_ABS_LO12_NC => within_page(1),
            elf::R_AARCH64_LDST32_ABS_LO12_NC => within_page(2),
            elf::R_AARCH64_LDST64_ABS_LO12_NC => within_page(3),
            elf::R_AARCH64_LDST128_ABS_LO12_NC => within_page(4),
            _ => return None,
        };
        let instruction = u32::from_le_bytes(*field.first_chunk()?);
        write(field, (instruction | immediate).to_le_bytes())
    }

    pub fn flush_instructions(code: &[u8]) {
        unsafe extern "C" {
            fn __clear_cache(start: *const u8, end: *const u8);
        }
        let range = code.as_ptr_range();
        // SAFETY: the range is mapped, and flushing it changes no data.
        unsafe { __clear_cache(range.start, range.end) }
    }
}
