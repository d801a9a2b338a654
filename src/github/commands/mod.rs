//! Commands in a pull request's comments, and the re-run button.

mod syntax;

use anyhow::Result;
use jiff::Timestamp;

pub use syntax::Command;
use syntax::Order;

use super::event::{Comment, Rerequest};
use crate::course::{Course, show_deadline};
use crate::messages::say;
use crate::office::{Decision, Office, Refusal, Subject};
use crate::report::markdown::prose;
use crate::store::{Account, Note, Run, RunFilter, StudentId};

/// Where a command was given, and by whom.
struct Scene<'a> {
    office: &'a Office,
    repo: &'a str,
    pr: i64,
    sender: &'a Account,
    /// The topic of a reply to staff.
    occasion: String,
    given_at: Option<Timestamp>,
}

/// Its topic, and its text. Replies to students share topics, so that nobody can make us post without end.
type Reply = Option<(String, String)>;

pub fn find(course: &Course, comment: &Comment) -> Option<Command> {
    let schemes: Vec<_> =
        course.assignments_in(&comment.repo).filter_map(|known| course.scheme(&known.id)).collect();
    Command::parse(&comment.body, |id| schemes.iter().any(|scheme| scheme.task(id).is_some()))
        .filter(|_| !schemes.is_empty())
}

pub async fn obey(office: &Office, comment: &Comment, command: Command) -> Result<()> {
    let Comment { repo, pr, sender, id, written_at, .. } = comment;
    let scene = Scene {
        office,
        repo,
        pr: *pr,
        sender,
        occasion: format!("comment {id}"),
        given_at: *written_at,
    };
    let reply = scene.act(office.store.head_run(repo, *pr).await?, command).await?;
    scene.answer(reply).await
}

pub async fn rerun_check(office: &Office, request: &Rerequest) -> Result<()> {
    let Rerequest { repo, sha, sender, .. } = request;
    let filter = RunFilter {
        repo: Some(repo.clone()),
        sha: Some(sha.clone()),
        without_reports: true,
        limit: 100,
        ..RunFilter::default()
    };
    let runs = office.store.runs(&filter).await?;
    let Some(run) = runs.iter().find(|run| Some(run.id) == request.run).or(runs.first()) else {
        return Ok(());
    };
    let scene = Scene {
        office,
        repo,
        pr: run.pr,
        sender,
        occasion: format!("button {}", run.id),
        given_at: None,
    };
    let reply = scene.act(Some(run.clone()), Command::Rerun).await?;
    // The button has put the check back to waiting, and nothing else will end that.
    if reply.is_some() {
        office.store.publish_status(run.submission).await?;
    }
    scene.answer(reply).await
}

impl Scene<'_> {
    async fn answer(&self, reply: Reply) -> Result<()> {
        let Some((topic, text)) = reply else { return Ok(()) };
        self.office.store.post_note(self.repo, self.pr, &Note { topic, body: prose(&text) }).await
    }

    /// `run` is absent for a pull request that has handed nothing in, such as a draft.
    async fn act(&self, run: Option<Run>, command: Command) -> Result<Reply> {
        let (office, course, is_staff) =
            (self.office, self.office.course.get(), self.office.is_staff(self.sender).await?);
        let (language, actor) = (course.language, format!("@{}", self.sender.login));
        let reply = |topic: &str, text| {
            Ok(Some((if is_staff { &self.occasion } else { topic }.to_owned(), text)))
        };
        let not_submitted = || reply("not submitted", say!(language, "reply-not-submitted"));
        if !is_staff && matches!(command, Command::Order(_)) {
            return reply("staff only", say!(language, "reply-staff-only"));
        }
        let Some((student, base)) = office.store.author_and_base(self.repo, self.pr).await? else {
            return not_submitted();
        };
        if !is_staff && office.store.student_with_account(self.sender.id).await? != Some(student) {
            return reply("author only", say!(language, "reply-author-only"));
        }
        let outcome = match (command, run) {
            (Command::Rerun, None) => return not_submitted(),
            (Command::Rerun, Some(run)) if is_staff => {
                office.rerun(run.id, &actor, false).await.map(|_| None)
            }
            (Command::Rerun, Some(run)) => {
                let rerun = office.rerun_for_author(&run).await?;
                return Ok(office.why_no_rerun(rerun).map(|text| (format!("{rerun:?}"), text)));
            }
            (Command::Leaderboard(shown), _) => {
                office.store.set_on_leaderboard(student, shown, &actor).await?;
                return match shown {
                    true => reply("leaderboard on", say!(language, "reply-leaderboard-on")),
                    false => reply("leaderboard off", say!(language, "reply-leaderboard-off")),
                };
            }
            (Command::Order(Err(usage)), _) => Err(Refusal::Invalid(usage.to_owned())),
            (Command::Order(Ok(order)), run) => {
                let by_base =
                    course.assignment_for(self.repo, &base).map(|assignment| assignment.id.clone());
                let Some(assignment) = by_base.or(run.map(|run| run.assignment)) else {
                    return not_submitted();
                };
                self.carry_out(order, student, &assignment, &actor).await.map(Some)
            }
        };
        match outcome {
            Ok(text) => Ok(text.map(|text| (self.occasion.clone(), text))),
            Err(Refusal::Failed(error)) => Err(error),
            Err(refusal) => {
                reply("refused", say!(language, "reply-refused", why = refusal.to_string()))
            }
        }
    }

    async fn carry_out(
        &self,
        order: Order,
        student: StudentId,
        assignment: &str,
        actor: &str,
    ) -> Result<String, Refusal> {
        let (Order { decision, out_of, reason }, course) = (order, self.office.course.get());
        let most = course.scheme(assignment).and_then(|scheme| match &decision {
            Decision::TaskMark(id, _) => scheme.task(id).map(|task| task.points),
            _ => Some(scheme.max_points()),
        });
        if let Some((given, most)) = out_of.zip(most).filter(|(given, most)| given != most) {
            return Err(Refusal::Invalid(format!(
                "the points here are out of {most}, not {given}"
            )));
        }
        let reason = if reason.is_empty() {
            format!("a comment on {}#{}", self.repo, self.pr)
        } else {
            reason
        };
        let subject =
            Subject { student, assignment, actor, reason: &reason, given_at: self.given_at };
        let (language, mark) =
            (course.language, self.office.decide(subject, decision.clone()).await?);
        let points = format!("{}/{}", mark.points.unwrap_or_default(), mark.max_points);
        Ok(match decision {
            Decision::TaskMark(task, points) => {
                say!(
                    language,
                    "reply-task-graded",
                    task = task,
                    points = points.unwrap_or_default().to_string()
                )
            }
            Decision::Extension(_) => {
                let time = mark.deadline.map(|deadline| show_deadline(deadline, &course.zone));
                say!(language, "reply-extended", time = time.unwrap_or_default())
            }
            Decision::Approve(_) => say!(language, "reply-approved", points = points),
            _ => say!(language, "reply-graded", points = points),
        })
    }
}
