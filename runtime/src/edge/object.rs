//! OpenCL's objects, and the handles by which the application names them.

use std::ffi::c_void;
use std::marker::PhantomData;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use opencl_sys::cl_icd::cl_icd_dispatch;
use opencl_sys::{cl_int, cl_uint};

use crate::core::context::Context;
use crate::error::Result;

/// One kind of OpenCL object.
pub trait Kind: Sized + Send + Sync + 'static {
    const NAME: &'static str;
    /// The code for a handle that is not of this kind.
    const INVALID: cl_int;

    /// The context whose callback hears of errors in calls on this object.
    fn context(object: &Ref<Self>) -> Option<&Ref<Context>>;

    /// Runs before the object's memory goes, while its address still tells callbacks which it was.
    fn destroy(&mut self, _handle: *mut c_void) {}
}

/// What a handle points at. The ICD loader finds the dispatch table in its first word.
#[repr(C)]
struct Header {
    dispatch: &'static cl_icd_dispatch,
    tag: AtomicU32,
}

const fn tag_of<T: Kind>() -> u32 {
    0x6763_6c00 | T::INVALID.unsigned_abs()
}

#[repr(C)]
pub struct Object<T: Kind> {
    header: Header,
    inner: T,
}

pub type Ref<T> = Arc<Object<T>>;

// SAFETY: the dispatch table never changes and holds only addresses of functions.
unsafe impl Send for Header {}
// SAFETY: as for `Send`.
unsafe impl Sync for Header {}

impl<T: Kind> Object<T> {
    pub fn new(inner: T) -> Ref<T> {
        let header = Header { dispatch: super::dispatch::table(), tag: AtomicU32::new(tag_of::<T>()) };
        Arc::new(Object { header, inner })
    }
}

impl<T: Kind> Deref for Object<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.inner
    }
}

impl<T: Kind> PartialEq for Object<T> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl<T: Kind> Drop for Object<T> {
    fn drop(&mut self) {
        self.header.tag.store(0, Relaxed);
        let handle = std::ptr::from_mut(self).cast();
        self.inner.destroy(handle);
    }
}

/// The object's handle, with no reference of its own.
pub fn raw<T: Kind>(object: &Ref<T>) -> *mut c_void {
    Arc::as_ptr(object).cast_mut().cast()
}

/// The object ends with its last reference, but its few bytes are never reused. A call on the dead handle
/// is then an error, where the ICD loader would crash.
pub fn keep_handle_readable<T: Kind>(object: &Ref<T>) {
    std::mem::forget(Arc::downgrade(object));
}

/// A handle that the application says is a `T`.
#[repr(transparent)]
pub struct Handle<T>(pub(super) *mut c_void, pub(super) PhantomData<T>);

impl<T> Clone for Handle<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Handle<T> {}

impl<T: Kind> Handle<T> {
    pub const NULL: Self = Handle(std::ptr::null_mut(), PhantomData);

    /// Gives a reference to the application.
    pub fn give(object: Ref<T>) -> Self {
        Handle(Arc::into_raw(object).cast_mut().cast(), PhantomData)
    }

    /// Shows an object to the application, which gets no reference.
    pub fn lend(object: &Ref<T>) -> Self {
        Handle(raw(object), PhantomData)
    }

    pub fn is_null(self) -> bool {
        self.0.is_null()
    }

    fn checked(self) -> Result<*const Object<T>> {
        require!(!self.is_null(), T::INVALID, "the {} is null", T::NAME);
        let header = self.0.cast::<Header>();
        // SAFETY: a handle that is not null is some object's, and each begins with a `Header`.
        let right = header.is_aligned() && unsafe { (*header).tag.load(Relaxed) } == tag_of::<T>();
        require!(right, T::INVALID, "{:p} is not a live {} of this platform", self.0, T::NAME);
        Ok(self.0.cast())
    }

    pub fn get(self) -> Result<Ref<T>> {
        let object = self.checked()?;
        // SAFETY: the tag shows that `Object::new` made it, and the application holds a reference.
        unsafe {
            Arc::increment_strong_count(object);
            Ok(Arc::from_raw(object))
        }
    }

    pub fn retain(self) -> Result<()> {
        self.get().map(std::mem::forget)
    }

    pub fn release(self) -> Result<()> {
        let object = self.checked()?;
        // SAFETY: the application gives up a reference that `give` or `retain` made.
        unsafe { Arc::decrement_strong_count(object) };
        Ok(())
    }

    /// The references that the application and other objects hold. The caller holds one more.
    pub fn references(object: &Ref<T>) -> cl_uint {
        Arc::strong_count(object) as cl_uint - 1
    }
}

impl Handle<crate::core::memory::Memory> {
    /// The buffer that the application names in an image's description.
    pub fn in_description(description: &opencl_sys::cl_image_desc) -> Self {
        Handle(description.buffer, PhantomData)
    }
}
