//! The files that one kernel can include: all of a submission that its sandbox gets to see.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::LazyLock;

use regex::Regex;

use super::blame::Halt;
use super::headers::{Headers, is_for_host, stand_in};
use super::{Entry, Fault, MAX_SOURCE_BYTES, Tree, host_code};
use crate::api::Api;
use crate::course::{KernelTask, RepoPath};
use crate::messages::{Language, say};
use crate::report::{Finding, FindingKind, Verdict};
use crate::sandbox::{Content, GivenFile};
use crate::text::{decode_source, one_line};

const MOUNT: &str = "/submission";
const MAX_FILES: usize = 100;
const MAX_NAMES: usize = 10_000;

/// Any name in a directive, so that `#define HEADER "a.h"` and `#include HEADER` work too.
static DIRECTIVE_NAME: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"#\s*(?:include|define\s+\w+)\s*(["<])([^"<>\n]{1,1024})[">]"#)
        .expect("a valid pattern")
});

pub struct Sources {
    pub main: RepoPath,
    pub api: Api,
    pub headers: Headers,
    /// The instance of a CUDA template that the host code launches.
    pub instance: Option<String>,
    files: BTreeMap<RepoPath, String>,
    /// Those that an include only passes through, as `util` in `util/../a.h`.
    folders: BTreeSet<RepoPath>,
}

impl Sources {
    pub fn gather(
        main: &RepoPath,
        task: &KernelTask,
        tree: &dyn Tree,
        language: Language,
    ) -> Result<Self, Halt> {
        let refuse = |verdict, path: &RepoPath, message| {
            Halt::failed(verdict, Finding::error(FindingKind::Source, message).at(path, None))
        };
        let api = main.api().unwrap_or(Api::OpenCl);
        let Walk { mut files, mut passed, mut for_host, is_cut, .. } =
            Walk::from(main, task, tree)?;
        if is_cut {
            let message = say!(language, "source-too-many", limit = MAX_FILES);
            return Err(refuse(Verdict::ResourceLimit, main, message));
        } else if !files.contains_key(main) {
            let mebibytes = MAX_SOURCE_BYTES >> 20;
            return Err(match tree.read(main)? {
                Entry::TooLarge => refuse(
                    Verdict::ResourceLimit,
                    main,
                    say!(language, "source-too-large", mebibytes = mebibytes),
                ),
                _ => refuse(Verdict::CompileError, main, say!(language, "source-link")),
            });
        }
        // The sandbox would not start with a folder in a file's place, or with too long a name.
        let is_file_or_in_one = |folder: &RepoPath| {
            files.keys().any(|file| format!("{folder}/").starts_with(&format!("{file}/")))
        };
        passed.retain(|folder| folder.as_str().len() < 256 && !is_file_or_in_one(folder));
        for_host.retain(|name, places| {
            !name.contains('\0') && !places.iter().any(|place| files.contains_key(place))
        });
        let stand_ins = for_host.into_keys().map(|name| (name.clone(), stand_in(&name)));
        let mut headers: BTreeMap<String, String> = stand_ins.chain(task.headers.clone()).collect();
        let mut texts: Vec<&mut String> = files.values_mut().chain(headers.values_mut()).collect();
        let instance =
            (api == Api::Cuda).then(|| host_code::strip(&mut texts, &task.kernel)).flatten();
        let headers = Headers::new(headers, api);
        Ok(Self { main: main.clone(), api, headers, instance, files, folders: passed })
    }

    pub fn main_text(&self) -> &str {
        self.text(&self.main)
    }

    pub fn text(&self, path: &RepoPath) -> &str {
        self.files.get(path).map_or("", String::as_str)
    }

    pub fn texts(&self) -> impl Iterator<Item = &str> {
        self.files.values().map(String::as_str)
    }

