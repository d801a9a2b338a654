//! A case's inputs, which the judge may put off drawing while only the device needs them.

use std::cell::{Cell, OnceCell};
use std::io;

use super::cache::Key;
use crate::grade::profile::Part;
use crate::problem::{RandomArray, Seed, Values};

pub struct Drawn {
    pub(super) key: Key,
    /// One for each input, if they are plain random numbers that a runner can draw for itself.
    arrays: Option<Vec<RandomArray>>,
    /// Where those will be drawn.
    room: Cell<Vec<Values>>,
    inputs: OnceCell<Vec<Values>>,
}

impl Drawn {
    pub(super) fn whole(key: Key, inputs: Vec<Values>) -> Self {
        Self { key, arrays: None, room: Cell::default(), inputs: inputs.into() }
    }

    /// `arrays` are those of `seed`. `room` is the memory of other inputs of the case, or empty.
    pub(super) fn put_off(
        seed: Seed,
        arrays: Vec<RandomArray>,
        mut room: Vec<Values>,
    ) -> io::Result<Self> {
        if room.is_empty() {
            room = arrays.iter().map(RandomArray::room).collect::<io::Result<_>>()?;
        }
        let key = Key { seed, generated: None };
        Ok(Self { key, arrays: Some(arrays), room: room.into(), inputs: OnceCell::new() })
    }

    pub fn seed(&self) -> Seed {
        self.key.seed
    }

    pub fn arrays(&self) -> Option<&[RandomArray]> {
        self.arrays.as_deref()
    }

    pub fn inputs(&self) -> &[Values] {
        self.inputs.get_or_init(|| {
            let (_timed, mut inputs) = (Part::DrawInputs.start(), self.room.take());
            let arrays = self.arrays.iter().flatten();
            arrays.zip(&mut inputs).for_each(|(array, values)| array.draw_into(values));
            inputs
        })
    }

    /// Some elements of the first input, without drawing the others.
    pub(super) fn pick(&self, indices: &[usize]) -> io::Result<Values> {
        match self.arrays() {
            Some([array, ..]) => array.pick(indices),
            _ => {
                let first = &self.inputs()[0];
                Values::from_fn(first.element, indices.len(), |at| first.bits(indices[at]))
            }
        }
    }

    /// Its memory, for the next inputs.
    pub fn take_room(&mut self) -> Vec<Values> {
        self.inputs.take().unwrap_or_else(|| self.room.take())
    }
}
