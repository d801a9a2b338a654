//! Bar charts as inline SVG. Places are in per cent, so that text keeps its size at any width.

use askama::Template;
use askama::filters::HtmlSafe;
use jiff::{RoundMode, SignedDuration, Timestamp};

use super::labels::count;
use crate::course::Scheme;
use crate::messages::{Language, say};
use crate::report::{Pace, Timing, three_digits};

const SPEED_BINS: usize = 22;
const MAX_TIME_BINS: i64 = 60;
const MAX_SAMPLE_BARS: usize = 100;

#[derive(Template)]
#[template(path = "chart.html")]
pub struct Chart {
    /// For those who can't see it.
    summary: String,
    bars: Vec<Bar>,
    /// What a bar of full height stands for.
    top: f64,
    top_label: String,
    ticks: Vec<(f64, String)>,
    upright_line: Option<(f64, String)>,
    level_line: Option<f64>,
}

impl HtmlSafe for Chart {}

struct Bar {
    value: f64,
    title: String,
    /// Drawn apart, as what came after the deadline is.
    is_past_line: bool,
}

impl Chart {
    fn new(summary: String, bars: Vec<Bar>) -> Self {
        let top = bars.iter().map(|bar| bar.value).fold(f64::MIN_POSITIVE, f64::max);
        Self {
            summary,
            bars,
            top,
            top_label: top.to_string(),
            ticks: Vec::new(),
            upright_line: None,
            level_line: None,
        }
    }

    fn bar_width(&self) -> f64 {
        100.0 / self.bars.len() as f64
    }

    fn height_of(&self, value: impl std::borrow::Borrow<f64>) -> f64 {
        (100.0 * value.borrow() / self.top).clamp(0.0, 100.0)
    }

    /// How many students reached each share of the reference, or each rate where there is none.
    pub fn of_speeds(paces: &[&Pace]) -> Self {
        let shares: Option<Vec<f64>> =
            paces.iter().map(|pace| pace.share.map(|share| 100.0 * share)).collect();
        let unit = if shares.is_some() { "%".to_owned() } else { format!(" {}", paces[0].unit) };
        let mut values =
            shares.clone().unwrap_or_else(|| paces.iter().map(|pace| pace.value).collect());
        values.sort_by(f64::total_cmp);
        let end = 1.1
            * values[values.len() - 1].max(if shares.is_some() {
                100.0
            } else {
                f64::MIN_POSITIVE
            });
        let bar = |bin: usize| {
            let [low, high] = [bin, bin + 1].map(|edge| end * edge as f64 / SPEED_BINS as f64);
            let students = values.partition_point(|value| *value < high)
                - values.partition_point(|value| *value < low);
            let title = format!("{low:.0}–{high:.0}{unit}: {}", count(students, "student"));
            Bar { value: students as f64, title, is_past_line: false }
        };
        let median = format!("{}{unit}", three_digits(values[values.len() / 2]));
        let chart = Self::new(
            format!("{}, median {median}", count(values.len(), "student")),
            (0..SPEED_BINS).map(bar).collect(),
        );
        let scale = if shares.is_some() { 100.0 } else { end / 1.1 };
        let tick = |part: f64| (100.0 * part * scale / end, format!("{:.0}{unit}", part * scale));
        let upright_line = shares.map(|_| (1e4 / end, "reference".to_owned()));
        Self { ticks: [0.0, 0.5, 1.0].map(tick).into(), upright_line, ..chart }
    }

    /// Bars end on the deadline, and at most a year is shown.
    pub fn over_time(counts: &[(Timestamp, i64)], scheme: &Scheme) -> Option<Self> {
        let (first, last) = (counts.first()?.0, counts.last()?.0);
        let year = SignedDuration::from_hours(366 * 24);
        let deadline =
            scheme.deadline.filter(|deadline| deadline.duration_since(last).abs() < year);
        let (first, last) =
            (first.min(deadline.unwrap_or(first)), last.max(deadline.unwrap_or(last)));
        let hours = last.duration_since(first).min(year).as_hours() + 1;
        let step =
            [1, 3, 6, 12, 24, 48, 168].into_iter().find(|step| hours / step < MAX_TIME_BINS - 2)?;
        let anchor = deadline.or(last
            .round(jiff::TimestampRound::new().smallest(jiff::Unit::Hour).mode(RoundMode::Floor))
            .ok())?;
        let bin_of = |at: Timestamp| at.duration_since(anchor).as_secs().div_euclid(step * 3600);
        let end = bin_of(last) + 1;
        let bins = bin_of(first).clamp(end - MAX_TIME_BINS, end - 12)..end;
        let show = |bin: i64, form: &str| {
            let start =
                anchor.checked_add(SignedDuration::from_hours(bin * step)).unwrap_or(anchor);
            start.to_zoned_datetime(scheme.zone.clone()).strftime(form).to_string()
        };
        let bar = |bin| {
            let commits: i64 = counts
                .iter()
                .filter(|(at, _)| bin_of(*at) == bin)
                .map(|(_, commits)| commits)
                .sum();
            let title = format!(
                "{step} h from {}: {}",
                show(bin, "%b %-d %H:%M"),
                count(commits, "commit")
            );
            Bar { value: commits as f64, title, is_past_line: deadline.is_some() && bin >= 0 }
        };
        let place = |bin: i64| 100.0 * (bin - bins.start) as f64 / (bins.end - bins.start) as f64;
        let form = if step < 6 { "%b %-d %H:%M" } else { "%b %-d" };
        let ticks = [bins.start, (bins.start + bins.end) / 2, bins.end]
            .map(|bin| (place(bin), show(bin, form)));
        let total = count(counts.iter().map(|(_, commits)| commits).sum::<i64>(), "commit");
        let chart =
            Self::new(format!("{total}, in bars of {step} h"), bins.clone().map(bar).collect());
        Some(Self {
            ticks: ticks.into(),
            upright_line: deadline.map(|_| (place(0), "deadline".to_owned())),
            ..chart
        })
    }

    pub fn of_samples(timing: &Timing, language: Language) -> Self {
        let show = |milliseconds: f64| format!("{} ms", three_digits(milliseconds));
        let bar = |sample: &f64| Bar { value: *sample, title: show(*sample), is_past_line: false };
        let (what, median) = (say!(language, "page-samples"), say!(language, "page-median"));
        let bars = timing.samples_ms.iter().take(MAX_SAMPLE_BARS).map(bar).collect();
        let chart = Self::new(format!("{what}; {median} {}", show(timing.median_ms)), bars);
        Self { top_label: show(chart.top), level_line: Some(timing.median_ms), ..chart }
    }
}

/// So that a label at the edge stays inside.
fn anchor(place: impl std::borrow::Borrow<f64>) -> &'static str {
    match *place.borrow() {
        ..12.0 => "start",
        85.0.. => "end",
        _ => "middle",
    }
}
