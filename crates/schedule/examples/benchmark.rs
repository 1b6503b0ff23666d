//! Prints the table in `docs/scheduling.md`, and fails if a target is missed.
//!
//! `cargo run -p runnel-schedule --example benchmark -- [FILTER...]`. A filter is part of a row's name, such as
//! `Montage_50`, `tight` or `Generated`. `SEED` and `EFFORT` in the environment replace the defaults.
//! `CORPUS` names the folder whose `workflows` has the published ones.

use std::{error::Error, fs, path::Path, time::Instant};

use schedule::{Algorithm, Edge, Machines, Options, Schedule, Task, Workflow};

const LEVELS: [&str; 3] = ["tight", "medium", "loose"];
const TARGET_RATIO: f64 = 0.65;

/// Each deadline with the lowest cost that IC-PCP, ProLiS or L-ACO reached in the ProLiS authors' code.
const PUBLISHED: [(&str, [(f64, f64); 3]); 14] = [
    ("CyberShake_30", [(72.0, 3.930), (103.0, 1.600), (207.0, 0.595)]),
    ("CyberShake_100", [(91.0, 12.280), (232.0, 2.335), (703.0, 0.600)]),
    ("CyberShake_1000", [(181.0, 31.360), (1201.0, 3.240), (4604.0, 1.440)]),
    ("Epigenomics_24", [(1200.0, 3.650), (1947.0, 1.895), (4437.0, 0.790)]),
    ("Epigenomics_100", [(7962.0, 22.795), (25846.0, 14.955), (85460.0, 13.560)]),
    ("Inspiral_30", [(299.0, 4.500), (585.0, 1.990), (1538.0, 0.720)]),
    ("Inspiral_50", [(340.0, 7.460), (857.0, 2.175), (2579.0, 0.600)]),
    ("Inspiral_100", [(371.0, 12.115), (1305.0, 2.430), (4419.0, 0.840)]),
    ("Montage_25", [(12.0, 6.655), (21.0, 2.995), (54.0, 1.080)]),
    ("Montage_50", [(15.0, 18.565), (37.0, 6.055), (112.0, 0.960)]),
    ("Montage_100", [(21.0, 29.000), (69.0, 6.720), (228.0, 1.320)]),
    ("Montage_1000", [(131.0, 265.680), (640.0, 26.640), (2336.0, 9.240)]),
    ("Sipht_30", [(906.0, 1.280), (1116.0, 1.000), (1815.0, 0.615)]),
    ("Sipht_60", [(982.0, 2.935), (1465.0, 1.925), (3077.0, 0.715)]),
];

type Outcome<T> = Result<T, Box<dyn Error>>;

fn main() -> Outcome<()> {
    let machines = schedule::read_machines(include_str!("benchmark.machines.json"))?;
    let mut options = Options::default();
    options.seed = std::env::var("SEED").map_or(Ok(options.seed), |text| text.parse())?;
    options.effort = std::env::var("EFFORT").map_or(Ok(options.effort), |text| text.parse())?;
    let filters: Vec<String> = std::env::args().skip(1).collect();
    let wanted = |row: &str| filters.is_empty() || filters.iter().any(|filter| row.contains(filter));

    println!(
        "| Workflow | Deadline (s) | Our IC-PCP | Best published | Runnel | Ratio | Lower bound | CPU s | Wall s |"
    );
    println!("|---|--:|--:|--:|--:|--:|--:|--:|--:|");
    let mut ratios = Vec::new();
    for (name, cells) in PUBLISHED {
        for (level, (deadline, published)) in LEVELS.into_iter().zip(cells) {
            let row = format!("{name} {level}");
            if wanted(&row) {
                let workflow = schedule::read_workflow(&published_workflow(name)?)?.workflow;
                let baseline = Options { algorithm: Algorithm::IcPcp, ..options };
                let baseline = match timed(&workflow, &machines, deadline, &baseline) {
                    Err(error) if error.is::<schedule::Error>() => "–".into(),
                    outcome => format!("{:.3}", outcome?.0.cost),
                };
                let (Schedule { cost, lower_bound, .. }, seconds) = timed(&workflow, &machines, deadline, &options)?;
                let ratio = cost / published;
                print!("| {row} | {deadline} | {baseline} | {published:.3} | {cost:.3} | {ratio:.3} ");
                println!("| {lower_bound:.3} | {seconds} |");
                ratios.push(ratio);
            }
        }
    }
    if wanted("Generated_10000") {
        let (Schedule { cost, lower_bound, .. }, seconds) = timed(&layered(10_000), &machines, 3000.0, &options)?;
        println!("| Generated_10000 | 3000 | | | {cost:.3} | | {lower_bound:.3} | {seconds} |");
    }
    let mean = (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len().max(1) as f64).exp();
    let dearer = ratios.iter().filter(|&&ratio| ratio > 1.0 + 1e-9).count();
    println!("\nGeometric mean of {} ratios: {mean:.4}. Dearer in {dearer}.", ratios.len());
    if dearer > 0 || filters.is_empty() && mean > TARGET_RATIO {
        return Err("a target is missed".into());
    }
    Ok(())
}

fn published_workflow(name: &str) -> Outcome<String> {
    let corpus = std::env::var_os("CORPUS").ok_or("set CORPUS to the folder of the public corpora")?;
    let path = Path::new(&corpus).join(format!("workflows/{name}.xml"));
    Ok(fs::read_to_string(&path).map_err(|error| format!("{}: {error}", path.display()))?)
}

/// A checked schedule and, as two cells, the CPU and wall seconds that it took to find.
fn timed(workflow: &Workflow, machines: &Machines, deadline: f64, options: &Options) -> Outcome<(Schedule, String)> {
    let (start, cpu) = (Instant::now(), cpu_seconds());
    let found = schedule::solve(workflow, machines, deadline, options)?;
    let cpu = cpu.zip(cpu_seconds()).map_or("–".into(), |(before, after)| format!("{:.1}", after - before));
    let seconds = format!("{cpu} | {:.1}", start.elapsed().as_secs_f64());
    schedule::check(workflow, machines, deadline, &found)?;
    Ok((found, seconds))
}

/// The user time of all threads so far, where Linux tells it.
fn cpu_seconds() -> Option<f64> {
    let ticks: f64 =
        fs::read_to_string("/proc/self/stat").ok()?.rsplit_once(") ")?.1.split(' ').nth(11)?.parse().ok()?;
    Some(ticks / 100.0)
}

/// Layers of 500 tasks of 5 to 105 s, each reading up to 100 MB from three tasks of the layer before.
fn layered(tasks: usize) -> Workflow {
    const WIDTH: usize = 500;
    let scatter = |value: usize, limit: usize| (value * 2_654_435_761) % 1_000_003 % limit;
    let mut workflow = Workflow::default();
    for task in 0..tasks {
        workflow.tasks.push(Task::new(format!("t{task}"), 5.0 + scatter(task, 1000) as f64 / 10.0));
        for input in (3 * task..3 * task + 3).filter(|_| task >= WIDTH) {
            let parent = (task / WIDTH - 1) * WIDTH + scatter(input, WIDTH);
            let bytes = scatter(input, 101) as f64 * 1e6;
            workflow.edges.push(Edge { from: format!("t{parent}"), to: format!("t{task}"), bytes, latency: 0.0 });
        }
    }
    workflow
}
