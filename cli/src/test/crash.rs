//! A CPU kernel's wild pointer ends the process. This has it end with a message and the right status.

use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, Ordering};

use nix::libc;
use nix::sys::signal::{SaFlags, SigAction, SigHandler, SigSet, Signal, sigaction};

static LAST_WORDS: AtomicPtr<String> = AtomicPtr::new(null_mut());

extern "C" fn on_crash(_: libc::c_int) {
    // SAFETY: the words outlive the handler's time in place, and both calls are safe in a handler.
    unsafe {
        let words = &*LAST_WORDS.load(Ordering::SeqCst);
        libc::write(libc::STDERR_FILENO, words.as_ptr().cast(), words.len());
        libc::_exit(super::BROKEN.into());
    }
}

pub fn explained<T>(cause: anyhow::Error, run: impl FnOnce() -> T) -> T {
    let mut words = format!("\ngatecl: {cause}\n");
    LAST_WORDS.store(&raw mut words, Ordering::SeqCst);
    let action = SigAction::new(SigHandler::Handler(on_crash), SaFlags::SA_ONSTACK, SigSet::empty());
    let set = |signal, action: &SigAction| {
        // SAFETY: the action is the one above, or the one that was in place before it.
        unsafe { sigaction(signal, action) }.expect("these signals can be caught")
    };
    let before =
        [Signal::SIGSEGV, Signal::SIGBUS, Signal::SIGILL].map(|signal| (signal, set(signal, &action)));
    let result = run();
    before.iter().for_each(|(signal, action)| _ = set(*signal, action));
    result
}
