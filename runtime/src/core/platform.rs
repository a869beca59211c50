//! The one platform, and its devices. They are opened when first asked for, and stay open.

use std::fmt;
use std::ops::Deref;
use std::sync::{Arc, LazyLock, OnceLock};

use gatecl_client::Target;
use gatecl_hal::{DeviceKind, Job, Span, Work};
use opencl_sys::*;

use super::context::Context;
use crate::edge::{Kind, Object, Ref};
use crate::error::Result;

#[derive(Default)]
pub struct Platform {
    opened: OnceLock<Opened>,
}

pub struct Opened {
    pub devices: Vec<Ref<Device>>,
    /// Why each device that the settings ask for is not there.
    pub errors: Vec<String>,
}

impl Kind for Platform {
    const NAME: &'static str = "platform";
    const INVALID: cl_int = CL_INVALID_PLATFORM;

    fn context(_: &Ref<Self>) -> Option<&Ref<Context>> {
        None
    }
}

impl Platform {
    pub fn get() -> &'static Ref<Platform> {
        static PLATFORM: LazyLock<Ref<Platform>> = LazyLock::new(|| Object::new(Platform::default()));
        &PLATFORM
    }

    pub fn opened() -> &'static Opened {
        Platform::get().opened.get_or_init(|| {
            let opened = gatecl_devices::open();
            Opened {
                devices: opened.devices.into_iter().map(|device| Object::new(Device(device))).collect(),
                errors: opened.errors.into_iter().map(|error| error.message).collect(),
            }
        })
    }
}

pub struct Device(Arc<dyn gatecl_hal::Device>);

impl Kind for Device {
    const NAME: &'static str = "device";
    const INVALID: cl_int = CL_INVALID_DEVICE;

    fn context(_: &Ref<Self>) -> Option<&Ref<Context>> {
        None
    }
}

impl Deref for Device {
    type Target = dyn gatecl_hal::Device;

    fn deref(&self) -> &Self::Target {
        &*self.0
    }
}

impl fmt::Display for Object<Device> {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "the device '{}'", self.info().name)
    }
}

impl Device {
    pub fn kind(&self) -> cl_device_type {
        match self.info().kind {
            DeviceKind::Cpu(_) => CL_DEVICE_TYPE_CPU,
            DeviceKind::Accelerator(_) => CL_DEVICE_TYPE_ACCELERATOR,
        }
    }

    pub fn target(&self) -> Target {
        match &self.info().kind {
            DeviceKind::Cpu(cpu) => Target::Cpu(cpu.clone()),
            DeviceKind::Accelerator(board) => Target::Board(board.clone()),
        }
    }

    pub fn work(&self, work: Work) -> Result<Span> {
        Ok(self.run(work, &Job::new())?)
    }

    pub fn start(&self, work: Work, after: Option<Job>) -> Job {
        let job = Job::new();
        self.0.clone().submit(work, after.into_iter().collect(), job.clone());
        job
    }
}
