use std::io;

use rayon::prelude::*;

use super::Element::Int;
use super::{
    Case, Check, Data, Input, Instance, Mismatch, Output, Parameter, Pattern, Posed, Role, Scale,
    Seed, Shape, Simulated, Spans, Spots, Words, Work,
};

pub struct Histogram {
    pub max_bins: u32,
}

const PARAMETERS: &[Parameter] = &[
    Parameter::new("data", Role::Input(Int)),
    Parameter::new("hist", Role::Output(Int)),
    Parameter::new("n", Role::Size),
    Parameter::new("bins", Role::Size),
];

impl Histogram {
    fn case(&self, n: u32, bins: u32, data: Data) -> Case {
        Case { shape: Shape::new([("n", n), ("bins", bins.min(self.max_bins))]), data }
    }

    /// A large bin count that is odd, and so no power of two.
    fn odd_bins(&self) -> u32 {
        (self.max_bins * 3 / 4).saturating_sub(1) | 1
    }
}

impl Posed for Histogram {
    fn parameters(&self) -> &'static [Parameter] {
        PARAMETERS
    }

    fn extents(&self) -> &'static [&'static str] {
        &["n"]
    }

    fn required_cases(&self, spans: &Spans) -> Vec<Case> {
        // More than a 16-bit counter holds.
        let n = spans.at_least("n", 75_000);
        vec![
            self.case(n, 256, Data::Uniform),
            self.case(n, self.odd_bins(), Data::Uniform),
            self.case(n, self.max_bins, Data::Skewed),
            self.case(n, 37, Data::SingleBin),
        ]
    }

    fn timed_case(&self, spans: &Spans, scale: Scale) -> Case {
        let n = match scale {
            Scale::Full => 1 << 27,
            Scale::Reduced => 1 << 21,
        };
        self.case(spans.nearest("n", n), 256, Data::Uniform)
    }

    fn ragged_cases(&self) -> Vec<Case> {
        let sizes = [(10_007, 256), (1_001, self.odd_bins()), (5, 3), (1, 1)];
        sizes.map(|(n, bins)| self.case(n, bins, Data::Uniform)).into()
    }

    fn simulated_case(&self, spans: &Spans, size: Simulated) -> Case {
        let n =
            if size == Simulated::Ragged { spans.of("n") + 3 } else { spans.at_least("n", 512) };
        self.case(n, self.odd_bins(), Data::Uniform)
    }

    fn work(&self, shape: &Shape) -> Work {
        Work::Bytes(f64::from(shape.size("n")) * size_of::<i32>() as f64)
    }

    fn draw(&self, case: &Case, seed: Seed) -> io::Result<Box<dyn Instance>> {
        let [n, bins] = case.shape.sizes(["n", "bins"]);
        let any_bin = |bits: u32| any_of(bins, bits);
        let favourite = seed.child("favourite").words(1, any_bin)?[0];
        let data = seed.words(n, |bits| match case.data {
            Data::Uniform => any_bin(bits),
            Data::Skewed if bits % 5 == 0 => any_bin(bits),
            Data::Skewed | Data::SingleBin => favourite,
        })?;
        let counts = count(&data, bins);
        Ok(Box::new(Values { data, counts }))
    }
}

fn any_of(bins: usize, bits: u32) -> u32 {
    ((u64::from(bits) * bins as u64) >> 32) as u32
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

struct Values {
    data: Words,
    counts: Vec<u32>,
}

impl Values {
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
    fn inputs(&self) -> Vec<Input<'_>> {
        // A valid bin, so that a value read past the end is counted rather than filtered out.
        vec![Input { name: "data", words: &self.data, guard: self.counts.len() as u32 - 1 }]
    }

    fn output(&self) -> Output {
        Output {
            name: "hist",
            element: Int,
            rows: 1,
            columns: self.counts.len(),
            axes: ["", "bins"],
        }
    }

    fn check(&self, output: &[u32]) -> Check {
        let is_right = |bin: usize| self.is_right_at(bin, output[bin]);
        let mismatch = Mismatch::find(
            self.output(),
            output,
            is_right,
            |bin| self.counts[bin],
            |_| self.pattern(output),
        );
        Check { mismatch, accuracy: None }
    }

    /// Single words are enough: to find them, a kernel has to read all of its input anyway.
    fn vary(&mut self, seed: Seed) -> io::Result<(&'static str, Spots)> {
        let (changed, bins) =
            (Spots::scattered(seed.child("places"), self.data.len(), 1), self.counts.len());
        let values =
            seed.child("values").words(changed.indices().count(), |bits| any_of(bins, bits))?;
        for (index, value) in changed.indices().zip(values.iter()) {
            self.counts[self.data[index] as usize] -= 1;
            self.counts[*value as usize] += 1;
            self.data[index] = *value;
        }
        Ok(("data", changed))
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

    #[test]
    fn required_cases_cover_each_distribution_and_an_odd_bin_count() {
        let histogram = Histogram { max_bins: 1024 };
        let spans = Spans::new(Shape::new([("n", 256)])).unwrap();
        let mut seen = Vec::new();
        for case in histogram.required_cases(&spans) {
            let instance = histogram.draw(&case, Seed::for_tests()).unwrap();
            let mut counts = vec![0u32; case.shape.size("bins") as usize];
            for value in instance.inputs()[0].words {
                counts[*value as usize] += 1;
            }
            assert_eq!(instance.check(&counts).mismatch, None);
            let tenths =
                f64::from(10 * counts.iter().max().unwrap()) / f64::from(case.shape.size("n"));
            seen.push((counts.len(), tenths.round() as u32));

            counts[3] += 1;
            assert_eq!(instance.check(&counts).mismatch.unwrap().first.place, "hist[3]");
        }
        assert_eq!(seen, [(256, 0), (767, 0), (1024, 8), (37, 10)]);
    }
}
