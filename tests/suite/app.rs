//! A GitHub App on Enterprise Server, with a private repository; and what is missed while we are down.

use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use gpugrade::demo::{Forge, fetch};
use http::{Request, StatusCode};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, BufReader};

use crate::support::github_app::FakeApp;
use crate::support::{DEVICE_ONLY, GPUGRADE, Scenario, Seen, course, kernel, quick_task, task};

/// Returns the requests that it made.
pub async fn play_a_course() -> Vec<Seen> {
    let app = FakeApp::new();
    let tasks: Vec<_> =
        (0..12).map(|n| task(&format!("t{n}"), "transpose", "source = 'a.cl'")).collect();
    let course = course(DEVICE_ONLY, &tasks);
    let mut scenario = app.start(&course, false).await;

    app.state().replies_to_lose = 1;
    let typos = kernel("transpose_naive", &[("    if (x", "    p; q; r; s; t;\n    if (x")]);
    let sha = scenario.submit(1, &[("a.cl", &typos)]).await;
    let report = &scenario.run_in_state(1, "done").await["report"];
    scenario.settle().await;
    let findings: usize = report["tasks"]
        .as_array()
        .unwrap()
        .iter()
        .map(|task| task["findings"].as_array().unwrap().len())
        .sum();
    let checks = app.state().checks.clone();
    assert!(findings > 50, "{findings} findings need only one request");
    assert_eq!((checks.len(), checks[0]["annotations"].as_array().unwrap().len()), (1, findings));
    let first = &checks[0]["annotations"][0];
    assert_eq!(
        json!([checks[0]["conclusion"], first["path"], first["start_line"], first["message"]]),
        json!(["failure", "a.cl", 9, "use of undeclared identifier 'p'"])
    );
    assert_eq!((app.state().tokens_granted, scenario.room.forge.state().statuses.len()), (1, 0));

    for (event, sender, cause) in [
        ("check_run", (1001, "sample-student-1"), "practice"),
        ("check_suite", (9000, "sample-teacher"), "staff"),
    ] {
        let payload = json!({
            "action": "rerequested", "repository": {"full_name": "sample-course/tasks"},
            event: {"head_sha": sha, "pull_requests": []}, "sender": {"id": sender.0, "login": sender.1},
        });
        scenario.server.deliver(event, &payload).await.unwrap();
        assert_eq!(scenario.call("GET", "/runs", "").await["runs"][0]["cause"], cause);
        scenario.settle().await;
    }
    let conclusions: Vec<_> = app
        .state()
        .checks
        .iter()
        .map(|check| format!("{} {}", check["external_id"], check["conclusion"]))
        .collect();
    assert_eq!(conclusions, [r#""1" "failure""#, r#""1/2" "failure""#, r#""3" "failure""#]);

    // While the server is down, one push overtakes another. The list shows only the second.
    scenario.server.process.kill().await.unwrap();
    let mut times = Vec::new();
    for _ in 0..2 {
        let mut event = scenario.event("synchronize", 1, &scenario.push(1, &[]));
        tokio::time::sleep(std::time::Duration::from_millis(1100)).await;
        times.push(json!(Timestamp::from_second(Timestamp::now().as_second()).unwrap()));
        event["pull_request"]["updated_at"] = times[times.len() - 1].clone();
        scenario.room.forge.state().pulls.insert(1, event["pull_request"].clone());
        app.fail_to_deliver("pull_request", event);
    }
    scenario.server = scenario.room.launcher.start().await.unwrap();
    let is_dated = |page: &Value| {
        times.iter().all(|time| {
            page["runs"].as_array().unwrap().iter().any(|run| run["submitted_at"] == *time)
        })
    };
    scenario.until("/runs", is_dated).await;
    scenario.requests()
}

#[tokio::test]
async fn an_app_annotates_reruns_and_recovers_missed_deliveries() {
    assert!(play_a_course().await.iter().any(|request| request.uri.path().ends_with("/attempts")));
}

#[tokio::test]
async fn a_course_under_way_is_imported_and_a_missed_push_is_found_on_a_timer() {
    let course = course("deadline = '2020-01-01'\nlate = { penalty = 1 }", &[quick_task("a", 4)]);
    let scenario = Scenario::start_in(
        &course,
        &["--no-pacing", "--reconcile-every=1"],
        |api| api,
        |room| {
            let sha = room.repository.push(1, &[("a", b"right")]).unwrap();
            let mut pull = room.repository.event("opened", 1, &sha).unwrap()["pull_request"].take();
            (pull["created_at"], pull["updated_at"]) =
                (json!("2019-12-30T10:00:00Z"), json!("2019-12-31T10:00:00Z"));
            room.forge.state().pulls.insert(1, pull.clone());
            // More than a page, and all newer.
            for number in 100..220 {
                (pull["number"], pull["draft"], pull["updated_at"]) =
                    (json!(number), json!(true), json!("2020-02-01T00:00:00Z"));
                room.forge.state().pulls.insert(number, pull.clone());
            }
        },
    )
    .await;
    scenario.said(1, "On time.").await;

    let mut closed =
        scenario.event("closed", 2, &scenario.push(2, &[("a", "right")]))["pull_request"].take();
    let soon = json!(Timestamp::now() + SignedDuration::from_secs(1));
    (closed["closed_at"], closed["updated_at"]) = (soon.clone(), soon);
    scenario.room.forge.state().pulls.insert(2, closed);
    scenario.until("/students/@sample-student-2/marks/a", |mark| mark["points"] == 3).await;
    let runs = scenario.call("GET", "/runs?pr=1", "").await;
    assert_eq!(json!([runs["runs"][0]["cause"], runs["runs"][1]]), json!(["import", null]));
}

#[tokio::test]
async fn the_guided_set_up_ends_with_settings_that_a_server_can_use() {
    let (app, folder) = (FakeApp::new(), tempfile::tempdir().unwrap());
    let forge = Forge::default().serve(|api| app.around(api)).await.unwrap();
    let mut command = tokio::process::Command::new(GPUGRADE);
    command.args([
        "github-app",
        "--url=https://grader.example.edu/",
        "--org=sample-course",
        "--listen=127.0.0.1:0",
        "--out",
    ]);
    command.arg(folder.path()).env("GPUGRADE_GITHUB_API", format!("{forge}/api/v3"));
    let mut child = command.stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    let link = loop {
        match lines.next_line().await.unwrap().unwrap().trim() {
            link if link.starts_with("http") => break link.to_owned(),
            _ => {}
        }
    };
    let open = async |link: &str| fetch(Request::get(link).body("").unwrap()).await.unwrap();
    let page = open(&link).await.into_body();
    assert!(
        page.contains(&format!("{forge}/organizations/sample-course/settings/apps/new?state=")),
        "{page}"
    );
    assert!(page.contains("https://grader.example.edu/webhook"), "{page}");
    assert_eq!(
        open(&link.replace("/?state=", "/created?code=sample-code&state=0")).await.status(),
        StatusCode::FORBIDDEN
    );
    assert!(
        open(&link.replace("/?", "/created?code=sample-code&"))
            .await
            .body()
            .contains("apps/sample/installations/new")
    );
    assert!(child.wait().await.unwrap().success());

    let key = folder.path().join("app-key.pem");
    assert_eq!(key.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    std::fs::write(folder.path().join("course.toml"), course("", &[quick_task("a", 1)])).unwrap();
    let script = r#"set -a; . ./gpugrade.env; exec "$0" serve --course course.toml --data data --listen 127.0.0.1:0 --no-worker"#;
    let mut command = tokio::process::Command::new("sh");
    let _server = command
        .args(["-c", script, GPUGRADE])
        .current_dir(&folder)
        .stdout(Stdio::null())
        .kill_on_drop(true)
        .spawn()
        .unwrap();
    let granted = async {
        while app.state().tokens_granted == 0 {
            tokio::time::sleep(std::time::Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(std::time::Duration::from_secs(60), granted).await.unwrap();
}