    pub fn given_files(&self) -> impl Iterator<Item = GivenFile<'_>> {
        self.files
            .iter()
            .map(|(path, text)| GivenFile {
                path: in_sandbox(path),
                content: Content::Data(text.as_bytes()),
            })
            .chain(
                self.folders
                    .iter()
                    .map(|path| GivenFile { path: in_sandbox(path), content: Content::Folder }),
            )
            .chain(self.headers.given_files())
    }

    /// The student's file that a tool means by `path`, which [`without_mount`] has shortened.
    pub fn identify(&self, path: &str) -> Option<RepoPath> {
        RepoPath::ROOT.join(path).filter(|path| self.files.contains_key(path))
    }

    /// As in `21 | sum += a * b;`.
    pub fn quote(&self, path: &RepoPath, line: u32) -> Option<String> {
        let text = self.files.get(path)?.lines().nth((line as usize).checked_sub(1)?)?;
        Some(format!("{line:>4} | {}", one_line(text.trim(), 160)))
    }

    #[cfg(any(test, feature = "fuzz"))]
    pub fn of(files: &[(&str, &str)]) -> Self {
        let path = |name| RepoPath::ROOT.join(name).unwrap_or(RepoPath::ROOT);
        let texts = files.iter().map(|(name, text)| (path(name), text.to_string()));
        let (main, headers) = (path(files[0].0), Headers::default());
        let api = main.api().unwrap_or(Api::OpenCl);
        Self {
            main,
            api,
            headers,
            instance: None,
            files: texts.collect(),
            folders: BTreeSet::new(),
        }
    }
}

/// What is found by following every include from a kernel's main source.
#[derive(Default)]
struct Walk {
    files: BTreeMap<RepoPath, String>,
    /// Every place where a file was looked for.
    seen: BTreeSet<RepoPath>,
    passed: BTreeSet<RepoPath>,
    /// Each name that only host code should need, with the places where the submission could have it.
    for_host: BTreeMap<String, BTreeSet<RepoPath>>,
    /// It stopped at a limit.
    is_cut: bool,
}

impl Walk {
    fn from(main: &RepoPath, task: &KernelTask, tree: &dyn Tree) -> Result<Self, Fault> {
        let from_defines =
            task.defines.values().filter_map(|value| value.strip_prefix('"')?.strip_suffix('"'));
        let in_headers = task.headers.values().flat_map(|text| included(text));
        let of_task: Vec<(&str, bool)> =
            from_defines.map(|name| (name, true)).chain(in_headers).collect();
        let (mut walk, mut queue) =
            (Self { seen: [main.clone()].into(), ..Self::default() }, vec![main.clone()]);
        while let Some(path) = queue.pop().filter(|_| !walk.is_cut) {
            // The compiler says which file is missing, if it turns out to need it.
            let Entry::File(bytes) = tree.read(&path)? else { continue };
            let (text, folders) = (decode_source(&bytes), [path.folder(), RepoPath::ROOT]);
            let names = included(&text).chain(of_task.iter().copied());
            for (name, is_quoted) in names.filter(|(name, _)| !task.headers.contains_key(*name)) {
                let before_parent =
                    name.match_indices("/..").filter_map(|(end, _)| folders[0].join(&name[..end]));
                walk.passed.extend(before_parent.take(MAX_FILES.saturating_sub(walk.passed.len())));
                let candidates =
                    folders.iter().chain(&task.include_dirs).filter_map(|folder| folder.join(name));
                if main.api() == Some(Api::Cuda)
                    && is_for_host(name, is_quoted)
                    && walk.for_host.len() < MAX_FILES
                {
                    // Angle brackets don't look beside the file.
                    let places = candidates.clone().skip(usize::from(!is_quoted));
                    walk.for_host.entry(name.to_owned()).or_default().extend(places);
                }
                queue.extend(candidates.filter(|candidate| walk.seen.insert(candidate.clone())));
            }
            walk.files.insert(path, text);
            walk.is_cut = walk.files.len() > MAX_FILES || walk.seen.len() > MAX_NAMES;
        }
        Ok(walk)
    }
}

/// The files that `main` includes, directly or not.
pub fn includes(
    main: &RepoPath,
    task: &KernelTask,
    tree: &dyn Tree,
) -> Result<Vec<RepoPath>, Fault> {
    Ok(Walk::from(main, task, tree)?.files.into_keys().filter(|path| path != main).collect())
}

/// Each name, and whether it is in quotes.
fn included(text: &str) -> impl Iterator<Item = (&str, bool)> {
    let names = DIRECTIVE_NAME.captures_iter(text).map(|found| found.extract::<2>().1);
    names.map(|[opening, name]| (name, opening == "\""))
}

pub fn in_sandbox(path: &RepoPath) -> String {
    format!("{MOUNT}/{path}")
}

/// Makes the paths in a tool's output those of the student's repository.
pub fn without_mount(output: &str) -> String {
    static PREFIX: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(&format!(r"\B{MOUNT}/+")).expect("a valid pattern"));
    PREFIX.replace_all(output, "").into_owned()
}
