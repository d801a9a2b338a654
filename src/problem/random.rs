//! Seeds, and the random inputs that they give.

use std::str::FromStr;
use std::{fmt, io};

use gpugrade_numbers::{ChecksumKey, RandomArray};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use utoipa::ToSchema;

use crate::api::{Element, Number};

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

    pub fn into_checksum_key(self) -> ChecksumKey {
        ChecksumKey(self.0)
    }

    /// Its keys are the children whose labels are bare numbers, so those must serve nothing else.
    pub(super) fn array(
        self,
        element: Element,
        length: usize,
        range: Option<[Number; 2]>,
    ) -> RandomArray {
        RandomArray::new(element, length, range, |index| self.child(index).0)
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

    const CHUNK_BYTES: usize = 1 << 21;

    #[test]
    fn a_seed_repeats_its_inputs_and_no_other_does() {
        let draw = |seed: Seed| {
            seed.array(Element::Uchar, CHUNK_BYTES + 64, None).draw().unwrap().bytes().to_vec()
        };
        let seed = Seed::fresh().unwrap();
        let first = draw(seed);
        assert!(*first == *draw(seed.to_string().parse().unwrap()));
        assert!(*first != *draw(seed.child("other")));
        assert!(*first != *draw(Seed::fresh().unwrap()));
        assert_ne!(first[..64], first[CHUNK_BYTES..]);
    }
}
