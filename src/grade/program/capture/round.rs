//! One instance of the problem, as one algorithm solves it: its secret inputs, and the downloads that
//! are held against its answer.

use std::collections::BTreeSet;
use std::rc::Rc;
use std::sync::Arc;

use super::uploads::{Content, Data, Uploads};
use crate::api::Element;
use crate::grade::fault::{Fault, out_of_memory};
use crate::grade::host::Traffic;
use crate::grade::oracle::{Answer, Drawn, Oracle};
use crate::grade::runner::LaunchTime;
use crate::grade::verify::output_findings;
use crate::launch::Launch;
use crate::problem::{Buffer, Case, Instance, Seed, Values};
use crate::report::{Finding, HostFinding};

/// Or else a program could find a small output by trying values.
const MAX_WRONG_DOWNLOADS: usize = 256;
const MAX_SIZES: usize = 8;

/// One of the instances that the course lists.
pub struct Layout {
    pub case: Case,
    pub buffers: Vec<Buffer>,
}

pub struct Secret {
    pub layout: Rc<Layout>,
    pub drawn: Drawn,
    /// Of each input.
    pub fingerprints: Vec<u64>,
    answer: Arc<Answer>,
}

pub struct Round {
    pub section: usize,
    pub instance: usize,
    pub counts: bool,
    pub secret: Rc<Secret>,
    /// For each input, the program's own data.
    pub own: Vec<Option<Content>>,
    /// The oracle's outputs for those, once it has been asked. It may have refused them.
    pub own_answer: Option<Option<Vec<Arc<Values>>>>,
    pub outputs: Vec<Output>,
    pub traffic: Traffic,
    /// The sizes of the downloads since the last launch that are no input and no output.
    pub other_downloads: BTreeSet<usize>,
    wrong_downloads: usize,
    /// An input that was taken to be new, though the old one is still on the device.
    doubtful_input: Option<&'static str>,
    /// Set at its first answer.
    pub first_answer: Option<RoundOutcome>,
}

#[derive(Default)]
pub struct Output {
    /// Where a right one was last downloaded from, with its fingerprint and its bytes.
    pub right: Option<(u64, u64, Arc<Values>)>,
    /// The last download of its size that was wrong, unless a right one has followed.
    wrong: Option<Arc<Values>>,
}

#[derive(Clone)]
pub enum RoundOutcome {
    /// With the first launch, and how many solve it once.
    Right {
        times: Vec<LaunchTime>,
        launch: Launch,
        launches: usize,
    },
    Failed(Vec<Finding>),
    /// What was seen doesn't decide it.
    Unsure(Box<Finding>),
}

pub struct RoundEnd {
    pub section: usize,
    pub instance: usize,
    pub case: Case,
    pub outcome: RoundOutcome,
}

impl Layout {
    pub fn with<'a>(&'a self, values: &'a [Values]) -> Instance<'a> {
        Instance { case: &self.case, buffers: &self.buffers, values }
    }

    pub fn inputs(&self) -> Vec<&Buffer> {
        self.buffers.iter().filter(|buffer| buffer.role.is_input()).collect()
    }

    pub fn outputs(&self) -> impl Iterator<Item = &Buffer> {
        self.with(&[]).outputs()
    }
}

/// The first of `bytes`, as a buffer's elements.
fn typed(buffer: &Buffer, bytes: &[u8]) -> Result<Values, Fault> {
    let mut values = Values::zeroed(buffer.element, buffer.length()).map_err(out_of_memory)?;
    values.bytes_mut().copy_from_slice(&bytes[..buffer.bytes()]);
    Ok(values)
}

/// An oracle may answer in a wider type.
fn narrowed(output: &Buffer, values: Values) -> Result<Arc<Values>, Fault> {
    let converted = |index| output.element.bits(values.element.number(values.bits(index)));
    match values.element == output.element {
        true => Ok(Arc::new(values)),
        false => Values::from_fn(output.element, values.length(), converted)
            .map(Arc::new)
            .map_err(out_of_memory),
    }
}

impl Content {
    pub fn values(&self) -> Result<Arc<Values>, Fault> {
        match &self.data {
            Data::Varied(values) => Ok(values.clone()),
            Data::Uniform(word) => {
                let (word, length) = (word.to_le_bytes(), self.bytes);
                Values::from_fn(Element::Uchar, length, |at| word[at % 4].into())
                    .map(Arc::new)
                    .map_err(out_of_memory)
            }
        }
    }
}

