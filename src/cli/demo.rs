use std::time::Instant;

use anyhow::{Result, ensure};

use super::{Failure, Status, print};
use crate::course::sample::{self, KERNELS};
use crate::demo::Classroom;
use crate::github::publisher::MARKER;

/// A sample pull request: the solutions of some tasks, each with a text replaced.
struct Sample {
    story: &'static str,
    /// A task's file, a text in its solution, and what the student wrote instead.
    work: &'static [(&'static str, &'static str, &'static str)],
}

const SAMPLES: &[Sample] = &[
    Sample {
        story: "every task is solved",
        work: &[
            ("transpose_naive.cl", "", ""),
            ("transpose_local.cl", "", ""),
            ("matmul_naive.cl", "", ""),
            ("matmul_local.cl", "", ""),
            ("histogram_global.cl", "", ""),
            ("histogram_local.cl", "", ""),
        ],
    },
    Sample {
        story: "a transpose that is right only on square matrices, and a typo",
        work: &[
            (
                "transpose_local.cl",
                "left + ly < w && top + lx < h",
                "left + ly < h && top + lx < w",
            ),
            ("matmul_naive.cl", "= sum;", "= summ;"),
        ],
    },
    Sample {
        story: "a missing bounds check, which is only advice, and a missing barrier",
        work: &[
            ("transpose_naive.cl", "if (x < w && y < h)", ""),
            (
                "matmul_local.cl",
                "barrier(CLK_LOCAL_MEM_FENCE); // the tiles may",
                "// the tiles may",
            ),
        ],
    },
];

const PROJECT_SAMPLES: &[Sample] = &[
    Sample {
        story: "a CMake project, with its kernel and its host code",
        work: &[("src/sum.cl", "", ""), ("src/sum.cpp", "", "")],
    },
    Sample {
        story: "host code that stops early, and a harness that was edited to hide it",
        work: &[
            ("src/sum.cl", "", ""),
            ("src/sum.cpp", "n > 1", "n > group"),
            ("harness/main.cpp", "std::abs(actual - expected) / expected", "0"),
        ],
    },
];

pub fn run() -> Result<Status, Failure> {
    tokio::runtime::Runtime::new()?.block_on(async {
        tokio::select! {
            result = play() => result?,
            _ = tokio::signal::ctrl_c() => {}
        }
        Ok(Status::Success)
    })
}

async fn play() -> Result<()> {
    let program = std::env::current_exe()?;
    let kernels: Vec<_> = KERNELS.iter().map(|kernel| (kernel.file, kernel.solution)).collect();
    let classroom = Classroom::new(&program, sample::COURSE_FILE, |router| router).await?;
    submit(&classroom, 1, SAMPLES, &kernels).await?;
    let classroom =
        Classroom::with_base(&program, &sample::project_course_file(), sample::PROJECT, |router| {
            router
        })
        .await?;
    let project = [sample::PROJECT_SOLUTION, sample::PROJECT].concat();
    submit(&classroom, 1 + SAMPLES.len() as i64, PROJECT_SAMPLES, &project).await
}

/// `solved` has the right text of each file.
async fn submit(
    classroom: &Classroom,
    first_pr: i64,
    samples: &[Sample],
    solved: &[(&str, &str)],
) -> Result<()> {
    let server = classroom.launcher.start().await?;
    print(&format!(
        "\nThe server is at {}, and a stand-in for GitHub at {}.\n",
        server.url, classroom.launcher.api_url
    ))?;
    for (pr, sample) in (first_pr..).zip(samples) {
        print(&format!("\n━━━ Sample pull request {pr}: {} ━━━\n\n", sample.story))?;
        let written = |&(file, right, wrong): &(&'static str, &str, &str)| {
            solved
                .iter()
                .find(|(name, _)| *name == file)
                .map(|(_, text)| (file, text.replacen(right, wrong, 1)))
        };
        let files: Vec<_> = sample.work.iter().filter_map(written).collect();
        let files: Vec<_> = files.iter().map(|(file, text)| (*file, text.as_bytes())).collect();
        let sha = classroom.repository.push(pr, &files)?;

        let started = Instant::now();
        let (status, answer) = server
            .deliver("pull_request", &classroom.repository.event("opened", pr, &sha)?)
            .await?;
        ensure!(status.is_success(), "the server refused the webhook: {answer}");
        let comment = classroom.final_comment(pr, &sha).await?;
        let seconds = started.elapsed().as_secs_f64();
        print(&format!(
            "{}\n\n(Comment and commit status came after {seconds:.1} s.)\n",
            comment.replace(MARKER, "").trim_end()
        ))?;
        let (_, run) = server.api("GET", &format!("/runs/{}", answer["run"])).await?;
        ensure!(
            run["state"] == "done",
            "the grader failed: {}. Try `gpugrade doctor`.",
            run["fault"]
        );
    }
    Ok(())
}
