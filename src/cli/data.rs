//! A process's data folder, and its database.

use std::fs::{DirBuilder, File, TryLockError};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Context;

use super::{Failure, environment, usage};
use crate::store::{Engine, Store};

pub const DATABASE_FILE: &str = "gpugrade.db";

#[derive(clap::Args)]
pub struct DatabaseArgs {
    /// A `postgres:` or `sqlite:` URL. One with a password belongs in GPUGRADE_DATABASE_URL instead
    #[arg(long, value_name = "URL")]
    database: Option<String>,
}

impl DatabaseArgs {
    pub fn given(&self) -> Result<Option<String>, Failure> {
        let Some(url) = self.database.clone().or(environment::optional("GPUGRADE_DATABASE_URL")?)
        else {
            return Ok(None);
        };
        match Engine::of(&url) {
            Some(Engine::Sqlite) if !url.contains('?') => Ok(Some(format!("{url}?mode=rwc"))),
            Some(_) => Ok(Some(url)),
            None => Err(usage("--database takes a `postgres:` or an `sqlite:` URL")),
        }
    }

    pub fn or_in(&self, data: &Path) -> Result<String, Failure> {
        Ok(self.given()?.map_or_else(|| Store::sqlite_url(&data.join(DATABASE_FILE)), Ok)?)
    }
}

/// The system drops its lock when the process ends, however it ends.
pub struct DataFolder {
    path: PathBuf,
    /// A name by which a process finds the containers and leases of its last life.
    pub home: String,
    _lock: File,
}

impl DataFolder {
    pub async fn lock(path: &Path) -> Result<Self, Failure> {
        let created = DirBuilder::new()
            .recursive(true)
            .mode(0o700)
            .create(path)
            .and_then(|()| File::create(path.join("lock")));
        let file = created
            .with_context(|| format!("cannot write to {}", path.display()))
            .map_err(usage)?;
        // A process that was just killed may need a moment to be gone.
        for _ in 0..40 {
            match file.try_lock() {
                Err(TryLockError::WouldBlock) => {
                    tokio::time::sleep(Duration::from_millis(50)).await
                }
                Err(error) => return Err(error.into()),
                Ok(()) => {
                    return Ok(Self { path: path.to_owned(), home: home(path)?, _lock: file });
                }
            }
        }
        Err(usage(format!(
            "another server is using {}; each server and worker needs a folder of its own",
            path.display()
        )))
    }

    pub fn cache(&self) -> PathBuf {
        self.path.join("cache")
    }
}

fn home(data: &Path) -> std::io::Result<String> {
    let file = data.join("home");
    if let Some(known) = std::fs::read_to_string(&file).ok().filter(|known| !known.is_empty()) {
        return Ok(known);
    }
    let fresh = crate::problem::Seed::fresh()?.to_string();
    std::fs::write(file, &fresh).map(|()| fresh)
}

/// The host's name for people, and a part of `home` to tell its processes apart.
pub fn process_name(home: &str) -> String {
    format!(
        "{}-{}",
        rustix::system::uname().nodename().to_string_lossy(),
        home.chars().take(8).collect::<String>()
    )
}
