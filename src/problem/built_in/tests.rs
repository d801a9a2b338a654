use super::*;
use crate::problem::Case;

/// With its output.
pub fn drawn(problem: BuiltIn, settings: Settings, case: &Case) -> (Box<dyn Instance>, Buffer) {
    let buffers = problem.spec(settings).buffers(&case.shape).unwrap();
    let inputs = case.draw(&buffers, Seed::for_tests()).unwrap();
    (problem.instance(settings, &buffers, inputs), buffers.last().unwrap().clone())
}

fn solve(problem: BuiltIn, instance: &dyn Instance, shape: &Shape, words: usize) -> Vec<u32> {
    let (inputs, [w, h, k]) = (instance.inputs(), shape.sizes(["w", "h", "k"]));
    let at = |input: usize, index: usize| f32::from_bits(inputs[input][index]);
    let element = |i: usize| match problem {
        BuiltIn::Transpose => inputs[0][i % h * w + i / h],
        BuiltIn::Matmul => {
            (0..k).map(|z| at(0, i / w * k + z) * at(1, z * w + i % w)).sum::<f32>().to_bits()
        }
        BuiltIn::Histogram => inputs[0].iter().filter(|bin| **bin as usize == i).count() as u32,
    };
    (0..words).map(element).collect()
}

#[test]
fn after_a_change_the_old_output_fails_the_spots_and_the_new_one_passes_whole() {
    let shape = Shape::new([("w", 200), ("h", 90), ("k", 8), ("n", 5000), ("bins", 50)]);
    for problem in BuiltIn::ALL {
        let (mut instance, output) = drawn(problem, Settings::default(), &shape.clone().into());
        for seed in (0..4).map(|launch| Seed::for_tests().child(launch)) {
            let old = solve(problem, &*instance, &shape, output.words());
            assert_eq!(instance.check(&output, &old).mismatch, None);
            let mut uploaded: Vec<_> =
                instance.inputs().iter().map(|input| input.to_vec()).collect();
            let (input, changed) = instance.vary(seed).unwrap();
            for index in changed.indices() {
                uploaded[input][index] = instance.inputs()[input][index];
            }
            assert!(uploaded == instance.inputs(), "{problem:?} changed more than it said");
            let spots = instance.spots(seed.child("spots"));
            let passes =
                |words: &[u32]| spots.indices().all(|at| instance.is_right_at(at, words[at]));
            let new = solve(problem, &*instance, &shape, output.words());
            assert!(!passes(&old) && passes(&new), "{problem:?}");
        }
    }
}
