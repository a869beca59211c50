//! XRT's C interface, which is loaded only when a board needs it, and the handles that are open through it.

use std::collections::BTreeMap;
use std::ffi::{CString, c_char, c_int, c_uint, c_void};
use std::path::Path;
use std::sync::{Arc, OnceLock, Weak};

use anyhow::Context;
use parking_lot::Mutex;

use crate::hardware::{cannot, unavailable};
use crate::{AddressRange, DeviceAddress, ErrorKind, Result, setting};

const LIBRARY: &str = "libxrt_coreutil.so.2";
/// XRT loads this one by itself, and ends the program if it is missing.
const DRIVER: &str = "libxrt_core.so.2";
const TO_DEVICE: c_int = 0;
const FROM_DEVICE: c_int = 1;

#[derive(Clone, Copy)]
#[repr(transparent)]
struct Handle(*mut c_void);

// SAFETY: XRT's handles belong to no thread.
unsafe impl Send for Handle {}

macro_rules! functions {
    ($($field:ident = $symbol:literal ($($argument:ty),*) -> $result:ty;)*) => {
        struct Functions {
            $($field: unsafe extern "C" fn($($argument),*) -> $result,)*
        }

        impl Functions {
            /// The library stays for good, as its own threads and destructors do.
            fn load(folder: &Path) -> Result<Self, libloading::Error> {
                // SAFETY: the types are those of XRT's headers.
                unsafe {
                    let library = Box::leak(Box::new(libloading::Library::new(folder.join(LIBRARY))?));
                    Ok(Self { $($field: *library.get($symbol)?,)* })
                }
            }
        }
    };
}

functions! {
    open_by_index = "xrtDeviceOpen"(c_uint) -> Handle;
    open_by_slot = "xrtDeviceOpenByBDF"(*const c_char) -> Handle;
    close = "xrtDeviceClose"(Handle) -> c_int;
    load = "xrtDeviceLoadXclbin"(Handle, *const u64) -> c_int;
    open_kernel = "xrtPLKernelOpenExclusive"(Handle, *const u8, *const c_char) -> Handle;
    close_kernel = "xrtKernelClose"(Handle) -> c_int;
    read_register = "xrtKernelReadRegister"(Handle, u32, *mut u32) -> c_int;
    write_register = "xrtKernelWriteRegister"(Handle, u32, u32) -> c_int;
    allocate = "xrtBOAlloc"(Handle, usize, u64, u32) -> Handle;
    free = "xrtBOFree"(Handle) -> c_int;
    address = "xrtBOAddress"(Handle) -> u64;
    read = "xrtBORead"(Handle, *mut u8, usize, usize) -> c_int;
    write = "xrtBOWrite"(Handle, *const u8, usize, usize) -> c_int;
    sync = "xrtBOSync"(Handle, c_int, usize, usize) -> c_int;
}

fn functions() -> Result<&'static Functions> {
    static LOADED: OnceLock<Result<Functions>> = OnceLock::new();
    let load = || {
        let folder = Path::new(&setting("XILINX_XRT").context("XILINX_XRT is not set")?).join("lib");
        anyhow::ensure!(folder.join(DRIVER).is_file(), "there is no {}", folder.join(DRIVER).display());
        Ok(Functions::load(&folder)?)
    };
    let hint = |cause: anyhow::Error| {
        unavailable(format!("cannot load XRT: {cause:#}; install it, and source its setup.sh"))
    };
    LOADED.get_or_init(|| load().map_err(hint)).as_ref().map_err(Clone::clone)
}

pub fn check_installed() -> Result<()> {
    functions().map(drop)
}

/// XRT prints its own reason on standard error.
fn succeeds(code: c_int, what: impl std::fmt::Display) -> Result<()> {
    (code == 0).then_some(()).ok_or_else(|| unavailable(format!("XRT cannot {what} (code {code})")))
}

