//! Commands in a pull request's comments, and the re-run button.

use anyhow::Result;

use super::event::{Comment, Rerequest};
use crate::course::{Cutoff, Points, show_deadline, show_time};
use crate::messages::say;
use crate::office::{Decision, Office, Refusal, Subject};
use crate::report::markdown::prose;
use crate::store::{Account, Note, Rerun, Run, RunFilter};

const GRADE_USAGE: &str =
    "write `/grade 9 reason` for the whole mark, or `/grade TASK 2` for one task";
const EXTEND_USAGE: &str = "write `/extend 3d reason`, or `/extend 2027-04-02 23:59 reason`";

#[derive(Debug, Clone, PartialEq)]
pub enum Command {
    Rerun,
    Leaderboard(bool),
    /// With its reason.
    Staff(Decision, String),
    /// One of staff's, with how to write it.
    Garbled(&'static str),
}

impl Command {
    /// Only a comment's first line can be one, so that a quotation or a log never is.
    pub fn parse(comment: &str) -> Option<Self> {
        let mut words =
            comment.trim_start_matches(['\r', '\n', ' ']).lines().next()?.split_whitespace();
        let (name, rest) = (words.next()?.to_lowercase(), words.collect::<Vec<_>>());
        Some(match (&*name, &rest[..]) {
            ("/rerun", _) => Self::Rerun,
            ("/leaderboard", [choice @ ("on" | "off")]) => Self::Leaderboard(*choice == "on"),
            ("/approve", reason) => Self::Staff(Decision::Approve(None), reason.join(" ")),
            ("/grade", words) => Self::grade(words).unwrap_or(Self::Garbled(GRADE_USAGE)),
            ("/extend", words) => Self::extend(words).unwrap_or(Self::Garbled(EXTEND_USAGE)),
            _ => return None,
        })
    }

    fn grade(words: &[&str]) -> Option<Self> {
        // As in `9/10,`.
        let points = |word: &str| {
            word.split('/').next()?.trim_end_matches([',', ':', ';']).parse::<Points>().ok()
        };
        let (first, rest) = words.split_first()?;
        Some(match points(first) {
            Some(whole) => Self::Staff(Decision::Override(Some(whole)), rest.join(" ")),
            None => {
                let (second, reason) = rest.split_first()?;
                let task = first.trim_matches(['`', ':']).to_owned();
                Self::Staff(Decision::TaskMark(task, Some(points(second)?)), reason.join(" "))
            }
        })
    }

    fn extend(words: &[&str]) -> Option<Self> {
        let split_at = |count| {
            let (until, reason) = words.split_at_checked(count)?;
            let until = until.join(" ").trim_end_matches([',', ';']).to_owned();
            // A time that didn't parse must not pass for the start of the reason.
            let is_whole = !reason.first().is_some_and(|word| {
                word.starts_with(|c: char| c.is_ascii_digit()) && word.contains(':')
            });
            (is_whole && Cutoff::parse(&until).is_ok())
                .then(|| Self::Staff(Decision::Extension(Some(until)), reason.join(" ")))
        };
        (1..=4).rev().find_map(split_at)
    }
}

/// Where a command was given, and by whom.
struct Scene<'a> {
    office: &'a Office,
    repo: &'a str,
    pr: i64,
    sender: &'a Account,
    is_staff: bool,
}

/// Its topic, and its text. Refusals share topics, so that nobody can make us post without end.
type Reply = Option<(String, String)>;

