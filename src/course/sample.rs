//! The built-in sample course.

use std::io;

use super::{Api, Course, file};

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

pub fn course() -> Course {
    let template = |path: &str| {
        let kernel =
            Api::ALL.into_iter().flat_map(kernels_in).find(|kernel| path.ends_with(kernel.file));
        kernel.map(|kernel| kernel.template.into()).ok_or_else(|| io::ErrorKind::NotFound.into())
    };
    file::parse("the sample course", COURSE_FILE.as_bytes(), &template)
        .expect("a valid sample course")
}
