//! Files for Canvas and Moodle, which erase a grade at an empty cell and abort at a bad row.

use crate::support::{Scenario, course, quick_task};

/// The first student has a bonus, the second's mark waits for a person, and the third has none.
async fn class() -> Scenario {
    let first = course("", &[quick_task("a", 4), quick_task("bonus", 1) + "optional = true\n"]);
    let second = "[[assignment]]\nid = 'b'\nrepo = 'sample-course/tasks'\nbranch = 'b'\ntask = [{ id = 'art', manual = true }]";
    let scenario = Scenario::start(&(first + second)).await;
    scenario.room.repository.git(&["branch", "b"]).unwrap();
    scenario.submit(1, &[("a", "right"), ("bonus", "right")]).await;
    scenario.submit(4, &[("a", "right")]).await;
    let mut event = scenario.event("opened", 2, &scenario.push(2, &[]));
    event["pull_request"]["base"]["ref"] = "b".into();
    scenario.deliver(&event).await;
    scenario.settle().await;
    scenario
}

async fn export(scenario: &Scenario, query: &str) -> String {
    scenario.text(&format!("/gradebook.csv?{query}")).await.replace("\r\n", "\n")
}

#[tokio::test]
async fn canvas_gets_its_own_ids_back_and_no_empty_grade() {
    let scenario = class().await;
    let roster = "Student,ID,SIS User ID,SIS Login ID,Section,Quiz (12),GitHub\n    Points Possible,,,,,10,\n\
        \"One, Sample\",101,s1,one,A,3,sample-student-1\n\"Two, Sample\",102,s2,two,A,,sample-student-2\n\"Three, Sample\",103,,,B,,\n";
    let answer = scenario.call("PUT", "/roster", roster).await;
    assert_eq!(
        (&answer["students"], &answer["columns"]["ignored"][0]),
        (&3.into(), &"Quiz (12)".into())
    );
    let head = |id, points| {
        format!("Student,ID,SIS User ID,SIS Login ID,Section,{id}\nPoints Possible,,,,,{points}\n")
    };
    let first = head("a", 4) + "\"One, Sample\",101,s1,one,A,5\n";
    assert_eq!(export(&scenario, "format=canvas&assignment=a").await, first);
    assert_eq!(export(&scenario, "format=canvas&assignment=b").await, head("b", 1));
    assert_eq!(export(&scenario, "format=canvas").await, first);
    assert_eq!(scenario.server.api("GET", "/gradebook.csv?assignment=c").await.unwrap().0, 404);
    assert!(
        export(&scenario, "")
            .await
            .contains("sample-student-2,\"Two, Sample\",102,,,,b is unmarked\n")
    );
    assert!(
        scenario
            .page("/gradebook")
            .await
            .contains("format=canvas&amp;assignment=a\" download>Canvas: 1 of 3")
    );
}

#[tokio::test]
async fn moodle_gets_no_blank_id_and_nothing_out_of_range() {
    let scenario = class().await;
    scenario.call("PUT", "/roster", "username,name,id\nsample-student-1,One,s1\nsample-student-2,Two,s2\nsample-student-4,Four,\n").await;
    for (query, points) in [("assignment=a", 4), ("", 4), ("uncapped=true", 5)] {
        let expected = format!("ID number,Email address,Full name,a\ns1,,One,{points}\n");
        assert_eq!(export(&scenario, &format!("format=moodle&{query}")).await, expected);
    }
}
