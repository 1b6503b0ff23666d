//! Draws a schedule as a Gantt chart.

use std::collections::HashSet;

use crate::Schedule;

const LEFT: f64 = 150.0;
const PLOT: f64 = 1000.0;
const TOP: f64 = 60.0;
const ROW: f64 = 22.0;
/// The width of a character of a label, roughly.
const LETTER: f64 = 6.5;

const STYLE: &str = "text{font:11px sans-serif;fill:#1f2933}.heading{font-size:14px;font-weight:600}\
    .lease{fill:#e9edf1}.task{fill:#9cc5ee;stroke:#fff;stroke-width:.5}.critical{fill:#f5ab6b}\
    .grid{stroke:#d5dbe1}.deadline{stroke:#c62828;stroke-dasharray:5 3}";

/// A standalone SVG document: a row for each machine, a bar for each task, the critical path in orange.
pub fn gantt(schedule: &Schedule) -> String {
    // A deadline far beyond the last task would squeeze the bars into a corner.
    let shows_deadline = schedule.deadline <= 2.0 * schedule.makespan;
    let end = if shows_deadline { schedule.deadline } else { schedule.makespan }.max(1e-3);
    let x = |time: f64| LEFT + PLOT * time / end;
    let bottom = TOP + ROW * schedule.machines.len() as f64;
    let (width, height) = (LEFT + PLOT + 40.0, bottom + 30.0);
    let heading = format!(
        "Cost {}, finished after {:.2} s, deadline {} s. The critical path is orange.",
        schedule.cost, schedule.makespan, schedule.deadline
    );
    let mut parts = vec![
        format!(
            r#"<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" viewBox="0 0 {width} {height}">"#
        ),
        format!(r#"<title>{heading}</title><style>{STYLE}</style><rect width="100%" height="100%" fill="white"/>"#),
        format!(r#"<text class="heading" x="10" y="24">{heading}</text>"#),
    ];
    let step = tick(end);
    let decimals = (-step.log10()).ceil().max(0.0) as usize;
    for time in (0..=(end / step) as u32).map(|index| f64::from(index) * step) {
        let (at, label) = (x(time), bottom + 16.0);
        parts.push(format!(r#"<line class="grid" x1="{at:.1}" x2="{at:.1}" y1="{TOP}" y2="{bottom}"/>"#));
        parts.push(format!(r#"<text x="{at:.1}" y="{label}" text-anchor="middle">{time:.decimals$} s</text>"#));
    }
    let critical: HashSet<&String> = schedule.critical_path.iter().collect();
    for (row, lease) in schedule.machines.iter().enumerate() {
        let (y, baseline) = (TOP + ROW * row as f64 + 2.0, TOP + ROW * row as f64 + 15.0);
        let bar = |class: &str, start: f64, finish: f64, title: &str| {
            let (left, width) = (x(start), (x(finish) - x(start)).max(1.0));
            let title = format!("<title>{title}: {start:.2} to {finish:.2} s</title>");
            format!(r#"<rect class="{class}" x="{left:.1}" y="{y}" width="{width:.1}" height="18">{title}</rect>"#)
        };
        let kind = escape(&lease.machine_type);
        parts.push(format!(r#"<text x="10" y="{baseline}">{}. {kind}</text>"#, row + 1));
        parts.push(bar("lease", lease.start, lease.finish, &format!("{kind}, cost {}", lease.cost)));
        for run in &lease.tasks {
            let (id, class) = (escape(&run.id), if critical.contains(&run.id) { "task critical" } else { "task" });
            parts.push(bar(class, run.start, run.finish, &id));
            if x(run.finish) - x(run.start) > LETTER * run.id.chars().count() as f64 + 6.0 {
                parts.push(format!(r#"<text x="{:.1}" y="{baseline}">{id}</text>"#, x(run.start) + 3.0));
            }
        }
    }
    if shows_deadline {
        let (at, top) = (x(schedule.deadline), TOP - 8.0);
        parts.push(format!(r#"<line class="deadline" x1="{at:.1}" x2="{at:.1}" y1="{top}" y2="{bottom}"/>"#));
        parts.push(format!(r#"<text x="{at:.1}" y="{}" text-anchor="middle">deadline</text>"#, top - 4.0));
    }
    parts.push("</svg>\n".into());
    parts.join("\n")
}

/// A round number of seconds that cuts the axis into at most ten parts.
fn tick(end: f64) -> f64 {
    let power = 10f64.powf((end / 10.0).log10().floor());
    [1.0, 2.0, 5.0].into_iter().map(|digit| digit * power).find(|step| end / step <= 10.0).unwrap_or(10.0 * power)
}

fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;").replace(char::is_control, " ")
}