impl Secret {
    pub fn draw(oracle: &mut Oracle, layout: &Rc<Layout>, seed: Seed) -> Result<Self, Fault> {
        let drawn = oracle.draw(layout.with(&[]), seed)?;
        let answer = oracle.answer(layout.with(&[]), &drawn)?;
        let fingerprints = drawn.inputs().iter().map(Values::fingerprint).collect();
        Ok(Self { layout: layout.clone(), drawn, fingerprints, answer })
    }

    /// What is wrong with `data` as the output with that `index`. It has at least that many bytes.
    pub fn findings(
        &self,
        oracle: &mut Oracle,
        index: usize,
        data: &mut Values,
    ) -> Result<Vec<Finding>, Fault> {
        let Some(output) = self.layout.outputs().nth(index) else { return Ok(Vec::new()) };
        let start = (data.bytes().len() > output.bytes())
            .then(|| typed(output, data.bytes()))
            .transpose()?;
        data.element = if start.is_none() { output.element } else { data.element };
        output_findings(
            oracle,
            self.layout.with(self.drawn.inputs()),
            &self.answer,
            index,
            start.as_ref().unwrap_or(data),
        )
    }
}

impl Round {
    pub fn new(section: usize, instance: usize, counts: bool, secret: Rc<Secret>) -> Self {
        let layout = &secret.layout;
        Self {
            section,
            instance,
            counts,
            own: vec![None; layout.inputs().len()],
            own_answer: None,
            outputs: layout.outputs().map(|_| Output::default()).collect(),
            traffic: Traffic::new(&layout.buffers),
            other_downloads: BTreeSet::new(),
            wrong_downloads: 0,
            doubtful_input: None,
            first_answer: None,
            secret,
        }
    }

    /// Keeps those of the `last` round's inputs that have not come anew.
    pub fn follow(&mut self, last: &Self, is_on_device: impl Fn(u64) -> bool) {
        let mut are_same = true;
        for ((own, old), input) in
            self.own.iter_mut().zip(&last.own).zip(last.secret.layout.inputs())
        {
            match (&own, old) {
                (None, _) => own.clone_from(old),
                (Some(new), Some(old)) if new.id == old.id => {}
                (Some(_), old) => {
                    are_same = false;
                    self.doubtful_input = self
                        .doubtful_input
                        .or(old.as_ref().filter(|old| is_on_device(old.id)).map(|_| input.name));
                }
            }
        }
        self.own_answer = last.own_answer.clone().filter(|_| are_same);
    }

    pub fn has_inputs(&self) -> bool {
        self.own.iter().all(Option::is_some)
    }

    pub fn is_answered(&self) -> bool {
        self.outputs.iter().all(|output| output.right.is_some())
    }

    /// The input that this is, as the program has it.
    pub fn input_of(&self, id: u64) -> Option<usize> {
        self.own.iter().position(|own| own.as_ref().is_some_and(|own| own.id == id))
    }

    /// What the program expects for an output, given the data that it thinks it has uploaded.
    pub fn own_output(
        &mut self,
        oracle: &mut Oracle,
        index: usize,
    ) -> Result<Option<Arc<Values>>, Fault> {
        if self.own_answer.is_none() && self.has_inputs() {
            let layout = &self.secret.layout;
            let inputs = layout.inputs().into_iter().zip(self.own.iter().flatten());
            let inputs: Vec<_> = inputs
                .map(|(input, own)| typed(input, own.values()?.bytes()))
                .collect::<Result<_, _>>()?;
            self.own_answer = Some(match oracle.solve(layout.with(&inputs)) {
                Err(fault) if fault.is_in_task => None,
                solved => Some(
                    layout
                        .outputs()
                        .zip(solved?)
                        .map(|(output, expected)| narrowed(output, expected.values))
                        .collect::<Result<_, _>>()?,
                ),
            });
        }
        Ok(self.own_answer.iter().flatten().flatten().nth(index).cloned())
    }

