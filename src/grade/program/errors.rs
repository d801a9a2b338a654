//! Finds the first real error in a build's log.

use std::sync::LazyLock;

use regex::Regex;

use super::workspace::ROOT;
use crate::course::RepoPath;
use crate::grade::fault::Fault;
use crate::grade::files::{Entry, Files, Tree};
use crate::report::{CompileFinding, Finding, ProgramFinding};
use crate::text::{decode_source, one_line};

const LAST_LINES: usize = 10;
const CONTEXT_LINES: usize = 8;
const FILE: &str = r#"(?<file>[^\s:"'(][^:"]*?)"#;

static ERRORS: LazyLock<Vec<Regex>> = LazyLock::new(|| {
    const OF_LINKER: &str = "(?<message>(?:undefined reference to|multiple definition of) .+)";
    [
        // GCC, Clang and glslc.
        format!(
            r"^{FILE}:(?<line>\d+)(?::\d+)?: (?:fatal |internal compiler )?[eE]rror: (?<message>.+)"
        ),
        // nvcc.
        format!(r"^{FILE}\((?<line>\d+)\): (?:catastrophic )?error(?: #\S+)?: (?<message>.+)"),
        format!(
            r"^(?:\S*ld\S*: )?{FILE}:(?:(?<line>\d+)(?::\(.*?\))?|\(.*?\)): (?:error: )?{OF_LINKER}"
        ),
        r"^(?<message>\S*\bld(?:\.\w+)?: (?:error: |cannot find |.*undefined reference to ).+)"
            .to_owned(),
        format!(r"^CMake Error (?:at|in) {FILE}(?::(?<line>\d+))?(?: \(\w+\))?:$"),
        r"^(?<message>CMake Error: .+)".to_owned(),
        r"^(?<message>(?:nvcc|ptxas|nvlink)\b.*? (?:fatal|error) +: .+)".to_owned(),
        r"^(?<message>[\w.+-]+: (?:fatal )?error: .+)".to_owned(),
        r"^g?make(?:\[\d+\])?: \*\*\* (?<message>No rule to make target .+)".to_owned(),
    ]
    .iter()
    .map(|pattern| Regex::new(pattern).expect("a valid pattern"))
    .collect()
});
/// Scripts often survive this, so it counts only where there is no other error.
static NO_COMMAND: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"^\S+: (?:line \d+: |\d+: )?(?<message>\S+: (?:command )?not found)$")
        .expect("a valid pattern")
});
/// The student's line that led into a header.
static TRAIL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(&format!(
        r"^{FILE}:(?<line>\d+):\d+: +(?:required from here|note: in instantiation of)"
    ))
    .expect("a valid pattern")
});

#[derive(Debug)]
pub struct BuildError {
    pub place: Option<(RepoPath, Option<u32>)>,
    pub message: String,
    /// The log around it.
    pub context: String,
}

/// Makes the paths in a log those of the repository.
pub fn without_root(log: &str) -> String {
    log.replace(ROOT, "")
}

pub fn last_lines(output: &str) -> Option<String> {
    let mut lines: Vec<String> = output
        .trim_end()
        .lines()
        .rev()
        .take(LAST_LINES)
        .map(|line| one_line(&without_root(line), 200))
        .collect();
    lines.reverse();
    Some(lines.join("\n")).filter(|text| !text.trim().is_empty())
}

/// What the last command that was started printed.
pub fn last_step<'a>(log: &'a str, commands: &[String]) -> &'a str {
    commands.iter().fold(log, |rest, command| {
        rest.split_once(&format!("$ {command}\n")).map_or(rest, |(_, after)| after)
    })
}

/// The file that a tool means, which may have run in another folder, or know only the file's name.
pub fn identify(name: &str, files: &Files) -> Option<RepoPath> {
    let name = name.strip_prefix(ROOT).unwrap_or(name);
    let path = RepoPath::ROOT.join(name.trim_start_matches("../"))?;
    let suffix = format!("/{path}");
    let mut endings = files.keys().filter(|file| file.as_str().ends_with(&suffix));
    files
        .contains_key(&path)
        .then(|| path.clone())
        .or_else(|| endings.next().filter(|_| endings.next().is_none()).cloned())
}

pub fn first(log: &str, files: &Files) -> Option<BuildError> {
    let hints = ["rror", "undefined", "multiple", "cannot find", "fatal", "No rule", "not found"];
    let first_of = |patterns: &[Regex]| {
        let mut lines = log
            .lines()
            .enumerate()
            .filter(|(_, line)| hints.iter().any(|hint| line.contains(hint)));
        lines.find_map(|(at, line)| {
            Some((at, patterns.iter().find_map(|pattern| pattern.captures(line))?))
        })
    };
    let (at, found) = first_of(&ERRORS).or_else(|| first_of(std::slice::from_ref(&NO_COMMAND)))?;
    let lines: Vec<&str> = log.lines().skip(at.saturating_sub(3)).take(24).collect();
    let at = at.min(3);
    let place_in = |found: &regex::Captures| {
        Some((
            identify(found.name("file")?.as_str(), files)?,
            found.name("line").and_then(|line| line.as_str().parse().ok()),
        ))
    };
    // GCC gives the trail before the error, and Clang after it.
    let nearby = lines[at.saturating_sub(3)..at].iter().rev().chain(lines[at..].iter().take(20));
    let trail =
        || nearby.filter_map(|line| TRAIL.captures(line)).find_map(|found| place_in(&found));
    let continues = |line: &&&str| {
        line.is_empty() || line.starts_with(char::is_whitespace) || line.contains(": note: ")
    };
    let following: Vec<&str> =
        lines[at + 1..].iter().take(CONTEXT_LINES).take_while(continues).copied().collect();
    // CMake's message is the paragraph below.
    let below = || {
        following
            .iter()
            .map(|line| line.trim())
            .take_while(|line| !line.is_empty())
            .collect::<Vec<_>>()
            .join(" ")
    };
    let message = found.name("message").map_or_else(below, |message| message.as_str().to_owned());
    let context: Vec<String> = [lines[at]]
        .iter()
        .chain(&following)
        .map(|line| one_line(&without_root(line), 300))
        .collect();
    Some(BuildError {
        place: place_in(&found).or_else(trail),
        message: one_line(&without_root(&message), 400),
        context: context.join("\n").trim_end().to_owned(),
    })
}

