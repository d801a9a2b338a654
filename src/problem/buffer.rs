//! A kernel's buffer at one shape: what it holds before a launch, and what surrounds it.

use std::io;

use rayon::prelude::*;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Data, Seed, Words};

// Signalling NaNs: arithmetic changes their bits, so `+=` on one counts as a write.
const POISON: u32 = 0x7fa5_5a01;
const OUTPUT_GUARD: u32 = 0x7fa5_5a02;
const INPUT_GUARD: u32 = 0x7fa5_5a03;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Element {
    Float,
    Int,
    Uint,
}

impl Element {
    pub fn name(self) -> &'static str {
        match self {
            Self::Float => "float",
            Self::Int => "int",
            Self::Uint => "uint",
        }
    }

    pub fn value(self, word: u32) -> f64 {
        match self {
            Self::Float => f32::from_bits(word).into(),
            Self::Int => word.cast_signed().into(),
            Self::Uint => word.into(),
        }
    }

    /// A whole number wraps around, as it does in a kernel.
    pub fn word(self, value: f64) -> u32 {
        if self == Self::Float { (value as f32).to_bits() } else { value as i64 as u32 }
    }

    pub fn show(self, word: u32) -> String {
        match self {
            Self::Float => format!("{:?}", f32::from_bits(word)),
            _ => self.value(word).to_string(),
        }
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    In,
    /// Poisoned before each launch.
    Out,
    InPlace,
    /// An output that starts at zero.
    Zeroed,
    /// Poisoned, and never checked.
    Scratch,
    /// Each work group's own.
    Local,
    /// Only a pipeline asks for it.
    #[serde(skip)]
    ZeroedScratch,
}

impl Role {
    pub fn is_input(self) -> bool {
        matches!(self, Self::In | Self::InPlace)
    }

    pub fn is_output(self) -> bool {
        matches!(self, Self::Out | Self::InPlace | Self::Zeroed)
    }
}

#[derive(Debug, Clone)]
pub struct Buffer {
    pub name: &'static str,
    pub role: Role,
    pub element: Element,
    /// Row-major.
    pub sides: Vec<usize>,
    /// The sizes that the rows and the columns run along, where each is one size.
    pub axes: [&'static str; 2],
    /// Of an input's values, without its upper end.
    pub range: Option<[f64; 2]>,
}

impl Buffer {
    pub fn scratch(name: &'static str, words: usize, is_zeroed: bool) -> Self {
        let role = if is_zeroed { Role::ZeroedScratch } else { Role::Scratch };
        Self { name, role, element: Element::Uint, sides: vec![words], axes: [""; 2], range: None }
    }

    pub fn words(&self) -> usize {
        self.sides.iter().copied().fold(1, usize::saturating_mul)
    }

    pub fn columns(&self) -> usize {
        self.sides.last().copied().unwrap_or(1)
    }

    /// What fills it before each launch, unless that is an input.
    pub fn initial(&self) -> Option<u32> {
        match self.role {
            Role::Out | Role::Scratch => Some(POISON),
            Role::Zeroed | Role::ZeroedScratch => Some(0),
            Role::In | Role::InPlace | Role::Local => None,
        }
    }

    /// A counter at zero may just as well have been written.
    pub fn is_unwritten(&self, word: u32) -> bool {
        self.role == Role::Out && word == POISON
    }

    /// Surrounds the buffer, and corrupts any result that is computed from it.
    pub fn guard(&self) -> u32 {
        match self.range {
            _ if self.role != Role::In => OUTPUT_GUARD,
            // A valid value, so that one read past the end is counted rather than filtered out.
            Some([_, end]) if self.element != Element::Float => self.element.word(end - 1.0),
            _ => INPUT_GUARD,
        }
    }

    /// As in `out[3][5]`.
    pub fn place(&self, mut index: usize) -> String {
        let mut indices = String::new();
        for side in self.sides.iter().rev() {
            indices.insert_str(0, &format!("[{}]", index % side));
            index /= side;
        }
        format!("{}{indices}", self.name)
    }

    pub(super) fn draw(&self, data: Data, seed: Seed) -> io::Result<Words> {
        let any = |bits| self.any_value(bits);
        let favourite = seed.child("favourite").words(1, any)?[0];
        let mut words = seed.words(self.words(), |bits| match data {
            Data::Skewed if bits % 5 != 0 => favourite,
            Data::SingleBin => favourite,
            _ => any(bits),
        })?;
        let rising = |x: &u32, y: &u32| self.element.value(*x).total_cmp(&self.element.value(*y));
        match data {
            Data::Ascending => words.par_sort_unstable_by(rising),
            Data::Descending => words.par_sort_unstable_by(|x, y| rising(y, x)),
            _ => {}
        }
        Ok(words)
    }

    pub(super) fn any_value(&self, bits: u32) -> u32 {
        match (self.element, self.range) {
            // Either sign, 0.5 ≤ |x| < 2, and every mantissa bit random: a narrower type can't
            // hold them, and no product is small enough to be dropped unnoticed.
            (Element::Float, None) => (bits & 0x80ff_ffff) | 0x3f00_0000,
            (_, None) => bits,
            (Element::Float, Some([start, end])) => {
                let value = (start + (end - start) * f64::from(bits) / 2f64.powi(32)) as f32;
                value.min((end as f32).next_down()).to_bits()
            }
            (_, Some([start, end])) => {
                let offset = (u64::from(bits) * (end - start) as u64) >> 32;
                (start as i64 + offset as i64) as u32
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn drawn(element: Element, range: Option<[f64; 2]>, data: Data) -> Vec<f64> {
        let buffer = Buffer { element, range, ..Buffer::scratch("x", 10_000, false) };
        let words = buffer.draw(data, Seed::for_tests()).unwrap();
        words.iter().map(|word| element.value(*word)).collect()
    }

    #[test]
    fn floats_are_signed_and_near_one() {
        let floats = drawn(Element::Float, None, Data::Uniform);
        assert!(floats.iter().all(|x| (0.5..2.0).contains(&x.abs())));
        assert!((4_500..5_500).contains(&floats.iter().filter(|x| **x < 0.0).count()));
    }

    #[test]
    fn values_fill_their_range_and_stay_in_it() {
        let ints = drawn(Element::Int, Some([-3.0, 4.0]), Data::Descending);
        assert_eq!((ints[0], ints[9_999]), (3.0, -3.0));
        let floats = drawn(Element::Float, Some([-1.0, 0.25]), Data::Ascending);
        assert!(floats.is_sorted());
        assert!((-1.0..-0.99).contains(&floats[0]) && (0.24..0.25).contains(&floats[9_999]));
    }
}
