//! The built-in sample course.

use std::io;

use super::{Course, file};
use crate::api::Api;

pub const COURSE_FILE: &str = include_str!("../../config/course.toml");

/// One task's source file, before and after a student's work.
pub struct SampleKernel {
    pub file: &'static str,
    pub template: &'static str,
    pub solution: &'static str,
}

macro_rules! kernels {
    ($folder:literal, $extension:literal $(, $more:literal)*) => {
        kernels!(@ $folder, $extension, "transpose_naive", "transpose_local", "matmul_naive",
            "matmul_local", "histogram_global", "histogram_local" $(, $more)*)
    };
    (@ $folder:literal, $extension:literal, $($task:literal),*) => {
        &[$(SampleKernel {
            file: concat!($task, $extension),
            template: include_str!(concat!("../../kernels/templates/", $folder, $task, $extension)),
            solution: include_str!(concat!("../../kernels/solutions/", $folder, $task, $extension)),
        }),*]
    };
}

/// In OpenCL.
pub const KERNELS: &[SampleKernel] = kernels!("", ".cl");

/// In the order of the first assignment's tasks, and then any others.
pub fn kernels_in(api: Api) -> &'static [SampleKernel] {
    match api {
        Api::OpenCl => KERNELS,
        Api::Cuda => kernels!("cuda/", ".cu", "matmul_tensor"),
        Api::Vulkan => kernels!("vulkan/", ".comp"),
    }
}

macro_rules! files {
    ($folder:literal, $($file:literal),*) => {
        &[$(($file, include_str!(concat!("../../kernels/", $folder, "/project/", $file)))),*]
    };
}

/// The base branch of the `project` assignment, as names and texts.
pub const PROJECT: &[(&str, &str)] = files!(
    "templates",
    "CMakeLists.txt",
    "harness/device.h",
    "harness/device.cpp",
    "harness/main.cpp",
    "src/sum.cl",
    "src/sum.cpp"
);
pub const PROJECT_SOLUTION: &[(&str, &str)] = files!("solutions", "src/sum.cl", "src/sum.cpp");

/// The course file with only the `project` assignment, on the branch `main`.
pub fn project_course_file() -> String {
    let assignment = COURSE_FILE.rsplit("[[assignment]]").next().unwrap_or_default();
    format!("[[assignment]]{}", assignment.replace(r#"branch = "project""#, ""))
}

pub fn course() -> Course {
    let template = |path: &str| {
        let kernel =
            Api::ALL.into_iter().flat_map(kernels_in).find(|kernel| path.ends_with(kernel.file));
        kernel.map(|kernel| kernel.template.into()).ok_or_else(|| io::ErrorKind::NotFound.into())
    };
    file::parse("the sample course", COURSE_FILE.as_bytes(), &template)
        .expect("a valid sample course")
}
