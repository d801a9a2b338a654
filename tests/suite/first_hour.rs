//! `init`, `check`, and the worked examples.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::support::{GPUGRADE, assert_finds, code_blocks};

/// A course that `init` wrote.
pub struct Starter(pub TempDir);

impl Starter {
    pub fn new() -> Self {
        Self::by("init .")
    }

    pub fn by(init: &str) -> Self {
        let starter = Self(TempDir::new().unwrap());
        assert_eq!(starter.run(init).0, 0);
        starter
    }

    /// The exit code, and what was printed: its errors too, unless it is JSON.
    pub fn run(&self, words: &str) -> (i32, String) {
        let mut command = Command::new(GPUGRADE);
        // So that what is printed is the same with a toolkit and without.
        command.envs(words.contains("--device=cpu").then_some(("CUDA_HOME", "/nowhere")));
        command.env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR")).current_dir(self.0.path());
        let output = command.args(words.split(' ')).output().unwrap();
        let errors = if words.contains("--json") { Vec::new() } else { output.stderr };
        (
            output.status.code().unwrap(),
            String::from_utf8([output.stdout, errors].concat()).unwrap(),
        )
    }

    pub fn write(&self, file: &str, text: &str) {
        fs::create_dir_all(self.0.path().join(file).parent().unwrap()).unwrap();
        fs::write(self.0.path().join(file), text).unwrap();
    }

    fn read(&self, file: &str) -> String {
        fs::read_to_string(self.0.path().join(file)).unwrap()
    }

    fn edit(&self, file: &str, old: &str, new: &str) {
        assert!(self.read(file).contains(old), "{file} has no `{old}`");
        self.write(file, &self.read(file).replace(old, new));
    }
}

fn assert_check(name: &str, said: &str) {
    let filters = vec![
        (r"warning .* is no large GPU", "warning [device] is no large GPU"),
        (r"no points on .*", "no points on [device]"),
        (r"Failures: 0. Warnings: \d+", "Failures: 0. Warnings: [count]"),
    ];
    insta::with_settings!({filters => filters, omit_expression => true}, { insta::assert_snapshot!(name, said) });
}

#[test]
fn what_init_writes_passes_check() {
    let (code, said) = Starter::new().run("check --course course.toml --device=cpu");
    assert_eq!(code, 0, "{said}");
    assert_check("sound", &said);
}

#[test]
fn a_reverse_without_its_barrier_has_a_data_race() {
    let (code, report) =
        Starter::new().run("grade wrong --course course.toml --task reverse --device=cpu --json");
    assert_eq!(code, 1);
    assert_finds(
        &serde_json::from_str(&report).unwrap(),
        "reverse",
        r"^error data_race reverse.cl:\d+ ",
    );
}

