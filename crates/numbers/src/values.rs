//! Memory for large inputs and outputs.

use std::hash::{DefaultHasher, Hasher};
use std::io;

use bytemuck::Pod;
use memmap2::{Advice, MmapMut};
use rayon::prelude::*;

use crate::Element;

const CHUNK_ELEMENTS: usize = 1 << 12;

/// A buffer's elements, in a mapping of their own, which goes back to the system when dropped.
pub struct Values {
    pub element: Element,
    mapping: MmapMut,
}

impl Values {
    pub fn zeroed(element: Element, length: usize) -> io::Result<Self> {
        let mapping = MmapMut::map_anon(length.saturating_mul(element.bytes()))?;
        // Only hints. Without huge pages, page faults take longer than filling the buffer, and
        // each fork for a sandbox would bring those faults back.
        let _ = mapping.advise(Advice::HugePage);
        let _ = mapping.advise(Advice::DontFork);
        Ok(Self { element, mapping })
    }

    /// `bits` gives the element at an index.
    pub fn from_fn(
        element: Element,
        length: usize,
        bits: impl Fn(usize) -> u64 + Sync,
    ) -> io::Result<Self> {
        let mut values = Self::zeroed(element, length)?;
        values.mapping.par_chunks_mut(CHUNK_ELEMENTS * element.bytes()).enumerate().for_each(
            |(chunk, bytes)| {
                update(element, bytes, |index, _| bits(chunk * CHUNK_ELEMENTS + index));
            },
        );
        Ok(values)
    }

    pub fn repeated(element: Element, length: usize, bits: u64) -> io::Result<Self> {
        let mut values = Self::zeroed(element, length)?;
        values.mapping.copy_from_slice(&bits.to_le_bytes()[..element.bytes()].repeat(length));
        Ok(values)
    }

    pub fn try_clone(&self) -> io::Result<Self> {
        let mut copy = Self::zeroed(self.element, self.length())?;
        copy.mapping.copy_from_slice(&self.mapping);
        Ok(copy)
    }

    /// `From` is its own type, and `To` is that of `element`.
    pub fn map<From: Pod + Sync, To: Pod + Send>(
        &self,
        element: Element,
        change: impl Fn(From) -> To + Sync,
    ) -> io::Result<Self> {
        let mut mapped = Self::zeroed(element, self.length())?;
        let pieces =
            mapped.slice_mut().par_chunks_mut(1 << 18).zip(self.slice().par_chunks(1 << 18));
        pieces.for_each(|(to, from)| {
            to.iter_mut().zip(from).for_each(|(to, from)| *to = change(*from))
        });
        Ok(mapped)
    }

    pub fn length(&self) -> usize {
        self.mapping.len() / self.element.bytes()
    }

    pub fn bytes(&self) -> &[u8] {
        &self.mapping
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        &mut self.mapping
    }

    pub fn slice<T: Pod>(&self) -> &[T] {
        bytemuck::cast_slice(&self.mapping)
    }

    pub fn slice_mut<T: Pod>(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(&mut self.mapping)
    }

    pub fn bits(&self, index: usize) -> u64 {
        let (bytes, at) = (&*self.mapping, index * self.element.bytes());
        match self.element.bytes() {
            1 => bytes[at].into(),
            2 => u16::from_le_bytes([bytes[at], bytes[at + 1]]).into(),
            4 => {
                u32::from_le_bytes([bytes[at], bytes[at + 1], bytes[at + 2], bytes[at + 3]]).into()
            }
            _ => self.slice()[index],
        }
    }

    pub fn value(&self, index: usize) -> f64 {
        self.element.value(self.bits(index))
    }

    pub fn set(&mut self, index: usize, bits: u64) {
        let size = self.element.bytes();
        self.mapping[index * size..][..size].copy_from_slice(&bits.to_le_bytes()[..size]);
    }