impl BuildError {
    pub fn is_missing_library(&self) -> bool {
        let signs = [
            "Could NOT find",
            "Could not find a package",
            "By not providing",
            "cannot find -l",
            "No CMAKE_",
            "No such file",
            "not found",
        ];
        signs.iter().any(|sign| self.message.contains(sign))
    }

    pub fn into_finding(self, source: &dyn Tree) -> Result<Finding, Fault> {
        let Some((file, line)) = self.place else {
            return Ok(Finding::error(ProgramFinding::BuildFailed(self.message))
                .quoting(Some(self.context)));
        };
        let text = if let Entry::File(bytes) = source.read(&file)? {
            decode_source(&bytes)
        } else {
            String::new()
        };
        let quoted = line.and_then(|line| {
            Some((line, text.lines().nth((line as usize).checked_sub(1)?)?.trim()))
        });
        let quote = quoted
            .filter(|(_, text)| !self.context.contains(text))
            .map(|(line, text)| format!("{line:>4} | {}\n\n", one_line(text, 160)));
        let detail = quote.unwrap_or_default() + &self.context;
        Ok(Finding::error(CompileFinding::Error(self.message))
            .at(&file, line)
            .quoting(Some(detail)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::grade::files::{Listed, files_of};

    #[test]
    fn each_tools_error_is_found_behind_its_noise() {
        let names = ["src/a b.cpp", "src/k.cu", "src/k.comp", "CMakeLists.txt"];
        let files = files_of(names.map(|name| (name, Listed::in_git("100644", "", 0)))).unwrap();
        let noise = "-- Looking for strerror - not found\n[ 5%] Building CXX object error.cpp.o\n\
            src/k.cu:1:2: warning: unused: src/k.cu:3:4: error: no\n    7 | puts(\"a.c:1:2: error: no\");\n\
            src/k.cu(3): warning #177-D: error unused\nCMake Warning at CMakeLists.txt:1 (a):\n  error: no\n";
        for (log, expected) in [
            ("/tmp/work/src/a b.cpp:12:5: error: expected ';'", "src/a b.cpp:12 expected ';'"),
            (
                "../src/a b.cpp:1:10: fatal error: x.h: No such file",
                "src/a b.cpp:1 x.h: No such file",
            ),
            (
                "src/a b.cpp:9:3:   required from here\n/usr/include/c++/v:5:1: error: no match",
                "src/a b.cpp:9 no match",
            ),
            (
                "/usr/v:5:1: error: no match\nx;\nsrc/a b.cpp:9:3: note: in instantiation of f",
                "src/a b.cpp:9 no match",
            ),
            (
                "/tmp/work/src/k.cu(21): error: identifier \"x\" is undefined",
                "src/k.cu:21 identifier \"x\" is undefined",
            ),
            (
                "/tmp/work/src/k.comp:7: error: 'x' : undeclared identifier",
                "src/k.comp:7 'x' : undeclared identifier",
            ),
            (
                "/usr/bin/ld: a.o: in function `main':\na b.cpp:(.text+0x9): undefined reference to `f()'",
                "src/a b.cpp undefined reference to `f()'",
            ),
            (
                "/usr/bin/ld: /tmp/work/src/k.cu:4: multiple definition of `f'",
                "src/k.cu:4 multiple definition of `f'",
            ),
            (
                "/usr/bin/ld: cannot find -lfoo: No such file",
                " /usr/bin/ld: cannot find -lfoo: No such file",
            ),
            ("ld.lld: error: undefined symbol: f", " ld.lld: error: undefined symbol: f"),
            (
                "CMake Error at CMakeLists.txt:3 (add):\n  Unknown CMake\n  command.\n\n  More",
                "CMakeLists.txt:3 Unknown CMake command.",
            ),
            (
                "nvcc fatal   : Unsupported gpu architecture",
                " nvcc fatal   : Unsupported gpu architecture",
            ),
            (
                "gmake[2]: *** No rule to make target 'a'.  Stop.",
                " No rule to make target 'a'.  Stop.",
            ),
        ] {
            let log =
                format!("{noise}{log}\ncollect2: error: ld returned 1\ngmake: *** [all] Error 2\n");
            let BuildError { place, message, .. } = first(&log, &files).unwrap();
            let place = place
                .map(|(file, line)| line.map_or(file.to_string(), |line| format!("{file}:{line}")));
            assert_eq!(format!("{} {message}", place.unwrap_or_default()), expected);
        }
        assert!(first(noise, &files).is_none());
    }
}
