//! Samplers.

use opencl_sys::*;

use super::context::Context;
use crate::edge::{Kind, Ref};

pub struct Sampler {
    pub context: Ref<Context>,
    pub normalized: bool,
    pub addressing: cl_addressing_mode,
    pub filter: cl_filter_mode,
    /// As the application listed them.
    pub properties: Vec<cl_sampler_properties>,
}

impl Kind for Sampler {
    const NAME: &'static str = "sampler";
    const INVALID: cl_int = CL_INVALID_SAMPLER;

    fn context(sampler: &Ref<Self>) -> Option<&Ref<Context>> {
        Some(&sampler.context)
    }
}

impl Sampler {
    /// The number that OpenCL C's `CLK_…` constants would make for it.
    pub fn bits(&self) -> u32 {
        u32::from(self.normalized)
            | (self.addressing - CL_ADDRESS_NONE) << 1
            | 0x10 << (self.filter - CL_FILTER_NEAREST)
    }
}
