//! Computes running sums on the accelerator with the `opencl3` crate, in a single work-item.
//!
//!     gatecl exec -- cargo run

use std::error::Error;
use std::ptr::null_mut;

use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_ACCELERATOR, Device, get_all_devices};
use opencl3::kernel::{ExecuteKernel, Kernel};
use opencl3::memory::{Buffer, CL_MEM_READ_WRITE};
use opencl3::program::Program;
use opencl3::types::CL_BLOCKING;

const COUNT: u32 = 1000;
const SOURCE: &str = "
kernel void sums(global uint *values, uint count) {
    for (uint i = 0, sum = 0; i < count; i++)
        values[i] = sum += values[i];
}";

fn main() -> Result<(), Box<dyn Error>> {
    let devices = get_all_devices(CL_DEVICE_TYPE_ACCELERATOR)?;
    let device = Device::new(*devices.first().ok_or("there is no accelerator")?);
    let context = Context::from_device(&device)?;
    let queue = CommandQueue::create_default(&context, 0)?;
    let kernel = Kernel::create(&Program::create_and_build_from_source(&context, SOURCE, "")?, "sums")?;

    let mut values: Vec<u32> = (1..=COUNT).collect();
    // SAFETY: the arguments have the kernel's types, the buffer has `COUNT` values, and both copies block.
    unsafe {
        let mut buffer = Buffer::<u32>::create(&context, CL_MEM_READ_WRITE, values.len(), null_mut())?;
        queue.enqueue_write_buffer(&mut buffer, CL_BLOCKING, 0, &values, &[])?;
        ExecuteKernel::new(&kernel)
            .set_arg(&buffer)
            .set_arg(&COUNT)
            .set_global_work_size(1)
            .enqueue_nd_range(&queue)?
            .wait()?;
        queue.enqueue_read_buffer(&buffer, CL_BLOCKING, 0, &mut values, &[])?;
    }
    let right = values.iter().zip(1..).filter(|&(&sum, n)| sum == n * (n + 1) / 2).count();
    println!("{}: {right} of {COUNT} sums are right", device.name()?);
    if right == values.len() { Ok(()) } else { Err("some sums are wrong".into()) }
}