    /// How often each whole number below `bins` occurs among 32-bit elements.
    pub fn counts(&self, bins: usize) -> Vec<u32> {
        let count_chunk = |chunk: &[u32]| {
            let mut counts = vec![0; bins];
            for value in chunk {
                if let Some(count) = counts.get_mut(*value as usize) {
                    *count += 1;
                }
            }
            counts
        };
        let add = |x: Vec<u32>, y: Vec<u32>| x.iter().zip(y).map(|(x, y)| x + y).collect();
        self.slice().par_chunks(1 << 20).map(count_chunk).reduce(|| vec![0; bins], add)
    }

    /// Sets `output` to the transpose of rows of `w` 32-bit elements. It goes block by block, since a
    /// column at a time would miss the cache on every element.
    pub fn transpose(&self, w: usize, output: &mut Self) {
        const BLOCK: usize = 16;
        let (h, input) = (self.length() / w, self.slice::<u32>());
        output.slice_mut().par_chunks_mut(BLOCK * h).enumerate().for_each(|(band, rows)| {
            for top in (0..h).step_by(BLOCK) {
                for (offset, row) in rows.chunks_mut(h).enumerate() {
                    for y in top..h.min(top + BLOCK) {
                        row[y] = input[y * w + band * BLOCK + offset];
                    }
                }
            }
        });
    }

    /// Tells different bytes apart, unless they were made to collide.
    pub fn fingerprint(&self) -> u64 {
        let hash = |bytes: &[u8]| {
            let mut hasher = DefaultHasher::new();
            hasher.write(bytes);
            hasher.finish()
        };
        hash(bytemuck::cast_slice(&self.bytes().par_chunks(1 << 20).map(hash).collect::<Vec<_>>()))
    }

    /// About how many bytes it would take if it were packed: the entropy of each byte of a 32-bit word.
    pub fn information(&self) -> usize {
        /// A few values say little about how they are distributed.
        const MIN_BYTES: usize = 256;
        if self.bytes().len() < MIN_BYTES {
            return self.bytes().iter().filter(|byte| **byte != 0).count();
        }
        let of_chunk = |chunk: &[u8]| {
            let (mut counts, words) = ([[0u32; 256]; 4], (chunk.len() / 4) as f64);
            for word in chunk.as_chunks::<4>().0 {
                counts.iter_mut().zip(word).for_each(|(lane, byte)| lane[usize::from(*byte)] += 1);
            }
            let counts = counts
                .as_flattened()
                .iter()
                .filter(|count| **count > 0)
                .map(|count| f64::from(*count));
            counts.map(|count| count * (words / count).log2()).sum::<f64>() / 8.0
        };
        self.bytes().par_chunks(1 << 20).map(of_chunk).sum::<f64>() as usize
    }

    /// Whether its bytes are one 32-bit word, over and over.
    pub fn is_uniform(&self) -> bool {
        let bytes = self.bytes();
        bytes.len() <= 4 || bytes[4..] == bytes[..bytes.len() - 4]
    }

    /// The first index at which the two differ.
    pub fn first_difference(&self, other: &Self) -> Option<usize> {
        const CHUNK: usize = 1 << 20;
        let chunks = self.bytes().par_chunks(CHUNK).zip(other.bytes().par_chunks(CHUNK));
        let start = CHUNK * chunks.position_first(|(ours, theirs)| ours != theirs)?;
        let offset =
            self.bytes()[start..].iter().zip(&other.bytes()[start..]).position(|(x, y)| x != y)?;
        Some((start + offset) / self.element.bytes())
    }
}

/// Replaces each element of aligned `bytes`. `change` takes its index and its bits.
pub fn update(element: Element, bytes: &mut [u8], change: impl Fn(usize, u64) -> u64) {
    macro_rules! each {
        ($bits:ty) => {
            for (index, bits) in bytemuck::cast_slice_mut::<_, $bits>(bytes).iter_mut().enumerate()
            {
                *bits = change(index, u64::from(*bits)) as $bits;
            }
        };
    }
    match element.bytes() {
        1 => each!(u8),
        2 => each!(u16),
        4 => each!(u32),
        _ => each!(u64),
    }
}
