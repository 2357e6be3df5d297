//! The driver's functions, as `cuda.h` declares them.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};
use std::sync::LazyLock;

use libloading::Library;

use crate::{Error, Result};

const LIBRARY: &str = "libcuda.so.1";

/// A context, a module, a function, a stream or an event.
#[derive(Clone, Copy, Debug, Default)]
#[repr(transparent)]
pub struct Handle(pub usize);

macro_rules! functions {
    ($($name:ident($($parameter:ident: $type:ty),*);)*) => {
        #[allow(non_snake_case)]
        pub struct Driver {
            $($name: unsafe extern "C" fn($($type),*) -> c_int,)*
            _library: Library,
        }

        #[allow(non_snake_case, clippy::too_many_arguments)]
        impl Driver {
            unsafe fn resolve(library: Library) -> std::result::Result<Self, libloading::Error> {
                Ok(Self { $($name: *unsafe { library.get(stringify!($name).as_bytes()) }?,)* _library: library })
            }

            $(pub unsafe fn $name(&self, $($parameter: $type),*) -> Result<()> {
                self.check(stringify!($name), unsafe { (self.$name)($($parameter),*) })
            })*
        }
    };
}

functions! {
    cuInit(flags: c_uint);
    cuGetErrorString(status: c_int, text: *mut *const c_char);
    cuDeviceGet(device: *mut c_int, ordinal: c_int);
    cuDeviceGetName(name: *mut c_char, length: c_int, device: c_int);
    cuDeviceGetAttribute(value: *mut c_int, attribute: c_int, device: c_int);
    cuDevicePrimaryCtxRetain(context: *mut Handle, device: c_int);
    cuCtxPushCurrent_v2(context: Handle);
    cuCtxPopCurrent_v2(context: *mut Handle);
    cuMemAlloc_v2(address: *mut u64, length: usize);
    cuMemFree_v2(address: u64);
    cuMemcpyHtoD_v2(to: u64, from: *const u8, length: usize);
    cuMemcpyDtoH_v2(to: *mut u8, from: u64, length: usize);
    cuStreamSynchronize(stream: Handle);
    cuModuleLoadDataEx(module: *mut Handle, image: *const c_char, count: c_uint, options: *const c_int, values: *mut usize);
    cuModuleUnload(module: Handle);
    cuModuleGetFunction(function: *mut Handle, module: Handle, name: *const c_char);
    cuFuncSetAttribute(function: Handle, attribute: c_int, value: c_int);
    cuTensorMapEncodeTiled(
        map: *mut c_void, element: c_int, rank: u32, address: u64, sizes: *const u64, strides: *const u64,
        tile: *const u32, steps: *const u32, interleave: c_int, swizzle: c_int, promotion: c_int, fill: c_int
    );
    cuLaunchKernel(
        function: Handle, grid_x: c_uint, grid_y: c_uint, grid_z: c_uint, block_x: c_uint, block_y: c_uint,
        block_z: c_uint, shared_bytes: c_uint, stream: Handle, arguments: *const *const c_void, extra: *mut c_void
    );
}

impl Driver {
    pub fn get() -> Result<&'static Self> {
        static DRIVER: LazyLock<Result<Driver>> = LazyLock::new(Driver::load);
        DRIVER.as_ref().map_err(Error::clone)
    }

    fn load() -> Result<Self> {
        // SAFETY: the library of this name is the driver, whose functions are declared above.
        unsafe {
            let library = Library::new(LIBRARY)
                .map_err(|cause| Error::NoCard(format!("NVIDIA's driver is not installed ({cause})")))?;
            let driver = Self::resolve(library)
                .map_err(|cause| Error::NoCard(format!("NVIDIA's driver is older than CUDA 12 ({cause})")))?;
            driver.cuInit(0).map_err(|cause| Error::NoCard(cause.to_string()))?;
            Ok(driver)
        }
    }

    fn check(&self, function: &'static str, status: c_int) -> Result<()> {
        if status == 0 {
            return Ok(());
        }
        let mut text = std::ptr::null();
        // SAFETY: the driver's texts are static. It gives null for a status that it does not know.
        let is_known =
            function != "cuGetErrorString" && unsafe { self.cuGetErrorString(status, &mut text) }.is_ok();
        let text =
            if is_known { unsafe { CStr::from_ptr(text) }.to_string_lossy() } else { "unknown error".into() };
        Err(Error::Failed { function, message: format!("{text} ({status})") })
    }
}
