//! The transpose: its oracle and its usual mistakes.

use std::io;

use rayon::prelude::*;

use super::Instance;
use crate::problem::{Buffer, Check, ErrorMap, Mismatch, Pattern, Seed, Spots, Words};

pub struct Matrix {
    w: usize,
    h: usize,
    buffer: Buffer,
    input: Words,
    changed: Spots,
}

impl Matrix {
    pub fn new((buffer, input): (Buffer, Words)) -> Self {
        Self { w: buffer.sides[1], h: buffer.sides[0], buffer, input, changed: Spots::default() }
    }

    fn expected(&self, index: usize) -> u32 {
        self.input[(index % self.h) * self.w + index / self.h]
    }

    /// Inputs hardly ever repeat, so a guess that fits the wrong elements is no coincidence.
    fn pattern(&self, output: &[u32], error_map: &ErrorMap) -> Option<Pattern> {
        let (w, h, wrong) = (self.w, self.h, error_map.sample_wrong(1000));
        let all = |fits: &dyn Fn(usize) -> bool| {
            wrong.len() >= 4 && wrong.iter().all(|index| fits(*index))
        };
        // `source` maps a row and a column of the output, whose rows the kernel may have taken
        // to be `w` long, to those of the input.
        let comes_from = |source: &dyn Fn(usize, usize) -> (usize, usize)| {
            [h, w].into_iter().any(|stride| {
                all(&|index| {
                    let (y, x) = source(index / stride, index % stride);
                    self.input.get(y * w + x) == Some(&output[index])
                })
            })
        };
        if comes_from(&|row, column| (row, column)) {
            return Some(Pattern::Untransposed);
        }
        for side in [2, 4, 8, 16, 32, 64, 128] {
            let cross =
                |tile_of: usize, offset_of: usize| tile_of - tile_of % side + offset_of % side;
            if comes_from(&|row, column| (cross(row, column), cross(column, row))) {
                return Some(Pattern::TransposedWithinTiles(side));
            }
            if comes_from(&|row, column| (cross(column, row), cross(row, column))) {
                return Some(Pattern::TilesNotTransposed(side));
            }
        }
        let values = |index| (f32::from_bits(output[index]), f32::from_bits(self.expected(index)));
        // A negative number has no defined value as an unsigned one.
        let is_truncated = |(actual, expected): (f32, f32)| {
            actual == expected.trunc() || (expected < 0.0 && actual.fract() == 0.0)
        };
        if wrong.len() >= 100 && all(&|index| is_truncated(values(index))) {
            return Some(Pattern::Truncated);
        }
        let is_near =
            |(actual, expected): (f32, f32)| (actual - expected).abs() <= expected.abs() / 128.0;
        all(&|index| is_near(values(index))).then_some(Pattern::LowPrecision)
    }

    /// Compares block by block, since a column at a time would miss the cache on every element.
    fn is_transposed_in(&self, output: &[u32]) -> bool {
        const BLOCK: usize = 16;
        let input: &[u32] = &self.input;
        output.par_chunks(BLOCK * self.h).enumerate().all(|(band, rows)| {
            (0..self.h).step_by(BLOCK).all(|top| {
                rows.chunks(self.h).enumerate().all(|(offset, row)| {
                    let x = band * BLOCK + offset;
                    (top..self.h.min(top + BLOCK)).all(|y| row[y] == input[y * self.w + x])
                })
            })
        })
    }
}

impl Instance for Matrix {
    fn inputs(&self) -> Vec<&[u32]> {
        vec![&self.input]
    }

    fn check(&self, buffer: &Buffer, output: &[u32]) -> Check {
        if self.is_transposed_in(output) {
            return Check::default();
        }
        let is_right = |index| self.is_right_at(index, output[index]);
        let mismatch = Mismatch::find(
            buffer,
            output,
            is_right,
            |index| self.expected(index),
            |error_map| self.pattern(output, error_map),
        );
        Check { mismatch, accuracy: None }
    }

    /// Single words are enough: to find them, a kernel has to read all of its input anyway.
    fn vary(&mut self, seed: Seed) -> io::Result<(usize, Spots)> {
        self.changed = Spots::scattered(seed.child("places"), self.input.len(), 1);
        let values = seed
            .child("values")
            .words(self.changed.indices().count(), |bits| self.buffer.any_value(bits))?;
        for (index, value) in self.changed.indices().zip(values.iter()) {
            self.input[index] = *value;
        }
        Ok((0, self.changed.clone()))
    }

    fn spots(&self, seed: Seed) -> Spots {
        let length = self.input.len();
        let mut spots = Spots::scattered(seed, length, 32);
        let moved =
            |index: &usize| (index % self.w * self.h + index / self.w).min(length - spots.words);
        let changed: Vec<usize> = self.changed.starts.iter().step_by(4).map(moved).collect();
        spots.starts.extend(changed);
        spots
    }

    fn is_right_at(&self, index: usize, word: u32) -> bool {
        word == self.expected(index)
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use crate::launch::Shape;
    use crate::problem::built_in::{BuiltIn, tests::drawn};

    proptest! {
        #![proptest_config(crate::seeded_cases(64))]
        #[test]
        fn one_flipped_bit_anywhere_is_found(w in 1..70usize, h in 1..70usize, at: usize) {
            let case = Shape::new([("w", w as u32), ("h", h as u32)]).into();
            let (instance, out) = drawn(BuiltIn::Transpose, Default::default(), &case);
            let input = instance.inputs()[0];
            let mut output: Vec<u32> =
                (0..w).flat_map(|x| (0..h).map(move |y| input[y * w + x])).collect();
            prop_assert!(instance.check(&out, &output).mismatch.is_none());

            let at = at % output.len();
            output[at] ^= 1;
            let mismatch = instance.check(&out, &output).mismatch.unwrap();
            prop_assert_eq!((mismatch.wrong, mismatch.unwritten), (1, 0));
            prop_assert_eq!(mismatch.first.place, format!("out[{}][{}]", at / h, at % h));
        }
    }
}
