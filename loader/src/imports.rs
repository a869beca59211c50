//! The functions that LLVM calls for an operation that the CPU has no instruction for.

use std::ffi::c_void;

unsafe extern "C" {
    fn memcpy(to: *mut c_void, from: *const c_void, bytes: usize) -> *mut c_void;
    fn memmove(to: *mut c_void, from: *const c_void, bytes: usize) -> *mut c_void;
    fn memset(to: *mut c_void, byte: i32, bytes: usize) -> *mut c_void;
}

macro_rules! functions {
    ($name:expr; $($symbol:pat => |$($argument:ident: $from:ty),+| -> $to:ty $body:block)+) => {
        match $name {
            $($symbol => {
                extern "C" fn function($($argument: $from),+) -> $to $body
                Some(function as *const ())
            })+
            "memcpy" => Some(memcpy as *const ()),
            "memmove" => Some(memmove as *const ()),
            "memset" => Some(memset as *const ()),
            _ => None,
        }
    };
}

pub fn address(name: &str) -> Option<*const ()> {
    functions! { name;
        "floorf" => |x: f32| -> f32 { x.floor() }
        "floor" => |x: f64| -> f64 { x.floor() }
        "ceilf" => |x: f32| -> f32 { x.ceil() }
        "ceil" => |x: f64| -> f64 { x.ceil() }
        "truncf" => |x: f32| -> f32 { x.trunc() }
        "trunc" => |x: f64| -> f64 { x.trunc() }
        "rintf" | "nearbyintf" | "roundevenf" => |x: f32| -> f32 { x.round_ties_even() }
        "rint" | "nearbyint" | "roundeven" => |x: f64| -> f64 { x.round_ties_even() }
        "fmaf" => |a: f32, b: f32, c: f32| -> f32 { a.mul_add(b, c) }
        "fma" => |a: f64, b: f64, c: f64| -> f64 { a.mul_add(b, c) }
        "fminf" => |a: f32, b: f32| -> f32 { a.min(b) }
        "fmin" => |a: f64, b: f64| -> f64 { a.min(b) }
        "fmaxf" => |a: f32, b: f32| -> f32 { a.max(b) }
        "fmax" => |a: f64, b: f64| -> f64 { a.max(b) }
        "__udivti3" => |a: u128, b: u128| -> u128 { a.checked_div(b).unwrap_or(0) }
        "__umodti3" => |a: u128, b: u128| -> u128 { a.checked_rem(b).unwrap_or(0) }
        "__divti3" => |a: i128, b: i128| -> i128 { a.checked_div(b).unwrap_or(0) }
        "__modti3" => |a: i128, b: i128| -> i128 { a.checked_rem(b).unwrap_or(0) }
        "__floattisf" => |x: i128| -> f32 { x as f32 }
        "__floattidf" => |x: i128| -> f64 { x as f64 }
        "__floatuntisf" => |x: u128| -> f32 { x as f32 }
        "__floatuntidf" => |x: u128| -> f64 { x as f64 }
        "__fixsfti" => |x: f32| -> i128 { x as i128 }
        "__fixdfti" => |x: f64| -> i128 { x as i128 }
        "__fixunssfti" => |x: f32| -> u128 { x as u128 }
        "__fixunsdfti" => |x: f64| -> u128 { x as u128 }
    }
}
