//! Seeds, and the random inputs that they give.

use std::str::FromStr;
use std::{fmt, io};

use rand::rngs::ChaCha8Rng;
use rand::{Rng, SeedableRng};
use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use utoipa::ToSchema;

use super::Words;

/// Each chunk has a generator of its own, so the inputs don't depend on the number of cores.
const CHUNK_WORDS: usize = 1 << 19;

/// The secret from which a run's inputs are drawn.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(into = "String", try_from = "String")]
#[schema(value_type = String)]
pub struct Seed([u8; 32]);

impl Seed {
    pub fn fresh() -> io::Result<Self> {
        let mut bytes = [0; 32];
        getrandom::fill(&mut bytes).map_err(io::Error::other)?;
        Ok(Self(bytes))
    }

    #[cfg(any(test, feature = "fuzz"))]
    pub fn for_tests() -> Self {
        Self([7; 32])
    }

    /// An independent seed: knowing it tells nothing about this one or its other children.
    pub fn child(self, label: impl fmt::Display) -> Self {
        let hash = Sha256::new().chain_update(self.0).chain_update(label.to_string());
        Self(hash.finalize().into())
    }

    /// A number under `bound`, which must not be 0.
    pub fn below(self, bound: usize) -> usize {
        let [bits, ..]: [u64; 4] = bytemuck::cast(self.0);
        (bits % bound as u64) as usize
    }

    /// `len` random words, each passed through `shape`.
    pub(super) fn words(self, len: usize, shape: impl Fn(u32) -> u32 + Sync) -> io::Result<Words> {
        let mut words = Words::zeroed(len)?;
        words.par_chunks_mut(CHUNK_WORDS).enumerate().for_each(|(index, chunk)| {
            ChaCha8Rng::from_seed(self.child(index).0).fill_bytes(bytemuck::cast_slice_mut(chunk));
            for word in chunk {
                *word = shape(*word);
            }
        });
        Ok(words)
    }
}

impl fmt::Display for Seed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

impl FromStr for Seed {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut bytes = [0; 32];
        hex::decode_to_slice(text, &mut bytes).map_err(|_| "a seed is 64 hexadecimal digits")?;
        Ok(Self(bytes))
    }
}

impl From<Seed> for String {
    fn from(seed: Seed) -> Self {
        seed.to_string()
    }
}

impl TryFrom<String> for Seed {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_seed_repeats_its_inputs_and_no_other_does() {
        let draw = |seed: Seed| seed.words(CHUNK_WORDS + 64, |bits| bits).unwrap();
        let seed = Seed::fresh().unwrap();
        let first = draw(seed);
        assert!(*first == *draw(seed.to_string().parse().unwrap()));
        assert!(*first != *draw(seed.child("other")));
        assert!(*first != *draw(Seed::fresh().unwrap()));
        assert_ne!(first[..64], first[CHUNK_WORDS..]);
    }
}
