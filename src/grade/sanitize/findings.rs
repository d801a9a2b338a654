//! Folds a sanitizer's defects into a few findings, each with its lines and its likely fix.

use std::collections::{BTreeMap, BTreeSet};

use super::defect::{Defect, Site};
use crate::course::RepoPath;
use crate::grade::files::Sources;
use crate::report::{AccessKind, Finding, FindingKind, Memory, RaceFix, SanitizerFinding, Setting};
use crate::source::barriers;
use crate::source::{Branch, Call, Token, TokenKind, is_kernel_keyword, lex};

const MAX_PER_KIND: usize = 2;
/// Distinct ones. Each can cost a pass over the source.
const MAX_DEFECTS: usize = 200;

type Place = (RepoPath, u32);

/// Root cause first.
pub fn findings_of(
    defects: &[Defect],
    sources: &Sources,
    setting: Option<&Setting>,
) -> Vec<Finding> {
    if defects.is_empty() {
        return Vec::new();
    }
    let reader = SourceReader::new(sources);
    let mut defects: Vec<&Defect> = defects
        .iter()
        .take(MAX_DEFECTS)
        .filter(|defect| !reader.is_swap_loop(defect, defects))
        .collect();
    // Each of the other kinds leaves values unset, so then this one says nothing new.
    if defects.iter().any(|defect| defect.kind() != FindingKind::Uninitialized) {
        defects.retain(|defect| defect.kind() != FindingKind::Uninitialized);
    }
    let mut findings = Vec::new();
    for kind in Defect::KINDS {
        let (all, mut places) =
            (defects.iter().filter(|defect| defect.kind() == kind), BTreeSet::new());
        let distinct = all
            .map(|defect| reader.finding(defect))
            .filter(|finding| places.insert((finding.file.clone(), finding.line)));
        findings.extend(
            distinct
                .take(MAX_PER_KIND)
                .map(|finding| Finding { setting: setting.cloned(), ..finding }),
        );
    }
    findings
}

struct SourceReader<'a> {
    sources: &'a Sources,
    tokens: BTreeMap<&'a RepoPath, Vec<Token<'a>>>,
    barriers: BTreeMap<&'a RepoPath, Vec<Call<'a>>>,
}

impl<'a> SourceReader<'a> {
    fn new(sources: &'a Sources) -> Self {
        let tokens: BTreeMap<_, _> =
            sources.texts().map(|(file, text)| (file, lex(text))).collect();
        let barriers = tokens
            .iter()
            .map(|(file, tokens)| (*file, barriers(sources.text(file), tokens)))
            .collect();
        Self { sources, tokens, barriers }
    }

    fn finding(&self, defect: &Defect) -> Finding {
        let one = std::slice::from_ref;
        let (found, sites) = match defect {
            &Defect::Race { memory, across_groups, ref sites } => {
                let (places, access) =
                    (sites.each_ref().map(|site| self.place(site)), sites[1].access);
                let fix = self.fix(memory, across_groups, &places, access);
                (SanitizerFinding::Race { memory, access, places, fix }, &sites[..])
            }
            Defect::Divergence(site) => (SanitizerFinding::Divergence, one(site)),
            Defect::Misaligned(site) => (SanitizerFinding::Misaligned, one(site)),
            Defect::Uninitialized(site) => (SanitizerFinding::Uninitialized, one(site)),
            Defect::OutOfBounds { memory, site } => {
                (SanitizerFinding::OutOfBounds { memory: *memory, access: site.access }, one(site))
            }
        };
        let places: Vec<Place> = sites.iter().filter_map(|site| self.place(site)).collect();
        let (file, line) =
            places.first().map_or((&self.sources.main, None), |(file, line)| (file, Some(*line)));
        let quotes = BTreeSet::from_iter(&places)
            .into_iter()
            .filter_map(|(file, line)| self.sources.quote(file, *line));
        Finding::error(found)
            .at(file, line)
            .quoting(quotes.reduce(|above, below| format!("{above}\n{below}")))
    }

