//! A refusal: OpenCL's code, and the sentence that says why.

use opencl_sys::cl_int;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Clone, Debug)]
pub struct Error {
    pub code: cl_int,
    pub sentence: String,
}

/// `error!(CL_INVALID_VALUE, "the size is {size}")`
macro_rules! error {
    ($code:expr, $($sentence:tt)+) => {
        $crate::error::Error { code: $code, sentence: format!($($sentence)+) }
    };
}

/// Returns an error unless the condition holds.
macro_rules! require {
    ($condition:expr, $($error:tt)+) => {
        if !$condition {
            return Err(error!($($error)+));
        }
    };
}

/// Runs `work`, and turns a panic in it into an error.
pub fn without_panic<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    std::panic::catch_unwind(std::panic::AssertUnwindSafe(work)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("a panic");
        Err(error!(opencl_sys::CL_OUT_OF_RESOURCES, "a bug in gatecl stopped this call: {text}"))
    })
}

impl From<gatecl_hal::Error> for Error {
    fn from(error: gatecl_hal::Error) -> Error {
        let code = match error.kind {
            gatecl_hal::ErrorKind::OutOfMemory => opencl_sys::CL_MEM_OBJECT_ALLOCATION_FAILURE,
            gatecl_hal::ErrorKind::InvalidBinary => opencl_sys::CL_INVALID_BINARY,
            _ => opencl_sys::CL_OUT_OF_RESOURCES,
        };
        Error { code, sentence: error.message }
    }
}
