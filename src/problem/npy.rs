//! NumPy's `.npy` files, in which an oracle or a generator gets and gives its arrays.

use std::io::{self, Read};

use npyz::{DType, Endianness, NpyHeader, Order, TypeChar};

use super::{Buffer, Element, Words};

const MAX_HEADER_BYTES: u64 = 1 << 16;
const CHUNK_ELEMENTS: usize = 1 << 16;

/// What precedes the words of an array. A scalar has no sides.
pub fn header(element: Element, sides: &[usize]) -> Vec<u8> {
    let kind = match element {
        Element::Float => "f",
        Element::Int => "i",
        Element::Uint => "u",
    };
    let shape: String = sides.iter().map(|side| format!("{side},")).collect();
    let text = format!("{{'descr': '<{kind}4', 'fortran_order': False, 'shape': ({shape})}}");
    // So that the words start at a multiple of 64 bytes.
    let width = (text.len() + 11).next_multiple_of(64) - 11;
    let length = (width as u16 + 1).to_le_bytes();
    [b"\x93NUMPY\x01\x00", &length[..], format!("{text:width$}\n").as_bytes()].concat()
}

/// Takes any type of number that NumPy's arithmetic may have led to. A whole number wraps around.
pub fn read(file: &mut impl Read, buffer: &Buffer) -> io::Result<Words> {
    let header = NpyHeader::from_reader(file.take(MAX_HEADER_BYTES))
        .map_err(|_| io::Error::other("is not a `.npy` file"))?;
    let (found, expected) = (header.shape(), &buffer.sides);
    let found: Vec<usize> = found.iter().map(|side| *side as usize).collect();
    let long =
        |sides: &[usize]| sides.iter().copied().filter(|side| *side != 1).collect::<Vec<_>>();
    if long(&found) != long(expected) && found != [buffer.words()] {
        return Err(io::Error::other(format!("has the shape {found:?}, not {expected:?}")));
    }
    let (bytes, convert) = conversion(&header.dtype(), buffer.element).ok_or_else(|| {
        let (found, expected) = (header.dtype().descr(), buffer.element.name());
        io::Error::other(format!("holds {found}, which can't be read as `{expected}`"))
    })?;

    let (mut words, mut raw) = (Words::zeroed(buffer.words())?, vec![0; bytes * CHUNK_ELEMENTS]);
    for chunk in words.chunks_mut(CHUNK_ELEMENTS) {
        let raw = &mut raw[..bytes * chunk.len()];
        file.read_exact(raw).map_err(|_| io::Error::other("ends early"))?;
        chunk.iter_mut().zip(raw.chunks_exact(bytes)).for_each(|(word, raw)| *word = convert(raw));
    }
    if header.order() == Order::Fortran { in_row_order(&words, &found) } else { Ok(words) }
}

type Convert = Box<dyn Fn(&[u8]) -> u32>;

/// The bytes of one element, and how they become a word.
fn conversion(from: &DType, to: Element) -> Option<(usize, Convert)> {
    let DType::Plain(from) = from else { return None };
    let (bytes, is_big) = (from.num_bytes()?, from.endianness() == Endianness::Big);
    let bits = move |raw: &[u8]| {
        let join = |bits: u64, byte: &u8| bits << 8 | u64::from(*byte);
        if is_big { raw.iter().fold(0, join) } else { raw.iter().rev().fold(0, join) }
    };
    let whole = move |number: i128| match to {
        Element::Float => (number as f32).to_bits(),
        _ => number as u32,
    };
    let convert: Convert = match (from.type_char(), bytes, to) {
        (TypeChar::Float, 4, Element::Float) => Box::new(move |raw| bits(raw) as u32),
        (TypeChar::Float, 8, Element::Float) => {
            Box::new(move |raw| (f64::from_bits(bits(raw)) as f32).to_bits())
        }
        (TypeChar::Uint | TypeChar::Bool, 1..=8, _) => Box::new(move |raw| whole(bits(raw).into())),
        (TypeChar::Int, 1..=8, _) => {
            let spare = 64 - 8 * bytes;
            Box::new(move |raw| whole(((bits(raw) << spare).cast_signed() >> spare).into()))
        }
        _ => return None,
    };
    Some((bytes, convert))
}

/// NumPy saves a transposed view with its first index running fastest.
fn in_row_order(words: &[u32], sides: &[usize]) -> io::Result<Words> {
    let mut rows = Words::zeroed(words.len())?;
    for (mut index, word) in words.iter().enumerate() {
        let mut place = 0;
        for side in sides {
            place = place * side + index % side;
            index /= side;
        }
        rows[place] = *word;
    }
    Ok(rows)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read_as(element: Element, change: (&str, &str), data: &[u8]) -> Result<Vec<f64>, String> {
        let start = header(Element::Uint, &[2, 3]);
        assert_eq!(start.len() % 64, 0);
        let text = String::from_utf8_lossy(&start[10..]).replace(change.0, change.1);
        let file = [&start[..10], text.as_bytes(), data].concat();
        let buffer = Buffer { element, sides: vec![2, 3], ..Buffer::scratch("x", 0, false) };
        let words = read(&mut &file[..], &buffer).map_err(|error| error.to_string())?;
        Ok(words.iter().map(|word| element.value(*word)).collect())
    }

    #[test]
    fn other_types_and_orders_are_converted() {
        let expected = Ok(vec![1.0, -2.0, 3.0, 4.0, 5.0, 6.0]);
        let longs = [(1i64 << 32) + 1, -2, 3, 4, 5, 6].map(i64::to_le_bytes).concat();
        assert_eq!(read_as(Element::Int, ("<u4", "<i8"), &longs), expected);
        let doubles = [1.0, -2.0, 3.0, 4.0, 5.0, 6.0].map(f64::to_be_bytes).concat();
        assert_eq!(read_as(Element::Float, ("<u4", ">f8"), &doubles), expected);
        assert_eq!(read_as(Element::Float, ("<u4", "|i1"), &[1, 254, 3, 4, 5, 6]), expected);
        let columns = [1, 4, -2, 5, 3, 6].map(i32::to_le_bytes).concat();
        assert_eq!(read_as(Element::Int, ("False", "True "), &columns), expected);
    }

    #[test]
    fn an_array_that_is_not_the_buffers_is_refused() {
        let refusal = |change, bytes| read_as(Element::Int, change, &vec![0; bytes]).unwrap_err();
        assert_eq!(refusal(("2,3", "3,2"), 24), "has the shape [3, 2], not [2, 3]");
        assert_eq!(refusal(("<u4", "<f4"), 24), "holds '<f4', which can't be read as `int`");
        assert_eq!(refusal(("<u4", "<u4"), 23), "ends early");
        assert_eq!(refusal(("{", "["), 24), "is not a `.npy` file");
    }
}
