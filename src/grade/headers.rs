//! Headers that come from the task or the toolkit, and not from the submission.

use std::collections::BTreeMap;

use crate::api::Api;
use crate::course::RepoPath;
use crate::sandbox::{Content, GivenFile};

/// Deep enough that a name may start with a few `..`.
const FOLDER: &str = "gpugrade/headers/_/_/_/_";

/// The starts of the names of the toolkit's headers for device code.
const DEVICE_HEADERS: &[&str] = &[
    "cooperative_groups",
    "cub/",
    "cuComplex.h",
    "cuda/",
    "cuda_awbarrier",
    "cuda_bf16",
    "cuda_fp",
    "cuda_pipeline",
    "curand_kernel.h",
    "math_constants.h",
    "mma.h",
    "nv/",
];
/// Host headers that are often written in quotes.
const QUOTED_HOST_HEADERS: &[&str] = &[
    "assert.h",
    "cuda.h",
    "cuda_runtime.h",
    "cuda_runtime_api.h",
    "device_functions.h",
    "device_launch_parameters.h",
    "float.h",
    "math.h",
    "stdint.h",
    "stdio.h",
    "stdlib.h",
];

/// Whether a CUDA include that the submission lacks is one that only host code needs.
pub fn is_for_host(name: &str, is_quoted: bool) -> bool {
    match is_quoted {
        true => QUOTED_HOST_HEADERS.contains(&name),
        false => !DEVICE_HEADERS.iter().any(|start| name.starts_with(start)),
    }
}

/// What stands in for such a header.
pub fn stand_in(name: &str) -> String {
    let names = match name {
        "limits" => "numeric_limits",
        "type_traits" => {
            "is_same is_same_v is_integral_v is_floating_point_v conditional_t enable_if_t"
        }
        _ => return String::new(),
    };
    let usings: String =
        names.split(' ').map(|name| format!("using ::cuda::std::{name}; ")).collect();
    format!("#include <cuda/std/{name}>\nnamespace std {{ {usings}}}\n")
}

/// The headers of one compilation, as files in its sandbox.
#[derive(Default)]
pub struct Headers(Vec<Header>);

struct Header {
    name: String,
    path: String,
    text: String,
}

impl Headers {
    /// NVRTC takes any name. The other compilers find a header by its path, so there one is left
    /// out if its name can't be a path.
    pub fn new(texts: BTreeMap<String, String>, api: Api) -> Self {
        let mut headers: Vec<Header> = Vec::new();
        for (index, (name, text)) in texts.into_iter().enumerate() {
            let place = if api == Api::Cuda { &index.to_string() } else { &name };
            let path = RepoPath::ROOT.join(FOLDER).and_then(|folder| folder.join(place));
            let Some(path) = path.map(|path| format!("/{path}")) else { continue };
            let holds =
                |outer: &str, inner: &str| format!("{inner}/").starts_with(&format!("{outer}/"));
            let clashes = |other: &Header| holds(&other.path, &path) || holds(&path, &other.path);
            if holds("/gpugrade/headers", &path)
                && !holds(&path, &Self::folder())
                && !headers.iter().any(clashes)
            {
                headers.push(Header { name, path, text });
            }
        }
        Self(headers)
    }

    pub fn folder() -> String {
        format!("/{FOLDER}")
    }

    pub fn names_and_paths(&self) -> Vec<(String, String)> {
        self.0.iter().map(|header| (header.name.clone(), header.path.clone())).collect()
    }

    pub fn given_files(&self) -> impl Iterator<Item = GivenFile<'_>> {
        let files = self.0.iter().map(|header| GivenFile {
            path: header.path.clone(),
            content: Content::Data(header.text.as_bytes()),
        });
        files.chain([GivenFile { path: Self::folder(), content: Content::Folder }])
    }
}
