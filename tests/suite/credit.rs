//! Whose mark a commit is, for which assignment, and that handing it in again draws no new result.

use axum::Json;
use axum::routing::get;
use serde_json::{Value, json};

use crate::support::{Scenario, course, quick_task, verdicts};

fn one_task() -> String {
    course("", &[quick_task("a", 4)])
}

fn teacher() -> Value {
    json!({"id": 9000, "login": "sample-teacher"})
}

fn bot() -> Value {
    json!({"id": 77, "login": "github-actions[bot]", "type": "Bot"})
}

#[tokio::test]
async fn a_pull_request_that_staff_or_a_bot_opened_is_the_work_of_the_student_who_pushes() {
    for author in [bot(), teacher()] {
        let scenario = Scenario::start(&one_task()).await;
        scenario
            .hand_in(1, &[], |event| {
                (event["action"], event["sender"]) = (json!("opened"), author.clone());
                event["pull_request"]["user"] = author.clone();
            })
            .await;
        scenario.settle().await;
        scenario
            .hand_in(1, &[("a", "right")], |event| event["pull_request"]["user"] = author.clone())
            .await;
        assert_eq!(scenario.mark_note("a").await, "final 4");
        scenario.write(1, (9000, "sample-teacher"), "/grade 3").await;
        assert!(
            scenario
                .text("/gradebook.csv")
                .await
                .ends_with("notes\r\nsample-student-1,,,3,3,not on the roster\r\n")
        );
    }
}

#[tokio::test]
async fn the_forge_is_asked_who_pushed_before_a_bot_opened_the_pull_request() {
    let pushes = std::sync::Arc::new(std::sync::Mutex::new(json!([])));
    let shown = pushes.clone();
    let activity = get(async move || Json(shown.lock().unwrap().clone()));
    let add = |api: axum::Router| api.route("/repos/sample-course/tasks/activity", activity);
    let scenario = Scenario::start_in(&one_task(), &["--no-pacing"], add, |_| {}).await;
    for pr in [1, 2] {
        let sha = scenario.push(pr, &[("a", "right")]);
        let mut event = scenario.own_event("opened", pr, &sha);
        if pr == 1 {
            *pushes.lock().unwrap() = json!([{"after": sha, "actor": event["sender"]}]);
        }
        (event["sender"], event["pull_request"]["user"]) = (bot(), bot());
        scenario.deliver(&event).await;
        scenario.settle().await;
    }
    assert_eq!(scenario.mark("a").await["counted"]["pr"], 1);
    assert_eq!(scenario.page("/").await.matches("Counts for no student").count(), 1);
}

#[tokio::test]
async fn a_commit_that_staff_push_is_graded_and_counts_only_if_picked() {
    let scenario = Scenario::start(&one_task()).await;
    scenario.hand_in(1, &[("a", "wrong")], |_| {}).await;
    scenario.settle().await;
    let event = scenario.hand_in(1, &[("a", "right")], |event| event["sender"] = teacher()).await;
    let sha = event["pull_request"]["head"]["sha"].as_str().unwrap();
    assert!(scenario.said(1, "counts only if staff pick it").await.starts_with('✅'));
    for (action, pr) in [("closed", 1), ("reopened", 1), ("opened", 2)] {
        scenario.deliver(&scenario.own_event(action, pr, sha)).await;
        assert_eq!(scenario.mark_note("a").await, "final 0");
    }
    scenario
        .call("PUT", "/students/1/marks/a/pick", json!({"sha": sha, "reason": "our typo"}))
        .await;
    assert_eq!(scenario.mark_note("a").await, "final 4");
}

#[tokio::test]
async fn a_commit_that_staff_pushed_to_a_draft_or_unseen_does_not_count() {
    let pushes = std::sync::Arc::new(std::sync::Mutex::new(json!([])));
    let shown = pushes.clone();
    let activity = get(async move || Json(shown.lock().unwrap().clone()));
    let add = |api: axum::Router| api.route("/repos/sample-course/tasks/activity", activity);
    let mut scenario = Scenario::start_in(&one_task(), &["--no-pacing"], add, |_| {}).await;
    scenario.hand_in(1, &[("a", "wrong")], |_| {}).await;
    scenario.settle().await;
    let to_draft = |event: &mut Value| {
        (event["sender"], event["pull_request"]["draft"]) = (teacher(), json!(true))
    };
    let sha = scenario.hand_in(1, &[("a", "right")], to_draft).await["pull_request"]["head"]["sha"]
        .take();
    scenario.deliver(&scenario.own_event("ready_for_review", 1, sha.as_str().unwrap())).await;
    assert_eq!(scenario.mark_note("a").await, "final 0");

    let sha = scenario.push(1, &[("a", "right again")]);
    *pushes.lock().unwrap() = json!([{"after": sha, "actor": teacher()}]);
    let mut pull = scenario.own_event("synchronize", 1, &sha)["pull_request"].take();
    pull["head"]["repo"] = pull["base"]["repo"].clone();
    scenario.room.forge.state().pulls.insert(1, pull);
    scenario.restart().await;
    scenario.run_in_state(3, "done").await;
    assert_eq!(scenario.mark_note("a").await, "final 0");
}

