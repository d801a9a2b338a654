//! What is said in a pull request's conversation: commands, notes, and a comment for each result.

use serde_json::json;

use crate::support::{Mishap, Scenario, course, quick_task, verdicts};

const TEACHER: (i64, &str) = (9000, "Sample-Teacher");
const AUTHOR: (i64, &str) = (1001, "sample-student-1");
const STRANGER: (i64, &str) = (1002, "sample-student-2");

#[tokio::test]
async fn only_listed_staff_change_marks_and_each_command_acts_once() {
    let scenario = Scenario::start(&course(
        "deadline = '2020-01-01'\nlate = { penalty = '50%' }",
        &[quick_task("a", 4)],
    ))
    .await;
    scenario.submit(1, &[("a", "right")]).await;
    scenario.said(1, "days late: 4 − 2 = 2.").await;
    for command in ["/grade 4", "/extend 2999-01-01", "/approve"] {
        scenario.write(1, AUTHOR, command).await;
    }
    scenario.write(1, STRANGER, "/rerun").await;
    scenario.write(1, TEACHER, "/grade nine").await;
    scenario.write(1, (9001, "sample-teacher"), "/grade 4").await;
    scenario.said(1, "Nothing was changed: write `/grade 9 reason`").await;
    assert_eq!(scenario.call("GET", "/audit", "").await["entries"], json!([]));

    let event = scenario.write(1, TEACHER, "/extend 2999-01-01 a private matter").await;
    assert_eq!(
        scenario.server.deliver("issue_comment", &event).await.unwrap().1["status"],
        "duplicate"
    );
    scenario.said(1, "Due 2999-01-01 23:59 UTC, by your extension. On time.").await;
    scenario.settle().await;
    let comments = scenario.room.forge.state().bot_comments(1);
    let openings: Vec<_> = comments.iter().skip(1).map(|body| &body[..16]).collect();
    assert_eq!(
        openings,
        ["Only the course'", "Only this pull r", "Nothing was chan", "The deadline is "]
    );
    assert!(!comments.concat().contains("private"));
    let mut stale = scenario.write(1, TEACHER, "/grade 85/100").await;
    scenario.said(1, "out of 4, not 100").await;
    stale["comment"] = json!({"id": 99, "body": "/extend 1d", "user": stale["comment"]["user"], "created_at": "2020-01-01T00:00:00Z"});
    scenario.server.deliver("issue_comment", &stale).await.unwrap();
    scenario.said(1, "this arrived late").await;
    let mut draft = scenario.event("opened", 2, &scenario.push(2, &[]));
    draft["pull_request"]["draft"] = json!(true);
    scenario.deliver(&draft).await;
    scenario.write(2, TEACHER, "/extend 2d").await;
    scenario.said(2, "extended to 2020-01-03 23:59 UTC").await;
    let entry = &scenario.call("GET", "/audit?student=@sample-student-1", "").await["entries"][0];
    assert_eq!([&entry["actor"], &entry["reason"]], ["@Sample-Teacher", "a private matter"]);
}

#[tokio::test]
async fn an_authors_rerun_replaces_only_a_time_out_and_is_limited() {
    let task = |id| {
        format!(
            "[[assignment.task]]\nid = '{id}'\nrun = 'sh {id} && echo done'\nexpect = 'done'\ntimeout = '2s'\n"
        )
    };
    let scenario = Scenario::start(&format!(
        "reruns_per_hour = 2\n{}",
        course("", &[task("slow"), task("flaky")])
    ))
    .await;
    // Both come right by themselves at this time.
    let turn = jiff::Timestamp::now() + jiff::SignedDuration::from_secs(20);
    let until_turn = |otherwise| format!("[ $(date +%s) -ge {} ] || {otherwise}", turn.as_second());
    let sha = scenario
        .submit(1, &[("slow", &until_turn("sleep 9")), ("flaky", &until_turn("false"))])
        .await;
    scenario.comment(1, &sha).await;
    assert_eq!(verdicts(&scenario.run(1).await["report"]), "slow timeout, flaky runtime_error");

    scenario.wait_for(|_| (jiff::Timestamp::now() > turn).then_some(())).await;
    scenario.write(1, AUTHOR, "/rerun").await;
    assert_eq!(
        verdicts(&scenario.run_in_state(2, "done").await["report"]),
        "slow passed, flaky runtime_error"
    );
    scenario.write(1, AUTHOR, "/rerun").await;
    assert!(
        scenario
            .said(1, "Run 3, a rerun, scored 2/2. It doesn't count")
            .await
            .starts_with("❌ **Not passed: 1/2")
    );
    scenario.write(1, AUTHOR, "/rerun").await;
    scenario.said(1, "You have used your 2 reruns").await;
    scenario.settle().await;
    assert_eq!(scenario.status(&sha), "failure");

    scenario.write(1, TEACHER, "/rerun").await;
    scenario.said(1, "✅ **Passed: 2/2").await;
    assert_eq!(scenario.call("GET", "/students/1/marks/a", "").await["points"], 2);
}

#[tokio::test]
async fn a_wrong_branch_or_title_gets_one_note() {
    let keys = r"title = { pattern = '^Task\d+ \S+', example = 'Task03 Name Surname' }";
    let scenario = Scenario::start(&course(keys, &[quick_task("a", 1)])).await;
    scenario.expect([Mishap::LoseReply]);
    for _ in 0..2 {
        let mut event = scenario.event("synchronize", 1, &scenario.push(1, &[]));
        event["pull_request"]["base"]["ref"] = json!("`@sample-teacher");
        assert_eq!(scenario.deliver(&event).await["status"], "ignored");
        scenario.said(1, "is against `'@sample-teacher`, which is no assignment's branch, so it is not graded. Change its base to `main`").await;
        scenario.submit(2, &[]).await;
        scenario.said(2, "like this: `Task03 Name Surname`").await;
    }
    let mut event = scenario.event("opened", 3, &scenario.push(3, &[]));
    event["pull_request"]["title"] = json!("Task03 Sample");
    scenario.deliver(&event).await;
    scenario.settle().await;
    assert_eq!([1, 2, 3].map(|pr| scenario.room.forge.state().bot_comments(pr).len()), [1, 2, 1]);
}

#[tokio::test]
async fn a_course_can_have_a_new_comment_for_each_result() {
    let scenario = Scenario::start(&format!(
        "comments = 'new'\n{}",
        course("", &[quick_task("a", 1), quick_task("b", 1)])
    ))
    .await;
    for files in [&[("a", "right")][..], &[("a", "right"), ("b", "right")]] {
        let sha = scenario.submit(1, files).await;
        scenario.said(1, &sha).await;
    }
    scenario
        .call("PUT", "/students/1/marks/a/override", json!({"points": 1.5, "reason": "copied"}))
        .await;
    scenario.said(1, "set by staff: 1.5/2.").await;
    scenario.settle().await;
    let comments = scenario.room.forge.state().bot_comments(1);
    assert!(
        matches!(&comments[..], [first, second] if first.starts_with('❌') && second.starts_with('✅')),
        "{comments:?}"
    );
}
