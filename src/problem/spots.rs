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
    pub(super) const COUNT: usize = 64;

    pub fn whole(length: usize) -> Self {
        Self { starts: vec![0], words: length }
    }

    /// At secret places in a buffer of that length.
    pub(super) fn scattered(seed: Seed, length: usize, words: usize) -> Self {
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

#[cfg(test)]
mod tests {
    use crate::problem::{Case, Instance, Problem, Seed, Settings, Shape};

    fn solve(problem: Problem, instance: &dyn Instance, shape: &Shape) -> Vec<u32> {
        let (inputs, [w, h, k]) = (instance.inputs(), shape.sizes(["w", "h", "k"]));
        let at = |input: usize, index: usize| f32::from_bits(inputs[input].words[index]);
        let element = |i: usize| match problem {
            Problem::Transpose => inputs[0].words[i % h * w + i / h],
            Problem::Matmul => {
                (0..k).map(|z| at(0, i / w * k + z) * at(1, z * w + i % w)).sum::<f32>().to_bits()
            }
            Problem::Histogram => {
                inputs[0].words.iter().filter(|bin| **bin as usize == i).count() as u32
            }
        };
        (0..instance.output().words()).map(element).collect()
    }

    #[test]
    fn after_a_change_the_old_output_fails_the_spots_and_the_new_one_passes_whole() {
        let shape = Shape::new([("w", 200), ("h", 90), ("k", 8), ("n", 5000), ("bins", 50)]);
        for problem in [Problem::Transpose, Problem::Matmul, Problem::Histogram] {
            let (case, seed) = (Case::from(shape.clone()), Seed::for_tests());
            let mut instance = problem.pose(Settings::default()).draw(&case, seed).unwrap();
            for seed in (0..4).map(|launch| seed.child(launch)) {
                let old = solve(problem, &*instance, &shape);
                assert_eq!(instance.check(&old).mismatch, None);
                let mut uploaded: Vec<_> = instance
                    .inputs()
                    .iter()
                    .map(|input| (input.name, input.words.to_vec()))
                    .collect();
                let (name, changed) = instance.vary(seed).unwrap();
                for (input, (_, copy)) in instance.inputs().iter().zip(&mut uploaded) {
                    for index in changed.indices().filter(|_| input.name == name) {
                        copy[index] = input.words[index];
                    }
                    assert!(copy == input.words, "{problem:?} changed more than it said");
                }
                let passes = |output: &[u32]| {
                    instance
                        .spots(seed.child("spots"))
                        .indices()
                        .all(|at| instance.is_right_at(at, output[at]))
                };
                assert!(
                    !passes(&old) && passes(&solve(problem, &*instance, &shape)),
                    "{problem:?}"
                );
            }
        }
    }
}
