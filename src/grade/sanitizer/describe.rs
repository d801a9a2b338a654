//! Folds a sanitizer's defects into a few findings, each with its lines and its likely mend.

use std::sync::LazyLock;

use regex::Regex;

use super::defect::{Access, Defect, Memory, Site};
use crate::course::RepoPath;
use crate::grade::sources::Sources;
use crate::grade::style::live_code;
use crate::messages::{Language, say};
use crate::report::{Finding, FindingKind};

const MAX_PER_KIND: usize = 2;

/// Root cause first. `setting` gives the shape and the launch.
pub fn findings(
    defects: &[Defect],
    sources: &Sources,
    setting: &str,
    language: Language,
) -> Vec<Finding> {
    let mut defects: Vec<&Defect> =
        defects.iter().filter(|defect| !is_compare_and_swap_loop(defect)).collect();
    // Each of the other kinds leaves values unset, so then this one says nothing new.
    if defects.iter().any(|defect| defect.kind() != FindingKind::Uninitialized) {
        defects.retain(|defect| defect.kind() != FindingKind::Uninitialized);
    }
    let describer = Describer { sources, setting, language };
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

/// Such a loop opens with a plain read, whose value the swap then verifies.
fn is_compare_and_swap_loop(defect: &Defect) -> bool {
    matches!(defect, Defect::Race { sites: [swap, read], .. } if (swap.access, read.access) == (Access::CompareAndSwap, Access::Read))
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
        let is_one_line = places[0] == places[1];
        let mend = match (&places, sites[1].access) {
            (_, Access::Read) if is_one_line => say!(language, "mend-atomic"),
            _ if is_one_line => say!(language, "mend-own-element"),
            _ if across_groups => say!(language, "mend-across-groups"),
            ([Some((file, x)), Some((other, y))], _) if file == other => {
                let (earlier, later) = (*x.min(y), *x.max(y));
                match barriers(self.sources.text(file), earlier, later) {
                    between if between.is_empty() => say!(
                        language,
                        "mend-barrier-between",
                        fence = fence,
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
                        fence = fence,
                        earlier = earlier,
                        later = later
                    ),
                }
            }
            _ => say!(
                language,
                "mend-barrier-between",
                fence = fence,
                earlier = first,
                later = second
            ),
        };
        format!("{race} {mend}")
    }
}

/// The flags of each barrier from one line to another.
fn barriers(source: &str, from: u32, to: u32) -> Vec<String> {
    static BARRIER: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"barrier\s*\(([^)]*)\)").expect("a valid pattern"));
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
