//! Keeps an NVIDIA card at its full clocks for another API.

use anyhow::{Context, Result, ensure};
use cudarc::driver::result::{self as driver, device};
use cudarc::driver::sys;

use super::Checked;
use super::devices::pci_address;

/// With only Vulkan open, the driver lowers the clocks after three seconds, and launches as short as
/// ours don't raise them. A CUDA context holds them, as it does for the references.
pub fn hold_clocks(address: Option<&str>) -> Result<()> {
    // SAFETY: it only loads the driver's library. Without that, any other call would panic.
    ensure!(unsafe { sys::is_culib_present() }, "NVIDIA's CUDA driver is not installed");
    driver::init().checked()?;
    let mut cards = (0..device::get_count().checked()?).filter_map(|index| device::get(index).ok());
    let is_it = |card: &_| address.is_none() || pci_address(*card).ok().as_deref() == address;
    let card = cards.find(is_it).context("CUDA does not see the card")?;
    // SAFETY: the driver listed the device, and its context is never released.
    unsafe { driver::primary_ctx::retain(card) }.checked().map(drop)
}
