//! Random values.

use std::io;
use std::sync::mpsc;

use chacha20::rand_core::SeedableRng;
use chacha20::rand_core::block::Generator;
use chacha20::variants::Legacy;
use chacha20::{ChaChaCore, R8};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::{Element, Number, Values, update};

/// Each chunk has a key of its own, so the values don't depend on the number of cores.
pub const CHUNK_BYTES: usize = 1 << 21;
/// It is shaped while it is still in the cache.
const PIECE_BYTES: usize = 1 << 14;
/// What the generator makes at once.
const BLOCK_BYTES: usize = 256;

/// All that it takes to draw an array, in any process. It tells nothing but the array's values.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct RandomArray {
    element: Element,
    length: usize,
    /// Without its upper end.
    range: Option<[Number; 2]>,
    keys: Vec<[u8; 32]>,
}

/// How a random word becomes one of an array's: it is scaled to below `count`, or, if that is 0, only its
/// `kept` bits stay. Then `added` is added. Even and odd words have their own.
pub struct WordShape {
    pub count: u32,
    pub kept: [u32; 2],
    pub added: [u32; 2],
}

impl RandomArray {
    /// `key` gives that of the chunk with an index.
    pub fn new(
        element: Element,
        length: usize,
        range: Option<[Number; 2]>,
        key: impl Fn(usize) -> [u8; 32],
    ) -> Self {
        let chunks = length.saturating_mul(element.bytes()).div_ceil(CHUNK_BYTES);
        Self { element, length, range, keys: (0..chunks).map(key).collect() }
    }

    /// Memory for it, which costs nothing until it is drawn into.
    pub fn room(&self) -> io::Result<Values> {
        Values::zeroed(self.element, self.length)
    }

    pub fn draw(&self) -> io::Result<Values> {
        let mut values = self.room()?;
        self.draw_into(&mut values);
        Ok(values)
    }

    /// `values` has its type and its length.
    pub fn draw_into(&self, values: &mut Values) {
        let chunks = values.bytes_mut().par_chunks_mut(CHUNK_BYTES);
        chunks.zip(&self.keys).for_each(|(chunk, key)| self.draw_from(*key, 0, chunk));
    }

    /// The elements at these indices.
    pub fn pick(&self, indices: &[usize]) -> io::Result<Values> {
        let size = self.element.bytes();
        let mut picked = Values::zeroed(self.element, indices.len())?;
        let mut block = [0u128; BLOCK_BYTES / 16];
        let block = bytemuck::cast_slice_mut(&mut block);
        for (element, index) in picked.bytes_mut().chunks_mut(size).zip(indices) {
            let (chunk, start) = (index * size / CHUNK_BYTES, index * size % CHUNK_BYTES);
            self.draw_from(self.keys[chunk], start / BLOCK_BYTES * BLOCK_BYTES, block);
            element.copy_from_slice(&block[start % BLOCK_BYTES..][..size]);
        }
        Ok(picked)
    }

    pub fn keys_of_whole_chunks(&self) -> &[[u8; 32]] {
        &self.keys[..self.length * self.element.bytes() / CHUNK_BYTES]
    }

    /// Without that many of its first chunks, which are whole.
    pub fn after(&self, chunks: usize) -> Self {
        let length = self.length - chunks * CHUNK_BYTES / self.element.bytes();
        Self { length, keys: self.keys[chunks..].to_vec(), ..*self }
    }

    /// `None` if its values take more than arithmetic on single words.
    pub fn word_shape(&self) -> Option<WordShape> {
        let Some([start, end]) = self.range else {
            let [kept, added] = masks(self.element).map(|mask| [mask as u32, (mask >> 32) as u32]);
            return Some(WordShape { count: 0, kept, added });
        };
        (!self.element.is_float() && self.element.bytes() == 4).then_some(())?;
        let count = u32::try_from(end.whole() - start.whole()).ok()?;
        Some(WordShape { count, kept: [0; 2], added: [start.whole() as u32; 2] })
    }