#[tokio::test]
async fn a_rerun_by_staff_is_the_result_of_that_commit_in_every_pull_request() {
    let scenario = Scenario::start(&one_task()).await;
    let first = scenario.hand_in(1, &[("a", "right")], |_| {}).await;
    scenario.settle().await;
    scenario
        .deliver(&scenario.own_event(
            "opened",
            2,
            first["pull_request"]["head"]["sha"].as_str().unwrap(),
        ))
        .await;
    scenario.settle().await;
    scenario.edit_course(&one_task().replace("^right", "^other")).await;
    scenario.call("POST", "/runs/2/rerun?current=true", "").await;
    assert_eq!(scenario.mark_note("a").await, "final 0");
}

#[tokio::test]
async fn a_pull_request_counts_only_for_the_assignment_that_it_is_against() {
    let second = one_task().replace("staff = ['sample-teacher']", "").replacen(
        "id = 'a'",
        "id = 'b'\nbranch = 'b'",
        1,
    );
    let scenario = Scenario::start(&(one_task() + &second)).await;
    scenario.room.repository.git(&["branch", "b"]).unwrap();
    scenario.hand_in(1, &[("a", "right once")], |_| {}).await;
    scenario.settle().await;
    let head =
        scenario.hand_in(1, &[("a", "right")], |_| {}).await["pull_request"]["head"]["sha"].take();
    scenario.settle().await;
    scenario.call("PUT", "/students/1/marks/a/approval", "{}").await;
    for (branch, expected) in [("b", ["missing", "final 4"]), ("main", ["final 4", "missing"])] {
        scenario.settle().await;
        let mut event = scenario.own_event("edited", 1, head.as_str().unwrap());
        (event["changes"], event["pull_request"]["base"]["ref"]) =
            (json!({"base": {}}), json!(branch));
        scenario.deliver(&event).await;
        assert_eq!([scenario.mark_note("a").await, scenario.mark_note("b").await], expected);
    }
    scenario.said(1, "now counts for `b`, and no longer for `a`").await;
}

#[tokio::test]
async fn the_same_files_keep_their_result_in_another_pull_request_or_commit() {
    let random = "[[assignment.task]]\nid = 'a'\nrun = 'cat /proc/sys/kernel/random/uuid'\nexpect = '^never'\n";
    let scenario = Scenario::start(&course("", &[random.to_owned()])).await;
    let first = scenario.hand_in(1, &[("a", "racy")], |_| {}).await;
    scenario.settle().await;
    scenario
        .deliver(&scenario.own_event(
            "opened",
            2,
            first["pull_request"]["head"]["sha"].as_str().unwrap(),
        ))
        .await;
    for content in ["racy", "changed"] {
        scenario.settle().await;
        scenario.hand_in(1, &[("a", content)], |_| {}).await;
    }
    let mut logs = Vec::new();
    for run in 1..=4 {
        let report = &scenario.run_in_state(run, "done").await["report"];
        assert_eq!(verdicts(report), "a wrong_answer");
        logs.push(report["tasks"][0]["log"].clone());
    }
    assert_eq!(Vec::from_iter(logs.iter().map(|log| *log == logs[0])), [true, true, true, false]);
}

#[tokio::test]
async fn a_repository_is_known_by_its_id() {
    let mut scenario =
        Scenario::start(&course("", &[quick_task("a", 4), quick_task("b", 1)])).await;
    scenario.hand_in(1, &[("a", "right")], |_| {}).await;
    scenario.settle().await;
    let moved = scenario.room.launcher.folder.join("elsewhere/renamed");
    std::fs::create_dir(moved.parent().unwrap()).unwrap();
    let old = std::mem::replace(&mut scenario.room.repository.folder, moved.clone());
    std::fs::rename(&old, &moved).unwrap();

    let rename = |event: &mut Value| event["repository"]["full_name"] = json!("elsewhere/renamed");
    scenario.hand_in(1, &[("a", "right"), ("b", "right")], rename).await;
    assert_eq!(scenario.mark_note("a").await, "final 5");
    assert_eq!(scenario.room.forge.state().bot_comments(1).len(), 1);
    assert!(
        scenario.requests().last().unwrap().uri.path().starts_with("/repos/elsewhere/renamed/")
    );

    // A new repository takes the old name, and has its own pull request 1.
    std::os::unix::fs::symlink(&moved, &old).unwrap();
    let mut other = scenario.event("opened", 1, &scenario.push(1, &[]));
    (other["repository"]["id"], other["pull_request"]["user"]) =
        (json!(2), json!({"id": 5, "login": "sample-other"}));
    scenario.deliver(&other).await;
    assert_eq!(scenario.mark("a").await["counted"]["repo"], "elsewhere/renamed");
    assert_eq!(scenario.call("GET", "/students/@sample-other/marks/a", "").await["points"], 0);
}
