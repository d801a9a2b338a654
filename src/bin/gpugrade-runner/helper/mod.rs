//! Our own kernel, which draws inputs and takes checksums on a GPU, so that large buffers stay there.

#[cfg(test)]
mod tests;

use anyhow::{Context, Result, ensure};
use gpugrade::api::{Element, Number, Scalar};
use gpugrade::launch::{Argument, KernelCall, Launch, Step};
use gpugrade_numbers::{CHUNK_BYTES, ChecksumKey, RandomArray, SUMS_PER_CHUNK, WordShape};

use crate::backend::{self, Backend, Cache};

/// In its source.
pub const ENTRY: &str = "helper";
/// Among the kernels. It is no identifier, so no student's kernel can take its place.
pub const NAME: &str = "#helper";
const KEYS: &str = "#keys";
const SUMS: &str = "#sums";
const TRIAL: &str = "#trial";

/// The largest that every Vulkan device allows.
const GROUP: usize = 128;
/// Enough for the library's problems, since allocating waits for the driver.
const LEAST_ROOM: usize = 512;
const CELL_BYTES: usize = 16;
const CHACHA_BLOCK_BYTES: usize = 64;

/// It is compiled and tried when it is first needed. Where a driver gets it wrong, the host does its work.
#[derive(Default)]
pub struct Helper {
    works: Option<bool>,
    /// How many chunks its buffers have room for.
    room: usize,
}

pub fn source() -> String {
    let cells = CHUNK_BYTES / CELL_BYTES;
    format!(
        "#define GROUP {GROUP}\n#define CHUNK_CELLS {cells}u\n#define COLUMNS {SUMS_PER_CHUNK}u\n{}",
        include_str!("kernel.h")
    )
}

impl Helper {
    /// Writes the array's whole chunks from where a kernel sees the buffer begin, if it can draw them.
    /// Returns how many.
    pub fn draw(
        &mut self,
        backend: &mut dyn Backend,
        buffer: &str,
        array: &RandomArray,
    ) -> Result<usize> {
        let is_able = !array.keys_of_whole_chunks().is_empty() && self.works(backend);
        if is_able { self.launch_draw(backend, buffer, array) } else { Ok(0) }
    }

    /// As [`ChecksumKey::sums`] gives them for the buffer's first chunks, if it can.
    pub fn sums(
        &mut self,
        backend: &mut dyn Backend,
        buffer: &str,
        chunks: usize,
        key: ChecksumKey,
    ) -> Result<Option<Vec<u64>>> {
        self.works(backend).then(|| self.launch_sums(backend, buffer, chunks, key)).transpose()
    }

    /// Fails if the device does.
    pub fn warm_up(&mut self, backend: &mut dyn Backend) -> Result<()> {
        self.sums(backend, TRIAL, 1, ChecksumKey([0; 32]))?
            .context("the helper does not work")
            .map(drop)
    }

    fn works(&mut self, backend: &mut dyn Backend) -> bool {
        let works = self.works.unwrap_or_else(|| {
            let complain = |error: &_| {
                eprintln!("gpugrade-runner: the host has to draw the inputs: {error:#}")
            };
            self.compile_and_try(backend).inspect_err(complain).is_ok()
        });
        *self.works.insert(works)
    }

    /// Or else a miscompiled helper would fail every right kernel.
    fn compile_and_try(&mut self, backend: &mut dyn Backend) -> Result<()> {
        backend.compile_helper(&source())?;
        backend.allocate(KEYS.to_owned(), backend::TRANSFER_BYTES, 0)?;
        backend.allocate(TRIAL.to_owned(), CHUNK_BYTES, 0)?;
        let key = ChecksumKey(std::array::from_fn(|index| index as u8));
        for (element, range) in
            [(Element::Double, None), (Element::Int, Some([-7, 1000].map(Number::Whole)))]
        {
            let array = RandomArray::new(element, CHUNK_BYTES / element.bytes(), range, |_| key.0);
            self.launch_draw(backend, TRIAL, &array)?;
            let sums = self.launch_sums(backend, TRIAL, 1, key)?;
            array.stream(1, |_, chunk| {
                ensure!(sums == key.sums_of_chunk(chunk), "the device's results differ");
                Ok(())
            })?;
        }
        Ok(())
    }

    fn launch_draw(
        &mut self,
        backend: &mut dyn Backend,
        buffer: &str,
        array: &RandomArray,
    ) -> Result<usize> {
        let (Some(WordShape { count, kept, added }), keys @ [_, ..]) =
            (array.word_shape(), array.keys_of_whole_chunks())
        else {
            return Ok(0);
        };
        let (items, scalars) =
            (CHUNK_BYTES / CHACHA_BLOCK_BYTES, [0, count, kept[0], kept[1], added[0], added[1]]);
        self.run(backend, buffer, keys.as_flattened(), [items, keys.len()], scalars)?;
        Ok(keys.len())
    }

    fn launch_sums(
        &mut self,
        backend: &mut dyn Backend,
        buffer: &str,
        chunks: usize,
        key: ChecksumKey,
    ) -> Result<Vec<u64>> {
        let (offsets, grid) = (key.offsets(), [SUMS_PER_CHUNK, chunks]);
        self.run(backend, buffer, bytemuck::cast_slice(&offsets), grid, [1, 0, 0, 0, 0, 0])?;
        let mut sums = vec![0; chunks * SUMS_PER_CHUNK];
        let pieces = bytemuck::cast_slice_mut(&mut sums).chunks_mut(backend::TRANSFER_BYTES);
        for (index, piece) in pieces.enumerate() {
            backend.read(SUMS, index * backend::TRANSFER_BYTES, piece)?;
        }
        Ok(sums)
    }

    fn run(
        &mut self,
        backend: &mut dyn Backend,
        buffer: &str,
        keys: &[u8],
        [items, chunks]: [usize; 2],
        scalars: [u32; 6],
    ) -> Result<()> {
        if self.room < chunks {
            self.room = chunks.max(LEAST_ROOM);
            backend.allocate(SUMS.to_owned(), self.room * SUMS_PER_CHUNK * size_of::<u64>(), 0)?;
        }
        backend.write(KEYS, 0, keys)?;
        let buffers = [buffer, KEYS, SUMS].map(|name| Argument::Buffer(name.to_owned()));
        let scalars = scalars
            .map(|bits| Argument::Scalar(Scalar { element: Element::Uint, bits: bits.into() }));
        let call = KernelCall {
            kernel: NAME.to_owned(),
            arguments: buffers.into_iter().chain(scalars).collect(),
            launch: Launch {
                global: vec![items.try_into()?, chunks.try_into()?],
                local: vec![GROUP as u32, 1],
                shared: None,
            },
        };
        backend.launch(&[Step::Launch(call)], Cache::AsLeft, &mut || Ok(())).map(drop)
    }
}
