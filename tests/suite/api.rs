//! The HTTP API as a script uses it.

use gpugrade::demo::{fetch, http};
use http::{Request, StatusCode};
use serde_json::{Value, json};

use crate::support::{DEVICE_ONLY, Scenario, course, kernel, quick_task, task};

fn one_task() -> String {
    course("deadline = '2999-01-01'", &[quick_task("a", 4)])
}

async fn document(scenario: &Scenario) -> Value {
    let request = Request::get(format!("{}/api/v1/openapi.json", scenario.server.url));
    http(request.body(String::new()).unwrap()).await.unwrap().1
}

#[tokio::test]
async fn every_route_refuses_a_missing_revoked_or_under_scoped_token() {
    let scenario = Scenario::start(&one_task()).await;
    let mut secrets = Vec::new();
    for (name, scope) in
        [("gone", "admin"), ("reader", "read"), ("marker", "grade"), ("owner", "admin")]
    {
        let token = scenario.call("POST", "/tokens", json!({"name": name, "scope": scope})).await;
        secrets.push(token["secret"].as_str().unwrap().to_owned());
    }
    scenario.call("DELETE", "/tokens/1", "").await;

    let parameter = regex::Regex::new(r"\{\w+\}").unwrap();
    let (document, mut routes) = (document(&scenario).await, Vec::new());
    for (template, item) in document["paths"].as_object().unwrap() {
        for (method, operation) in item.as_object().unwrap() {
            let (method, path) = (method.to_uppercase(), parameter.replace_all(template, "99"));
            let mut refusals = Vec::new();
            for secret in [None, Some("wrong")]
                .into_iter()
                .chain(secrets.iter().map(|secret| Some(&**secret)))
            {
                let request = Request::builder()
                    .method(&*method)
                    .uri(format!("{}/api/v1{path}", scenario.server.url));
                let request = secret.into_iter().fold(request, |request, secret| {
                    request.header("authorization", format!("Bearer {secret}"))
                });
                let (status, answer) = http(request.body(String::new()).unwrap()).await.unwrap();
                assert!(
                    status.is_success()
                        || (status.is_client_error()
                            && answer["error"]["status"] == status.as_u16()),
                    "{method} {path}: {status}"
                );
                refusals.push(
                    Some(status.as_u16()).filter(|status| [401, 403].contains(status)).unwrap_or(0),
                );
            }
            let scope = operation["security"][0]["token"][0].as_str().unwrap();
            let expected = match scope {
                "read" => [401, 401, 401, 0, 0, 0],
                "grade" => [401, 401, 401, 403, 0, 0],
                _ => [401, 401, 401, 403, 403, 0],
            };
            assert_eq!(refusals, expected, "{method} {template}");
            routes.push(format!("{scope:5} {method:6} {template}"));
        }
    }
    insta::with_settings!({prepend_module_to_snapshot => false, omit_expression => true}, {
        insta::assert_snapshot!("routes", routes.join("\n"));
    });
    let copy = scenario.room.launcher.folder.join("copy.db");
    gpugrade::store::Store::back_up(&scenario.database(), &copy).await.unwrap();
    let stored = String::from_utf8_lossy(&std::fs::read(copy).unwrap()).into_owned();
    assert!(stored.contains("marker") && !secrets.iter().any(|secret| stored.contains(secret)));
}

