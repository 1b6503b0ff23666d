//! Reads the figures out of sysbench's report.

use shared_models::SysbenchFigures;

/// Every sysbench report in `output`.
pub fn reports(output: &str) -> Vec<SysbenchFigures> {
    let is_banner = |at: &usize| {
        (*at == 0 || output[..*at].ends_with('\n')) && output[at + 9..].starts_with(|c: char| c.is_ascii_digit())
    };
    let starts: Vec<usize> = output.match_indices("sysbench ").map(|(at, _)| at).filter(is_banner).collect();
    let ends = starts.iter().skip(1).copied().chain([output.len()]);
    starts.iter().zip(ends).filter_map(|(&start, end)| report(&output[start..end])).collect()
}

fn report(text: &str) -> Option<SysbenchFigures> {
    let field = |label: &str| text.lines().find_map(|line| line.trim().strip_prefix(label)).map(str::trim);
    let number = |text: &str| text.trim_end_matches(['m', 's']).parse::<f64>().ok().filter(|value| value.is_finite());
    let pair = |label: &str| {
        let (average, deviation) = field(label)?.split_once('/')?;
        number(average).zip(number(deviation))
    };
    let seconds = number(field("total time:")?).filter(|seconds| *seconds >= 1e-6)?;
    let events: u64 = field("total number of events:")?.parse().ok()?;
    let (avg_events_per_thread, stddev_events_per_thread) = pair("events (avg/stddev):").unzip();
    let (avg_exec_time_per_thread, stddev_exec_time_per_thread) =
        pair("execution time (avg/stddev):").map(|(average, deviation)| (average * 1e3, deviation * 1e3)).unzip();
    let signs = [("rime number", "cpu"), ("emory speed test", "memory"), ("file open flags", "fileio")];
    Some(SysbenchFigures {
        sysbench_version: text.split_whitespace().nth(1)?.trim_end_matches(':').to_owned(),
        test: signs.iter().find(|(sign, _)| text.contains(sign)).map_or("other", |(_, test)| test).to_owned(),
        number_of_threads: field("Number of threads:")?.parse().ok()?,
        total_number_of_events: events,
        execution_time: seconds * 1e3,
        events_per_second: field("events per second:").and_then(number).unwrap_or(events as f64 / seconds),
        min_execution_time_per_request: field("min:").and_then(number),
        avg_execution_time_per_request: field("avg:").and_then(number),
        max_execution_time_per_request: field("max:").and_then(number),
        // The second label is that of versions before 1.0.
        approx95_percentile: field("95th percentile:").or_else(|| field("approx.  95 percentile:")).and_then(number),
        avg_events_per_thread,
        stddev_events_per_thread,
        avg_exec_time_per_thread,
        stddev_exec_time_per_thread,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const CPU: &str = "sysbench 1.0.20 (using system LuaJIT 2.1.0-beta3)
Running the test with following options:
Number of threads: 1
Initializing random number generator from current time
Prime numbers limit: 10000
Initializing worker threads...
Threads started!
CPU speed:
    events per second:  2898.07
General statistics:
    total time:                          1.0002s
    total number of events:              2903
Latency (ms):
         min:                                    0.27
         avg:                                    0.34
         max:                                    8.31
         95th percentile:                        0.32
         sum:                                  998.56
Threads fairness:
    events (avg/stddev):           2903.0000/0.00
    execution time (avg/stddev):   0.9986/0.00
";

    #[test]
    fn each_report_in_the_output_is_read() {
        let found = reports(&format!("warming up\n{CPU}{CPU}"));
        assert_eq!(found.len(), 2);
        let figures = &found[0];
        assert_eq!((figures.sysbench_version.as_str(), figures.test.as_str()), ("1.0.20", "cpu"));
        assert_eq!((figures.total_number_of_events, figures.events_per_second), (2903, 2898.07));
        assert_eq!((figures.approx95_percentile, figures.avg_events_per_thread), (Some(0.32), Some(2903.0)));
    }

    #[test]
    fn a_version_line_or_half_a_report_is_no_result() {
        assert_eq!(reports("sysbench 1.0.20\nsysbench "), []);
        assert_eq!(reports(&CPU[..200]), []);
    }
}
