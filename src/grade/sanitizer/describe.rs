//! Folds a sanitizer's defects into a few findings, each with its lines and its likely mend.

use std::sync::LazyLock;

use regex::Regex;

use super::defect::{Access, Defect, Memory, Site};
use crate::api::Api;
use crate::course::RepoPath;
use crate::grade::code::{live_code, words};
use crate::grade::sources::Sources;
use crate::messages::{Language, say};
use crate::report::{Finding, FindingKind};

const MAX_PER_KIND: usize = 2;
/// Distinct ones. Each can cost a pass over the source.
const MAX_DEFECTS: usize = 200;

static BARRIER: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"(?:barrier|__syncthreads)\s*\(([^()]*)").expect("a valid pattern")
});

/// Root cause first. `setting` gives the shape and the launch.
pub fn findings(
    defects: &[Defect],
    sources: &Sources,
    setting: &str,
    language: Language,
) -> Vec<Finding> {
    let describer = Describer { sources, setting, language };
    let mut defects: Vec<&Defect> = defects
        .iter()
        .take(MAX_DEFECTS)
        .filter(|defect| !describer.is_swap_loop(defect, defects))
        .collect();
    // Each of the other kinds leaves values unset, so then this one says nothing new.
    if defects.iter().any(|defect| defect.kind() != FindingKind::Uninitialized) {
        defects.retain(|defect| defect.kind() != FindingKind::Uninitialized);
    }

    let mut findings = Vec::new();
    for kind in Defect::KINDS {
        let mut of_kind: Vec<Finding> = Vec::new();
        for finding in defects
            .iter()
            .filter(|defect| defect.kind() == kind)
            .map(|defect| describer.finding(defect))
        {
            if !of_kind.iter().any(|known| known.place() == finding.place()) {
                of_kind.push(finding);
            }
            if of_kind.len() == MAX_PER_KIND {
                break;
            }
        }
        findings.append(&mut of_kind);
    }
    findings
}

struct Describer<'a> {
    sources: &'a Sources,
    setting: &'a str,
    language: Language,
}

type Place = (RepoPath, u32);

