//! The plan of a cycle as machine code, which the worker makes.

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

impl Compiled {
    pub fn new(design: &Design, variant: Variant) -> Result<Compiled, String> {
        let input = gatecl_plan::model_request(&design.encoded, &design.layout, variant);
        let object = gatecl_client::ask(&Request::Model { input });
        let object = object.map_err(|failure| format!("cannot compile the design's model: {failure}"))?;
        let code = Image::load(&object.bytes).map_err(|error| error.to_string())?;
        let entry = code.entry(0).ok_or("the design's model has no entry point")?;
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
