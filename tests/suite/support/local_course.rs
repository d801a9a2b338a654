use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

use gpugrade::api::Api;
use serde_json::Value;
use tempfile::TempDir;

use super::{GPUGRADE, course, task};

/// A student's folder and a course file, for `gpugrade grade`.
pub struct LocalCourse {
    folder: TempDir,
    keys: String,
    tasks: Vec<String>,
}

impl LocalCourse {
    /// `keys` are the assignment's.
    pub fn new(keys: &str) -> Self {
        Self { folder: TempDir::new().unwrap(), keys: keys.to_owned(), tasks: Vec::new() }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn file(self, name: &str, content: impl AsRef<[u8]>) -> Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
        self
    }

    pub fn task(mut self, id: &str, problem: &str, keys: &str) -> Self {
        self.tasks.push(task(id, problem, keys));
        self
    }

    pub fn solved(self, id: &str, problem: &str, keys: &str, source: impl AsRef<[u8]>) -> Self {
        self.task(id, problem, keys).file(&format!("{id}.cl"), source)
    }

    pub fn solved_in(
        self,
        api: Api,
        id: &str,
        problem: &str,
        keys: &str,
        source: impl AsRef<[u8]>,
    ) -> Self {
        let file = format!("{id}.{}", api.extension());
        self.task(id, problem, &format!("source = '{file}'\n{keys}")).file(&file, source)
    }

    /// `build` and `run` are shell commands.
    pub fn program(mut self, id: &str, build: &str, run: &str, keys: &str) -> Self {
        let build =
            if build.is_empty() { String::new() } else { format!("build = ['''{build}''']") };
        self.tasks.push(format!(
            "[[assignment.task]]\nid = '{id}'\n{build}\nrun = '''{run}'''\n{keys}\n"
        ));
        self
    }

    pub fn command(&self) -> Command {
        fs::write(self.path("course.toml"), course(&self.keys, &self.tasks)).unwrap();
        let mut command = Command::new(GPUGRADE);
        // The tests share the references' rates with one another, and not with the user.
        command.env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR"));
        command.current_dir(self.path(".")).args(["grade", ".", "--course", "course.toml"]);
        command
    }

    pub fn run(&self, args: &[&str]) -> Output {
        self.command().args(args).output().unwrap()
    }

    pub fn report(&self, args: &[&str]) -> Value {
        let output = self.run(&[args, &["--json"]].concat());
        serde_json::from_slice(&output.stdout)
            .unwrap_or_else(|_| panic!("{}", String::from_utf8_lossy(&output.stderr)))
    }

    pub fn grade(&self) -> Value {
        self.report(&["--device", "cpu"])
    }

    pub fn link(self, name: &str, target: impl AsRef<Path>) -> Self {
        std::os::unix::fs::symlink(target, self.path(name)).unwrap();
        self
    }
}

fn tasks(report: &Value) -> impl Iterator<Item = &Value> {
    report["tasks"].as_array().unwrap().iter()
}

/// As in `a passed, b timeout`.
pub fn verdicts(report: &Value) -> String {
    let verdict = |task: &Value| format!("{} {}", task["id"], task["verdict"]).replace('"', "");
    tasks(report).map(verdict).collect::<Vec<_>>().join(", ")
}

/// One task's findings, a line each, as in `error compile a.cl:3 message`.
pub fn findings(report: &Value, id: &str) -> String {
    let line = |finding: &Value| {
        let [severity, kind, file, message] =
            ["severity", "kind", "file", "message"].map(|key| finding[key].as_str().unwrap_or("-"));
        let line = finding["line"].as_u64().map(|line| format!(":{line}")).unwrap_or_default();
        format!("{severity} {kind} {file}{line} {message}")
    };
    let task = tasks(report).find(|task| task["id"] == id).unwrap();
    task["findings"].as_array().unwrap().iter().map(line).collect::<Vec<_>>().join("\n")
}

#[track_caller]
pub fn assert_finds(report: &Value, task: &str, pattern: &str) {
    let found = findings(report, task);
    assert!(
        regex::Regex::new(pattern).unwrap().is_match(&found),
        "{task}: no `{pattern}` in:\n{found}"
    );
}
