//! One case on the device: its buffers, its launches and its check.

use std::time::Duration;

use super::Fault;
use super::blame::Halt;
use super::compile::{Prepared, Subject};
use super::session::{Lap, Session};
use crate::launch::Launch;
use crate::messages::say;
use crate::problem::{Accuracy, Case, Instance, Mismatch, Seed, Words};
use crate::report::{Finding, FindingKind, Verdict};

/// On each side of each buffer: a few rows of the widest shape.
const GUARD_WORDS: usize = 1 << 16;
/// Reading larger inputs back would cost more than it tells: the same code ran on the small ones.
const MAX_REREAD_WORDS: usize = 1 << 20;

pub struct Trial<'a> {
    subject: &'a Subject<'a>,
    pub case: Case,
    pub launch: Launch,
    instance: Box<dyn Instance>,
}

/// What one trial showed.
pub struct Inspection {
    pub accuracy: Option<Accuracy>,
    /// Errors in the output.
    pub wrong: Vec<Finding>,
    /// Writes to where the kernel may not write.
    pub strays: Vec<Finding>,
}

impl Inspection {
    pub fn verdict(&self) -> Verdict {
        match (self.wrong.is_empty(), self.strays.is_empty()) {
            (false, _) => Verdict::WrongAnswer,
            (true, false) => Verdict::UnsafeKernel,
            (true, true) => Verdict::Passed,
        }
    }
}

fn out_of_memory(error: std::io::Error) -> Fault {
    Fault::new("the judge has no memory for a case", error)
}

impl<'a> Trial<'a> {
    pub fn draw(
        subject: &'a Subject,
        prepared: &Prepared,
        case: Case,
        run_seed: Seed,
    ) -> Result<Self, Halt> {
        let launch = subject.launch_at(prepared, &case.shape)?;
        let seed = run_seed.child(&subject.task.id).child(&case);
        let instance = subject.posed.draw(&case, seed).map_err(out_of_memory)?;
        Ok(Self { subject, case, launch, instance })
    }

    /// The shape and the launch, which every finding of this trial shows.
    pub fn setting(&self) -> String {
        say!(
            self.subject.language,
            "trial-setting",
            shape = self.case.to_string(),
            launch = self.launch.to_string()
        )
    }

    pub fn upload(&self, session: &mut Session) -> Result<(), Halt> {
        let mut allocate = |name: &str, words: usize, guard: u32| {
            session.allocate(name, words, GUARD_WORDS)?;
            session.fill(name, 0, words + 2 * GUARD_WORDS, guard)
        };
        let (inputs, output) = (self.instance.inputs(), self.instance.output());
        let mut load = || {
            allocate(output.name, output.words(), output.guard())?;
            inputs.iter().try_for_each(|input| allocate(input.name, input.words.len(), input.guard))
        };
        self.situate(load())?;
        self.situate(
            inputs.iter().try_for_each(|input| session.write(input.name, GUARD_WORDS, input.words)),
        )
    }

    /// Poisons the output, and launches the kernel once.
    pub fn run(&self, session: &mut Session, timeout: Duration) -> Result<Lap, Halt> {
        let output = self.instance.output();
        self.situate(session.fill(output.name, GUARD_WORDS, output.words(), output.initial()))?;
        self.situate(session.launch(
            &self.subject.arguments(&self.case.shape),
            &self.launch,
            timeout,
        ))
    }

    pub fn inspect(&self, session: &mut Session) -> Result<Inspection, Halt> {
        let output = self.instance.output();
        let mut words = Words::zeroed(output.words()).map_err(out_of_memory)?;
        self.situate(session.read(output.name, GUARD_WORDS, &mut words))?;
        let strays = self.situate(self.stray_writes(session))?;

        let check = self.instance.check(&words);
        let mut wrong: Vec<Finding> =
            check.mismatch.iter().map(|mismatch| self.describe(mismatch)).collect();
        wrong.extend(
            check
                .accuracy
                .filter(|accuracy| !accuracy.is_within_limits())
                .map(|accuracy| self.assertion(accuracy)),
        );
        Ok(Inspection { accuracy: check.accuracy, wrong, strays })
    }

    fn stray_writes(&self, session: &mut Session) -> Result<Vec<Finding>, Halt> {
        let language = self.subject.language;
        let (inputs, output) = (self.instance.inputs(), self.instance.output());
        let buffers = inputs.iter().map(|input| (input.name, input.words.len(), input.guard));
        let mut messages = Vec::new();
        let mut zone = vec![0; GUARD_WORDS];
        for (name, words, guard) in
            [(output.name, output.words(), output.guard())].into_iter().chain(buffers)
        {
            for start in [GUARD_WORDS + words, 0] {
                session.read(name, start, &mut zone)?;
                if let Some(offset) = zone.iter().position(|word| *word != guard) {
                    let index = (start + offset) as i64 - GUARD_WORDS as i64;
                    messages.push(say!(
                        language,
                        "stray-outside",
                        name = name,
                        index = index,
                        length = words
                    ));
                }
            }
        }
        for input in inputs.iter().filter(|input| input.words.len() <= MAX_REREAD_WORDS) {
            let mut now = vec![0; input.words.len()];
            session.read(input.name, GUARD_WORDS, &mut now)?;
            if let Some(index) = now.iter().zip(input.words).position(|(now, before)| now != before)
            {
                messages.push(say!(language, "stray-input", name = input.name, index = index));
            }
        }
        Ok(messages
            .into_iter()
            .map(|message| self.error(FindingKind::OutOfBounds, message))
            .collect())
    }

    fn describe(&self, mismatch: &Mismatch) -> Finding {
        let language = self.subject.language;
        let Mismatch { total, wrong, unwritten, first } = mismatch;
        let (kind, count) = match unwritten == wrong {
            true => (
                FindingKind::UnwrittenOutput,
                say!(language, "mismatch-unwritten", unwritten = unwritten, total = total),
            ),
            false => (
                FindingKind::Mismatch,
                say!(
                    language,
                    "mismatch-wrong",
                    wrong = wrong,
                    unwritten = unwritten,
                    total = total
                ),
            ),
        };
        let (place, expected) = (&first.place, &first.expected);
        let example = match &first.actual {
            Some(actual) => say!(
                language,
                "mismatch-first",
                place = place,
                expected = expected,
                actual = actual
            ),
            None => say!(language, "mismatch-first-unwritten", place = place, expected = expected),
        };
        self.error(kind, format!("{count} {example}"))
    }

    fn assertion(&self, accuracy: Accuracy) -> Finding {
        let [median, p99] = [accuracy.median, accuracy.p99].map(|error| format!("{error:.1e}"));
        let [median_limit, p99_limit] =
            [accuracy.limits.median, accuracy.limits.p99].map(|limit| format!("{limit:e}"));
        let language = self.subject.language;
        let message = say!(
            language,
            "accuracy",
            median = median,
            p99 = p99,
            median_limit = median_limit,
            p99_limit = p99_limit
        );
        self.error(FindingKind::Assertion, message)
    }

    fn error(&self, kind: FindingKind, message: String) -> Finding {
        self.subject.error(kind, message).with_detail(Some(self.setting()))
    }

    fn situate<T>(&self, result: Result<T, Halt>) -> Result<T, Halt> {
        result
            .map_err(|halt| halt.map_findings(|finding| self.error(finding.kind, finding.message)))
    }
}