#[tokio::test]
async fn a_repeated_request_does_nothing_twice() {
    let mut scenario = Scenario::start(&one_task()).await;
    scenario.comment(1, &scenario.submit(1, &[]).await).await;
    let keyed = async |scenario: &Scenario, key: &str, path: &str, body: &str| {
        let request = scenario.server.request("POST", path).header("idempotency-key", key);
        http(request.body(body.to_owned()).unwrap()).await.unwrap()
    };
    let first = keyed(&scenario, "one", "/runs/1/rerun", "").await;
    scenario.run_in_state(2, "done").await;
    scenario.restart().await;
    assert_eq!(keyed(&scenario, "one", "/runs/1/rerun", "").await, first);
    assert_eq!(
        keyed(&scenario, "one", "/runs/2/rerun", "").await.0,
        StatusCode::UNPROCESSABLE_ENTITY
    );
    assert_eq!(scenario.call("GET", "/runs", "").await["runs"][0]["id"], 2);

    let make = || keyed(&scenario, "two", "/tokens", r#"{"name": "script", "scope": "read"}"#);
    let (x, y) = tokio::join!(make(), make());
    assert_eq!([x, y].iter().filter(|(_, token)| token["secret"].is_string()).count(), 1);
    let (status, again) = make().await;
    assert_eq!(
        (status, &again["id"], &again["secret"]),
        (StatusCode::CREATED, &json!(1), &Value::Null)
    );
}

#[tokio::test]
async fn a_changed_course_file_applies_by_itself_and_a_broken_one_does_not() {
    let scenario = Scenario::start(&one_task()).await;
    scenario.submit(1, &[("a", "right")]).await;
    scenario.said(1, "On time.").await;
    scenario
        .save_course(&one_task().replace("'2999-01-01'", "'2020-01-01'\nlate = { penalty = 1 }"));
    scenario.said(1, "4 − 1 = 3.").await;

    scenario.save_course(&one_task().replace("deadline", "dedline"));
    let (status, answer) = scenario.server.api("POST", "/course/reload").await.unwrap();
    assert_eq!(status, StatusCode::UNPROCESSABLE_ENTITY);
    assert!(
        answer["error"]["message"]
            .as_str()
            .unwrap()
            .contains("course.toml:5: unknown key `dedline`"),
        "{answer}"
    );
    assert!(scenario.call("GET", "/course", "").await["refused"].is_string());
    assert_eq!(scenario.call("GET", "/students/1/marks/a", "").await["points"], 3);
}

#[tokio::test]
async fn staff_can_cancel_a_run_and_pick_the_commit_that_counts() {
    let hanging =
        "[[assignment.task]]\nid = 'b'\nrun = 'sh b'\nexpect = 'sample'\ntimeout = '10m'\n"
            .to_owned();
    let scenario = Scenario::start(&course("", &[quick_task("a", 4), hanging])).await;
    let worse = scenario.submit(1, &[("b", "echo sample output")]).await;
    scenario.comment(1, &worse).await;
    scenario.comment(1, &scenario.submit(1, &[("a", "right")]).await).await;
    assert!(scenario.text("/runs/1/logs?task=b").await.contains("sample output"));

    scenario.submit(1, &[("b", "sleep 600")]).await;
    scenario.until("/devices", |answer| answer["devices"][0]["run"] == 3).await;
    assert_eq!(scenario.call("GET", "/students/1/marks/a", "").await["state"], "pending");
    assert_eq!(scenario.call("POST", "/runs/3/cancel", "").await["state"], "cancelled");
    assert_eq!(
        scenario.server.api("POST", "/runs/3/cancel").await.unwrap().0,
        StatusCode::CONFLICT
    );
    scenario.settle().await;
    assert_eq!(scenario.call("GET", "/students/1/marks/a", "").await["points"], 4);

    let pick = |reason| json!({"sha": &worse[..7], "reason": reason});
    let refused =
        scenario.server.api_with("PUT", "/students/1/marks/a/pick", pick(" ")).await.unwrap().1;
    assert_eq!(refused["error"]["message"], "give a reason");
    assert_eq!(
        scenario.call("PUT", "/students/1/marks/a/pick", pick("the rest is copied")).await["points"],
        1
    );
    assert_eq!(
        scenario.call("GET", "/marks?with=override", "").await["students"][0]["login"],
        "sample-student-1"
    );
    assert_eq!(scenario.call("DELETE", "/students/1/marks/a/pick", "").await["points"], 4);
}

#[tokio::test]
async fn a_roster_is_previewed_imported_or_refused_whole() {
    let scenario = Scenario::start(&one_task()).await;
    let file = encoding_rs::WINDOWS_1251
        .encode(
            "Группа 1\r\nLogin;Name;ID\r\nsample-1;Образец Первый;1\r\nдва;Образец Второй;2\r\n",
        )
        .0;
    let put = async |query: &str, file: &[u8]| {
        let request = scenario
            .server
            .request("PUT", &format!("/roster{query}"))
            .header("content-type", "text/csv; charset=utf-8");
        serde_json::from_str::<Value>(
            fetch(request.body(file.to_vec()).unwrap()).await.unwrap().body(),
        )
        .unwrap()
    };
    let preview = put("?preview=true", &file).await;
    assert_eq!(
        json!([preview["added"], preview["skipped"]]),
        json!([1, [{"row": 4, "reason": "`два` is not a GitHub login"}]])
    );
    assert_eq!(scenario.call("GET", "/students", "").await["students"], json!([]));
    put("", &file).await;
    assert_eq!(put("", b"login,id\nsample-2,2\nsample-3,2").await["error"]["status"], 422);
    scenario
        .call("PUT", "/students/1/marks/a/override", json!({"points": 3, "reason": "oral"}))
        .await;
    assert_eq!(
        scenario.text("/gradebook.csv?format=canvas").await,
        "Student,ID,SIS User ID,SIS Login ID,Section,a\r\nPoints Possible,,,,,4\r\nОбразец Первый,,1,,,3\r\n"
    );
}

#[tokio::test]
async fn the_leaderboard_has_only_right_kernels_of_those_who_agree() {
    let scenario = Scenario::start(&course(DEVICE_ONLY, &[task("a", "transpose", "")])).await;
    for (pr, edits) in [(1, &[][..]), (2, &[]), (3, &[("x < w", "x + 1 < w")])] {
        scenario
            .comment(pr, &scenario.submit(pr, &[("a.cl", &kernel("transpose_naive", edits))]).await)
            .await;
    }
    assert_eq!(
        scenario.call("GET", "/leaderboard", "").await["boards"][0]["entries"]
            .as_array()
            .unwrap()
            .len(),
        2
    );
    scenario.write(2, (1002, "sample-student-2"), "/leaderboard off").await;
    let markdown = scenario.text("/leaderboard.md").await;
    assert!(
        markdown.contains("| 1 | `sample-student-1` |")
            && markdown.matches("sample-student").count() == 1,
        "{markdown}"
    );
}

#[tokio::test]
#[cfg_attr(not(feature = "test-schemathesis"), ignore = "needs schemathesis")]
async fn schemathesis_finds_no_server_error_or_mismatch() {
    let tasks = [
        task("a", "transpose", ""),
        task("b", "transpose", ""),
        "[[assignment.task]]\nid = 'c'\nmanual = true\n".into(),
    ];
    let scenario =
        Scenario::start(&course(&format!("{DEVICE_ONLY}\ndeadline = '2020-01-01'"), &tasks)).await;
    let files = [
        ("a.cl", &*kernel("transpose_naive", &[])),
        ("b.cl", &*kernel("transpose_naive", &[("x < w", "x + 1 < w")])),
    ];
    let sha = scenario.submit(1, &files).await;
    scenario.comment(1, &sha).await;
    scenario.call("PUT", "/students/1/marks/a/pick", json!({"sha": sha, "reason": "sample"})).await;

    let folder = &scenario.room.launcher.folder;
    let real_ids = "[parameters]\n\"path.student\" = \"1\"\n\"path.assignment\" = \"a\"\n\"path.task\" = \"c\"\n\"path.id\" = 1\n";
    for (config, phases) in [(real_ids, "examples,coverage,fuzzing"), ("", "fuzzing")] {
        std::fs::write(folder.join("schemathesis.toml"), config).unwrap();
        let program = std::env::var_os("GPUGRADE_TEST_SCHEMATHESIS")
            .expect("GPUGRADE_TEST_SCHEMATHESIS names its executable");
        let mut command = tokio::process::Command::new(program);
        command
            .current_dir(folder)
            .env("NO_PROXY", "127.0.0.1")
            .args(["run", &format!("{}/api/v1/openapi.json", scenario.server.url)]);
        command.args([
            "--header",
            &format!("Authorization: Bearer {}", scenario.room.launcher.secret),
        ]);
        // Whether a well-formed value is accepted depends on the course, which no schema can say.
        command.args([
            "--checks=all",
            "--exclude-checks=positive_data_acceptance",
            "--seed=1",
            "--max-examples=10",
            "--no-color",
        ]);
        let output = command.args(["--phases", phases]).output().await.unwrap();
        assert!(
            output.status.success(),
            "{}{}",
            String::from_utf8_lossy(&output.stdout),
            String::from_utf8_lossy(&output.stderr)
        );
    }
}
