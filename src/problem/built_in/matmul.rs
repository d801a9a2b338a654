//! The matrix product: its oracle in f64, and its error bound.

use std::io;

use bytemuck::Pod;
use rayon::prelude::*;

use super::Precision;
use crate::api::Element;
use crate::problem::{Bound, Expected, Instance, Values};

/// The signature of `matrixmultiply`'s routines.
#[rustfmt::skip]
type Gemm<T> = unsafe fn(
    usize, usize, usize, T, *const T, isize, isize, *const T, isize, isize, T, *mut T, isize, isize,
);

/// Sets `c` to the product of `a` (h×k) and `b` (k×w), after `convert` has been applied to both.
fn multiply<T: Pod + Send + Sync + From<u8>>(
    instance: Instance,
    c: &mut Values,
    convert: impl Fn(f32) -> T + Sync,
    gemm: Gemm<T>,
) -> io::Result<()> {
    let [w, h, k] = instance.case.shape.sizes(["w", "h", "k"]);
    let [a, b] = [0, 1].map(|input| instance.values[input].map(c.element, &convert));
    let (a, b) = (a?, b?);
    let (a, b, c) = (a.slice::<T>(), b.slice::<T>(), c.slice_mut::<T>());
    assert!(
        a.len() == h * k && b.len() == k * w && c.len() == h * w,
        "the description gives these sides"
    );
    let band = h.div_ceil(rayon::current_num_threads());
    c.par_chunks_mut(band * w).zip(a.par_chunks(band * k)).for_each(|(c, a)| {
        let (rows, one, zero) = (a.len() / k, T::from(1), T::from(0));
        let (a, b, c) = (a.as_ptr(), b.as_ptr(), c.as_mut_ptr());
        // SAFETY: `a` is rows×k, `b` is k×w and `c` is rows×w, all dense and row-major.
        unsafe { gemm(rows, k, w, one, a, k as isize, 1, b, w as isize, 1, zero, c, w as isize, 1) }
    });
    Ok(())
}

pub fn product(instance: Instance, precision: Precision) -> io::Result<Expected> {
    let [w, h] = instance.case.shape.sizes(["w", "h"]);
    expected(instance, precision, w * h, |exact, magnitudes| {
        multiply(instance, exact, f64::from, matrixmultiply::dgemm)?;
        multiply(instance, magnitudes, f32::abs, matrixmultiply::sgemm)
    })
}

pub fn product_at(
    instance: Instance,
    precision: Precision,
    indices: &[usize],
) -> io::Result<Expected> {
    let ([w, k], [a, b]) = (
        instance.case.shape.sizes(["w", "k"]),
        [0, 1].map(|input| instance.values[input].slice::<f32>()),
    );
    expected(instance, precision, indices.len(), |exact, magnitudes| {
        let (exact, magnitudes) = (exact.slice_mut::<f64>(), magnitudes.slice_mut::<f32>());
        exact.par_iter_mut().zip(magnitudes).zip(indices).for_each(
            |((exact, magnitude), index)| {
                let (row, column, mut sizes) = (index / w * k, index % w, 0.0);
                for at in 0..k {
                    let term = f64::from(a[row + at]) * f64::from(b[at * w + column]);
                    (*exact, sizes) = (*exact + term, sizes + term.abs());
                }
                *magnitude = sizes as f32;
            },
        );
        Ok(())
    })
}

/// `fill` sets each element's sum, and its Σ|a||b|.
fn expected(
    instance: Instance,
    precision: Precision,
    length: usize,
    fill: impl FnOnce(&mut Values, &mut Values) -> io::Result<()>,
) -> io::Result<Expected> {
    let (mut values, mut magnitudes) =
        (Values::zeroed(Element::Double, length)?, Values::zeroed(Element::Float, length)?);
    fill(&mut values, &mut magnitudes)?;
    let scaled =
        Some((rounding_share(instance.case.shape.size("k").into(), precision), magnitudes));
    Ok(Expected { values, bound: Some(Bound { scaled, ..Bound::default() }) })
}

/// The share of Σ|a||b| that rounding can explain.
///
/// The worst case, k roundings, would let half precision through at large k. Roundings of random
/// data add up as √k, and in any order of summation 4√k is over 20 deviations. Inputs cut to ten
/// bits are each off by 2⁻¹⁰ at most, and those errors cancel as √k too.
fn rounding_share(k: f64, precision: Precision) -> f64 {
    let of_inputs = match precision {
        Precision::Single => 0.0,
        Precision::Half => (10.0 / k.sqrt()).min(2.0) / 1024.0,
    };
    of_inputs + (k + 1.0).min(4.0 * k.sqrt()) * f64::from(f32::EPSILON) / 2.0
}
