//! What anyone can read in a public repository, or behind a link that is posted there.

use gpugrade::demo::fetch;
use serde_json::{Value, json};

use crate::support::{GPUGRADE, Scenario, course, quick_task};

async fn open(scenario: &Scenario, link: &str) -> http::Response<String> {
    let request = http::Request::get(format!("{}/runs/{link}", scenario.server.url));
    fetch(request.body("").unwrap()).await.unwrap()
}

async fn link_in(scenario: &Scenario, pr: i64) -> String {
    let comment = scenario.said(pr, "Full report").await;
    comment.split_once("/runs/").unwrap().1.split(')').next().unwrap().to_owned()
}

#[tokio::test]
async fn a_public_repository_shows_results_and_no_mark() {
    let keys = "deadline = '2020-01-01'\nlate = { penalty = '50%' }";
    let scenario = Scenario::start(&course(keys, &[quick_task("a", 4)])).await;
    scenario.hand_in(1, &[("a", "right")], |_| {}).await;
    scenario.said(1, "Your mark for the assignment: 2/4").await;
    let link = link_in(&scenario, 1).await;
    assert!(open(&scenario, &link).await.body().contains("Your mark"));

    let repository: Value = json!({"id": 1, "full_name": "sample-course/tasks", "private": false});
    scenario
        .server
        .deliver("repository", &json!({"action": "publicized", "repository": repository}))
        .await
        .unwrap();
    for command in ["/extend 2021-03-04", "/approve", "/grade a 3.25 oral", "/grade 1.75"] {
        scenario.write(1, (9000, "sample-teacher"), command).await;
    }
    assert_eq!(scenario.mark_note("a").await, "final 1.75");
    scenario
        .wait_for(|forge| (!forge.bot_comments(1)[0].contains("Your mark")).then_some(()))
        .await;
    let posted = scenario.room.forge.state().bot_comments(1).concat();
    for text in [posted, open(&scenario, &link).await.into_body()] {
        assert!(text.contains("Passed: 4/4"), "{text}");
        for private in ["Your mark", "1.75", "3.25", "2021-03", "2/4", "days late", "extension"] {
            assert!(!text.contains(private), "`{private}` in {text}");
        }
    }
    assert!(scenario.page("/runs/1").await.contains("set by staff: 1.75/4"));
}

#[tokio::test]
async fn after_a_restore_an_old_link_opens_no_other_run() {
    let mut scenario = Scenario::start(&course("", &[quick_task("a", 4)])).await;
    let (folder, database) = (scenario.room.launcher.folder.clone(), scenario.database());
    let run = |args: &[&str]| {
        let output =
            std::process::Command::new(GPUGRADE).args(args).current_dir(&folder).output().unwrap();
        assert!(output.status.success(), "{output:?}");
    };
    scenario.submit(1, &[]).await;
    let kept = link_in(&scenario, 1).await;
    run(&["backup", "copy.db", "--database", &database]);
    scenario.submit(2, &[]).await;
    let lost = link_in(&scenario, 2).await;

    run(&["restore", "copy.db", "--data", "restored"]);
    (scenario.room.launcher.data, scenario.room.launcher.environment) =
        ("restored".into(), Vec::new());
    scenario.restart().await;
    scenario.submit(3, &[]).await;
    let new = link_in(&scenario, 3).await;
    assert!(new.starts_with("2?") && lost.starts_with("2?"));
    for (link, status) in [(kept, 200), (new, 200), (lost, 303)] {
        assert_eq!(open(&scenario, &link).await.status(), status, "{link}");
    }
}
