use std::fmt;

/// Every required size is a multiple of this, so that any common tile fits.
pub(super) const ALIGNMENT: u32 = 128;

/// The values of a problem's scalar parameters.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Shape(Vec<(&'static str, u32)>);

impl Shape {
    pub fn new(sizes: impl IntoIterator<Item = (&'static str, u32)>) -> Self {
        Self(sizes.into_iter().collect())
    }

    /// A size that the problem lacks is 1, as a dimension that an array lacks is.
    pub fn size(&self, name: &str) -> u32 {
        let entry = self.0.iter().find(|(known, _)| *known == name);
        entry.map_or(1, |(_, value)| *value)
    }

    pub(super) fn sizes<const N: usize>(&self, names: [&str; N]) -> [usize; N] {
        names.map(|name| self.size(name) as usize)
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sizes: Vec<_> = self.0.iter().map(|(name, value)| format!("{name}={value}")).collect();
        f.write_str(&sizes.join(" "))
    }
}

/// How the input values are distributed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Data {
    Uniform,
    Skewed,
    SingleBin,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Case {
    pub shape: Shape,
    pub data: Data,
}

impl From<Shape> for Case {
    fn from(shape: Shape) -> Self {
        Self { shape, data: Data::Uniform }
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.data {
            Data::Uniform => write!(f, "{}", self.shape),
            Data::Skewed => write!(f, "{} data=skewed", self.shape),
            Data::SingleBin => write!(f, "{} data=single-bin", self.shape),
        }
    }
}

/// The size of the timed case.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scale {
    Full,
    Reduced,
}

/// The size of a sanitizer's case.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Simulated {
    /// Two work groups each way.
    Small,
    /// The smallest that meets the required multiples.
    Aligned,
    /// The wide required shape, of which Oclgrind runs only the first and the last work group.
    Corners,
    /// A little more than one work group.
    Ragged,
}

/// How much of each extent one work group covers.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Spans(Shape);

impl Spans {
    /// The most elements that a required shape may have. Students choose the spans, and the judge
    /// holds those shapes in its own memory.
    const MAX_ELEMENTS: u64 = 1 << 25;

    /// `None` if shapes that are multiples of these spans would be too large to check.
    pub fn new(spans: Shape) -> Option<Self> {
        let is_usable =
            |(_, span): &(_, u32)| (1..=Self::MAX_ELEMENTS).contains(&aligned_multiple(*span));
        let spans = spans.0.iter().all(is_usable).then_some(Self(spans))?;
        let fits = |(w, h): &(u32, u32)| u64::from(*w) * u64::from(*h) <= Self::MAX_ELEMENTS;
        spans.wide_and_tall().iter().all(fits).then_some(spans)
    }

    pub fn of(&self, extent: &str) -> u32 {
        self.0.size(extent)
    }

    fn unit(&self, extent: &str) -> u32 {
        // `new` bounded it.
        aligned_multiple(self.0.size(extent)) as u32
    }

    /// The smallest aligned size that is at least `size` and holds two work groups.
    pub(super) fn at_least(&self, extent: &str, size: u32) -> u32 {
        size.max(2 * self.0.size(extent)).next_multiple_of(self.unit(extent))
    }

    /// The aligned size nearest to `size`.
    pub(super) fn nearest(&self, extent: &str, size: u32) -> u32 {
        let unit = self.unit(extent);
        ((size + unit / 2) / unit).max(1) * unit
    }

    pub(super) fn simulated_plane(&self, size: Simulated) -> (u32, u32) {
        match size {
            Simulated::Aligned => (self.at_least("w", 1), self.at_least("h", 1)),
            Simulated::Corners => self.wide_and_tall()[0],
            Simulated::Ragged => (self.of("w") + 3, self.of("h") + 1),
            Simulated::Small => {
                let (mut w, mut h) = (2 * self.of("w"), 2 * self.of("h"));
                // A launch of `w * h` items has small spans, and still needs several groups.
                while w * h < 1024 {
                    *(if w < h { &mut w } else { &mut h }) *= 2;
                }
                (w, h)
            }
        }
    }

    /// `None` if the two units have no small common multiple.
    pub(super) fn wide_square_tall(&self) -> Option<[(u32, u32); 3]> {
        let ([wide, tall], (w, h)) =
            (self.wide_and_tall(), self.simulated_plane(Simulated::Aligned));
        let side = (w.max(h)..=1024)
            .find(|side| side % self.unit("w") == 0 && side % self.unit("h") == 0)?;
        Some([wide, (side, side), tall])
    }

    /// One `(w, h)` with w > h, and one with w < h.
    pub(super) fn wide_and_tall(&self) -> [(u32, u32); 2] {
        let (w, h) = (self.at_least("w", 1), self.at_least("h", 1));
        [(self.at_least("w", h + 2 * ALIGNMENT), h), (w, self.at_least("h", w + 1))]
    }
}

/// The least common multiple of `span` and the alignment.
fn aligned_multiple(span: u32) -> u64 {
    let shared_twos = span.trailing_zeros().min(ALIGNMENT.trailing_zeros());
    u64::from(span >> shared_twos) * u64::from(ALIGNMENT)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::problem::{Problem, Settings};

    fn spans(w: u32, h: u32) -> Option<Spans> {
        Spans::new(Shape::new([("w", w), ("h", h)]))
    }

    #[test]
    fn the_timed_shapes_on_a_gpu_are_the_real_courses() {
        let timed = |problem: Problem, spans: Spans| {
            problem.pose(Settings::default()).timed_case(&spans, Scale::Full).to_string()
        };
        assert_eq!(timed(Problem::Transpose, spans(16, 16).unwrap()), "w=16384 h=8192");
        assert_eq!(timed(Problem::Matmul, spans(256, 1).unwrap()), "w=4096 h=2048 k=1024");
        let line = Spans::new(Shape::new([("n", 256)])).unwrap();
        assert_eq!(timed(Problem::Histogram, line), "n=134217728 bins=256");
    }

    #[test]
    fn spans_that_would_need_huge_shapes_are_refused() {
        assert!(spans(1 << 20, 16).is_none());
        assert!(spans(u32::MAX, u32::MAX).is_none());
        assert!(spans(0, 16).is_none());
        // The wide shape would have to be wider than this is tall.
        assert!(spans(16, 32_768).is_none());
    }

    proptest! {
        #![proptest_config(crate::seeded_cases(256))]
        #[test]
        fn required_shapes_are_aligned_and_non_square_both_ways(w in 1..300u32, h in 1..300u32) {
            let Some(spans) = spans(w, h) else { return Ok(()) };
            for problem in [Problem::Transpose, Problem::Matmul] {
                let posed = problem.pose(Settings::default());
                let mut cases = posed.required_cases(&spans);
                prop_assert!(cases.iter().any(|c| c.shape.size("w") > c.shape.size("h")));
                prop_assert!(cases.iter().any(|c| c.shape.size("w") < c.shape.size("h")));
                cases.extend([Scale::Full, Scale::Reduced].map(|s| posed.timed_case(&spans, s)));
                for Case { shape, .. } in cases {
                    prop_assert!(shape.size("w") % w == 0 && shape.size("h") % h == 0);
                    prop_assert!(posed.sizes().iter().all(|name| shape.size(name) % 128 == 0));
                }
            }
        }
    }
}