    fn fix(
        &self,
        memory: Memory,
        across_groups: bool,
        places: &[Option<Place>; 2],
        access: AccessKind,
    ) -> RaceFix {
        let dialect = self.sources.api.dialect();
        let (barrier, fence) = match memory {
            Memory::Local => (dialect.local_barrier, "CLK_LOCAL_MEM_FENCE"),
            _ => (dialect.global_barrier, "CLK_GLOBAL_MEM_FENCE"),
        };
        let (file, lines) = match places {
            [x, y] if x == y && access == AccessKind::Read => {
                return RaceFix::Atomic(dialect.atomic_add);
            }
            [x, y] if x == y => return RaceFix::OwnElement,
            _ if across_groups => return RaceFix::AcrossGroups,
            [Some((file, x)), Some((other, y))] if file == other => (file, *x.min(y)..*x.max(y)),
            _ => return RaceFix::BothBarriers(barrier),
        };
        let is_between =
            |call: &&Call| call.name.branch == Branch::Taken && lines.contains(&call.name.line);
        let between: Vec<&Call> =
            self.barriers.get(file).into_iter().flatten().filter(is_between).collect();
        // Flags behind a macro may well hold the fence.
        let lacks_fence = |call: &&Call| matches!(call.arguments[..], [flags @ ("0" | "CLK_LOCAL_MEM_FENCE" | "CLK_GLOBAL_MEM_FENCE")] if flags != fence);
        match between.is_empty() {
            true if self.has_hidden_barrier() => RaceFix::BothBarriers(barrier),
            true => RaceFix::BarrierBetween(barrier),
            false if between.iter().all(lacks_fence) => RaceFix::Fence(fence),
            // They are ordered one way, so a loop's next turn must be what catches up.
            false => RaceFix::SecondBarrier(barrier),
        }
    }

    /// Whether a macro, a helper or an `#if` could hold a barrier that the kernel's lines don't show.
    fn has_hidden_barrier(&self) -> bool {
        let main = &self.sources.main;
        let kernel = self
            .tokens
            .get(main)
            .into_iter()
            .flatten()
            .find(|token| token.is_live() && is_kernel_keyword(token.text));
        let is_plain = |Call { name, .. }: &Call| {
            name.branch == Branch::Taken
                && !name.in_directive
                && kernel.is_some_and(|kernel| kernel.start < name.start)
        };
        self.barriers
            .iter()
            .any(|(file, calls)| calls.iter().any(|call| *file != main || !is_plain(call)))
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
        let tokens = self.tokens.get(&file).into_iter().flatten();
        let tokens: Vec<&Token> = tokens
            .filter(|token| token.is_live() && (swap_line..=read_line).contains(&token.line))
            .collect();
        let on = |line| tokens.iter().filter(move |token| token.line == line);
        let assigned: Vec<_> = on(read_line)
            .take(on(read_line).position(|token| token.text == "=").unwrap_or(0))
            .collect();
        let is_swapped = |name: &Token| {
            name.kind == TokenKind::Word
                && name.text != "int"
                && on(swap_line).any(|token| token.text == name.text)
        };
        let is_reread = !assigned.iter().any(|token| matches!(token.text, "[" | "("))
            && assigned.iter().take(16).any(|name| is_swapped(name));
        let is_in_helper = tokens.iter().any(|token| is_kernel_keyword(token.text));
        let reads_for_itself = all
            .iter()
            .filter_map(swap_and_read)
            .any(|[other, read]| other == swap && read.place <= swap.place);
        is_reread || (is_in_helper && !reads_for_itself)
    }

    fn place(&self, site: &Site) -> Option<Place> {
        let (file, line) = site.place.as_ref()?;
        Some((self.sources.identify(file)?, *line))
    }
}

fn swap_and_read(defect: &Defect) -> Option<&[Site; 2]> {
    let Defect::Race { sites, .. } = defect else { return None };
    (sites.each_ref().map(|site| site.access) == [AccessKind::CompareAndSwap, AccessKind::Read])
        .then_some(sites)
}
