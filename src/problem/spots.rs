//! Secret places of a buffer, for a quick check or a small change.

use std::ops::Range;

use super::Seed;

/// Stretches of a buffer, each `words` long.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Spots {
    pub starts: Vec<usize>,
    pub words: usize,
}

impl Spots {
    /// Each costs a round trip to the device. That many find a skipped twentieth of the work in
    /// 96% of launches.
    const COUNT: usize = 64;

    pub fn whole(length: usize) -> Self {
        Self { starts: vec![0], words: length }
    }

    /// At secret places in a buffer of that length.
    pub fn scattered(seed: Seed, length: usize, words: usize) -> Self {
        let words = words.min(length);
        let start = |index| seed.child(index).below(length - words + 1);
        Self { starts: (0..Self::COUNT).map(start).collect(), words }
    }

    pub fn ranges(&self) -> impl Iterator<Item = Range<usize>> {
        self.starts.iter().map(|start| *start..start + self.words)
    }

    pub fn indices(&self) -> impl Iterator<Item = usize> {
        self.ranges().flatten()
    }
}
