use std::io;

use rayon::prelude::*;

use super::Element::Float;
use super::{
    Case, Check, FLOAT_INPUT_GUARD, Input, Instance, Mismatch, Output, Parameter, Posed, Role,
    Scale, Seed, Shape, Spans, Words, Work,
};

pub struct Transpose;

const PARAMETERS: &[Parameter] = &[
    Parameter::new("in", Role::Input(Float)),
    Parameter::new("out", Role::Output(Float)),
    Parameter::new("w", Role::Size),
    Parameter::new("h", Role::Size),
];

fn case((w, h): (u32, u32)) -> Case {
    Shape::new([("w", w), ("h", h)]).into()
}

impl Posed for Transpose {
    fn parameters(&self) -> &'static [Parameter] {
        PARAMETERS
    }

    fn extents(&self) -> &'static [&'static str] {
        &["w", "h"]
    }

    fn required_cases(&self, spans: &Spans) -> Vec<Case> {
        spans.wide_and_tall().map(case).into()
    }

    fn timed_case(&self, spans: &Spans, scale: Scale) -> Case {
        let (w, h) = match scale {
            Scale::Full => (16384, 8192),
            Scale::Reduced => (2048, 1024),
        };
        case((spans.nearest("w", w), spans.nearest("h", h)))
    }

    fn ragged_cases(&self) -> Vec<Case> {
        [(301, 77), (75, 299), (5, 3), (1, 1)].map(case).into()
    }

    fn work(&self, shape: &Shape) -> Work {
        let [w, h] = shape.sizes(["w", "h"]);
        Work::Bytes((2 * w * h * size_of::<f32>()) as f64)
    }

    fn draw(&self, case: &Case, seed: Seed) -> io::Result<Box<dyn Instance>> {
        let [w, h] = case.shape.sizes(["w", "h"]);
        Ok(Box::new(Matrix { w, h, input: seed.floats(w * h)? }))
    }
}

struct Matrix {
    w: usize,
    h: usize,
    input: Words,
}

impl Matrix {
    fn expected(&self, index: usize) -> u32 {
        self.input[(index % self.h) * self.w + index / self.h]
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
    fn inputs(&self) -> Vec<Input<'_>> {
        vec![Input { name: "in", words: &self.input, guard: FLOAT_INPUT_GUARD }]
    }

    fn output(&self) -> Output {
        Output { name: "out", element: Float, rows: self.w, columns: self.h }
    }

    fn check(&self, output: &[u32]) -> Check {
        if self.is_transposed_in(output) {
            return Check::default();
        }
        let is_right = |index| output[index] == self.expected(index);
        let mismatch =
            Mismatch::find(self.output(), output, is_right, |index| self.expected(index));
        Check { mismatch, accuracy: None }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::seeded_cases(64))]
        #[test]
        fn one_flipped_bit_anywhere_is_found(w in 1..70usize, h in 1..70usize, at: usize) {
            let instance = Transpose.draw(&case((w as u32, h as u32)), Seed::for_tests()).unwrap();
            let input = instance.inputs()[0].words;
            let mut output: Vec<u32> =
                (0..w).flat_map(|x| (0..h).map(move |y| input[y * w + x])).collect();
            prop_assert!(instance.check(&output).mismatch.is_none());

            let at = at % output.len();
            output[at] ^= 1;
            let mismatch = instance.check(&output).mismatch.unwrap();
            prop_assert_eq!((mismatch.wrong, mismatch.unwritten), (1, 0));
            prop_assert_eq!(mismatch.first.place, format!("out[{}][{}]", at / h, at % h));
        }
    }
}
