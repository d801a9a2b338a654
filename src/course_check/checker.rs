//! Checks one task, and tells what it finds.

use std::path::Path;

use super::candidate::{CandidateResult, Candidates, as_attempted};
use super::mutation::{HARMLESS, Mutant, Mutation, mutants};
use crate::api::Api;
use crate::course::{Assignment, KernelTask, RepoPath, SampleFolders, Severity, Task, TaskKind};
use crate::grade::{
    DevicePool, DeviceRequirement, Entry, Fault, Folder, Grading, Layers, SingleFile, Tree,
    WorkerKind, cores, grade_here, parallel_map, scale_of,
};
use crate::messages::Language;
use crate::problem::{Scale, Seed};
use crate::report::{TaskReport, Verdict, verdict_name};
use crate::text::decode_source;

const MAX_THREADS: usize = 4;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Level {
    Fine,
    Warning,
    /// Wrong work could pass, or right work could fail.
    Unsound,
}

pub struct Checker<'a> {
    pub assignment: &'a Assignment,
    pub folders: &'a SampleFolders,
    pub pool: &'a DevicePool,
    pub seed: Seed,
    pub tell: &'a (dyn Fn(Level, String) + Sync),
}

impl Checker<'_> {
    /// Each of its sources that has a solution is checked on its own. A fault ends only this task's check.
    pub fn check(&self, task: &Task) -> Result<(), Fault> {
        let TaskKind::Kernel(kernel) = &task.kind else { return self.check_variant(task, None) };
        let mut solved = Vec::new();
        for path in &kernel.sources {
            solved.extend(has(&self.folders.solutions, path)?.then_some(path));
        }
        if solved.is_empty() {
            let expected = self.folders.solutions.join(kernel.sources[0].as_str());
            (self.tell)(
                Level::Unsound,
                format!("there is no solution, such as {}", expected.display()),
            );
        }
        solved.into_iter().try_for_each(|path| {
            let kernel = KernelTask { sources: vec![path.clone()], ..(**kernel).clone() };
            self.check_variant(&with_kernel(task, kernel.clone()), Some((&kernel, path)))
        })
    }

    fn check_variant(
        &self,
        task: &Task,
        kernel: Option<(&KernelTask, &RepoPath)>,
    ) -> Result<(), Fault> {
        let SampleFolders { template, solutions, wrong, .. } = self.folders;
        let [under, solved, mistaken] =
            [template, solutions, wrong].map(|folder| Folder(folder.clone()));
        let named = |folder: &Path| {
            kernel
                .map_or(folder.to_owned(), |(_, path)| folder.join(path.as_str()))
                .display()
                .to_string()
        };
        let solved = Layers { over: &solved, under: &under };

        let report = self
            .with(task, &solved, Some(&under), |grading| grade_here(grading, self.pool))?
            .tasks
            .swap_remove(0);
        if let Some(fault) = &report.fault {
            return Err(Fault::new(&task.id, fault));
        }
        if !self.tell_of_solution(&named(solutions), &report) {
            return Ok(());
        }
        let candidates = Candidates::new(self.pool);
        if kernel.is_some_and(|(kernel, _)| kernel.problem.own().is_some())
            && self
                .with(&as_attempted(task), &solved, None, |grading| candidates.dry_run(grading))?
        {
            let why = "an output of zeros would pass. Narrow the `tolerance`, or fix the oracle";
            (self.tell)(Level::Unsound, why.to_owned());
        }
        let mistaken = Layers { over: &mistaken, under: &solved };
        let mut others: Vec<(&Path, &dyn Tree)> = vec![(template, &under)];
        if kernel.map_or(Ok(wrong.is_dir()), |(_, path)| has(wrong, path))? {
            others.push((wrong, &mistaken));
        }
        let results = parallel_map(&others, others.len(), |(_, tree)| {
            self.with(&as_attempted(task), *tree, None, |grading| candidates.grade(grading))
        });
        for ((folder, _), result) in others.iter().zip(results) {
            match result? {
                CandidateResult::Caught(Verdict::CompileError) if folder == wrong => (self.tell)(
                    Level::Warning,
                    format!("{} does not compile, so it tests nothing", named(folder)),
                ),
                CandidateResult::Caught(verdict) => (self.tell)(
                    Level::Fine,
                    format!("{} fails: {}", named(folder), name_of(verdict)),
                ),
                CandidateResult::Passed { .. } => {
                    (self.tell)(Level::Unsound, format!("{} passes, and must not", named(folder)))
                }
            }
        }
        let Some((kernel, path)) = kernel else { return Ok(()) };
        self.warn_of_device(task, kernel, path);
        self.try_mutants(&candidates, (task, kernel), (&solved, path), &named(solutions))
    }

    /// Whether it passed.
    fn tell_of_solution(&self, name: &str, report: &TaskReport) -> bool {
        let first = report.findings_of(Severity::Error).next();
        let why = first.map(|finding| match finding.line {
            Some(line) => format!("line {line}: {}", finding.message),
            None => finding.message.clone(),
        });
        let why = why.unwrap_or_default();
        match report.verdict {
            Verdict::Passed => (self.tell)(Level::Fine, format!("{name} passes")),
            Verdict::Unjudged if report.device.is_none() => (self.tell)(
                Level::Warning,
                format!("{name} can't be checked on this machine. Students would read: {why}"),
            ),
            verdict => (self.tell)(
                Level::Unsound,
                format!("{name} must pass, but is `{}`: {why}", name_of(verdict)),
            ),
        }
        report.verdict == Verdict::Passed
    }

    fn warn_of_device(&self, task: &Task, kernel: &KernelTask, path: &RepoPath) {
        let need = DeviceRequirement::of(task, path.api(), self.assignment);
        let Some(device) = self.pool.best_for(&WorkerKind::Device(need)).first().copied() else {
            return;
        };
        let is_small = path
            .api()
            .and_then(|api| device.through(api))
            .is_some_and(|seen| scale_of(seen) == Scale::Reduced);
        if is_small {
            (self.tell)(
                Level::Warning,
                format!(
                    "{} is no large GPU, so the full-size (`timed`) shapes went unchecked",
                    device.name()
                ),
            );
        }
        if kernel.speed.as_ref().is_some_and(|speed| !device.is_of_class(&speed.device)) {
            (self.tell)(Level::Warning, format!("speed earns no points on {}", device.name()));
        }
    }

    fn try_mutants(
        &self,
        candidates: &Candidates,
        (task, kernel): (&Task, &KernelTask),
        (solved, path): (&dyn Tree, &RepoPath),
        name: &str,
    ) -> Result<(), Fault> {
        let api = path.api().unwrap_or(Api::OpenCl);
        let all = mutants(&decode_source(&solved.content(path)?), api, kernel, &kernel.spec()?);
        let results =
            parallel_map(&all, cores().min(MAX_THREADS), |Mutant { source, args, .. }| {
                let task = as_attempted(&with_kernel(
                    task,
                    KernelTask { args: args.clone(), ..kernel.clone() },
                ));
                let over = &SingleFile { api, path: path.clone(), source: source.clone() };
                self.with(&task, &Layers { over, under: solved }, None, |grading| {
                    candidates.grade(grading)
                })
            });
        let (mut caught, mut tried) = (0, 0);
        for (Mutant { mutation, line, what, .. }, result) in all.iter().zip(results) {
            let (level, why) = match result? {
                // Then the mutation is not the one that was meant.
                CandidateResult::Caught(Verdict::CompileError)
                    if *mutation != Mutation::SizesSwapped =>
                {
                    continue;
                }
                CandidateResult::Caught(_) => {
                    (caught, tried) = (caught + 1, tried + 1);
                    continue;
                }
                CandidateResult::Passed { is_ragged_wrong: true, .. }
                    if *mutation == Mutation::Bound =>
                {
                    (
                        Level::Warning,
                        "It fails only on ragged shapes, which this assignment doesn't require."
                            .to_owned(),
                    )
                }
                CandidateResult::Passed { was_sanitized: false, .. } => {
                    (Level::Unsound, "The simulator did not finish.".to_owned())
                }
                CandidateResult::Passed { .. } => (
                    Level::Unsound,
                    format!("If the kernel is right even so, write `// {HARMLESS}` on that line."),
                ),
            };
            tried += 1;
            (self.tell)(level, format!("{name}:{line}: survives with {what}. {why}"));
        }
        let level = if tried == 0 { Level::Warning } else { Level::Fine };
        (self.tell)(level, format!("{caught} of {tried} mutations are caught"));
        Ok(())
    }

    /// Grades `task` alone, and in English.
    fn with<T>(
        &self,
        task: &Task,
        source: &dyn Tree,
        base: Option<&dyn Tree>,
        work: impl FnOnce(&Grading) -> T,
    ) -> T {
        let assignment = &Assignment {
            tasks: vec![task.clone()],
            language: Language::English,
            ..self.assignment.clone()
        };
        work(&Grading { base, ..Grading::new(assignment, source, self.seed) })
    }
}

fn has(folder: &Path, path: &RepoPath) -> Result<bool, Fault> {
    Ok(Folder(folder.to_owned()).read(path)? != Entry::Absent)
}

fn with_kernel(task: &Task, kernel: KernelTask) -> Task {
    Task { kind: TaskKind::Kernel(Box::new(kernel)), ..task.clone() }
}

fn name_of(verdict: Verdict) -> String {
    verdict_name(verdict, Language::English)
}
