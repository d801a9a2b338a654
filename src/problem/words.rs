//! Memory for large inputs and outputs.

use std::io;
use std::ops::{Deref, DerefMut};

use memmap2::{Advice, MmapMut};

/// A buffer of 32-bit words in a mapping of its own, which goes back to the system when dropped.
pub struct Words(MmapMut);

impl Words {
    pub fn zeroed(len: usize) -> io::Result<Self> {
        let mapping = MmapMut::map_anon(len * size_of::<u32>())?;
        // Only hints. Without huge pages, page faults take longer than filling the buffer, and
        // each fork for a sandbox would bring those faults back.
        let _ = mapping.advise(Advice::HugePage);
        let _ = mapping.advise(Advice::DontFork);
        Ok(Self(mapping))
    }

    pub fn floats(&self) -> &[f32] {
        bytemuck::cast_slice(self)
    }
}

impl Deref for Words {
    type Target = [u32];

    fn deref(&self) -> &[u32] {
        bytemuck::cast_slice(&self.0)
    }
}

impl DerefMut for Words {
    fn deref_mut(&mut self) -> &mut [u32] {
        bytemuck::cast_slice_mut(&mut self.0)
    }
}
