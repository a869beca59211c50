//! The floating-point state that generated code assumes.

/// Runs `work` with rounding to nearest, denormals and no traps, whatever the application has set.
pub fn with_standard_floats<T>(work: impl FnOnce() -> T) -> T {
    with_floats(false, work)
}

/// The same, but denormal operands and results may count as zero.
pub fn with_floats<T>(flushes_denormals: bool, work: impl FnOnce() -> T) -> T {
    let theirs = swap_float_control(STANDARD_FLOATS | if flushes_denormals { FLUSH } else { 0 });
    let result = work();
    swap_float_control(theirs);
    result
}

const STANDARD_FLOATS: u64 = if cfg!(target_arch = "x86_64") { 0x1f80 } else { 0 };
const FLUSH: u64 = if cfg!(target_arch = "x86_64") { 0x8040 } else { 1 << 24 };

fn swap_float_control(new: u64) -> u64 {
    let mut old = 0;
    // SAFETY: no float trap is turned on, and Rust computes with no floats while denormals are off.
    unsafe {
        #[cfg(target_arch = "x86_64")]
        std::arch::asm!("stmxcsr [{}]", "ldmxcsr [{}]", in(reg) &raw mut old, in(reg) &raw const new, options(nostack));
        #[cfg(target_arch = "aarch64")]
        std::arch::asm!("mrs {}, fpcr", "msr fpcr, {}", inout(reg) old, in(reg) new, options(nostack));
    }
    old
}
