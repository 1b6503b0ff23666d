//! Shows events: a line that stays for each outcome and, on a terminal, a live line for each thing under way.

use std::{
    collections::HashMap,
    io::{self, IsTerminal},
    time::Duration,
};

use chrono::{DateTime, Utc};
use indexmap::IndexMap;
use indicatif::{ProgressBar, ProgressStyle};
use shared_models::{Event, EventStatus};

use crate::{output, session::variable};

/// How many things under way are shown at once.
const LIVE_LINES: usize = 12;

pub(super) struct Display {
    live: Option<ProgressBar>,
    /// The latest word of each subject that has started and not ended, oldest first.
    under_way: IndexMap<String, String>,
    started: HashMap<String, DateTime<Utc>>,
    done: usize,
}

impl Display {
    pub fn new() -> Self {
        let terminal = io::stderr().is_terminal() && variable("TERM").is_some_and(|name| name != "dumb");
        let live = terminal.then(|| {
            let style = ProgressStyle::with_template("{spinner} {elapsed} {msg}").expect("the template is valid");
            let bar = ProgressBar::new_spinner().with_style(style);
            bar.enable_steady_tick(Duration::from_millis(120));
            bar
        });
        Self { live, under_way: IndexMap::new(), started: HashMap::new(), done: 0 }
    }

    pub fn show(&mut self, event: &Event) {
        let mut took = None;
        if let Some(subject) = &event.subject {
            match event.status {
                EventStatus::Started => {
                    self.started.entry(subject.clone()).or_insert(event.at);
                    self.under_way.insert(subject.clone(), event.message.clone());
                }
                EventStatus::Succeeded | EventStatus::Failed | EventStatus::Skipped => {
                    took = self.started.remove(subject).map(|start| (event.at - start).as_seconds_f64());
                    self.under_way.shift_remove(subject);
                    self.done += 1;
                }
                _ => {}
            }
        }
        if self.live.is_none() || event.status != EventStatus::Started || event.subject.is_none() {
            self.say(&line(event, took));
        }
        if let Some(bar) = &self.live {
            bar.set_message(self.summary());
        }
    }

    /// Prints a line that stays.
    fn say(&self, text: &str) {
        match &self.live {
            Some(bar) => bar.println(output::printable(text)),
            None => output::note(text),
        }
    }

    fn summary(&self) -> String {
        let head = format!("{} done, {} under way", self.done, self.under_way.len());
        let each = self.under_way.iter().take(LIVE_LINES);
        let lines =
            each.map(|(subject, message)| format!("\n  {subject}: {}", message.lines().next().unwrap_or_default()));
        output::printable(&lines.fold(head, |text, line| text + &line))
    }
}

impl Drop for Display {
    fn drop(&mut self) {
        if let Some(bar) = &self.live {
            bar.finish_and_clear();
        }
    }
}

fn line(event: &Event, took: Option<f64>) -> String {
    let label = match event.status {
        EventStatus::Warning => "warning",
        EventStatus::Started => "started",
        EventStatus::Succeeded => "done",
        EventStatus::Failed => "FAILED",
        EventStatus::Skipped => "skipped",
        _ => "",
    };
    let subject = event.subject.as_ref().map(|subject| format!("{subject}: ")).unwrap_or_default();
    let took = took.map(|seconds| format!(" ({seconds:.1} s)")).unwrap_or_default();
    format!("{label:>7}  {subject}{}{took}", event.message.trim_end().replace('\n', "\n         "))
}
