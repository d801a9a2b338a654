//! `backup`, `restore`, `move` and `grant`.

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

/// Only its owner can open it, as a backup holds marks and private references.
fn scratch_beside(file: &Path) -> Result<tempfile::TempDir, Failure> {
    let folder = std::path::absolute(file)?.parent().map(Path::to_owned).unwrap_or_default();
    let private = std::os::unix::fs::PermissionsExt::from_mode(0o700);
    let scratch = tempfile::Builder::new().permissions(private).tempdir_in(&folder);
    scratch.with_context(|| format!("cannot write to {}", folder.display())).map_err(usage)
}

pub fn back_up(FileArgs { file, data, database }: &FileArgs) -> Result<Status, Failure> {
    let url = match (database.given()?, data) {
        (Some(url), _) => url,
        (None, data) => existing(&data.as_ref().ok_or_else(nowhere)?.join(DATABASE_FILE))?,
    };
    if file.exists() {
        return Err(usage(format!("{} exists; a backup replaces nothing", file.display())));
    }
    let scratch = scratch_beside(file)?;
    let draft = scratch.path().join(DATABASE_FILE);
    in_runtime(async { Ok(Store::back_up(&url, &draft).await?) })?;
    let written = std::fs::File::open(&draft)?;
    written.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o600))?;
    written.sync_all()?;
    std::fs::rename(draft, file)?;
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
        let scratch =
            scratch_beside(&data.clone().unwrap_or_else(std::env::temp_dir).join(DATABASE_FILE))?;
        let copy = scratch.path().join(DATABASE_FILE);
        Store::back_up(&from.replace("mode=rwc", "mode=ro"), &copy).await?;
        let rows = Store::restore(&Store::sqlite_url(&copy)?, &to).await?;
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