#[test]
fn the_examples_numpy_oracles_agree_with_their_solutions() {
    let course = Starter::new();
    for problem in ["prefix_sum", "radix_sort"] {
        let file = format!("problems/{problem}/problem.toml");
        course.edit(&file, r#"oracle.kernel = "reference.cl" # or, with NumPy: "#, "");
    }
    course.edit("course.toml", "ragged = \"required\"", "ragged = 'off'\nsanitize = false");
    let (code, said) = course.run(
        "grade solutions --course course.toml --task prefix_sum --task radix_sort --device=cpu",
    );
    assert!(code == 0 && said.contains("Gitems/s"), "{said}");
}

#[test]
fn check_lists_what_weak_grading_lets_through() {
    let (course, blocks) = (Starter::new(), code_blocks("docs/guides/problems.md"));
    let squares = "[shapes]\nrequired = [{ w = 128, h = 128 }]\nragged = [{ w = 75, h = 75 }]\n";
    course.write(
        "problems/convolve/problem.toml",
        &format!("{}{squares}", blocks[0].split("[shapes]").next().unwrap()),
    );
    course.write("problems/convolve/oracle.py", &blocks[1]);
    course.write("course.toml", &format!("{}\n{}", course.read("course.toml"), blocks[2]));
    course.write("solutions/convolve.cl", &blocks[3].replace(" || y >= h", ""));
    course.write("template/convolve.cl", &blocks[3]);
    course.edit("solutions/convolve.cl", "    float sum", "    y = min(y, h - 1);\n    float sum");
    course.edit("course.toml", "# deadline = \"2030", "deadline = \"2020");
    course.edit("course.toml", "ragged = \"required\"", "sanitize = true");
    course.edit("solutions/a_plus_b.cl", "a[i] + b[i]", "a[i] + c[i]");
    fs::remove_file(course.0.path().join("solutions/reverse.cl")).unwrap();
    let (code, said) =
        course.run("check --task convolve --task reverse --task a_plus_b --device=cpu");
    assert_eq!(code, 1, "{said}");
    let said = regex::Regex::new("(is `wrong answer`).*").unwrap().replace(&said, "$1");
    assert_check("unsound", &said);
}

#[test]
fn check_fails_a_task_whose_launch_fits_no_device() {
    let course = Starter::new();
    course.edit("course.toml", "id = \"a_plus_b\"", "launch = 'local = (65536)'\nid = 'a_plus_b'");
    let (code, said) = course.run("check --task a_plus_b --device=cpu");
    assert!(code == 1 && said.contains("must pass, but is"), "{said}");
}

#[test]
fn check_tries_the_tolerance_the_full_size_and_the_wrong_solution() {
    let (course, problem) = (Starter::new(), "problems/a_plus_b/problem.toml");
    let description = course.read(problem);
    let with = |keys: &str| {
        let others = description.lines().filter(|line| {
            !["oracle", "tolerance", "timed "].iter().any(|key| line.starts_with(key))
        });
        format!("{keys}\n{}\ntimed = {{ n = 2097152 }}", others.collect::<Vec<_>>().join("\n"))
    };
    course.write(problem, &with("oracle.kernel = 'reference.cl'\ntolerance.absolute = 1e3"));
    course.write("wrong/a_plus_b.cl", "no kernel");
    let (code, said) = course.run("check --task a_plus_b --device=cpu");
    assert!(code == 1 && said.contains("FAILED  an output of zeros would pass"), "{said}");
    assert!(said.contains("warning wrong/a_plus_b.cl does not compile"), "{said}");

    let oracle = "import numpy as np\nassert np.load('n.npy') != 2097152\nnp.save('c', np.load('a.npy') + np.load('b.npy'))";
    course.write("problems/a_plus_b/oracle.py", oracle);
    course.write(problem, &with("oracle.command = 'python3 oracle.py'"));
    let (code, said) = course.run("check --task a_plus_b --device=cpu");
    assert!(code == 3 && said.contains("oracle.py:2: for n=2097152"), "{said}");
}

#[test]
fn init_overwrites_nothing_and_check_names_what_is_missing() {
    let course = Starter::new();
    course.edit("problems/sum/problem.toml", "pipeline = true", "pipelines = true");
    assert_eq!(
        course.run("init ."),
        (2, "error: ./README.md is there already, so nothing was written\n".to_owned())
    );
    let refusal = "error: problems/sum/problem.toml:8: unknown key `pipelines`; the nearest valid key is `pipeline`\n";
    assert_eq!(course.run("check"), (2, refusal.to_owned()));
    course.edit("problems/sum/problem.toml", "pipelines", "pipeline");
    course.edit("course.toml", "language =", "check.solutions = 'answers'\nlanguage =");
    let (code, said) = course.run("check");
    assert!(code == 2 && said.contains("there is no folder answers"), "{said}");
}

#[test]
fn the_schemas_accept_the_examples_and_refuse_a_mistake() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    let problems = fs::read_dir(root.join("examples/course/problems"))
        .unwrap()
        .map(|entry| entry.unwrap().path().join("problem.toml"));
    for file in problems.chain([root.join("examples/course/course.toml")]) {
        let text = fs::read_to_string(&file).unwrap();
        let schema =
            file.with_file_name(text.lines().next().unwrap().strip_prefix("#:schema ").unwrap());
        let schema =
            jsonschema::validator_for(&serde_json::from_slice(&fs::read(schema).unwrap()).unwrap())
                .unwrap();
        let as_json = |text: &str| toml::from_str::<Value>(text).unwrap();
        schema.validate(&as_json(&text)).unwrap_or_else(|error| panic!("{file:?}: {error}"));
        assert!(!schema.is_valid(&as_json(&format!("{text}\nunheard_of = 1"))), "{file:?}");
    }
}

#[test]
fn bash_completes_commands_and_flags() {
    let (code, script) = Starter::new().run("completions bash");
    let ask = "COMP_WORDS=(gpugrade check --cou); COMP_CWORD=2; _gpugrade gpugrade --cou check; echo $COMPREPLY";
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, format!("{script}\n{ask}")).unwrap();
    let output = Command::new("bash").arg(file.path()).output().unwrap();
    assert_eq!((code, &output.stdout[..]), (0, &b"--course\n"[..]));
}
