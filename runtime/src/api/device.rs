//! Finding devices.

use opencl_sys::*;

use super::platform::{self, check_room};
use super::vendor;
use crate::core::platform::{Device, Platform};
use crate::edge::{Handle, In, Out, Ref};
use crate::error::Result;

pub fn of_type(kind: cl_device_type) -> Result<Vec<Ref<Device>>> {
    let known = CL_DEVICE_TYPE_DEFAULT
        | CL_DEVICE_TYPE_CPU
        | CL_DEVICE_TYPE_GPU
        | CL_DEVICE_TYPE_ACCELERATOR
        | CL_DEVICE_TYPE_CUSTOM;
    let is_valid = kind == CL_DEVICE_TYPE_ALL || kind != 0 && kind & !known == 0;
    require!(is_valid, CL_INVALID_DEVICE_TYPE, "{kind:#x} is not a type of device");
    let (opened, kind) = (Platform::opened(), vendor::device_type(kind));
    let is_wanted = |(index, device): &(usize, &Ref<Device>)| {
        device.kind() & kind != 0 || *index == 0 && kind & CL_DEVICE_TYPE_DEFAULT != 0
    };
    let devices: Vec<_> =
        opened.devices.iter().enumerate().filter(is_wanted).map(|(_, device)| device.clone()).collect();
    let causes: String = opened.errors.iter().map(|error| format!("; {error}")).collect();
    require!(!devices.is_empty(), CL_DEVICE_NOT_FOUND, "there is no device of the type {kind:#x}{causes}");
    Ok(devices)
}

/// The devices of a list, each once.
pub fn list(count: cl_uint, handles: In<Handle<Device>>) -> Result<Vec<Ref<Device>>> {
    let mut devices = Vec::new();
    for handle in handles.list(count, "devices")? {
        let device = handle.get()?;
        if !devices.contains(&device) {
            devices.push(device);
        }
    }
    Ok(devices)
}

pub fn ids(
    platform: Handle<Platform>,
    kind: cl_device_type,
    room: cl_uint,
    handles: Out<Handle<Device>>,
    count: Out<cl_uint>,
) -> Result<()> {
    platform::check(platform)?;
    check_room(room, handles.is_null(), count.is_null())?;
    let devices = of_type(kind).inspect_err(|_| count.set(0))?;
    count.set(devices.len() as cl_uint);
    handles.set_all(devices.iter().take(room as usize).map(Handle::lend));
    Ok(())
}

/// Retains or releases a device, which changes nothing: none is a sub-device.
pub fn check(device: Handle<Device>) -> Result<()> {
    device.get().map(drop)
}

pub fn partition(
    device: Handle<Device>,
    _: In<cl_device_partition_property>,
    _: cl_uint,
    _: Out<Handle<Device>>,
    _: Out<cl_uint>,
) -> Result<()> {
    Err(error!(CL_INVALID_VALUE, "{} cannot be partitioned", device.get()?))
}
