//! A database that a release wrote opens, whole, in every later one.

use std::fs;

use gpugrade::store::Store;
use serde_json::Value;
use sqlx::{AnyConnection, AssertSqlSafe, Connection};

use crate::support::{Scenario, course, task, verdicts};
use crate::term;

/// Later releases may add fields, but must keep every one that was there.
fn assert_kept(before: &Value, now: &Value) {
    match before {
        Value::Object(fields) => {
            fields.iter().for_each(|(name, field)| assert_kept(field, &now[name]))
        }
        Value::Array(items) => {
            items.iter().enumerate().for_each(|(index, item)| assert_kept(item, &now[index]))
        }
        value => assert_eq!(value, now),
    }
}

/// Starts a server on a dump, and checks that each report in it is served whole.
async fn open(dump: &str, course_file: &str) -> Scenario {
    let mut scenario = Scenario::start(course_file).await;
    scenario.server.process.kill().await.unwrap();
    let data = scenario.room.launcher.folder.join("data");
    fs::remove_dir_all(&data).unwrap();
    fs::create_dir(&data).unwrap();
    sqlx::any::install_default_drivers();
    let mut database =
        AnyConnection::connect(&Store::sqlite_url(&data.join("gpugrade.db")).unwrap())
            .await
            .unwrap();
    let dump = format!("PRAGMA foreign_keys = OFF; {dump}");
    sqlx::raw_sql(AssertSqlSafe(dump)).execute(&mut database).await.unwrap();
    let reports: Vec<(i64, String)> =
        sqlx::query_as("SELECT id, report FROM runs WHERE state = 'done'")
            .fetch_all(&mut database)
            .await
            .unwrap();
    assert!(!reports.is_empty());
    database.close().await.unwrap();

    scenario.server = scenario.room.launcher.start().await.unwrap();
    for (id, report) in reports {
        assert_kept(&serde_json::from_str(&report).unwrap(), &scenario.run(id).await["report"]);
    }
    scenario
}

/// It holds a finished run whose comment is unsent, and a run whose jobs are queued.
#[tokio::test]
async fn the_first_schema_opens_and_its_work_goes_on() {
    let unrelated = course("", &[task("unrelated", "matmul", "")]);
    let scenario = open(include_str!("../fixtures/schema-1.sql"), &unrelated).await;
    for (id, expected) in [
        (1, "right passed, racy unsafe_kernel, absent missing"),
        (2, "right passed, racy missing, absent missing"),
    ] {
        let run = scenario.run_in_state(id, "done").await;
        assert_eq!(verdicts(&run["report"]), expected);
        assert!(scenario.comment(id, run["sha"].as_str().unwrap()).await.contains(" 1/3 points"));
    }
    let students = scenario.call("GET", "/students", "").await;
    assert_eq!(students["students"][1]["login"], "sample-student-2");
}

/// It holds the small term, as it ended.
#[tokio::test]
async fn the_third_schema_opens_with_its_marks_and_their_reasons() {
    let scenario = open(
        include_str!("../fixtures/schema-3.sql"),
        &term::corrected_course_file().replace("'^right'", "'^(also )?right'"),
    )
    .await;
    assert_eq!(scenario.text("/gradebook.csv").await.replace("\r\n", "\n"), term::GRADEBOOK);
    assert!(scenario.text("/audit").await.contains("a good oral defence"));

    // Its results stand until their tasks are edited again.
    scenario.edit_course(&term::corrected_course_file().replace("^(also )?right", "^other")).await;
    assert_eq!(
        scenario.call("GET", "/students/@sample-1/marks/first", "").await["state"],
        "pending"
    );
}
