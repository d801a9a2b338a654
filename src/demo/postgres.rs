//! PostgreSQL for tests and benchmarks.

use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use sqlx::{AssertSqlSafe, Connection, PgConnection};
use tempfile::TempDir;

use super::free_address;

/// A new database on the server that `PGHOST` and the like name, if `GPUGRADE_TEST_POSTGRES` is set.
pub async fn test_database() -> Result<Option<String>> {
    if std::env::var_os("GPUGRADE_TEST_POSTGRES").is_none() {
        return Ok(None);
    }
    let name = format!("gpugrade_{:x}", getrandom::u64().map_err(std::io::Error::other)?);
    execute("postgres:///postgres", format!("CREATE DATABASE {name}")).await?;
    Ok(Some(format!("postgres:///{name}")))
}

async fn execute(url: &str, sql: String) -> Result<()> {
    Ok(sqlx::raw_sql(AssertSqlSafe(sql))
        .execute(&mut PgConnection::connect(url).await?)
        .await
        .map(drop)?)
}

/// A server of its own on loopback, which trusts everyone. It is stopped when dropped.
pub struct Postgres {
    folder: TempDir,
    programs: PathBuf,
    pub port: u16,
}

impl Postgres {
    pub fn start() -> Result<Self> {
        let versions = std::fs::read_dir("/usr/lib/postgresql")
            .context("PostgreSQL's server is not installed")?;
        let programs = versions
            .flatten()
            .map(|version| version.path().join("bin"))
            .filter(|bin| bin.join("initdb").exists())
            .max();
        let folder =
            tempfile::Builder::new().permissions(PermissionsExt::from_mode(0o777)).tempdir()?;
        std::fs::set_permissions(&folder, PermissionsExt::from_mode(0o777))?;
        let server = Self {
            folder,
            programs: programs.context("PostgreSQL's server is not installed")?,
            port: free_address()?.port(),
        };
        server.run(
            "initdb",
            &["--username=owner", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync"],
        )?;
        let options = format!(
            "-p {} -c listen_addresses=127.0.0.1 -c unix_socket_directories='' -c max_connections=200",
            server.port
        );
        server.run("pg_ctl", &["start", "--log=log", "-o", &options]).map(|()| server)
    }

    pub fn url(&self, role: &str) -> String {
        format!("postgres://{role}@127.0.0.1:{}/postgres", self.port)
    }

    pub async fn execute(&self, role: &str, sql: &str) -> Result<()> {
        execute(&self.url(role), sql.to_owned()).await
    }

    /// Without warning, so that it recovers as after a crash.
    pub fn restart(&self) -> Result<()> {
        self.run("pg_ctl", &["restart", "--log=log", "--mode=immediate"])
    }

    fn run(&self, program: &str, args: &[&str]) -> Result<()> {
        let mut command = Command::new(self.programs.join(program));
        command
            .args(args)
            .env_clear()
            .env("PGDATA", self.folder.path().join("data"))
            .current_dir(&self.folder);
        // It refuses to run as root.
        if rustix::process::geteuid().is_root() {
            command.uid(65534).gid(65534);
        }
        ensure!(
            command.stdin(Stdio::null()).stdout(Stdio::null()).status()?.success(),
            "{program} {args:?} failed"
        );
        Ok(())
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        let _ = self.run("pg_ctl", &["stop", "--mode=immediate"]);
    }
}
