//! What a sanitizer reports, in terms that are no one tool's.

use crate::report::{AccessKind, FindingKind, Memory};

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Defect {
    Divergence(Site),
    /// Without a `memory`, an index is outside its own dimension of an array.
    OutOfBounds {
        memory: Option<Memory>,
        site: Site,
    },
    Misaligned(Site),
    /// A write comes first.
    Race {
        memory: Memory,
        across_groups: bool,
        sites: [Site; 2],
    },
    Uninitialized(Site),
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Site {
    pub access: AccessKind,
    /// The file, as the tool names it, and the line.
    pub place: Option<(String, u32)>,
}

impl Defect {
    /// Causes before what they can lead to.
    pub const KINDS: [FindingKind; 4] = [
        FindingKind::BarrierDivergence,
        FindingKind::OutOfBounds,
        FindingKind::DataRace,
        FindingKind::Uninitialized,
    ];

    pub fn kind(&self) -> FindingKind {
        match self {
            Self::Divergence(_) => FindingKind::BarrierDivergence,
            Self::OutOfBounds { .. } | Self::Misaligned(_) => FindingKind::OutOfBounds,
            Self::Race { .. } => FindingKind::DataRace,
            Self::Uninitialized(_) => FindingKind::Uninitialized,
        }
    }
}
