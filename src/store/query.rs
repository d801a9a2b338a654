//! A `SELECT` whose conditions are only those that were asked for, so that it can use an index.

use anyhow::Result;
use sqlx::any::AnyRow;
use sqlx::{AnyPool, AssertSqlSafe};

pub(super) enum Value {
    Number(i64),
    Text(String),
}

impl From<i64> for Value {
    fn from(number: i64) -> Self {
        Self::Number(number)
    }
}

impl From<String> for Value {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

pub(super) struct Select {
    sql: String,
    values: Vec<Value>,
}

impl Select {
    /// `sql` holds nothing from outside.
    pub fn new(sql: impl Into<String>) -> Self {
        Self { sql: sql.into(), values: Vec::new() }
    }

    /// `?` stands for the value.
    pub fn given(mut self, condition: &'static str, value: Option<impl Into<Value>>) -> Self {
        if let Some(value) = value {
            self.sql += if self.values.is_empty() { " WHERE " } else { " AND " };
            self.values.push(value.into());
            self.sql += &condition.replace('?', &format!("${}", self.values.len()));
        }
        self
    }

    pub async fn fetch(
        self,
        pool: &AnyPool,
        order: &'static str,
        limit: u32,
    ) -> Result<Vec<AnyRow>> {
        let sql = format!("{} ORDER BY {order} LIMIT ${}", self.sql, self.values.len() + 1);
        let bind = |query: sqlx::query::Query<'static, _, _>, value| match value {
            Value::Number(number) => query.bind(number),
            // PostgreSQL refuses a zero byte, and nothing stored has one.
            Value::Text(text) => query.bind(text.replace('\0', "\u{fffd}")),
        };
        let query = self.values.into_iter().fold(sqlx::query(AssertSqlSafe(sql)), bind);
        Ok(query.bind(i64::from(limit)).fetch_all(pool).await?)
    }
}
