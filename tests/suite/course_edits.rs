//! An edit of the course gives the right mark at once, or leaves it pending and tells staff.

use serde_json::json;

use crate::support::{Scenario, course, quick_task};

fn worth(points: u32) -> String {
    course("", &[quick_task("a", points)])
}

async fn passed() -> Scenario {
    let scenario = Scenario::start(&worth(10)).await;
    scenario.hand_in(1, &[("a", "right"), ("b", "right")], |_| {}).await;
    assert_eq!(scenario.mark_note("a").await, "final 10");
    scenario
}

#[tokio::test]
async fn new_points_and_ids_apply_at_once_and_a_new_test_waits_for_a_regrade() {
    let scenario = passed().await;
    for (edited, expected) in [
        (worth(5), "final 5"),
        (worth(20), "final 20"),
        (worth(10).replace("id = 'a'\npoints", "id = 'renamed'\npoints"), "final 10"),
        (worth(10) + "timeout = '1m'", "final 10"),
        (worth(10) + "timeout = '1s'", "pending regrade_needed"),
        (worth(10).replace("^right", "^other"), "pending regrade_needed"),
        (worth(10), "final 10"),
        (worth(10) + &quick_task("b", 2), "pending regrade_needed"),
    ] {
        scenario.edit_course(&edited).await;
        assert_eq!(scenario.mark_note("a").await, expected, "{edited}");
    }
    assert!(scenario.page("/").await.contains("Needs a regrade"));
    assert_eq!(scenario.call("GET", "/course", "").await["assignments"][0]["awaiting_regrade"], 1);
    scenario.said(1, "the assignment has changed").await;
    scenario.regrade("a").await;
    assert_eq!(scenario.mark_note("a").await, "final 12");
}

#[tokio::test]
async fn a_renamed_assignment_keeps_its_work_and_another_in_its_place_gets_none() {
    let mut scenario = passed().await;
    scenario
        .call("PUT", "/students/1/marks/a/override", json!({"points": 7, "reason": "oral"}))
        .await;
    let named = |id: &str| worth(10).replacen("id = 'a'", &format!("id = '{id}'"), 1);
    scenario.edit_course(&named("first")).await;
    assert_eq!(scenario.mark_note("first").await, "final 7");
    scenario.server.process.kill().await.unwrap();
    scenario.save_course(&named("second"));
    scenario.restart().await;
    assert_eq!(scenario.mark("second").await["earned"], 10);

    let other_test = worth(10).replace("^right", "^other");
    for (id, other) in [("new", course("", &[quick_task("z", 10)])), ("next", other_test)] {
        scenario.edit_course(&other.replacen("id = 'a'", &format!("id = '{id}'"), 1)).await;
        assert_eq!(scenario.mark_note(id).await, "missing");
        assert_eq!(
            scenario.call("GET", "/course", "").await["removed"],
            json!([{"id": "second", "submissions": 1}])
        );
    }
    scenario.edit_course(&named("second")).await;
    assert_eq!(scenario.mark_note("second").await, "final 7");
}

#[tokio::test]
async fn points_that_staff_give_are_never_final_above_the_maximum() {
    let scenario = passed().await;
    scenario.write(1, (9000, "sample-teacher"), "/grade 90").await;
    scenario.said(1, "has at most 10 points").await;
    let (mark, too_many) = ("/students/1/marks/a", json!({"points": 11, "reason": "slip"}));
    assert_eq!(
        scenario.server.api_with("PUT", &format!("{mark}/override"), too_many).await.unwrap().0,
        422
    );

    let given = |points| json!({"points": points, "reason": "oral"});
    for (decision, body, expected) in [
        ("override", given(9), "pending above_maximum"),
        ("override", given(4), "provisional 4 maximum_changed"),
        ("tasks/a", given(9), "pending above_maximum maximum_changed"),
        ("approval", json!({}), "provisional 5 maximum_changed"),
    ] {
        scenario.edit_course(&worth(10)).await;
        scenario.call("PUT", &format!("{mark}/{decision}"), body).await;
        scenario.edit_course(&worth(5)).await;
        assert_eq!(scenario.mark_note("a").await, expected);
        scenario.call("DELETE", &format!("{mark}/{decision}"), "").await;
        assert_eq!(scenario.mark_note("a").await, "final 5");
    }
    scenario.call("PUT", &format!("{mark}/tasks/a"), given(1)).await;
    scenario.edit_course(&worth(5).replace("id = 'a'\npoints", "id = 'renamed'\npoints")).await;
    assert_eq!(scenario.mark_note("a").await, "provisional 5 unknown_task");
    scenario.call("PUT", &format!("{mark}/approval"), "{}").await;
    assert_eq!(scenario.mark_note("a").await, "final 5");
}

#[tokio::test]
async fn a_refused_course_file_does_not_stop_a_restart() {
    let mut scenario = passed().await;
    scenario.save_course(&worth(10).replace("points", "pionts"));
    scenario.restart().await;
    assert_eq!(scenario.mark_note("a").await, "final 10");
    assert!(scenario.call("GET", "/course", "").await["refused"].to_string().contains("pionts"));
    scenario.save_course(&worth(4));
    scenario.until("/course", |course| course["refused"].is_null()).await;
    assert_eq!(scenario.mark_note("a").await, "final 4");
}
