//! One case with its secret inputs, and the checks of what a kernel makes of them.

use std::sync::Arc;
use std::time::Duration;

use crate::grade::buffers::{DeviceBuffers, Start};
use crate::grade::compile::CompiledKernel;
use crate::grade::fault::{Failure, Fault};
use crate::grade::oracle::{Answer, Drawn, Oracle, SpotCheck};
use crate::grade::profile::Part;
use crate::grade::runner::{LaunchTime, RunnerClient};
use crate::problem::{
    Accuracy, Buffer, Case, Comparison, Instance, Mismatch, Role, Seed, Spots, Values,
};
use crate::report::Finding;

pub struct TestCase {
    pub buffers: DeviceBuffers,
    pub seed: Seed,
    drawn: Drawn,
    /// Those that the oracle is too slow to be asked about between launches.
    spot_checks: Vec<SpotCheck>,
}

/// What one launch left on the device.
pub struct CaseResult {
    /// The first that is wrong, or else the last.
    pub output: Buffer,
    /// Its place among the outputs.
    index: usize,
    /// `None` if they are the expected ones.
    values: Option<Values>,
    answer: Arc<Answer>,
    pub mismatch: Option<Mismatch>,
    pub accuracy: Option<Accuracy>,
    /// Writes to where the kernel may not write.
    pub strays: Vec<Finding>,
}

impl CaseResult {
    pub fn is_right(&self) -> bool {
        self.mismatch.is_none() && self.accuracy.is_none_or(|accuracy| accuracy.is_within_limits())
    }

    pub fn values(&self) -> &Values {
        self.values.as_ref().unwrap_or(self.comparison().expected)
    }

    pub fn comparison(&self) -> Comparison<'_> {
        self.answer.comparison(self.index, &self.output)
    }
}

impl TestCase {
    /// Draws the inputs, and puts them on the device.
    pub fn upload(
        kernel: &CompiledKernel,
        oracle: &Oracle,
        runner: &mut RunnerClient,
        case: Case,
    ) -> Result<Self, Failure> {
        let buffers = DeviceBuffers::plan(kernel, runner, case)?;
        let seed = oracle.seed_of(buffers.case());
        let empty = buffers.instance(&[]);
        // A CPU would only draw them twice.
        let drawn = match runner.device().is_cpu() {
            true => oracle.draw(empty, seed)?,
            false => oracle.draw_later(empty, seed, Vec::new())?,
        };
        buffers.allocate(runner)?;
        let test = Self { buffers, seed, drawn, spot_checks: Vec::new() };
        test.place(runner, Role::In).map(|()| test)
    }

    pub fn instance(&self) -> Instance<'_> {
        self.buffers.instance(self.drawn.inputs())
    }

    /// What its present inputs were drawn from.
    pub fn inputs_seed(&self) -> Seed {
        self.drawn.seed()
    }

    /// Gives it wholly new inputs, here and on the device, so that nothing of an earlier launch helps.
    pub fn redraw(
        &mut self,
        oracle: &Oracle,
        runner: &mut RunnerClient,
        seed: Seed,
    ) -> Result<(), Failure> {
        let room = self.drawn.take_room();
        self.drawn = oracle.draw_later(self.buffers.instance(&[]), seed, room)?;
        self.place(runner, Role::In)
    }

    /// Puts the inputs with that `role` on the device. Drawing them there is quicker than sending them.
    fn place(&self, runner: &mut RunnerClient, role: Role) -> Result<(), Failure> {
        match self.drawn.arrays() {
            Some(arrays) => self.buffers.draw_all(runner, arrays, role),
            None => self.buffers.write_all(runner, self.drawn.inputs(), role),
        }
    }

    pub fn run(
        &self,
        runner: &mut RunnerClient,
        start: Start,
        timeout: Duration,
    ) -> Result<LaunchTime, Failure> {
        self.place(runner, Role::InPlace)?;
        self.buffers.run(runner, &[], start, timeout)
    }

    /// Looks at places that `seed` chooses. What the oracle can't tell at once is left to
    /// [`Self::check_earlier_launches`].
    pub fn passes_spot_check(
        &mut self,
        oracle: &Oracle,
        runner: &mut RunnerClient,
        seed: Seed,
        launch: usize,
    ) -> Result<bool, Failure> {
        let mut seen = Vec::new();
        for output in self.buffers.outputs() {
            let spots = Spots::scattered(seed.child(output.name), output.length());
            let values = self.buffers.gather(runner, output, &spots)?;
            seen.push(
                spots.indices().enumerate().map(|(at, index)| (index, values.bits(at))).collect(),
            );
        }
        let spot_check = SpotCheck::new(launch, &self.drawn, seen);
        let is_right =
            oracle.confirms_at_once(self.buffers.instance(&[]), &self.drawn, &spot_check)?;
        self.spot_checks.extend(is_right.is_none().then_some(spot_check));
        Ok(is_right.unwrap_or(true))
    }

    /// Checks up to `count` of the launches before the last, and returns one that was wrong.
    pub fn check_earlier_launches(
        &mut self,
        oracle: &mut Oracle,
        count: usize,
    ) -> Result<Option<usize>, Fault> {
        let mut spot_checks = std::mem::take(&mut self.spot_checks);
        spot_checks.pop();
        spot_checks.sort_by_cached_key(|spot_check| {
            self.seed.child("audit order").child(spot_check.launch).below(usize::MAX)
        });
        for spot_check in spot_checks.iter().take(count) {
            if !oracle.confirms(&self.buffers, spot_check)? {
                return Ok(Some(spot_check.launch));
            }
        }
        Ok(None)
    }

    pub fn inspect(
        &self,
        oracle: &mut Oracle,
        runner: &mut RunnerClient,
    ) -> Result<CaseResult, Failure> {
        let (instance, mut last) = (self.instance(), None);
        // The oracle first, since it need not wait for the device.
        let answer = oracle.answer(self.buffers.instance(&[]), &self.drawn)?;
        let strays = self.buffers.stray_writes(runner, instance.values)?;
        for (index, output) in self.buffers.outputs().enumerate() {
            let expected = answer.comparison(index, output).expected;
            let (values, mut mismatch) =
                (self.buffers.read_unless(runner, output, expected)?, None);
            if let Some(values) = &values {
                mismatch =
                    oracle.mismatch(instance, &answer, index, values)?.map(|found| Mismatch {
                        is_untouched: found.is_untouched || instance.is_unchanged(output, values),
                        ..found
                    });
            }
            if last.insert((index, output.clone(), values, mismatch)).3.is_some() {
                break;
            }
        }
        let (index, output, values, mismatch) =
            last.ok_or_else(|| Fault::new("the problem", "it has no output"))?;
        let accuracy = oracle.spec.accuracy.and_then(|limits| {
            let (_timed, comparison) = (Part::Compare.start(), answer.comparison(index, &output));
            comparison.accuracy(values.as_ref().unwrap_or(comparison.expected), limits)
        });
        Ok(CaseResult { output, index, values, answer, mismatch, accuracy, strays })
    }
}
