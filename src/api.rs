use serde::{Deserialize, Serialize};

/// The GPU programming interface that a source is written for.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Api {
    OpenCl,
    Cuda,
    Vulkan,
}

impl Api {
    pub const ALL: [Self; 3] = [Self::OpenCl, Self::Cuda, Self::Vulkan];
    pub const EXTENSIONS: &str = "a source ends in .cl (OpenCL), .cu (CUDA) or .comp (Vulkan)";

    pub fn of_file(name: &str) -> Option<Self> {
        let (_, extension) = name.rsplit_once('.')?;
        Self::ALL.into_iter().find(|api| api.extension() == extension)
    }

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|api| api.name().eq_ignore_ascii_case(name))
    }

    pub fn extension(self) -> &'static str {
        match self {
            Self::OpenCl => "cl",
            Self::Cuda => "cu",
            Self::Vulkan => "comp",
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::OpenCl => "OpenCL",
            Self::Cuda => "CUDA",
            Self::Vulkan => "Vulkan",
        }
    }
}