    /// Gives `take` each chunk in order, with its offset, while that many `threads` draw the next ones.
    pub fn stream<E: From<io::Error>>(
        &self,
        threads: usize,
        mut take: impl FnMut(usize, &[u8]) -> Result<(), E>,
    ) -> Result<(), E> {
        let size = self.element.bytes();
        let bytes_of = |index: usize| CHUNK_BYTES.min(self.length * size - index * CHUNK_BYTES);
        std::thread::scope(|scope| {
            let mut lanes = Vec::new();
            for first in 0..threads.max(1).min(self.keys.len()) {
                let ((give_back, empty), (hand_over, full)) = (mpsc::channel(), mpsc::channel());
                // Two, so that one is drawn while the other is taken.
                for _ in 0..2 {
                    let _ = give_back.send(Values::zeroed(self.element, CHUNK_BYTES / size)?);
                }
                let own = self.keys.iter().enumerate().skip(first).step_by(threads.max(1));
                std::thread::Builder::new().spawn_scoped(scope, move || {
                    for ((index, key), mut chunk) in own.zip(empty) {
                        self.draw_from(*key, 0, &mut chunk.bytes_mut()[..bytes_of(index)]);
                        let _ = hand_over.send(chunk);
                    }
                })?;
                lanes.push((give_back, full));
            }
            for (index, (give_back, full)) in (0..self.keys.len()).zip(lanes.iter().cycle()) {
                let chunk: Values = full.recv().map_err(io::Error::other)?;
                take(index * CHUNK_BYTES, &chunk.bytes()[..bytes_of(index)])?;
                let _ = give_back.send(chunk);
            }
            Ok(())
        })
    }

    /// From that `start` in a chunk, which is a multiple of [`BLOCK_BYTES`].
    fn draw_from(&self, key: [u8; 32], start: usize, bytes: &mut [u8]) {
        let mut generator = ChaChaCore::<R8, Legacy>::from_seed(key);
        generator.set_block_pos(start as u64 / 64);
        for piece in bytes.chunks_mut(PIECE_BYTES) {
            // Straight into place, since `ChaCha8Rng` takes longer to copy its output than to make it.
            let (whole, rest) = piece.split_at_mut(piece.len() / BLOCK_BYTES * BLOCK_BYTES);
            let blocks = bytemuck::cast_slice_mut(whole).as_chunks_mut().0;
            blocks.iter_mut().for_each(|block| generator.generate(block));
            if !rest.is_empty() {
                let mut block = [0; BLOCK_BYTES / 4];
                generator.generate(&mut block);
                rest.copy_from_slice(&bytemuck::cast_slice(&block)[..rest.len()]);
            }
            shape(self.element, self.range, piece);
        }
    }
}

/// Turns random bytes into values.
fn shape(element: Element, range: Option<[Number; 2]>, bytes: &mut [u8]) {
    let width = 8 * element.bytes();
    match (element, range) {
        (_, None) if element.is_float() => mask(bytes, masks(element)),
        (_, None) => {}
        (_, Some([start, end])) if element.is_float() => {
            let (first, step) =
                (element.bits(start), (end.real() - start.real()) / 2f64.powi(width as i32));
            let (start, end) = (start.real(), element.value(element.bits(end)));
            update(element, bytes, |_, random| {
                let bits = element.bits(Number::Real(start + step * random as f64));
                if element.value(bits) < end { bits } else { first }
            });
        }
        (_, Some([start, end])) => {
            let (start, count) = (start.whole() as u64, (end.whole() - start.whole()) as u128);
            update(element, bytes, |_, random| {
                start.wrapping_add(((u128::from(random) * count) >> width) as u64)
            });
        }
    }
}

