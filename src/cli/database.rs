//! `backup`, `restore`, `move` and `grant`.

use std::fs::{self, DirBuilder, File};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::Context;

use super::data::{DATABASE_FILE, DataFolder, DatabaseArgs};
use super::{Failure, Status, in_runtime, print, usage};
use crate::store::{Engine, Store};

#[derive(clap::Args)]
pub struct FileArgs {
    /// The backup, which is an SQLite file whatever the database
    file: PathBuf,
    /// The server's data folder, if the database is in it
    #[arg(long, value_name = "DIR")]
    data: Option<PathBuf>,
    #[command(flatten)]
    database: DatabaseArgs,
}

#[derive(clap::Args)]
pub struct MoveArgs {
    /// The data folder that holds the course now. Its server must be stopped
    #[arg(long, value_name = "DIR")]
    data: PathBuf,
    #[command(flatten)]
    database: DatabaseArgs,
}

#[derive(clap::Args)]
pub struct GrantArgs {
    /// A PostgreSQL role that exists already
    role: String,
    #[command(flatten)]
    database: DatabaseArgs,
}

fn existing(file: &Path) -> Result<String, Failure> {
    match file.is_file() {
        true => Ok(Store::sqlite_url(file)?),
        false => Err(usage(format!("there is no database at {}", file.display()))),
    }
}

fn postgres(database: &DatabaseArgs) -> Result<String, Failure> {
    let url = database.given()?.filter(|url| Engine::of(url) == Some(Engine::Postgres));
    url.ok_or_else(|| usage("give a `postgres:` URL with --database, or in GPUGRADE_DATABASE_URL"))
}

fn nowhere() -> Failure {
    usage("give --data or --database")
}

/// A private folder in which `file` is written before it gets its name. A killed command leaves it
/// behind as `FILE.partial`, and the next one clears it.
struct Draft {
    folder: PathBuf,
    _lock: File,
}

impl Draft {
    fn of(file: &Path) -> Result<Self, Failure> {
        let folder = std::path::absolute(file)?.with_added_extension("partial");
        let made = DirBuilder::new().mode(0o700).create(&folder);
        let lock = File::open(&folder).map_err(|error| made.err().unwrap_or(error));
        let lock =
            lock.with_context(|| format!("cannot write {}", file.display())).map_err(usage)?;
        lock.try_lock().map_err(|_| usage(format!("{} is being written", file.display())))?;
        for entry in fs::read_dir(&folder)? {
            fs::remove_file(entry?.path())?;
        }
        Ok(Self { folder, _lock: lock })
    }

    fn file(&self) -> PathBuf {
        self.folder.join("unfinished")
    }

    fn publish(self, file: &Path) -> std::io::Result<()> {
        let written = File::open(self.file())?;
        written.set_permissions(PermissionsExt::from_mode(0o600))?;
        written.sync_all()?;
        fs::rename(self.file(), file)?;
        File::open(self.folder.join(".."))?.sync_all()
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(&self.folder);
    }
}

pub fn back_up(FileArgs { file, data, database }: &FileArgs) -> Result<Status, Failure> {
    let url = match (database.given()?, data) {
        (Some(url), _) => url,
        (None, data) => existing(&data.as_ref().ok_or_else(nowhere)?.join(DATABASE_FILE))?,
    };
    if file.exists() {
        return Err(usage(format!("{} exists; a backup replaces nothing", file.display())));
    }
    let draft = Draft::of(file)?;
    in_runtime(async { Ok(Store::back_up(&url, &draft.file()).await?) })?;
    draft.publish(file)?;
    print(&format!("Wrote {}.\n", file.display())).map(|()| Status::Success).map_err(Into::into)
}

pub fn restore(FileArgs { file, data, database }: &FileArgs) -> Result<Status, Failure> {
    let from = existing(file)?;
    in_runtime(async {
        let (to, _lock) = match data {
            Some(data) => (database.or_in(data)?, Some(DataFolder::lock(data).await?)),
            None => (database.given()?.ok_or_else(nowhere)?, None),
        };
        // An older backup has to be migrated, and must itself stay as it is.
        let mut scratch = tempfile::Builder::new();
        let scratch = scratch.permissions(PermissionsExt::from_mode(0o700));
        let scratch = scratch.tempdir_in(data.clone().unwrap_or_else(std::env::temp_dir))?;
        let copy = scratch.path().join("unfinished");
        Store::back_up(&from.replace("mode=rwc", "mode=ro"), &copy).await?;
        let copy = Store::sqlite_url(&copy)?;
        let new_file = data
            .as_ref()
            .map(|data| data.join(DATABASE_FILE))
            .filter(|file| !file.exists() && Store::sqlite_url(file).is_ok_and(|url| url == to));
        let rows = match new_file {
            // A server would take an empty database for a new course.
            Some(file) => {
                let draft = Draft::of(&file)?;
                let rows = Store::restore(&copy, &Store::sqlite_url(&draft.file())?).await?;
                draft.publish(&file).map(|()| rows)?
            }
            None => Store::restore(&copy, &to).await?,
        };
        print(&format!("Restored {rows} rows.\n"))?;
        Ok(Status::Success)
    })
}

pub fn move_to_postgres(MoveArgs { data, database }: &MoveArgs) -> Result<Status, Failure> {
    let (from, to) = (existing(&data.join(DATABASE_FILE))?, postgres(database)?);
    in_runtime(async {
        let _lock = DataFolder::lock(data).await?;
        let rows = Store::restore(&from, &to).await?;
        print(&format!(
            "Copied {rows} rows. Start the server with this database from now on; {DATABASE_FILE} is no longer needed.\n"
        ))?;
        Ok(Status::Success)
    })
}

pub fn grant(GrantArgs { role, database }: &GrantArgs) -> Result<Status, Failure> {
    let url = postgres(database)?;
    in_runtime(async { Ok(Store::open(&url).await?.grant_worker(role).await?) })?;
    print(&format!("`{role}` can now be a worker.\n")).map(|()| Status::Success).map_err(Into::into)
}
