//! The plan of a cycle as machine code, which the worker makes.

use anyhow::{Context, Result};
use gatecl_client::Request;
use gatecl_loader::Image;
use gatecl_plan::Variant;

use crate::design::Design;
use crate::state::State;

pub struct Compiled {
    step: unsafe extern "C" fn(state: *mut u8),
    state_bytes: usize,
    _code: Image,
}

fn request(design: &Design, variant: Variant) -> Request {
    Request::Model { input: gatecl_plan::model_request(&design.encoded, &design.layout, variant) }
}

impl Compiled {
    pub fn new(design: &Design, variant: Variant) -> Result<Compiled> {
        let object = gatecl_client::ask(&request(design, variant));
        let object = object.context("cannot compile the design's model")?;
        Compiled::load(design, &object.bytes)
    }

    pub fn cached(design: &Design, variant: Variant) -> Option<Compiled> {
        Compiled::load(design, &gatecl_client::cached(&request(design, variant))?.bytes).ok()
    }

    fn load(design: &Design, object: &[u8]) -> Result<Compiled> {
        let code = Image::load(object)?;
        let entry = code.entry(0).context("the design's model has no entry point")?;
        // SAFETY: the worker's model has this one entry point, of this type.
        let step = unsafe { std::mem::transmute::<*mut u8, unsafe extern "C" fn(*mut u8)>(entry.as_ptr()) };
        Ok(Compiled { step, state_bytes: design.layout.bytes, _code: code })
    }

    #[inline]
    pub fn step(&self, state: &mut State) {
        let state = &mut state.bytes_mut()[..self.state_bytes];
        // SAFETY: the model stays within its layout, whose size the worker checked against ours.
        unsafe { (self.step)(state.as_mut_ptr()) }
    }
}