    /// Returns it, with the output that it rightly is. An algorithm that is not judged is always right.
    pub fn check(
        &mut self,
        oracle: &mut Oracle,
        address: u64,
        fingerprint: u64,
        mut data: Values,
    ) -> Result<(Arc<Values>, Option<usize>), Fault> {
        let (secret, bytes, mut found) = (self.secret.clone(), data.bytes().len(), None);
        let is_input = secret.fingerprints.contains(&fingerprint);
        // A padded buffer may be downloaded whole.
        let fits = |output: &Buffer| {
            bytes == output.bytes()
                || (output.bytes() > 64 && (output.bytes()..4 * output.bytes()).contains(&bytes))
        };
        for (index, output) in
            secret.layout.outputs().enumerate().filter(|(_, output)| fits(output))
        {
            let is_known = self.outputs[index]
                .right
                .as_ref()
                .is_some_and(|(_, known, _)| *known == fingerprint);
            let may_try = found.is_none()
                && !is_input
                && self.has_inputs()
                && self.wrong_downloads < MAX_WRONG_DOWNLOADS;
            if is_known
                || (may_try
                    && if self.counts {
                        secret.findings(oracle, index, &mut data)?.is_empty()
                    } else {
                        bytes == output.bytes()
                    })
            {
                found = Some(index);
            }
        }
        let data = Arc::new(data);
        if let Some(index) = found {
            self.outputs[index] =
                Output { right: Some((address, fingerprint, data.clone())), wrong: None };
            return Ok((data, found));
        }
        let is_answered = self.is_answered();
        let mut is_other = !is_input;
        for (state, _) in self
            .outputs
            .iter_mut()
            .zip(secret.layout.outputs())
            .filter(|(_, output)| output.bytes() == bytes)
        {
            let is_its_place = state.right.as_ref().is_none_or(|(place, ..)| *place == address);
            // An input that comes back is the answer only for want of another.
            if is_its_place && (!is_input || (state.wrong.is_none() && state.right.is_none())) {
                state.wrong = Some(data.clone());
            }
            self.wrong_downloads += usize::from(!is_answered);
            is_other = false;
        }
        if is_other && self.other_downloads.len() < MAX_SIZES {
            self.other_downloads.insert(bytes);
        }
        Ok((data, None))
    }

    pub fn end(mut self, oracle: &mut Oracle, uploads: &Uploads) -> Result<RoundEnd, Fault> {
        let outcome = self.outcome(oracle, uploads)?;
        Ok(RoundEnd {
            section: self.section,
            instance: self.instance,
            case: self.secret.layout.case.clone(),
            outcome,
        })
    }

    fn outcome(&mut self, oracle: &mut Oracle, uploads: &Uploads) -> Result<RoundOutcome, Fault> {
        let (secret, layout) = (self.secret.clone(), self.secret.layout.clone());
        if let Some((input, _)) =
            layout.inputs().into_iter().zip(&self.own).find(|(_, own)| own.is_none())
        {
            return Ok(RoundOutcome::Unsure(input_unseen(input, &layout.case, uploads).into()));
        }
        for (index, output) in layout.outputs().enumerate() {
            let Output { right, wrong } = std::mem::take(&mut self.outputs[index]);
            let unseen = HostFinding::AnswerUnseen {
                output: output.name,
                bytes: output.bytes(),
                downloads: self.other_downloads.iter().copied().collect(),
            };
            match wrong {
                None if right.is_some() => {}
                Some(_) if self.doubtful_input.is_some() => {
                    let input = self.doubtful_input.unwrap_or_default();
                    return Ok(RoundOutcome::Unsure(
                        Finding::error(HostFinding::Ambiguous { input, count: 2 }).into(),
                    ));
                }
                Some(data) if right.is_some() || self.other_downloads.is_empty() => {
                    let own = self.own_output(oracle, index)?.filter(|own| !own.is_uniform());
                    return Ok(RoundOutcome::Failed(
                        match own.is_some_and(|own| uploads.has_output(own.fingerprint())) {
                            true => vec![Finding::error(HostFinding::AnswerUploaded)],
                            false => Some(secret.findings(
                                oracle,
                                index,
                                &mut typed(output, data.bytes())?,
                            )?)
                            .filter(|findings| !findings.is_empty())
                            .unwrap_or_else(|| vec![Finding::error(unseen)]),
                        },
                    ));
                }
                _ => return Ok(RoundOutcome::Unsure(Finding::error(unseen).into())),
            }
        }
        self.first_answer.take().ok_or_else(|| Fault::new("a right answer", "it was not weighed"))
    }
}

pub fn input_unseen(input: &Buffer, case: &Case, uploads: &Uploads) -> Finding {
    let uploads = uploads.sizes.iter().rev().copied().collect();
    Finding::error(HostFinding::InputUnseen {
        input: input.name,
        shape: case.shape.clone(),
        bytes: input.bytes(),
        uploads,
    })
}
