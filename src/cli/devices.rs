use bytesize::ByteSize;

use super::host::NO_DEVICE_REMEDY;
use super::{Failure, Status, print, print_progress};
use crate::device::{self, Device};

#[derive(clap::Args)]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: &Args) -> Result<Status, Failure> {
    let devices = device::discover(&device::find_runner()?)?;
    match args.json {
        true => print(&(serde_json::to_string_pretty(&devices)? + "\n"))?,
        false => print(&devices.iter().map(line).collect::<String>())?,
    }
    if devices.is_empty() {
        print_progress(&format!("No device was found. {NO_DEVICE_REMEDY}"));
    }
    Ok(Status::Success)
}

fn line(device: &Device) -> String {
    let facts = &device.facts;
    format!(
        "{}  {}  {}  ({}, {}, driver {}, {})\n",
        device.index,
        device.kind_name(),
        device.name(),
        device.api.name(),
        facts.id.platform,
        facts.driver,
        ByteSize(facts.memory).display().iec(),
    )
}