pub async fn obey(office: &Office, comment: &Comment, command: Command) -> Result<()> {
    let Comment { repo, pr, sender, id, .. } = comment;
    let scene = Scene { office, repo, pr: *pr, sender, is_staff: office.is_staff(sender).await? };
    let reply = scene
        .act(office.store.head_run(repo, *pr).await?, command, &format!("comment {id}"))
        .await?;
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
    let scene =
        Scene { office, repo, pr: run.pr, sender, is_staff: office.is_staff(sender).await? };
    let reply = scene.act(Some(run.clone()), Command::Rerun, &format!("button {}", run.id)).await?;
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

    async fn act(&self, run: Option<Run>, command: Command, occasion: &str) -> Result<Reply> {
        let (store, language) = (&self.office.store, self.office.course.get().language);
        let reply = |topic: &str, text| Ok(Some((topic.to_owned(), text)));
        if !self.is_staff && matches!(command, Command::Staff(..) | Command::Garbled(_)) {
            return reply("staff only", say!(language, "reply-staff-only"));
        }
        let Some((student, run)) = run.and_then(|run| Some((run.student?, run))) else {
            return reply("not submitted", say!(language, "reply-not-submitted"));
        };
        if !self.is_staff && store.student_with_account(self.sender.id).await? != Some(student) {
            return reply("author only", say!(language, "reply-author-only"));
        }
        let actor = format!("@{}", self.sender.login);
        let outcome = match command {
            Command::Rerun if !self.is_staff => return self.rerun_for_author(&run).await,
            Command::Rerun => self.office.rerun(run.id, &actor, false).await.map(|_| None),
            Command::Leaderboard(shown) => {
                store.set_on_leaderboard(student, shown, &actor).await?;
                return match shown {
                    true => reply("leaderboard on", say!(language, "reply-leaderboard-on")),
                    false => reply("leaderboard off", say!(language, "reply-leaderboard-off")),
                };
            }
            Command::Garbled(usage) => Err(Refusal::Invalid(usage.to_owned())),
            Command::Staff(decision, reason) => {
                let reason = if reason.is_empty() {
                    format!("a comment on {}#{}", self.repo, self.pr)
                } else {
                    reason
                };
                let subject = Subject {
                    student,
                    assignment: &run.assignment,
                    actor: &actor,
                    reason: &reason,
                };
                self.decide(subject, decision).await.map(Some)
            }
        };
        match outcome {
            Ok(text) => Ok(text.map(|text| (occasion.to_owned(), text))),
            Err(Refusal::Failed(error)) => Err(error),
            Err(refusal) => {
                reply(occasion, say!(language, "reply-refused", why = refusal.to_string()))
            }
        }
    }

    async fn decide(&self, subject: Subject<'_>, decision: Decision) -> Result<String, Refusal> {
        let course = self.office.course.get();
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

    async fn rerun_for_author(&self, run: &Run) -> Result<Reply> {
        let rerun = self.office.rerun_for_author(run).await?;
        let topic = format!("{rerun:?}");
        Ok(why_no_rerun(self.office, rerun).map(|text| (topic, text)))
    }
}

/// In the course's language.
pub fn why_no_rerun(office: &Office, rerun: Rerun) -> Option<String> {
    let course = office.course.get();
    let (language, limit) = (course.language, course.reruns_per_hour);
    match rerun {
        Rerun::Queued(_) => None,
        Rerun::Busy(_) => Some(say!(language, "reply-rerun-busy")),
        Rerun::Limited(None) => Some(say!(language, "reply-rerun-off")),
        Rerun::Limited(Some(free)) => Some(say!(
            language,
            "reply-rerun-limit",
            limit = limit,
            time = show_time(free, &course.zone)
        )),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_is_read_as_people_type_it() {
        let points = |text: &str| Some(text.parse().unwrap());
        let staff = |decision, reason: &str| Some(Command::Staff(decision, reason.to_owned()));
        let until = |text: &str| Decision::Extension(Some(text.to_owned()));
        for (comment, expected) in [
            ("\r\n/Rerun please\r\nThanks", Some(Command::Rerun)),
            ("> /rerun", None),
            ("You can write\n/rerun", None),
            ("/reruns", None),
            ("/leaderboard off", Some(Command::Leaderboard(false))),
            ("/grade 9/10, a day late", staff(Decision::Override(points("9")), "a day late")),
            ("/grade 9,5", staff(Decision::Override(points("9.5")), "")),
            (
                "/grade `theory` 2 fine",
                staff(Decision::TaskMark("theory".into(), points("2")), "fine"),
            ),
            ("/grade", Some(Command::Garbled(GRADE_USAGE))),
            ("/grade -1", Some(Command::Garbled(GRADE_USAGE))),
            ("/extend 3 days, ill", staff(until("3 days"), "ill")),
            ("/extend 1d 12h", staff(until("1d 12h"), "")),
            ("/extend 2027-04-02 18:00 ill", staff(until("2027-04-02 18:00"), "ill")),
            ("/extend 2027-04-02 25:00", Some(Command::Garbled(EXTEND_USAGE))),
            ("/extend 3", Some(Command::Garbled(EXTEND_USAGE))),
        ] {
            assert_eq!(Command::parse(comment), expected, "{comment}");
        }
    }
}
