//! Races and memory errors, and why a check for them was left out.

use super::kind::FindingKind;
use crate::api::Sanitizer;
use crate::course::RepoPath;
use crate::messages::{Language, say};

#[derive(Debug, Clone)]
pub enum SanitizerFinding {
    Divergence,
    Misaligned,
    Uninitialized,
    /// Without a `memory`, an index is outside its own dimension of an array.
    OutOfBounds {
        memory: Option<Memory>,
        access: AccessKind,
    },
    /// A write at the first place, and `access` at the second.
    Race {
        memory: Memory,
        access: AccessKind,
        places: [Option<(RepoPath, u32)>; 2],
        fix: RaceFix,
    },
    Unchecked {
        kinds: usize,
        tool: Option<Sanitizer>,
        gap: Gap,
    },
    RaggedNotTried,
}

/// Each has the API's own words for what to write.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RaceFix {
    Atomic(&'static str),
    OwnElement,
    AcrossGroups,
    BarrierBetween(&'static str),
    /// At the end of the loop's body.
    SecondBarrier(&'static str),
    BothBarriers(&'static str),
    Fence(&'static str),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum AccessKind {
    Write,
    Atomic,
    CompareAndSwap,
    Other,
    Read,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Memory {
    Global,
    Local,
    Private,
}

/// Why a sanitizer did not reach its end.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Gap {
    NotInstalled,
    CannotCompile,
    TimedOut,
    /// Too many reports, or too much memory.
    Overflowed,
    Crashed,
    /// No one shape has a pipeline launch all of its kernels.
    NotReached,
}

impl SanitizerFinding {
    pub fn kind(&self) -> FindingKind {
        match self {
            Self::Divergence => FindingKind::BarrierDivergence,
            Self::Misaligned | Self::OutOfBounds { .. } => FindingKind::OutOfBounds,
            Self::Uninitialized => FindingKind::Uninitialized,
            Self::Race { .. } => FindingKind::DataRace,
            Self::Unchecked { .. } | Self::RaggedNotTried => FindingKind::Unchecked,
        }
    }

    pub fn message(&self, language: Language) -> String {
        match self {
            Self::Divergence => say!(language, "defect-divergence"),
            Self::Misaligned => say!(language, "defect-misaligned"),
            Self::Uninitialized => say!(language, "defect-uninitialized"),
            Self::OutOfBounds { memory, access } => say!(
                language,
                "defect-out-of-bounds",
                access = access_name(*access),
                memory = memory.map_or("array", memory_name)
            ),
            Self::Race { memory, access, places, fix } => {
                let is_one_file =
                    |file: &RepoPath| places.iter().flatten().all(|(other, _)| other == file);
                let [first, second] = places.each_ref().map(|place| match place {
                    Some((file, line)) if is_one_file(file) => line.to_string(),
                    Some((file, line)) => format!("`{file}:{line}`"),
                    None => "?".to_owned(),
                });
                let (memory, access) = (memory_name(*memory), access_name(*access));
                let race = say!(
                    language,
                    "defect-race",
                    memory = memory,
                    first = &first,
                    second = &second,
                    access = access
                );
                let is_reversed =
                    matches!(places, [Some((file, x)), Some((_, y))] if is_one_file(file) && x > y);
                let lines = if is_reversed { [second, first] } else { [first, second] };
                format!("{race} {}", describe_fix(*fix, lines, language))
            }
            Self::Unchecked { kinds, tool, gap } => say!(
                language,
                "unchecked",
                kinds = *kinds,
                why = describe_gap(*gap, *tool, language)
            ),
            Self::RaggedNotTried => say!(language, "ragged-not-tried"),
        }
    }
}

fn describe_fix(fix: RaceFix, [earlier, later]: [String; 2], language: Language) -> String {
    match fix {
        RaceFix::Atomic(atomic) => say!(language, "fix-atomic", atomic = atomic),
        RaceFix::OwnElement => say!(language, "fix-own-element"),
        RaceFix::AcrossGroups => say!(language, "fix-across-groups"),
        RaceFix::Fence(fence) => say!(language, "fix-fence", fence = fence),
        RaceFix::BarrierBetween(barrier) => say!(
            language,
            "fix-barrier-between",
            barrier = barrier,
            earlier = earlier,
            later = later
        ),
        RaceFix::SecondBarrier(barrier) => say!(
            language,
            "fix-second-barrier",
            barrier = barrier,
            earlier = earlier,
            later = later
        ),
        RaceFix::BothBarriers(barrier) => {
            say!(language, "fix-both-barriers", barrier = barrier, earlier = earlier, later = later)
        }
    }
}

fn describe_gap(gap: Gap, tool: Option<Sanitizer>, language: Language) -> String {
    let Some(tool) = tool.map(Sanitizer::name) else { return say!(language, "gap-no-sanitizer") };
    match gap {
        Gap::NotInstalled => say!(language, "gap-not-installed", tool = tool),
        Gap::CannotCompile => say!(language, "gap-cannot-compile", tool = tool),
        Gap::TimedOut => say!(language, "gap-timed-out", tool = tool),
        Gap::Overflowed => say!(language, "gap-overflowed", tool = tool),
        Gap::Crashed => say!(language, "gap-crashed", tool = tool),
        Gap::NotReached => say!(language, "gap-not-reached", tool = tool),
    }
}

fn access_name(access: AccessKind) -> &'static str {
    match access {
        AccessKind::Read => "read",
        AccessKind::Write | AccessKind::Atomic | AccessKind::CompareAndSwap => "write",
        AccessKind::Other => "other",
    }
}

fn memory_name(memory: Memory) -> &'static str {
    match memory {
        Memory::Global => "global",
        Memory::Local => "local",
        Memory::Private => "private",
    }
}
