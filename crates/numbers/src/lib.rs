//! Number types, and large arrays of them.
//!
//! It is a crate of its own so that its loops are optimised even where the rest is not.

mod checksum;
mod element;
mod errors;
mod random;
mod values;

pub use checksum::{ChecksumKey, SUMS_PER_CHUNK};
pub use element::{Element, Number, Scalar};
pub use errors::{Rounded, median_and_p99};
pub use random::{CHUNK_BYTES, RandomArray, WordShape};
pub use values::{Values, update};