impl Describer<'_> {
    fn finding(&self, defect: &Defect) -> Finding {
        let language = self.language;
        let (message, sites) = match defect {
            Defect::Race { memory, across_groups, sites } => {
                (self.race(*memory, *across_groups, sites), &sites[..])
            }
            Defect::Divergence(site) => {
                (say!(language, "defect-divergence"), std::slice::from_ref(site))
            }
            Defect::Misaligned(site) => {
                (say!(language, "defect-misaligned"), std::slice::from_ref(site))
            }
            Defect::Uninitialized(site) => {
                (say!(language, "defect-uninitialized"), std::slice::from_ref(site))
            }
            Defect::OutOfBounds { memory, site } => {
                let (access, memory) =
                    (access_name(site.access), memory.map_or("array", memory_name));
                (
                    say!(language, "defect-out-of-bounds", access = access, memory = memory),
                    std::slice::from_ref(site),
                )
            }
        };
        let mut places: Vec<Place> = sites.iter().filter_map(|site| self.place(site)).collect();
        let (file, line) = places
            .first()
            .map_or((self.sources.main.clone(), None), |(file, line)| (file.clone(), Some(*line)));
        places.sort();
        places.dedup();
        let quotes: String = places
            .iter()
            .filter_map(|(file, line)| Some(self.sources.quote(file, *line)? + "\n"))
            .collect();
        let detail = format!("{quotes}\n{}", self.setting).trim_start_matches('\n').to_owned();
        Finding::error(defect.kind(), message).at(&file, line).with_detail(Some(detail))
    }

    /// A compare-and-swap loop gets its old value from a plain read, which the swap then verifies.
    /// A read further down is a race after all, unless it could be the one that feeds the loop.
    fn is_swap_loop(&self, defect: &Defect, all: &[Defect]) -> bool {
        let Some([swap, read]) = swap_and_read(defect) else { return false };
        let (Some((file, swap_line)), Some((read_file, read_line))) =
            (self.place(swap), self.place(read))
        else {
            return true;
        };
        if file != read_file || read_line <= swap_line {
            return true;
        }
        let lines = self.sources.text(&file).lines().skip((swap_line as usize).saturating_sub(1));
        let lines: Vec<&str> = lines.take((read_line - swap_line) as usize + 1).collect();
        let (Some(swap_text), Some(read_text)) = (lines.first(), lines.last()) else { return true };
        let assigned = read_text.split_once('=').map_or("", |(target, _)| target);
        let is_swapped = |name: &str| name != "int" && words(swap_text).any(|word| word == name);
        let is_reread = !assigned.contains(['[', '(']) && words(assigned).take(8).any(is_swapped);
        let is_in_helper = lines.iter().flat_map(|line| words(line)).any(is_kernel_keyword);
        let reads_for_itself = all
            .iter()
            .filter_map(swap_and_read)
            .any(|[other, read]| other == swap && read.place <= swap.place);
        is_reread || (is_in_helper && !reads_for_itself)
    }

    /// Whether a macro, a helper or an `#if` could hold a barrier that the kernel's lines don't show.
    fn has_hidden_barrier(&self) -> bool {
        let code = live_code(self.sources.main_text());
        let in_kernels = code.iter().skip_while(|line| !words(line).any(is_kernel_keyword));
        let plain: usize = in_kernels
            .filter(|line| !line.contains('#'))
            .map(|line| BARRIER.find_iter(line).count())
            .sum();
        plain < self.sources.texts().map(|text| BARRIER.find_iter(text).count()).sum()
    }

    fn place(&self, site: &Site) -> Option<Place> {
        let (file, line) = site.place.as_ref()?;
        Some((self.sources.identify(file)?, *line))
    }

    fn race(&self, memory: Memory, across_groups: bool, sites: &[Site; 2]) -> String {
        let language = self.language;
        let places = sites.each_ref().map(|site| self.place(site));
        let [first, second] = places.each_ref().map(|place| match place {
            Some((file, line)) if places.iter().flatten().all(|(other, _)| other == file) => {
                line.to_string()
            }
            Some((file, line)) => format!("`{file}:{line}`"),
            None => "?".to_owned(),
        });
        let (access, name) = (access_name(sites[1].access), memory_name(memory));
        let race = say!(
            language,
            "defect-race",
            memory = name,
            first = &first,
            second = &second,
            access = access
        );

        let fence =
            if memory == Memory::Local { "CLK_LOCAL_MEM_FENCE" } else { "CLK_GLOBAL_MEM_FENCE" };
        let (barrier, atomic) = match self.sources.api {
            Api::Cuda => ("__syncthreads()".to_owned(), "atomicAdd"),
            _ => (format!("barrier({fence})"), "atomic_add"),
        };
        let is_one_line = places[0] == places[1];
        let mend = match (&places, sites[1].access) {
            (_, Access::Read) if is_one_line => say!(language, "mend-atomic", atomic = atomic),
            _ if is_one_line => say!(language, "mend-own-element"),
            _ if across_groups => say!(language, "mend-across-groups"),
            ([Some((file, x)), Some((other, y))], _) if file == other => {
                let (earlier, later) = (*x.min(y), *x.max(y));
                match barriers(self.sources.text(file), earlier, later) {
                    between if between.is_empty() && self.has_hidden_barrier() => say!(
                        language,
                        "mend-both-barriers",
                        barrier = &barrier,
                        earlier = earlier,
                        later = later
                    ),
                    between if between.is_empty() => say!(
                        language,
                        "mend-barrier-between",
                        barrier = &barrier,
                        earlier = earlier,
                        later = later
                    ),
                    between if between.iter().all(|flags| lacks(flags, fence)) => {
                        say!(language, "mend-fence", fence = fence)
                    }
                    // They are ordered one way, so a loop's next turn must be what catches up.
                    _ => say!(
                        language,
                        "mend-second-barrier",
                        barrier = &barrier,
                        earlier = earlier,
                        later = later
                    ),
                }
            }
            _ => {
                say!(
                    language,
                    "mend-both-barriers",
                    barrier = &barrier,
                    earlier = first,
                    later = second
                )
            }
        };
        format!("{race} {mend}")
    }
}

fn swap_and_read(defect: &Defect) -> Option<&[Site; 2]> {
    let Defect::Race { sites, .. } = defect else { return None };
    (sites.each_ref().map(|site| site.access) == [Access::CompareAndSwap, Access::Read])
        .then_some(sites)
}

fn is_kernel_keyword(word: &str) -> bool {
    matches!(word, "kernel" | "__kernel" | "__global__")
}

/// The flags of each barrier from one line to another.
fn barriers(source: &str, from: u32, to: u32) -> Vec<String> {
    let lines = (1..).zip(live_code(source)).filter(|(line, _)| (from..to).contains(line));
    lines.filter_map(|(_, code)| Some(BARRIER.captures(&code)?[1].trim().to_owned())).collect()
}

/// Flags behind a macro may well hold the fence.
fn lacks(flags: &str, fence: &str) -> bool {
    flags != fence && ["0", "CLK_LOCAL_MEM_FENCE", "CLK_GLOBAL_MEM_FENCE"].contains(&flags)
}

fn access_name(access: Access) -> &'static str {
    match access {
        Access::Read => "read",
        Access::Write | Access::Atomic | Access::CompareAndSwap => "write",
        Access::Other => "other",
    }
}

fn memory_name(memory: Memory) -> &'static str {
    match memory {
        Memory::Global => "global",
        Memory::Local => "local",
        Memory::Private => "private",
    }
}