pub enum Which<'a> {
    Index(u32),
    Slot(&'a str),
}

/// A card, with all that is open on it. Each call's handles come from XRT and are still open.
pub struct Card {
    xrt: &'static Functions,
    device: Option<Handle>,
    kernels: Vec<Handle>,
    /// Each with its size.
    buffers: BTreeMap<DeviceAddress, (Handle, u64)>,
    owner: u32,
}

static OPEN_CARDS: Mutex<Vec<Weak<Mutex<Card>>>> = Mutex::new(Vec::new());

/// XRT crashes at exit if handles are open, and an OpenCL program's devices are never dropped.
extern "C" fn close_all() {
    for card in OPEN_CARDS.try_lock().iter().flat_map(|it| it.iter()).filter_map(Weak::upgrade) {
        card.try_lock_for(std::time::Duration::from_secs(1)).iter_mut().for_each(|it| it.close());
    }
}

/// Handlers run last first, so this follows each first use of a part of XRT, which may set up its own.
fn close_at_exit() {
    // SAFETY: the handler is a plain function.
    unsafe { nix::libc::atexit(close_all) };
}

impl Card {
    pub fn open(which: Which) -> Result<Arc<Mutex<Self>>> {
        let xrt = functions()?;
        let device = match which {
            // SAFETY: any index may be asked for.
            Which::Index(index) => unsafe { (xrt.open_by_index)(index) },
            Which::Slot(slot) => {
                let slot = CString::new(slot).map_err(cannot("name the card"))?;
                // SAFETY: the name ends in a zero.
                unsafe { (xrt.open_by_slot)(slot.as_ptr()) }
            }
        };
        if device.0.is_null() {
            return Err(unavailable("XRT cannot open the card: `xbutil examine` tells whether it is ready"));
        }
        let (kernels, buffers, owner) = (Vec::new(), BTreeMap::new(), std::process::id());
        let card = Arc::new(Mutex::new(Self { xrt, device: Some(device), kernels, buffers, owner }));
        OPEN_CARDS.lock().push(Arc::downgrade(&card));
        close_at_exit();
        Ok(card)
    }

    fn device(&self) -> Result<Handle> {
        self.device.ok_or_else(|| unavailable("the program is ending"))
    }

    /// An xclbin stays while anything of it is open.
    fn let_go(&mut self) {
        // SAFETY: each handle is open, and is forgotten here.
        unsafe {
            std::mem::take(&mut self.buffers).into_values().for_each(|it| _ = (self.xrt.free)(it.0));
            self.kernels.drain(..).for_each(|it| _ = (self.xrt.close_kernel)(it));
        }
    }

    fn close(&mut self) {
        if let Some(device) = self.device.take().filter(|_| self.owner == std::process::id()) {
            self.let_go();
            // SAFETY: as in `let_go`.
            unsafe { (self.xrt.close)(device) };
        }
    }

    /// `xclbin` has been checked whole. Takes each of the compute units, named `kernel:{instance}`, for this process alone.
    pub fn load(&mut self, xclbin: &[u8], uuid: &[u8; 16], units: &[String]) -> Result<()> {
        let device = self.device()?;
        self.let_go();
        let mut aligned = vec![0u64; xclbin.len().div_ceil(8)];
        bytemuck::cast_slice_mut(&mut aligned)[..xclbin.len()].copy_from_slice(xclbin);
        // SAFETY: the header's length and its sections lie within the bytes.
        let code = unsafe { (self.xrt.load)(device, aligned.as_ptr()) };
        succeeds(
            code,
            "load the xclbin, which may be for another platform, or another process may use the card",
        )?;
        for unit in units {
            let name = CString::new(&**unit).map_err(cannot("name a kernel"))?;
            // SAFETY: the identity has 16 bytes, and the name ends in a zero.
            let kernel = unsafe { (self.xrt.open_kernel)(device, uuid.as_ptr(), name.as_ptr()) };
            if kernel.0.is_null() {
                return Err(unavailable(format!(
                    "XRT cannot open `{unit}`: if another process uses it, gatecld lets several share a board"
                )));
            }
            self.kernels.push(kernel);
        }
        close_at_exit();
        Ok(())
    }

