//! A few more launches of a kernel that has failed, to learn why. They never change its verdict.

use std::cmp::Ordering;
use std::sync::LazyLock;
use std::time::{Duration, Instant};

use regex::{Captures, Regex};

use super::test_case::{CaseResult, TestCase};
use crate::grade::buffers::Start;
use crate::grade::compile::CompiledKernel;
use crate::grade::fault::Failure;
use crate::grade::oracle::Oracle;
use crate::grade::runner::RunnerClient;
use crate::problem::{Case, ProblemSpec, Role, Values};
use crate::report::Clue;

const BUDGET: Duration = Duration::from_secs(4);
const LAUNCH_TIME: Duration = Duration::from_secs(2);
const ALIKE_SHARE: f64 = 1e-3;

/// Launches that kernels commonly expect. The coarsenings go from few work items to many, since
/// too many tend to crash a kernel.
const PLANE_LAUNCHES: &[&str] = &[
    "global = (h, w)",
    "global = (w * h)",
    "global = (w / 8, h / 8)",
    "global = (w / 4, h / 4)",
    "global = (w / 8, h)",
    "global = (w, h / 8)",
    "global = (w / 2, h / 2)",
    "global = (w / 4, h)",
    "global = (w, h / 4)",
    "global = (w, h / 4); local = (32, 8)",
    "global = (w / 2, h)",
    "global = (w, h / 2)",
    "global = (w, h)",
    "local = (32, 32)",
    "local = (8, 8)",
];
const LINE_LAUNCHES: &[&str] = &[
    "global = (n / 16)",
    "global = (n / 8)",
    "global = (n / 4)",
    "global = (n / 2)",
    "global = (n)",
];

/// In the problem's own names.
fn usual_launches(spec: &ProblemSpec) -> Vec<String> {
    static NAME: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"\b[nwh]\b").expect("a valid pattern"));
    let (launches, [first, second]) = match *spec.shapes.extents() {
        [only] => (LINE_LAUNCHES, [only; 2]),
        [first, second] => (PLANE_LAUNCHES, [first, second]),
        _ => return Vec::new(),
    };
    let rename = |found: &Captures| if &found[0] == "h" { second } else { first };
    launches.iter().map(|launch| NAME.replace_all(launch, rename).into_owned()).collect()
}

/// Roughly, since atomics may add floats up in any order.
fn are_alike(one: &Values, other: &Values) -> bool {
    let sizes =
        (0..one.length()).map(|index| one.value(index).abs()).filter(|size| size.is_finite());
    let mean = sizes.sum::<f64>() / one.length() as f64;
    let is_near = |index: usize| {
        let (x, y) = (one.value(index), other.value(index));
        one.bits(index) == other.bits(index)
            || (x.is_nan() && y.is_nan())
            || (one.element.is_float() && (x - y).abs() <= ALIKE_SHARE * (x.abs() + mean))
    };
    one.element == other.element && one.length() == other.length() && (0..one.length()).all(is_near)
}

/// `test` has failed, and is still on the device. With a cause `is_known`, the sizes are not suspected.
pub fn find_clue(
    kernel: &CompiledKernel,
    oracle: &mut Oracle,
    runner: &mut RunnerClient,
    (test, failed): (&TestCase, &CaseResult),
    is_known: bool,
) -> Result<Option<Clue>, Failure> {
    let values = failed.values();
    // A kernel that changed its input is not launched alike twice.
    if failed.strays.is_empty() {
        test.run(runner, Start::Usual, LAUNCH_TIME)?;
        if !are_alike(&test.buffers.read(runner, &failed.output)?, values) {
            return Ok(Some(Clue::Unrepeatable));
        }
        let has_poison = !values.element.is_float()
            || (0..values.length()).all(|index| values.value(index).is_nan());
        if failed.output.role == Role::Out && has_poison {
            test.run(runner, Start::Zeros, LAUNCH_TIME)?;
            if test.inspect(oracle, runner)?.is_right() {
                return Ok(Some(Clue::NeedsZeroedOutput));
            }
        }
    }
    let (shapes, case) = (&kernel.spec().shapes, test.buffers.case());
    // Swapped sizes spoil whole rows or columns.
    let is_widespread =
        failed.mismatch.as_ref().is_some_and(|mismatch| mismatch.wrong >= values.length() / 16);
    let cases = shapes.wide_square_tall(&kernel.spans);
    let Some(cases) = cases
        .filter(|_| is_widespread && !is_known && shapes.required(&kernel.spans).contains(case))
    else {
        return Ok(None);
    };
    let mut passed = [false; 3];
    for (passed, case) in passed.iter_mut().zip(cases) {
        *passed = passes(kernel, oracle, runner, case)?;
    }
    let failed_wide = case.shape.size("w") > case.shape.size("h");
    Ok(match passed {
        [false, true, false] => Some(Clue::RightOnlyIf(Ordering::Equal)),
        [true, true, false] if !failed_wide => Some(Clue::RightOnlyIf(Ordering::Greater)),
        [false, true, true] if failed_wide => Some(Clue::RightOnlyIf(Ordering::Less)),
        // Then it is not the orientation that matters.
        _ => None,
    })
}

pub fn other_launch(
    kernel: &CompiledKernel,
    oracle: &mut Oracle,
    runner: &mut RunnerClient,
    tried: &mut usize,
) -> Result<Option<String>, Failure> {
    let started = Instant::now();
    'launches: for launch in usual_launches(kernel.spec())
        .into_iter()
        .skip(*tried)
        .take_while(|_| started.elapsed() < BUDGET)
    {
        *tried += 1;
        let Some(other) = kernel.with_launch(&launch) else { continue };
        for case in other.spec().shapes.required(&other.spans) {
            if !passes(&other, oracle, runner, case)? {
                continue 'launches;
            }
        }
        return Ok(Some(launch));
    }
    Ok(None)
}

fn passes(
    kernel: &CompiledKernel,
    oracle: &mut Oracle,
    runner: &mut RunnerClient,
    case: Case,
) -> Result<bool, Failure> {
    let test = TestCase::upload(kernel, oracle, runner, case)?;
    test.run(runner, Start::Usual, LAUNCH_TIME)?;
    let result = test.inspect(oracle, runner)?;
    Ok(result.is_right() && result.strays.is_empty())
}
