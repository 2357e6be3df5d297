//! Loads PTX and launches its kernels.

use std::ffi::{CStr, CString, c_int, c_void};
use std::ptr;
use std::sync::Arc;

use crate::driver::{Driver, Handle};
use crate::{Card, Error, Result, Stream};

/// `CU_JIT_ERROR_LOG_BUFFER` and `CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES`.
const ERROR_LOG: [c_int; 2] = [5, 6];
const MAX_DYNAMIC_SHARED_SIZE_BYTES: c_int = 8;
const SWIZZLE_128B: c_int = 3;
const L2_PROMOTION_128B: c_int = 2;

/// PTX that the driver has compiled for a card.
pub struct Module {
    card: Card,
    handle: Handle,
}

/// A kernel, with the shape of its thread groups.
pub struct Function {
    module: Arc<Module>,
    handle: Handle,
    threads: u32,
    shared_bytes: u32,
}

/// What a kernel is passed.
#[derive(Clone, Debug)]
pub enum Argument {
    /// A scalar or an address, in the low bytes.
    Word(u64),
    /// A `CUtensorMap`.
    TensorMap(TensorMap),
}

/// An array that the copy engine moves in tiles, with the 128-byte swizzle and zeros outside the array.
#[derive(Clone, Debug)]
pub struct TensorMap {
    /// The device address of the first element.
    pub address: u64,
    /// 1, 2 or 4.
    pub element_bytes: usize,
    /// The size of each axis, the fastest first.
    pub sizes: Vec<u64>,
    /// The stride in bytes of each axis but the fastest.
    pub strides: Vec<u64>,
    /// The size of a tile along each axis.
    pub tile: Vec<u32>,
}

/// Room for any argument.
#[repr(C, align(128))]
struct Slot([u64; 16]);

fn c_text(function: &'static str, text: &[u8]) -> Result<CString> {
    CString::new(text).map_err(|cause| Error::Failed { function, message: cause.to_string() })
}

impl Card {
    /// Compiles PTX.
    pub fn load(self, ptx: &[u8]) -> Result<Arc<Module>> {
        let (ptx, mut handle, mut log) = (c_text("cuModuleLoadDataEx", ptx)?, Handle::default(), [0u8; 4096]);
        let mut values = [log.as_mut_ptr().expose_provenance(), log.len()];
        // SAFETY: each option has its value.
        let loaded = self.enter(|driver| unsafe {
            driver.cuModuleLoadDataEx(&mut handle, ptx.as_ptr(), 2, ERROR_LOG.as_ptr(), values.as_mut_ptr())
        });
        if let Err(Error::Failed { function, message }) = loaded {
            let log = CStr::from_bytes_until_nul(&log).unwrap_or_default().to_string_lossy();
            return Err(Error::Failed {
                function,
                message: format!("{message}\n{log}").trim_end().to_owned(),
            });
        }
        loaded.map(|()| Arc::new(Module { card: self, handle }))
    }
}

impl Module {
    /// The kernel of this name, to be run in groups of `threads` with this much dynamic shared memory.
    pub fn function(self: &Arc<Self>, name: &str, threads: u32, shared_bytes: u32) -> Result<Function> {
        let (name, mut handle) = (c_text("cuModuleGetFunction", name.as_bytes())?, Handle::default());
        // SAFETY: the module is loaded.
        self.card.enter(|driver| unsafe {
            driver.cuModuleGetFunction(&mut handle, self.handle, name.as_ptr())?;
            driver.cuFuncSetAttribute(handle, MAX_DYNAMIC_SHARED_SIZE_BYTES, shared_bytes.cast_signed())
        })?;
        Ok(Function { module: self.clone(), handle, threads, shared_bytes })
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: no `Function` is left, and the driver waits for kernels that still run.
        _ = self.card.enter(|driver| unsafe { driver.cuModuleUnload(self.handle) });
    }
}

impl Function {
    /// Queues the kernel on a stream, with `groups` along x.
    ///
    /// # Safety
    ///
    /// The arguments must be those that the kernel takes, and their memory valid until it has run. The stream must
    /// belong to the card's primary context.
    pub unsafe fn launch(&self, groups: u32, arguments: &[Argument], stream: Stream) -> Result<()> {
        let Self { handle, threads, shared_bytes, .. } = *self;
        self.module.card.enter(|driver| {
            let slots =
                arguments.iter().map(|argument| argument.encode(driver)).collect::<Result<Vec<_>>>()?;
            let pointers: Vec<*const c_void> = slots.iter().map(|slot| ptr::from_ref(slot).cast()).collect();
            let (stream, pointers, extra) = (Handle(stream.0), pointers.as_ptr(), ptr::null_mut());
            // SAFETY: the driver copies the arguments before it returns.
            unsafe {
                driver.cuLaunchKernel(
                    handle,
                    groups,
                    1,
                    1,
                    threads,
                    1,
                    1,
                    shared_bytes,
                    stream,
                    pointers,
                    extra,
                )
            }
        })
    }
}

impl Argument {
    fn encode(&self, driver: &Driver) -> Result<Slot> {
        let mut slot = Slot([0; _]);
        match self {
            Self::Word(word) => slot.0[0] = *word,
            Self::TensorMap(TensorMap { address, element_bytes, sizes, strides, tile }) => {
                let rank = sizes.len();
                assert!(tile.len() == rank && strides.len() + 1 == rank, "each axis is described");
                // The unsigned types are numbered 0, 1 and 2.
                let (element, steps) = (element_bytes.ilog2().cast_signed(), vec![1; rank]);
                // SAFETY: the lists have the lengths that the rank implies.
                unsafe {
                    driver.cuTensorMapEncodeTiled(
                        ptr::from_mut(&mut slot).cast(),
                        element,
                        rank as u32,
                        *address,
                        sizes.as_ptr(),
                        strides.as_ptr(),
                        tile.as_ptr(),
                        steps.as_ptr(),
                        0,
                        SWIZZLE_128B,
                        L2_PROMOTION_128B,
                        0,
                    )
                }?;
            }
        }
        Ok(slot)
    }
}
