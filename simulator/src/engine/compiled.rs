//! The plan of a cycle as machine code, which the worker makes.

use anyhow::{Context, Result};
use gatecl_loader::Image;
use gatecl_plan::Variant;

use crate::design::Design;
use crate::state::State;
use crate::tools::Tools;

pub struct Compiled {
    step: unsafe extern "C" fn(state: *mut u8),
    state_bytes: usize,
    _code: Image,
}

fn request(design: &Design, variant: Variant) -> Vec<u8> {
    gatecl_plan::model_request(&design.encoded, &design.layout, variant)
}

impl Compiled {
    pub fn new(design: &Design, variant: Variant, tools: Tools) -> Result<Compiled> {
        let object = (tools.compile_model)(request(design, variant));
        let object = object.context("cannot compile the design's model")?;
        Compiled::load(design, &object)
    }

    pub fn cached(design: &Design, variant: Variant, tools: Tools) -> Option<Compiled> {
        Compiled::load(design, &(tools.cached_model)(request(design, variant))?).ok()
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
