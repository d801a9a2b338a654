//! Why a launch can't be used. A course file's errors need these words too, so they are here.

use super::shape::Shape;
use super::{MAX_GROUP_SIDE, MAX_TEXT_CHARS, tuple};
use crate::messages::{Language, say};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum LaunchError {
    TooLong,
    EndsEarly,
    Unexpected(String),
    UnknownName { name: String, known: String },
    Repeated(&'static str),
    TooManyDimensions,
    BadLocal,
    ConflictsWithKernel { required: [u32; 3] },
    BadGlobal(Shape),
    BadShared(Shape),
    CoversTooMuch,
}

impl LaunchError {
    pub fn describe(&self, language: Language) -> String {
        match self {
            Self::TooLong => say!(language, "launch-too-long", limit = MAX_TEXT_CHARS),
            Self::EndsEarly => say!(language, "launch-ends-early"),
            Self::Unexpected(text) => say!(language, "launch-unexpected", text = text),
            Self::UnknownName { name, known } => {
                say!(language, "launch-unknown-name", name = name, known = known)
            }
            Self::Repeated(half) => say!(language, "launch-repeated", half = *half),
            Self::TooManyDimensions => say!(language, "launch-too-many-dimensions"),
            Self::BadLocal => say!(language, "launch-bad-local", limit = MAX_GROUP_SIDE),
            Self::ConflictsWithKernel { required } => {
                say!(language, "launch-conflicts", required = tuple(required))
            }
            Self::BadGlobal(shape) => {
                say!(language, "launch-bad-global", shape = shape.to_string())
            }
            Self::BadShared(shape) => {
                say!(language, "launch-bad-shared", shape = shape.to_string())
            }
            Self::CoversTooMuch => say!(language, "launch-covers-too-much"),
        }
    }
}
