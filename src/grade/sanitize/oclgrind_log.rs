//! Reads Oclgrind's log. What the reports mean is decided elsewhere.

use std::sync::LazyLock;

use regex::Regex;

use super::defect::{Defect, Site};
use crate::report::{AccessKind, Memory};

#[derive(Debug, Default)]
pub struct Log {
    /// Without repeats, in order of appearance.
    pub defects: Vec<Defect>,
    /// Oclgrind met something that it can't simulate, and stopped.
    pub gave_up: bool,
}

pub fn parse(text: &str) -> Log {
    let mut log = Log { defects: Vec::new(), gave_up: text.contains("OCLGRIND FATAL ERROR") };
    let mut seen = std::collections::HashSet::new();
    // A report ends with an empty line, which one that the output limit cut off lacks.
    let whole = text
        .split_inclusive("\n\n")
        .filter(|report| report.ends_with("\t\n\n") || report.ends_with("\t\n"));
    log.defects = whole
        .filter_map(|report| defect(report.trim_start()))
        .filter(|defect| seen.insert(defect.clone()))
        .collect();
    log
}

fn defect(report: &str) -> Option<Defect> {
    let title = report.lines().next()?;
    let memory = [
        ("global", Memory::Global),
        ("constant", Memory::Global),
        ("local", Memory::Local),
        ("private", Memory::Private),
    ];
    let memory =
        memory.into_iter().find(|(name, _)| title.contains(name)).map(|(_, memory)| memory);
    if title.contains("data race") {
        let (first, second) = report.split_once("Second entity:")?;
        let across_groups = group(first) != group(second);
        let mut sites = [site(first), site(second)];
        sites.sort();
        return Some(Defect::Race { memory: memory?, across_groups, sites });
    }
    let site = site(report);
    if title.starts_with("Invalid read of size")
        || title.starts_with("Invalid write of size")
        || title.contains("exceeds static array size")
    {
        Some(Defect::OutOfBounds { memory, site })
    } else if title.starts_with("Work-group divergence") {
        Some(Defect::Divergence(site))
    } else {
        title.to_lowercase().contains("uninitialized").then_some(Defect::Uninitialized(site))
    }
}

fn group(entity: &str) -> Option<&str> {
    Some(entity.split_once("Group(")?.1.split_once(')')?.0)
}

/// The first instruction in `text`, which stands on the line above its place.
fn site(text: &str) -> Site {
    static PLACE: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^\tAt line (\d+) \(column \d+\) of (.+):$").expect("a valid pattern")
    });
    let mut pairs = text.lines().zip(text.lines().skip(1));
    let Some((instruction, place)) = pairs.find(|(_, line)| {
        line.starts_with("\tAt line") || line.starts_with("\tDebugging information")
    }) else {
        return Site { access: AccessKind::Other, place: None };
    };
    let calls = |name: &str| {
        instruction.split_once('@').is_some_and(|(before, callee)| {
            before.contains("call ")
                && callee.split('(').next().is_some_and(|callee| callee.contains(name))
        })
    };
    let access = match () {
        () if calls("cmpxchg") || calls("compare_exchange") => AccessKind::CompareAndSwap,
        () if calls("atom") => AccessKind::Atomic,
        () if calls("vstore") || instruction.trim_start().starts_with("store ") => {
            AccessKind::Write
        }
        () if calls("vload") || instruction.contains("= load ") => AccessKind::Read,
        () => AccessKind::Other,
    };
    let place =
        PLACE.captures(place).and_then(|found| Some((found[2].to_owned(), found[1].parse().ok()?)));
    Site { access, place }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn entity(which: &str, group: u32, instruction: &str, line: u32) -> String {
        format!(
            "\t{which} entity:  Global(1,0,0) Local(1,0,0) Group({group},0,0)\n\t  {instruction}, !dbg !35\n\
             \tAt line {line} (column 8) of cl/a b.cl:\n\t  (source not available)\n\t\n"
        )
    }

    fn race(first: &str, second: &str) -> String {
        format!(
            "\nRead-write data race at local memory address 0x1000000000004\n\tKernel: k\n\t\n{first}{second}"
        )
    }

    #[test]
    fn repeats_fold_and_a_cut_report_is_dropped() {
        let (store, load) =
            ("store i32 %0, i32 addrspace(3)* %p", "%3 = load i32, i32 addrspace(3)* %atomic");
        let one = race(&entity("First", 0, store, 5), &entity("Second", 0, load, 6));
        let mirrored = race(&entity("First", 0, load, 6), &entity("Second", 0, store, 5));
        let log = parse(&format!("{one}{mirrored}{}", &one[..one.len() - 60]));
        let site = |access, line| Site { access, place: Some(("cl/a b.cl".into(), line)) };
        let sites = [site(AccessKind::Write, 5), site(AccessKind::Read, 6)];
        assert_eq!(
            log.defects,
            [Defect::Race { memory: Memory::Local, across_groups: false, sites }]
        );
        assert!(!log.gave_up);
    }

    #[test]
    fn a_compare_and_swap_and_another_group_are_recognised() {
        let swap = "%call = call spir_func i32 @_Z14atomic_cmpxchgPU3AS1Viii(i32 addrspace(1)* %3)";
        let log =
            parse(&race(&entity("First", 0, swap, 3), &entity("Second", 1, "%1 = load i32", 2)));
        let [Defect::Race { across_groups: true, sites, .. }] = &log.defects[..] else {
            panic!("{log:?}")
        };
        assert_eq!(
            sites.each_ref().map(|site| site.access),
            [AccessKind::CompareAndSwap, AccessKind::Read]
        );
    }
}
