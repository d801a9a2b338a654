//! The sample course in `examples/course`, which is built in. `gpugrade init` writes one of its
//! assignments, and the demo serves the others.

use std::io;

use include_dir::{Dir, include_dir};

use super::{Course, file};
use crate::api::Api;

pub static FOLDER: Dir = include_dir!("$CARGO_MANIFEST_DIR/examples/course");
/// The assignments that need no file of the course but templates, and the folders that they have.
pub const BUILT_IN: [&str; 3] = ["kernels", "speed", "project"];
pub const BUILT_IN_FOLDERS: [&str; 2] = ["matrices", "project"];
const TASKS: [&str; 7] = [
    "transpose_naive",
    "transpose_local",
    "matmul_naive",
    "matmul_local",
    "histogram_global",
    "histogram_local",
    "matmul_tensor",
];

/// One task's source file, before and after a student's work.
pub struct SampleKernel {
    pub file: &'static str,
    pub template: &'static str,
    pub solution: &'static str,
}

fn text(path: &str) -> Option<&'static str> {
    FOLDER.get_file(path)?.contents_utf8()
}

/// Each file below a folder of the course, as its path from there and its text.
pub fn files_in(folder: &str) -> Vec<(&'static str, &'static str)> {
    let (mut folders, mut files) = (Vec::from_iter(FOLDER.get_dir(folder)), Vec::new());
    while let Some(next) = folders.pop() {
        folders.extend(next.dirs());
        files.extend(next.files().filter_map(|file| {
            file.path().strip_prefix(folder).ok()?.to_str().zip(file.contents_utf8())
        }));
    }
    files
}

/// In the order of the first assignment's tasks, and then any others.
pub fn kernels_in(api: Api) -> Vec<SampleKernel> {
    let solutions = files_in("matrices/solutions");
    let kernel = |task: &str| {
        let name = format!("{task}.{}", api.extension());
        let (path, solution) = solutions.iter().find(|(path, _)| path.ends_with(&name))?;
        Some(SampleKernel {
            file: path.rsplit('/').next()?,
            template: text(&format!("matrices/template/{name}"))?,
            solution,
        })
    };
    TASKS.into_iter().filter_map(kernel).collect()
}

/// The course file with only these assignments.
pub fn course_file(ids: &[&str]) -> String {
    const TABLE: &str = "[[assignment]]\n";
    let mut parts = text("course.toml").unwrap_or_default().split(TABLE);
    let top = parts.next().unwrap_or_default().to_owned();
    let chosen =
        parts.filter(|part| ids.iter().any(|id| part.starts_with(&format!("id = \"{id}\""))));
    chosen.fold(top, |file, part| file + TABLE + part)
}

/// What `gpugrade init` writes: the assignment with problems of its own, as the course's first.
pub fn starter_file() -> String {
    course_file(&["basics"]).replacen("id = \"basics\"", "id = \"kernels\"", 1)
}

/// What `gpugrade grade` goes by when it is given no course.
pub fn course() -> Course {
    let template =
        |path: &str| text(path).map(Into::into).ok_or_else(|| io::ErrorKind::NotFound.into());
    file::parse("the sample course", course_file(&BUILT_IN).as_bytes(), &template)
        .expect("a valid sample course")
}