    fn unit(&self, index: usize) -> Result<Handle> {
        self.kernels.get(index).copied().ok_or_else(|| ErrorKind::InvalidWork.because("no design is loaded"))
    }

    pub fn read_register(&self, unit: usize, offset: u32) -> Result<u32> {
        let mut value = 0;
        // SAFETY: XRT checks the offset.
        let code = unsafe { (self.xrt.read_register)(self.unit(unit)?, offset, &mut value) };
        succeeds(code, format_args!("read register {offset:#x}")).map(|()| value)
    }

    pub fn write_register(&self, unit: usize, offset: u32, value: u32) -> Result<()> {
        // SAFETY: as above.
        let code = unsafe { (self.xrt.write_register)(self.unit(unit)?, offset, value) };
        succeeds(code, format_args!("write register {offset:#x}"))
    }

    /// `memory` is an index into the xclbin's. Gives `None` if that is full.
    pub fn allocate(&mut self, memory: u32, size: u64) -> Result<Option<DeviceAddress>> {
        // SAFETY: XRT checks the size and the index.
        let buffer = unsafe { (self.xrt.allocate)(self.device()?, size as usize, 0, memory) };
        if buffer.0.is_null() {
            return Ok(None);
        }
        // SAFETY: the buffer is open.
        let address = DeviceAddress(unsafe { (self.xrt.address)(buffer) });
        if self.buffers.contains_key(&address) {
            // SAFETY: it is open, and known nowhere else.
            unsafe { (self.xrt.free)(buffer) };
            return Err(unavailable(format!("XRT puts two buffers at {address}")));
        }
        self.buffers.insert(address, (buffer, size));
        Ok(Some(address))
    }

    pub fn free(&mut self, address: DeviceAddress) {
        // SAFETY: as in `let_go`.
        self.buffers.remove(&address).into_iter().for_each(|it| _ = unsafe { (self.xrt.free)(it.0) });
    }

    /// The buffer that holds these bytes, and their offset in it.
    fn buffer(&self, start: DeviceAddress, bytes: usize) -> Result<(Handle, usize)> {
        let wanted = AddressRange { start, size: bytes as u64 };
        let found = self.buffers.range(..=start).next_back();
        let found = found.filter(|&(&start, &(_, size))| AddressRange { start, size }.holds(&wanted));
        let outside = || ErrorKind::InvalidWork.because(format!("{bytes} bytes at {start} lie in no buffer"));
        found.map(|(first, it)| (it.0, (start.0 - first.0) as usize)).ok_or_else(outside)
    }

    pub fn read(&self, address: DeviceAddress, bytes: &mut [u8]) -> Result<()> {
        let ((buffer, offset), size) = (self.buffer(address, bytes.len())?, bytes.len());
        // SAFETY: the bytes lie within the buffer and within the slice.
        unsafe {
            succeeds((self.xrt.sync)(buffer, FROM_DEVICE, size, offset), "fetch a buffer")?;
            succeeds((self.xrt.read)(buffer, bytes.as_mut_ptr(), size, offset), "read a buffer")
        }
    }

    pub fn write(&self, address: DeviceAddress, bytes: &[u8]) -> Result<()> {
        let ((buffer, offset), size) = (self.buffer(address, bytes.len())?, bytes.len());
        // SAFETY: as in `read`.
        unsafe {
            succeeds((self.xrt.write)(buffer, bytes.as_ptr(), size, offset), "write a buffer")?;
            succeeds((self.xrt.sync)(buffer, TO_DEVICE, size, offset), "send a buffer")
        }
    }
}

impl Drop for Card {
    fn drop(&mut self) {
        self.close();
    }
}
