//! The built-in sample course.

use std::io;

use super::{Course, file};

pub const COURSE_FILE: &str = include_str!("../../config/course.toml");

/// One task's source file, before and after a student's work.
pub struct SampleKernel {
    pub file: &'static str,
    pub template: &'static str,
    pub solution: &'static str,
}

macro_rules! kernels {
    ($($file:literal),*) => {
        &[$(SampleKernel {
            file: $file,
            template: include_str!(concat!("../../kernels/templates/", $file)),
            solution: include_str!(concat!("../../kernels/solutions/", $file)),
        }),*]
    };
}

pub const KERNELS: &[SampleKernel] = kernels![
    "transpose_naive.cl",
    "transpose_local.cl",
    "matmul_naive.cl",
    "matmul_local.cl",
    "histogram_global.cl",
    "histogram_local.cl"
];

pub fn course() -> Course {
    let template = |path: &str| {
        let kernel = KERNELS.iter().find(|kernel| path.ends_with(kernel.file));
        kernel.map(|kernel| kernel.template.into()).ok_or_else(|| io::ErrorKind::NotFound.into())
    };
    file::parse("the sample course", COURSE_FILE.as_bytes(), &template)
        .expect("a valid sample course")
}
