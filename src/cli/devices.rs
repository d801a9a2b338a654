use bytesize::ByteSize;

use super::host::{NO_DEVICE_REMEDY, SandboxArgs};
use super::{Failure, Status, print, print_progress};
use crate::device::{self, Device, Discovery, Interface};
use crate::sandbox::docker::Engine;

#[derive(clap::Args)]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    sandbox: SandboxArgs,
}

pub fn run(args: &Args) -> Result<Status, Failure> {
    let runner = device::find_runner()?;
    let Discovery { devices, absent, .. } = match args.sandbox.brand() {
        Some(brand) => {
            device::survey(&Engine::connect(brand, None)?.image(&args.sandbox.image)?, &runner)?
        }
        None => device::discover(&runner)?,
    };
    match args.json {
        true => print(&(serde_json::to_string_pretty(&devices)? + "\n"))?,
        false => print(&devices.iter().map(line).collect::<String>())?,
    }
    for (api, why) in absent {
        print_progress(&format!("No {} device: {why}.", api.name()));
    }
    if devices.is_empty() {
        print_progress(&format!("No device was found. {NO_DEVICE_REMEDY}"));
    }
    Ok(Status::Success)
}

/// Each further API has a line of its own, under the first.
fn line(device: &Device) -> String {
    let describe = |Interface { api, facts, .. }: &Interface| {
        let (platform, memory) = (&facts.id.platform, ByteSize(facts.memory).display().iec());
        format!(
            "{}  ({}, {platform}, driver {}, {memory})\n",
            facts.id.name,
            api.name(),
            facts.driver
        )
    };
    let start = format!("{}  {}  ", device.index, device.kind_name());
    let lines: Vec<String> = device.interfaces().iter().map(describe).collect();
    start.clone() + &lines.join(&" ".repeat(start.len()))
}
