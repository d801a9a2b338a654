//! How NVIDIA's compute-sanitizer is started, and how its log is read.

use std::collections::HashSet;
use std::path::Path;
use std::sync::LazyLock;

use regex::Regex;

use super::defect::{Defect, Site};
use crate::report::{AccessKind, Memory};

const PREFIX: &str = "=========";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tool {
    Memcheck,
    Racecheck,
    Synccheck,
}

/// What goes before the runner's command.
pub fn launcher(program: &Path, tool: Tool) -> Vec<String> {
    let tool = match tool {
        // Without padding, an index past one buffer may lie in the next.
        Tool::Memcheck => "memcheck --padding 65536",
        Tool::Racecheck => "racecheck --racecheck-num-workers 4",
        Tool::Synccheck => "synccheck",
    };
    let flags = format!(
        "--tool {tool} --print-limit 1000 --report-api-errors no --strip-paths no --show-backtrace device \
         --target-processes application-only"
    );
    [program.display().to_string()].into_iter().chain(flags.split(' ').map(String::from)).collect()
}

#[derive(Debug)]
pub struct Log {
    /// Without repeats, in order of appearance.
    pub defects: Vec<Defect>,
    /// It reached its summary, and counted nothing that we can't read.
    pub is_complete: bool,
}

/// `is_students` tells the student's files from the toolkit's headers.
pub fn parse(text: &str, is_students: &dyn Fn(&str) -> bool) -> Log {
    let lines: Vec<&str> = text.lines().filter_map(|line| line.strip_prefix(PREFIX)).collect();
    // A report's later lines are indented.
    let reports = lines.chunk_by(|_, next| next.starts_with("  "));
    let mut seen = HashSet::new();
    let defects = reports.flat_map(|report| defects(report, is_students));
    let defects: Vec<_> = defects.filter(|defect| seen.insert(defect.clone())).collect();
    let summary = lines.iter().find_map(|line| line.split_once(" SUMMARY: "));
    let is_complete =
        summary.is_some_and(|(_, count)| count.starts_with("0 ") || !defects.is_empty());
    Log { defects, is_complete }
}

fn defects(report: &[&str], is_students: &dyn Fn(&str) -> bool) -> Vec<Defect> {
    let title = report[0].trim();
    if title.contains("Race reported between") {
        let first = racing_site(title);
        let race = |line: &&str| {
            let mut sites = [first.clone(), racing_site(line)];
            sites.sort();
            Defect::Race { memory: Memory::Local, across_groups: false, sites }
        };
        return report[1..].iter().filter(|line| line.contains(" access at ")).map(race).collect();
    }
    let access = match () {
        () if title.contains(" read ") => AccessKind::Read,
        () if title.contains(" write ") || title.contains(" atomic ") => AccessKind::Write,
        () => AccessKind::Other,
    };
    let place = report.iter().filter_map(|line| place(line)).find(|(file, _)| is_students(file));
    let site = Site { access, place };
    let spaces = [
        ("__global__", Memory::Global),
        ("__shared__", Memory::Local),
        ("__local__", Memory::Private),
    ];
    let memory =
        spaces.into_iter().find(|(name, _)| title.contains(name)).map(|(_, memory)| memory);
    match () {
        () if title.starts_with("Barrier error") || title.starts_with("Warpsync error") => {
            vec![Defect::Divergence(site)]
        }
        () if !title.starts_with("Invalid __") && !title.starts_with("Out-of-range") => Vec::new(),
        () if report.iter().any(|line| line.contains("is misaligned")) => {
            vec![Defect::Misaligned(site)]
        }
        () => vec![Defect::OutOfBounds { memory, site }],
    }
}

fn racing_site(line: &str) -> Site {
    let access = match () {
        () if line.contains("access at atomicCAS") => AccessKind::CompareAndSwap,
        () if line.contains("access at atomic") => AccessKind::Atomic,
        () if line.contains("Write access") => AccessKind::Write,
        () => AccessKind::Read,
    };
    Site { access, place: place(line) }
}

fn place(line: &str) -> Option<(String, u32)> {
    static PLACE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"0x[0-9a-f]+\]? in (.+?):(\d+)(?:$|[: ])").expect("a valid pattern")
    });
    let found = PLACE.captures(line)?;
    Some((found[1].to_owned(), found[2].parse().ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parsed(lines: &str) -> Log {
        let text: String = lines.lines().map(|line| format!("{PREFIX} {line}\n")).collect();
        parse(&text, &|file| file == "cu/a b.cu")
    }

    fn site(access: AccessKind, line: u32) -> Site {
        Site { access, place: Some(("cu/a b.cu".into(), line)) }
    }

    #[test]
    fn a_race_pairs_its_first_access_with_each_other() {
        let log = parsed(
            "COMPUTE-SANITIZER
Warning: Race reported between Read access at k(float *, int)+0x4c0 in cu/a b.cu:9
    and Write access at k(float *, int)+0x290 in cu/a b.cu:7 [8192 hazards]
    and Write access at k(float *, int)+0x2b0 in cu/a b.cu:7 [7424 hazards]
    and Write access at 0x2c0 in cu/a b.cu:8:k(float *, int) [8 hazards]

RACECHECK SUMMARY: 1 hazard displayed (0 errors, 1 warning)",
        );
        let race = |line| Defect::Race {
            memory: Memory::Local,
            across_groups: false,
            sites: [site(AccessKind::Write, line), site(AccessKind::Read, 9)],
        };
        assert_eq!((log.defects, log.is_complete), (vec![race(7), race(8)], true));
    }

    #[test]
    fn an_access_inside_a_toolkit_header_is_placed_at_its_caller() {
        let log = parsed(
            "Invalid __global__ read of size 4 bytes
    at __ldg(const float *)+0x15c0 in /usr/include/sm_32_intrinsics.hpp:134
    Access to 0x7f3ec8810000 is out of bounds
        Device Frame: k(float *, int)+0x15c0 in cu/a b.cu:11

Invalid __shared__ write of size 16 bytes
    at k(float *, int)+0x20 in cu/a b.cu:12
    Access to 0x404 is misaligned

Barrier error detected. Divergent thread(s) in warp.
    at k(float *, int)+0x16e0 in cu/a b.cu:13",
        );
        let outside =
            Defect::OutOfBounds { memory: Some(Memory::Global), site: site(AccessKind::Read, 11) };
        let expected = [
            outside,
            Defect::Misaligned(site(AccessKind::Write, 12)),
            Defect::Divergence(site(AccessKind::Other, 13)),
        ];
        assert_eq!((log.defects, log.is_complete), (expected.into(), false));
    }

    #[test]
    fn errors_that_we_cannot_read_are_no_clean_run() {
        assert!(parsed("ERROR SUMMARY: 0 errors").is_complete);
        assert!(!parsed("Error: Device not supported\nERROR SUMMARY: 1 error").is_complete);
    }
}
