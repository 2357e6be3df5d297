//! Cards and their memory.

use std::collections::BTreeMap;
use std::ffi::{CStr, c_int};
use std::sync::{Mutex, PoisonError};

use crate::driver::{Driver, Handle};
use crate::{Error, Result};

const MULTIPROCESSOR_COUNT: c_int = 16;
const COMPUTE_CAPABILITY_MAJOR: c_int = 75;
const COMPUTE_CAPABILITY_MINOR: c_int = 76;

/// A `CUstream`, as the integer that CuPy and PyTorch give for it. The default is the legacy default stream.
#[derive(Clone, Copy, Debug, Default)]
pub struct Stream(pub usize);

/// One card. Its primary context is kept until the process ends, because starting one takes a long time.
#[derive(Clone, Copy)]
pub struct Card {
    driver: &'static Driver,
    device: c_int,
    context: Handle,
}

/// Memory on a card, which is freed on drop.
pub struct Buffer {
    card: Card,
    address: u64,
    length: usize,
}

impl Card {
    /// The card of this number, among those that `CUDA_VISIBLE_DEVICES` shows.
    pub fn open(ordinal: u16) -> Result<Self> {
        static OPENED: Mutex<BTreeMap<u16, Card>> = Mutex::new(BTreeMap::new());
        let mut opened = OPENED.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(&card) = opened.get(&ordinal) {
            return Ok(card);
        }
        let mut card = Self { driver: Driver::get()?, device: 0, context: Handle::default() };
        // SAFETY: each call writes one value.
        unsafe {
            let found = card.driver.cuDeviceGet(&mut card.device, ordinal.into());
            found.map_err(|cause| Error::NoCard(format!("for card {ordinal}, {cause}")))?;
            card.driver.cuDevicePrimaryCtxRetain(&mut card.context, card.device)?;
        }
        Ok(*opened.entry(ordinal).or_insert(card))
    }

    /// What NVIDIA calls it.
    pub fn name(self) -> Result<String> {
        let mut name = [0u8; 256];
        // SAFETY: the driver writes no more than it is told of.
        unsafe { self.driver.cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as c_int, self.device) }?;
        Ok(CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned())
    }

    /// Its compute capability, as in the name of a target: 90 for 9.0.
    pub fn capability(self) -> Result<u32> {
        Ok(10 * self.attribute(COMPUTE_CAPABILITY_MAJOR)? + self.attribute(COMPUTE_CAPABILITY_MINOR)?)
    }

    /// The number of its multiprocessors.
    pub fn processors(self) -> Result<u32> {
        self.attribute(MULTIPROCESSOR_COUNT)
    }

    fn attribute(self, attribute: c_int) -> Result<u32> {
        let mut value = 0;
        // SAFETY: the call writes one value.
        unsafe { self.driver.cuDeviceGetAttribute(&mut value, attribute, self.device) }?;
        Ok(value.cast_unsigned())
    }

    /// Uninitialised memory.
    pub fn allocate(self, length: usize) -> Result<Buffer> {
        let mut address = 0;
        // SAFETY: the call writes one value. It refuses a length of 0.
        self.enter(|driver| unsafe { driver.cuMemAlloc_v2(&mut address, length.max(1)) })?;
        Ok(Buffer { card: self, address, length })
    }

    /// A copy of the host's memory.
    pub fn upload(self, bytes: &[u8]) -> Result<Buffer> {
        let buffer = self.allocate(bytes.len())?;
        // SAFETY: both sides have this length.
        self.enter(|driver| unsafe { driver.cuMemcpyHtoD_v2(buffer.address, bytes.as_ptr(), bytes.len()) })?;
        Ok(buffer)
    }

    /// Waits for the default stream, and reports any fault of its kernels.
    pub fn synchronize(self) -> Result<()> {
        // SAFETY: the default stream always exists.
        self.enter(|driver| unsafe { driver.cuStreamSynchronize(Handle::default()) })
    }

    pub(crate) fn enter<T>(self, work: impl FnOnce(&Driver) -> Result<T>) -> Result<T> {
        // SAFETY: the context is retained.
        unsafe { self.driver.cuCtxPushCurrent_v2(self.context) }?;
        let outcome = work(self.driver);
        // SAFETY: the call writes one value.
        let popped = unsafe { self.driver.cuCtxPopCurrent_v2(&mut Handle::default()) };
        outcome.and_then(|value| popped.map(|()| value))
    }
}

impl Buffer {
    /// Its address on the card, a multiple of 256.
    pub fn address(&self) -> u64 {
        self.address
    }

    /// Copies it to the host, once the default stream has finished.
    pub fn download(&self) -> Result<Vec<u8>> {
        let mut bytes = vec![0; self.length];
        // SAFETY: both sides have this length.
        self.card.enter(|driver| unsafe {
            driver.cuMemcpyDtoH_v2(bytes.as_mut_ptr(), self.address, self.length)
        })?;
        Ok(bytes)
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: it is ours. This fails only after a fault that has already been reported.
        _ = self.card.enter(|driver| unsafe { driver.cuMemFree_v2(self.address) });
    }
}
