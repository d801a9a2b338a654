//! Keyed checksums, by which two sides find that they hold the same bytes without sending them.
//!
//! Each sum is NH, the hash of UMAC. Bytes that differ, and were chosen without the key, have the
//! same sums with a chance of 2⁻³² at most.

use chacha20::ChaCha8Rng;
use chacha20::rand_core::{Rng, SeedableRng};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};

use crate::CHUNK_BYTES;

/// A chunk is a table whose cells are four words each, and every column has a sum.
pub const SUMS_PER_CHUNK: usize = 256;
const ROWS: usize = CHUNK_BYTES / SUMS_PER_CHUNK / size_of::<[u32; 4]>();

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct ChecksumKey(pub [u8; 32]);

impl ChecksumKey {
    /// What is added to the cells of each row.
    pub fn offsets(self) -> Vec<[u32; 4]> {
        let mut offsets = vec![[0; 4]; ROWS];
        ChaCha8Rng::from_seed(self.0).fill_bytes(bytemuck::cast_slice_mut(&mut offsets));
        offsets
    }

    /// Of the whole chunks of aligned `bytes`.
    pub fn sums(self, bytes: &[u8]) -> Vec<u64> {
        let chunks = bytes.par_chunks_exact(CHUNK_BYTES);
        chunks.map(|chunk| self.sums_of_chunk(chunk)).collect::<Vec<_>>().into_flattened()
    }

    pub fn sums_of_chunk(self, chunk: &[u8]) -> [u64; SUMS_PER_CHUNK] {
        let (cells, mut sums): (&[[u32; 4]], _) =
            (bytemuck::cast_slice(chunk), [0u64; SUMS_PER_CHUNK]);
        for (row, offset) in cells.chunks(SUMS_PER_CHUNK).zip(self.offsets()) {
            for (sum, cell) in sums.iter_mut().zip(row) {
                let word = |at: usize| u64::from(cell[at].wrapping_add(offset[at]));
                *sum = sum.wrapping_add(word(0) * word(1)).wrapping_add(word(2) * word(3));
            }
        }
        sums
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_bit_or_one_swap_changes_the_sums() {
        let (key, mut words) = (ChecksumKey([3; 32]), vec![0u32; CHUNK_BYTES / 2]);
        let mut seen = vec![key.sums(bytemuck::cast_slice(&words))];
        // The same bit in other words of a cell, in another column, row and chunk.
        for index in [0, 1, 2, 3, 4, 4 * SUMS_PER_CHUNK, CHUNK_BYTES / 4, words.len() - 1] {
            words[index] = 1 << 31;
            let sums = key.sums(bytemuck::cast_slice(&words));
            assert!(!seen.contains(&sums), "{index}");
            seen.push(sums);
            words[index] = 0;
        }
    }
}
