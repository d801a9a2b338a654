use proptest::prelude::*;

use super::*;
use crate::messages::Language;

const EXTENTS: &[&str] = &["w", "h"];

fn request(text: &str) -> Result<LaunchRequest, LaunchError> {
    if text.is_empty() { Ok(LaunchRequest::default()) } else { LaunchRequest::parse(text, EXTENTS) }
}

fn geometry(
    required: Option<[u32; 3]>,
    student: &str,
    task: &str,
) -> Result<Geometry, LaunchError> {
    Geometry::resolve(
        required,
        &request(student)?,
        &request(task)?.or(&request("global = (w, h)")?),
    )
}

fn shape(w: u32, h: u32) -> Shape {
    Shape::new([("w", w), ("h", h)])
}

#[test]
fn the_kernel_outranks_the_student_who_outranks_the_task() {
    for (required, student, task, expected) in [
        (None, "", "", "global = (80, 32); local = (16, 16)"),
        (None, "", "local = (32, 8)", "global = (96, 24); local = (32, 8)"),
        (None, "local=(8,8)", "local = (32, 8)", "global = (72, 24); local = (8, 8)"),
        (Some([256, 1, 1]), "", "local = (32, 8)", "global = (256, 20); local = (256, 1)"),
        (None, "global = (w / 4, h); local = (1, 1);", "", "global = (17, 20); local = (1, 1)"),
        (None, "global = (w * h)", "local = (32, 8)", "global = (1536); local = (256)"),
        (None, "local = 2 * 8, global = (w - 1) / 4", "", "global = (16); local = (16)"),
        (Some([4, 4, 1]), "global = w", "", "global = (68, 4); local = (4, 4)"),
    ] {
        let launch = geometry(required, student, task).unwrap().at(&shape(65, 20)).unwrap();
        assert_eq!(launch.to_string(), expected, "{student:?} {task:?}");
    }
}

#[test]
fn the_span_follows_the_launch() {
    for (text, w, h) in [
        ("", 16, 16),
        ("global = (w / 4, h); local = (16, 8)", 64, 8),
        ("global = (h, w / 3); local = (32, 8)", 24, 32),
        ("global = (w / 4 + 1, h * 2)", 64, 8),
        ("global = (w * h)", 2, 2),
        ("global = (1024, 1024)", 1, 1),
    ] {
        let spans = geometry(None, text, "").unwrap().spans(EXTENTS).unwrap();
        assert_eq!(spans, shape(w, h), "{text}");
    }
}

#[test]
fn a_bad_launch_is_named() {
    let error = |text: &str| {
        let geometry = geometry(Some([16, 16, 1]), text, "")?;
        geometry.at(&shape(128, 128))?;
        geometry.spans(EXTENTS).ok_or(LaunchError::CoversTooMuch)
    };
    let unknown = LaunchError::UnknownName { name: "TILE".into(), known: "w, h".into() };
    for (text, expected) in [
        ("global = (w / TILE, h)", unknown),
        ("global = (w, h", LaunchError::EndsEarly),
        ("grid = (w, h)", LaunchError::Unexpected("grid = (w, h)".into())),
        ("global = w; global = h", LaunchError::Repeated("global")),
        ("global = (1, 2, 3, 4)", LaunchError::TooManyDimensions),
        ("local = (w, 1)", LaunchError::BadLocal),
        ("local = (0, 1)", LaunchError::BadLocal),
        ("local = (8, 8)", LaunchError::ConflictsWithKernel { required: [16, 16, 1] }),
        ("global = (w / 0, h)", LaunchError::BadGlobal(shape(128, 128))),
        ("global = (w - 128, h)", LaunchError::BadGlobal(shape(128, 128))),
        ("global = (w / 4000000, h)", LaunchError::CoversTooMuch),
        (&format!("global = {}", "(".repeat(100_000)), LaunchError::TooLong),
    ] {
        assert!(!expected.describe(Language::English).is_empty());
        assert_eq!(error(text), Err(expected));
    }
}

proptest! {
    #![proptest_config(crate::seeded_cases(2000))]
    #[test]
    fn any_launch_is_refused_or_covers_whole_groups(
        text in r"(global|local) = \(([wh019] ?[-+*/,)(] ?){0,5}(w|4000000000|8)\)",
    ) {
        if let Ok(launch) = geometry(None, &text, "").and_then(|g| g.at(&shape(300, 7))) {
            prop_assert_eq!(launch.global.len(), launch.local.len());
            prop_assert!(launch.global.iter().zip(&launch.local).all(|(g, l)| *g > 0 && g % l == 0));
        }
    }
}
