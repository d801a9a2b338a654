//! The systems that code runs in: this machine's own, or an image for each assignment.

use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use anyhow::Result;
use tempfile::TempDir;

use super::{Device, Discovery, NoRunner, survey};
use crate::sandbox::Sandbox;
use crate::sandbox::docker::Engine;

/// A sandbox, and what can be seen from inside it.
pub struct Host {
    pub sandbox: Arc<dyn Sandbox>,
    pub runner: PathBuf,
    /// An image in which the runner can't start has no devices here, and can still run programs.
    pub seen: Discovery,
    /// A folder for what is measured or built only once.
    pub cache: Option<PathBuf>,
    spare_cache: OnceLock<TempDir>,
}

impl Host {
    pub fn new(sandbox: Arc<dyn Sandbox>, runner: PathBuf, cache: Option<PathBuf>) -> Result<Self> {
        let seen = match survey(&*sandbox, &runner) {
            Err(error) if error.is::<NoRunner>() => {
                tracing::warn!("kernel tasks can't be graded in this image: {error:#}");
                Discovery::default()
            }
            seen => seen?,
        };
        Ok(Self::seeing(seen, sandbox, runner, cache))
    }

    pub fn seeing(
        seen: Discovery,
        sandbox: Arc<dyn Sandbox>,
        runner: PathBuf,
        cache: Option<PathBuf>,
    ) -> Self {
        Self { sandbox, runner, seen, cache, spare_cache: OnceLock::new() }
    }

    /// The device as this system's drivers show it.
    pub fn view_of(&self, device: &Device) -> Option<&Device> {
        let same = || self.seen.devices.iter().filter(|seen| seen.is_same_as(device));
        same().find(|seen| seen.name() == device.name()).or_else(|| same().next())
    }

    /// For a user whose cache can't be written to. It lasts as long as the process.
    pub fn spare_cache(&self) -> io::Result<&Path> {
        let fresh = tempfile::tempdir()?;
        Ok(self.spare_cache.get_or_init(|| fresh).path())
    }
}

#[derive(Clone)]
pub enum Hosts {
    Own(Arc<Host>),
    Images(Arc<Images>),
}

pub struct Images {
    pub engine: Arc<Engine>,
    /// For an assignment that names none.
    pub default: String,
    pub runner: PathBuf,
    pub cache: Option<PathBuf>,
    /// By digest, so that an image that is built again is looked into again.
    pub known: Mutex<HashMap<String, Arc<Host>>>,
}

impl Hosts {
    pub fn with_image(&self, name: Option<&str>) -> Result<Arc<Host>> {
        let images = match self {
            Self::Own(host) => return Ok(host.clone()),
            Self::Images(images) => images,
        };
        let image = images.engine.image(name.unwrap_or(&images.default))?;
        let mut known = images.known.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(host) = known.get(&image.digest) {
            return Ok(host.clone());
        }
        let digest = image.digest.clone();
        let host =
            Arc::new(Host::new(Arc::new(image), images.runner.clone(), images.cache.clone())?);
        Ok(known.entry(digest).or_insert(host).clone())
    }
}
