//! Copies a whole course from one database to another: for a backup, a restore or a move.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use futures_util::TryStreamExt;
use sqlx::{AnyConnection, AssertSqlSafe, Executor, Row};

use super::{Engine, Store};

/// They are about the processes that ran, not about the course.
const PASSING: &str = "'_sqlx_migrations', 'leadership', 'devices'";

impl Store {
    /// Writes one moment of the course to a new SQLite file, while servers go on.
    pub async fn back_up(url: &str, file: &Path) -> Result<()> {
        if Engine::of(url) == Some(Engine::Postgres) {
            let copy = Self::migrated(&Self::sqlite_url(file)?, 1).await?;
            Self::as_it_is(url, 1).await?.copy_to(&copy).await?;
            // So that it is one file, and can be read where nothing can be written.
            copy.pool.execute("PRAGMA journal_mode = DELETE").await?;
            copy.close().await;
            return Ok(());
        }
        // Of whatever version it is, so that it can be taken before an upgrade.
        sqlx::any::install_default_drivers();
        let mut connection = <AnyConnection as sqlx::Connection>::connect(url)
            .await
            .context("cannot open the database")?;
        connection
            .execute("SELECT 1 FROM runs LIMIT 1")
            .await
            .context("this is no gpugrade database")?;
        let name = file.to_str().context("the file's name is not UTF-8")?;
        Ok(sqlx::query("VACUUM INTO $1").bind(name).execute(&mut connection).await.map(drop)?)
    }

    /// Fills a database that holds no course yet from an SQLite one, which is migrated first. Returns the number of rows.
    pub async fn restore(from: &str, to: &str) -> Result<u64> {
        let target = Self::migrated(to, 1).await?;
        let rows = Self::migrated(from, 1).await?.copy_to(&target).await?;
        if target.engine == Engine::Sqlite {
            // So that the file is whole without its log.
            target.pool.execute("PRAGMA wal_checkpoint(TRUNCATE)").await?;
        }
        target.close().await;
        Ok(rows)
    }

    /// Each has one connection. One of the two is SQLite, whose schema says what there is to copy.
    async fn copy_to(&self, target: &Self) -> Result<u64> {
        let sqlite = if self.engine == Engine::Sqlite { self } else { target };
        let tables = format!(
            "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT IN ({PASSING}) AND name NOT LIKE 'sqlite%'"
        );
        let mut schema = Vec::new();
        for table in
            sqlx::query_scalar::<_, String>(AssertSqlSafe(tables)).fetch_all(&sqlite.pool).await?
        {
            let columns = sqlx::query_as::<_, (String, String)>(
                "SELECT name, type FROM pragma_table_info($1)",
            );
            schema.push((columns.bind(&table).fetch_all(&sqlite.pool).await?, table));
        }

        if target.engine == Engine::Sqlite {
            // The source has kept to them, and checking half-filled tables takes quadratic time.
            target.pool.execute("PRAGMA foreign_keys = OFF").await?;
        }
        let (mut reading, mut writing) = (self.pool.begin().await?, target.begin().await?);
        if self.engine == Engine::Postgres {
            reading.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY; SET LOCAL idle_in_transaction_session_timeout = 0").await?;
        }
        if target.engine == Engine::Postgres {
            writing.execute("SET CONSTRAINTS ALL DEFERRED; SET LOCAL idle_in_transaction_session_timeout = 0").await?;
        }
        let used = "SELECT 1 FROM pull_requests UNION ALL SELECT 1 FROM students UNION ALL SELECT 1 FROM audit LIMIT 1";
        ensure!(
            writing.fetch_optional(used).await?.is_none(),
            "the target database already holds a course"
        );
        // A server that was only started has left these.
        writing.execute("DELETE FROM settings; DELETE FROM repo_checks; DELETE FROM forge_requests; DELETE FROM sessions; DELETE FROM assignments; DELETE FROM blobs; DELETE FROM repository_names; DELETE FROM repositories").await?;
        let mut rows = 0;
        for (columns, table) in &schema {
            rows += copy_table(&mut reading, &mut writing, table, columns)
                .await
                .with_context(|| format!("cannot copy `{table}`"))?;
            if target.engine == Engine::Postgres
                && columns.iter().any(|(_, kind)| kind == "INTEGER")
            {
                let go_on = format!(
                    "SELECT setval(pg_get_serial_sequence('{table}', 'id'), MAX(id)) FROM {table}"
                );
                sqlx::query(AssertSqlSafe(go_on)).execute(&mut *writing).await?;
            }
        }
        writing.commit().await?;
        if target.engine == Engine::Postgres {
            target.pool.execute("ANALYZE").await?;
        }
        Ok(rows)
    }

    /// Lets an existing role do a worker's part, and nothing else.
    pub async fn grant_worker(&self, role: &str) -> Result<()> {
        if self.engine != Engine::Postgres {
            bail!("only PostgreSQL has roles");
        }
        let check = sqlx::query_scalar::<_, i64>(
            "SELECT COUNT(*) FROM pg_roles WHERE rolname = $1 AND NOT pg_has_role(oid, (SELECT relowner FROM pg_class WHERE oid = 'jobs'::regclass), 'member')",
        );
        ensure!(
            check.bind(role).fetch_one(&self.pool).await? == 1,
            "there is no role `{role}`, or it has the owner's rights"
        );
        let role = format!("\"{}\"", role.replace('"', "\"\""));
        let grants = [
            "SELECT ON _sqlx_migrations, blobs, jobs",
            "SELECT (id, state, seed, submission_id, assignment_blob) ON runs",
            "SELECT (id, source_tree, base_tree) ON submissions",
            "UPDATE (state, attempt, worker, due_at, result, fault, faults, breakages, is_news) ON jobs",
            "SELECT, INSERT, UPDATE, DELETE ON devices",
            "INSERT ON live_logs",
        ];
        let sql = grants.map(|grant| format!("GRANT {grant} TO {role};")).concat();
        Ok(sqlx::raw_sql(AssertSqlSafe(sql)).execute(&self.pool).await.map(drop)?)
    }
}

async fn copy_table(
    from: &mut AnyConnection,
    to: &mut AnyConnection,
    table: &str,
    columns: &[(String, String)],
) -> Result<u64> {
    let names = columns.iter().map(|(name, _)| name.as_str()).collect::<Vec<_>>().join(", ");
    let places =
        (1..=columns.len()).map(|place| format!("${place}")).collect::<Vec<_>>().join(", ");
    let insert: std::sync::Arc<str> =
        format!("INSERT INTO {table} ({names}) VALUES ({places})").into();
    let (mut rows, mut count) =
        (sqlx::query(AssertSqlSafe(format!("SELECT {names} FROM {table}"))).fetch(from), 0);
    while let Some(row) = rows.try_next().await? {
        let mut query = sqlx::query(AssertSqlSafe(insert.clone()));
        for (index, (_, kind)) in columns.iter().enumerate() {
            query = match kind.as_str() {
                "BLOB" => query.bind(row.try_get::<Option<Vec<u8>>, _>(index)?),
                // PostgreSQL's text can't hold a zero byte, which a fault may have quoted.
                "TEXT" => query.bind(
                    row.try_get::<Option<String>, _>(index)?
                        .map(|text| text.replace('\0', "\u{fffd}")),
                ),
                _ => query.bind(row.try_get::<Option<i64>, _>(index)?),
            };
        }
        count += query.execute(&mut *to).await?.rows_affected();
    }
    Ok(count)
}
