//! What a forked child may do.
//!
//! A child has its parent's memory and none of its threads. Once the parent has made a context, those
//! threads may hold any lock or wait on it, so the child's calls are refused. Before that nothing is
//! under way, and the child opens the devices anew.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst};

use opencl_sys::*;

use super::context::Context;
use super::platform::Platform;
use crate::edge::Ref;

const CAUSE: &str = "this process was forked from one that was using gatecl, and has none of its threads; \
                     fork before the first context is made, or start a new program";

/// How many things are under way that a child could not take over.
static UNDER_WAY: AtomicUsize = AtomicUsize::new(0);
static IS_REFUSED: AtomicBool = AtomicBool::new(false);
/// How many forks lie between this process and the one that loaded gatecl.
static GENERATION: AtomicUsize = AtomicUsize::new(0);

/// A child that is forked while one of these lives is refused.
pub struct UnderWay(());

impl UnderWay {
    pub fn begin() -> UnderWay {
        UNDER_WAY.fetch_add(1, SeqCst);
        UnderWay(())
    }
}

impl Drop for UnderWay {
    fn drop(&mut self) {
        UNDER_WAY.fetch_sub(1, SeqCst);
    }
}

pub fn watch() {
    extern "C" fn in_child() {
        GENERATION.fetch_add(1, SeqCst);
        IS_REFUSED.store(UNDER_WAY.load(SeqCst) > 0, SeqCst);
        Platform::opened_already().iter().flat_map(|it| &it.devices).for_each(|it| it.leave_to_parent());
    }
    static IS_WATCHING: AtomicBool = AtomicBool::new(false);
    // The handler must find the platform made.
    Platform::get();
    if !IS_WATCHING.swap(true, SeqCst) {
        // SAFETY: the handler takes no lock and allocates nothing.
        unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
    }
}

pub fn generation() -> usize {
    GENERATION.load(SeqCst)
}

pub fn is_refused() -> bool {
    IS_REFUSED.load(SeqCst)
}

/// The code with which a refused child's call returns at once, or `None` if the call only reads what
/// never changes.
#[cold]
pub fn refuse(call: &str, context: impl FnOnce() -> Option<Ref<Context>>) -> Option<cl_int> {
    let code = match call {
        "clGetPlatformIDs" | "clGetPlatformInfo" | "clGetDeviceInfo" | "clGetContextInfo" => return None,
        "clGetDeviceIDs" if Platform::opened_already().is_some() => return None,
        // The objects are the parent's, so the child never frees them.
        _ if call.starts_with("clRetain") || call.starts_with("clRelease") => return Some(CL_SUCCESS),
        "clCreateContext" | "clCreateContextFromType" => CL_DEVICE_NOT_AVAILABLE,
        _ => CL_OUT_OF_RESOURCES,
    };
    let sentence = format!("{call}: {CAUSE}");
    static HAS_SAID: AtomicBool = AtomicBool::new(false);
    if !HAS_SAID.swap(true, SeqCst) {
        let line = format!("gatecl: {sentence}\n");
        // SAFETY: a whole string. It goes round the log, whose lock may be held for ever.
        unsafe { libc::write(libc::STDERR_FILENO, line.as_ptr().cast(), line.len()) };
    }
    if let Some(context) = context() {
        context.tell(&sentence);
    }
    Some(code)
}