/// The random bits that elements with no range keep, and those that are set, for sixteen bytes.
///
/// A float has either sign, 0.5 ≤ |x| < 2, and every mantissa bit random: a narrower type can't hold
/// it, and no product is small enough to be dropped unnoticed.
fn masks(element: Element) -> [u128; 2] {
    let masks: [u128; 2] = match element {
        Element::Half => [0x87ff, 0x3800],
        Element::Float => [0x80ff_ffff, 0x3f00_0000],
        Element::Double => [0x801f_ffff_ffff_ffff, 0x3fe0 << 48],
        _ => return [u128::MAX, 0],
    };
    let shifts = || (0..128).step_by(8 * element.bytes());
    masks.map(|bits| shifts().fold(0, |all, shift| all | bits << shift))
}

fn mask(bytes: &mut [u8], [kept, set]: [u128; 2]) {
    let (whole, rest) = bytes.split_at_mut(bytes.len() / 16 * 16);
    for lanes in bytemuck::cast_slice_mut::<_, u128>(whole) {
        *lanes = *lanes & kept | set;
    }
    for ((byte, kept), set) in rest.iter_mut().zip(kept.to_le_bytes()).zip(set.to_le_bytes()) {
        *byte = *byte & kept | set;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_array_that_has_travelled_streams_the_values_that_it_draws() {
        // JSON would read this number back as its neighbour.
        let real = Some([Number::Real(-1.0715660391465826e-75), Number::Real(2e-75)]);
        let whole = Some([Number::Whole(i64::MIN.into()), Number::Whole(u32::MAX.into())]);
        for (element, length, range) in [
            (Element::Uchar, 0, None),
            (Element::Half, 3, None),
            (Element::Float, CHUNK_BYTES + 1, None),
            (Element::Double, CHUNK_BYTES / 4, real),
            (Element::Long, 1001, whole),
        ] {
            let array = RandomArray::new(element, length, range, |index| [index as u8; 32]);
            let sent: RandomArray =
                serde_json::from_slice(&serde_json::to_vec(&array).unwrap()).unwrap();
            let (whole, size) = (array.draw().unwrap(), element.bytes());
            let indices = Vec::from_iter((0..length).rev().step_by(length / 97 + 1));
            let picked = sent.pick(&indices).unwrap();
            assert!((0..).zip(&indices).all(|(at, index)| picked.bits(at) == whole.bits(*index)));
            let chunks = length * size / CHUNK_BYTES;
            assert!(
                sent.after(chunks).draw().unwrap().bytes()
                    == &whole.bytes()[chunks * CHUNK_BYTES..]
            );
            for threads in [1, 3] {
                let mut streamed = Vec::new();
                let take = |offset, chunk: &[u8]| {
                    assert_eq!(offset, streamed.len());
                    streamed.extend_from_slice(chunk);
                    io::Result::Ok(())
                };
                sent.stream(threads, take).unwrap();
                assert!(streamed == whole.bytes(), "{element:?}");
            }
        }
    }

    /// A report's seed must draw the same inputs in every release.
    #[test]
    fn the_bytes_are_those_of_chacha8() {
        use chacha20::rand_core::Rng;
        let mut expected = vec![0; CHUNK_BYTES + PIECE_BYTES + BLOCK_BYTES + 3];
        for (index, chunk) in expected.chunks_mut(CHUNK_BYTES).enumerate() {
            chacha20::ChaCha8Rng::from_seed([index as u8; 32]).fill_bytes(chunk);
        }
        let array =
            RandomArray::new(Element::Uchar, expected.len(), None, |index| [index as u8; 32]);
        assert!(array.draw().unwrap().bytes() == expected);
    }

    #[test]
    fn a_stream_ends_at_the_first_error() {
        let array = RandomArray::new(Element::Uchar, 9 * CHUNK_BYTES, None, |_| [0; 32]);
        let refuse = |offset, _: &[u8]| Err(io::Error::other(format!("at {offset}")));
        assert_eq!(array.stream(2, refuse).unwrap_err().to_string(), "at 0");
    }
}
