//! An oracle that is the instructor's kernel. It never shares a process with a student's.

use std::borrow::Cow;
use std::cell::RefCell;
use std::time::Duration;

use super::Solver;
use crate::api::Api;
use crate::course::{KernelTask, Limits};
use crate::device::Device;
use crate::grade::blame::Halt;
use crate::grade::compile::Prepared;
use crate::grade::gate::Gate;
use crate::grade::layers::Lone;
use crate::grade::rig::{Inputs, Rig, Start};
use crate::grade::session::{Session, Setup};
use crate::grade::subject::Subject;
use crate::grade::{Fault, Grading, Station};
use crate::messages::Language;
use crate::problem::{Buffer, Case, Data, Oracle, Posed, Role, Words};
use crate::protocol::DeviceKind;
use crate::report::{FindingKind, Verdict};
use crate::text::decode_source;
use crate::toml_file::FileError;

const TIMEOUT: Duration = Duration::from_secs(120);
const HEADER_EXTENSIONS: [&str; 4] = [".h", ".hpp", ".cuh", ".glsl"];

/// A task that a problem's oracle kernels solve, and each one's path and source.
pub fn references(task: &KernelTask, posed: &Posed) -> Option<(KernelTask, Vec<(String, Lone)>)> {
    let (own, Oracle::Kernel { files, name, .. }) = (task.problem.own()?, &posed.oracle) else {
        return None;
    };
    let is_header = |file: &str| HEADER_EXTENSIONS.iter().any(|end| file.ends_with(end));
    let headers = own.files().filter(|(file, _)| is_header(file));
    let task = KernelTask {
        headers: headers.map(|(file, bytes)| (file.to_owned(), decode_source(bytes))).collect(),
        pipeline: Some(true),
        ..task.for_known_kernel(name, posed)
    };
    let source = |file: &String| {
        Some((own.path_of(file), Lone::known(Api::of_file(file)?, decode_source(own.file(file)?))))
    };
    Some((task, files.iter().filter_map(source).collect()))
}

pub struct KernelOracle<'a> {
    grading: &'a Grading<'a>,
    station: Station<'a>,
    gate: &'a Gate,
    student: &'a Subject<'a>,
    running: RefCell<Option<Running<'a>>>,
}

struct Running<'a> {
    file: String,
    subject: Subject<'a>,
    session: Session<'a>,
    prepared: Prepared,
}

impl<'a> KernelOracle<'a> {
    pub fn new(
        grading: &'a Grading,
        (station, gate): (Station<'a>, &'a Gate),
        student: &'a Subject,
    ) -> Self {
        Self { grading, station, gate, student, running: RefCell::new(None) }
    }

    fn start(&self) -> Result<Running<'a>, Fault> {
        let Subject { task, kernel, posed, .. } = self.student;
        let (kernel, mut sources) =
            references(kernel, posed).ok_or_else(|| Fault::new("the oracle", "it is no kernel"))?;
        sources.sort_by_key(|(_, lone)| lone.api != self.station.device.api);
        let found = self.devices().find_map(|device| {
            sources.iter().find_map(|(file, lone)| Some((file, lone, device.through(lone.api)?)))
        });
        let (file, lone, device) = found.ok_or_else(|| {
            let name = self.station.device.name();
            posed.error_of_oracle(format!(
                "neither {name} nor a CPU device has the API of the oracle's kernel"
            ))
        })?;
        let start = || {
            let subject =
                Subject::new(task, Cow::Owned(kernel), (lone, &lone.path), Language::English)?;
            let (station, setup) =
                (Station { device, ..self.station }, Setup::plain(Limits::default()));
            let mut session =
                Session::start(self.grading, station, self.gate, &subject.sources, setup)?;
            let prepared = subject.prepare(&mut session, &device.facts)?;
            Ok(Running { file: file.clone(), subject, session, prepared })
        };
        start().map_err(|halt| self.blame(halt, file, None))
    }

    /// The student's, and then the CPU. Another GPU may be timing another job.
    fn devices(&self) -> impl Iterator<Item = &'a Device> {
        let (all, ours) = (&self.station.host.seen.devices, self.station.device);
        let is_ours = move |device: &&Device| {
            device.through(ours.api).is_some_and(|seen| seen.facts.id == ours.facts.id)
        };
        all.iter()
            .filter(is_ours)
            .chain(all.iter().filter(|device| device.kind() == DeviceKind::Cpu))
    }

    fn blame(&self, halt: Halt, file: &str, case: Option<&Case>) -> Fault {
        let line = match &halt {
            Halt::Fault(fault) => return fault.clone(),
            Halt::Failed(_, findings) => findings.first().and_then(|finding| finding.line),
        };
        let (shape, why) =
            (case.map(|case| format!(" for {case}")).unwrap_or_default(), halt.into_reason());
        match line {
            Some(line) => {
                FileError { file: file.to_owned(), line: Some(line as usize), message: why }
            }
            None => self.student.posed.error_of_oracle(format!("`{file}` failed{shape}. {why}")),
        }
        .into()
    }
}

impl Solver for KernelOracle<'_> {
    fn solve(&self, rig: &Rig, inputs: &Inputs) -> Result<Vec<Words>, Fault> {
        let mut running = self.running.take().map_or_else(|| self.start(), Ok)?;
        let outputs = running.solve(&rig.case, inputs);
        let outputs = outputs.map_err(|halt| self.blame(halt, &running.file, Some(&rig.case)))?;
        self.running.replace(Some(running));
        Ok(outputs)
    }
}

impl Running<'_> {
    fn solve(&mut self, case: &Case, inputs: &Inputs) -> Result<Vec<Words>, Halt> {
        let session = &mut self.session;
        let rig = Rig::plan(&self.subject, session, &self.prepared, case.clone())?;
        let broken =
            |message| Halt::failed(Verdict::WrongAnswer, rig.error(FindingKind::Mismatch, message));
        rig.upload(session, inputs)?;
        let mut run = |start| {
            rig.run(session, inputs, start, TIMEOUT)?;
            let strays = rig.stray_writes(session, inputs)?;
            match strays.is_empty() {
                true => rig
                    .outputs()
                    .map(|output| rig.read(session, output))
                    .collect::<Result<Vec<_>, _>>(),
                false => Err(Halt::Failed(Verdict::UnsafeKernel, strays)),
            }
        };
        let outputs = run(Start::Usual)?;
        for (at, (output, words)) in rig.outputs().zip(&outputs).enumerate() {
            let is_poison = |index: &usize| output.is_unwritten(words[*index]);
            if output.role == Role::Out && (0..words.len()).any(|index| is_poison(&index)) {
                // Among millions of whole numbers, a right one may well equal the poison.
                let again = run(Start::Zeros)?;
                if let Some(index) = (0..words.len())
                    .filter(is_poison)
                    .find(|index| again[at][*index] != words[*index])
                {
                    return Err(broken(format!("It never wrote `{}`.", output.place(index))));
                }
            }
        }
        let before = || rig.inputs().zip(inputs);
        let is_untouched = |(output, words): (&Buffer, &Words)| match output.role {
            Role::Zeroed => words.iter().all(|word| *word == 0),
            _ => before().any(|(input, before)| input.name == output.name && **before == **words),
        };
        if is_typical(case, inputs) && rig.outputs().zip(&outputs).all(is_untouched) {
            return Err(broken("It changed no output.".to_owned()));
        }
        Ok(outputs)
    }
}

/// On a tiny or a special input, there may be nothing to change.
fn is_typical(case: &Case, inputs: &Inputs) -> bool {
    case.data == Data::Uniform && inputs.iter().any(|words| words.len() >= 1024)
}
