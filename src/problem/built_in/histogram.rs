//! The histogram: its oracle and its usual mistakes.

use std::io;

use rayon::prelude::*;

use super::Instance;
use crate::launch::Shape;
use crate::problem::{Buffer, Check, Mismatch, Pattern, Seed, Shapes, Spots, Words};

/// In the description.
pub const MOST_BINS: u32 = 1024;

/// The largest bin count follows the task's limit, and so does the large odd one.
pub fn limit_bins(shapes: &mut Shapes, max_bins: u32) {
    let odd = |most: u32| (most * 3 / 4).saturating_sub(1) | 1;
    for shape in shapes.all_mut() {
        let bins = match shape.size("bins") {
            MOST_BINS => max_bins,
            bins if bins == odd(MOST_BINS) => odd(max_bins),
            bins => bins.min(max_bins),
        };
        *shape = shape.with(&Shape::new([("bins", bins)]));
    }
}

fn count(data: &[u32], bins: usize) -> Vec<u32> {
    let count_chunk = |chunk: &[u32]| {
        let mut counts = vec![0; bins];
        for value in chunk {
            counts[*value as usize] += 1;
        }
        counts
    };
    let add = |x: Vec<u32>, y: Vec<u32>| x.iter().zip(y).map(|(x, y)| x + y).collect();
    data.par_chunks(1 << 20).map(count_chunk).reduce(|| vec![0; bins], add)
}

pub struct Values {
    buffer: Buffer,
    data: Words,
    counts: Vec<u32>,
}

impl Values {
    pub fn new((buffer, data): (Buffer, Words), bins: usize) -> Self {
        Self { counts: count(&data, bins), buffer, data }
    }

    fn pattern(&self, output: &[u32]) -> Option<Pattern> {
        let (counted, n) = (output.iter().map(|count| u64::from(*count)).sum(), self.data.len());
        let pairs = || output.iter().zip(&self.counts);
        if pairs().all(|(actual, expected)| actual <= expected) {
            return Some(Pattern::CountsLost { counted, n });
        }
        let is_more =
            |(actual, expected): (&u32, &u32)| actual.cast_signed() >= expected.cast_signed();
        pairs().all(is_more).then_some(Pattern::CountsAdded { counted, n })
    }
}

impl Instance for Values {
    fn inputs(&self) -> Vec<&[u32]> {
        vec![&self.data]
    }

    fn check(&self, buffer: &Buffer, output: &[u32]) -> Check {
        let is_right = |bin: usize| self.is_right_at(bin, output[bin]);
        let mismatch = Mismatch::find(
            buffer,
            output,
            is_right,
            |bin| self.counts[bin],
            |_| self.pattern(output),
        );
        Check { mismatch, accuracy: None }
    }

    /// Single words are enough: to find them, a kernel has to read all of its input anyway.
    fn vary(&mut self, seed: Seed) -> io::Result<(usize, Spots)> {
        let changed = Spots::scattered(seed.child("places"), self.data.len(), 1);
        let values = seed
            .child("values")
            .words(changed.indices().count(), |bits| self.buffer.any_value(bits))?;
        for (index, value) in changed.indices().zip(values.iter()) {
            self.counts[self.data[index] as usize] -= 1;
            self.counts[*value as usize] += 1;
            self.data[index] = *value;
        }
        Ok((0, changed))
    }

    fn spots(&self, _: Seed) -> Spots {
        Spots::whole(self.counts.len())
    }

    fn is_right_at(&self, bin: usize, count: u32) -> bool {
        count == self.counts[bin]
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::problem::built_in::{BuiltIn, Settings, tests::drawn};

    #[test]
    fn required_cases_cover_each_distribution_and_an_odd_bin_count() {
        let settings = Settings { max_bins: 2048, ..Settings::default() };
        let histogram = BuiltIn::Histogram.spec(settings);
        let spans = histogram.spans(Shape::new([("n", 256)])).unwrap();
        let mut seen = Vec::new();
        for case in histogram.shapes.required(&spans) {
            let (instance, hist) = drawn(BuiltIn::Histogram, settings, &case);
            let mut counts = vec![0u32; case.shape.size("bins") as usize];
            for value in instance.inputs()[0] {
                counts[*value as usize] += 1;
            }
            assert_eq!(instance.check(&hist, &counts).mismatch, None);
            let tenths =
                f64::from(10 * counts.iter().max().unwrap()) / f64::from(case.shape.size("n"));
            seen.push((counts.len(), tenths.round() as u32));

            counts[3] += 1;
            assert_eq!(instance.check(&hist, &counts).mismatch.unwrap().first.place, "hist[3]");
        }
        assert_eq!(seen, [(256, 0), (1535, 0), (2048, 8), (37, 10)]);
    }
}
