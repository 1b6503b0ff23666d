//! Random workflows, judged by the checker and by brute force.

use proptest::{collection::vec, option::weighted, prelude::*};
use schedule::{Algorithm, Edge, Error, MachineType, Machines, Options, Task, Workflow, check, solve};

use crate::{names, partitions, picks, seeded};

const QUICK: Options = Options { algorithm: Algorithm::Optimiser, seed: 0, effort: 0.005 };

fn machines(billing_seconds: f64, boot_seconds: f64, max_machines: Option<usize>) -> Machines {
    let kind = |(name, speed, price): (&str, f64, f64)| MachineType { name: name.into(), speed, price };
    let types = [("slow", 1.0, 2.0), ("mid", 1.5, 3.5), ("fast", 3.0, 8.0)].map(kind).into();
    Machines { billing_seconds, boot_seconds, bandwidth_bytes_per_second: Some(10.0), max_machines, types }
}

fn any_machines() -> impl Strategy<Value = Machines> {
    (prop::sample::select(vec![1.0, 25.0, 60.0, 3600.0]), 0..3u8, weighted(0.3, 1..6usize))
        .prop_map(|(billing, boot, limit)| machines(billing, f64::from(boot) * 2.5, limit))
}

/// Tasks of up to 30 s, some of none, with edges from lower to higher numbers.
fn plain_workflow(most_tasks: usize) -> impl Strategy<Value = Workflow> {
    (vec(-3..30i8, 1..=most_tasks), vec((0..most_tasks, 0..most_tasks, 0..80u8), 0..2 * most_tasks)).prop_map(
        |(times, edges)| {
            let task = |(id, &time): (usize, &i8)| Task::new(id.to_string(), time.max(0).into());
            let edges = edges.into_iter().filter(|&(from, to, _)| from < to && to < times.len());
            let edge = |(from, to, bytes): (usize, usize, u8)| Edge {
                from: from.to_string(),
                to: to.to_string(),
                bytes: bytes.into(),
                latency: (bytes % 2).into(),
            };
            let tasks = times.iter().enumerate().map(task).collect();
            Workflow { tasks, edges: edges.map(edge).collect(), ..Workflow::default() }
        },
    )
}

/// With rules that some placement on two machines always keeps: even tasks on one and odd tasks on the other.
fn ruled_workflow(most_tasks: usize) -> impl Strategy<Value = Workflow> {
    (plain_workflow(most_tasks), vec((0..5u8, 0..most_tasks, 0..most_tasks), 0..6)).prop_map(|(mut workflow, rules)| {
        for (rule, a, b) in rules {
            let (a, b) = (a % workflow.tasks.len(), b % workflow.tasks.len());
            match rule {
                0 => workflow.tasks[a].allowed = Some(names(&["mid", "fast"])),
                1 => workflow.tasks[a].deadline = Some(40.0 + 10.0 * b as f64),
                2 => _ = workflow.tasks[a].runtimes.insert("mid".into(), b as f64),
                _ if a % 2 == b % 2 => workflow.together.push(vec![a.to_string(), b.to_string()]),
                _ => workflow.apart.push(vec![a.to_string(), b.to_string()]),
            }
        }
        workflow
    })
}

/// The cheapest schedule for machines that are each billed one interval, by trying everything.
fn brute_force(workflow: &Workflow, machines: &Machines, deadline: f64) -> Option<f64> {
    let count = workflow.tasks.len();
    let ends = |edge: &Edge| (edge.from.parse::<usize>().unwrap(), edge.to.parse::<usize>().unwrap());
    let valid = |order: &Vec<usize>| {
        let place = |task| order.iter().position(|&other| other == task);
        (0..count).all(|task| place(task).is_some())
            && workflow.edges.iter().map(ends).all(|(a, b)| place(a) < place(b))
    };
    let orders: Vec<Vec<usize>> = picks(count, count).filter(valid).collect();
    let mut best: Option<f64> = None;
    for host in partitions(count) {
        for kinds in picks(host.iter().max()? + 1, machines.types.len()) {
            let cost = kinds.iter().map(|&kind| machines.types[kind].price).sum();
            let on_time = |order: &Vec<usize>| {
                let (mut free, mut finish) = (vec![machines.boot_seconds; kinds.len()], vec![0.0; count]);
                for &task in order {
                    let arrivals = workflow.edges.iter().filter(|edge| ends(edge).1 == task).map(|edge| {
                        let parent = ends(edge).0;
                        finish[parent] + if host[parent] == host[task] { 0.0 } else { edge.latency + edge.bytes / 10.0 }
                    });
                    let time = workflow.tasks[task].runtime.unwrap() / machines.types[kinds[host[task]]].speed;
                    finish[task] = arrivals.fold(free[host[task]], f64::max) + time;
                    free[host[task]] = finish[task];
                }
                finish.iter().all(|&time| time <= deadline + 1e-9)
            };
            if best.is_none_or(|best| cost < best) && orders.iter().any(on_time) {
                best = Some(cost);
            }
        }
    }
    best
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn every_answer_holds(workflow in ruled_workflow(30), machines in any_machines(), deadline in 0.0..300.0) {
        match solve(&workflow, &machines, deadline, &QUICK) {
            Ok(found) => prop_assert_eq!(check(&workflow, &machines, deadline, &found), Ok(())),
            Err(Error::Deadline { earliest, .. }) => {
                prop_assert!(earliest > deadline);
                let found = solve(&workflow, &machines, earliest, &QUICK).unwrap();
                prop_assert_eq!(check(&workflow, &machines, earliest, &found), Ok(()));
            }
            Err(Error::TaskDeadline { deadline, earliest, .. }) => prop_assert!(earliest > deadline),
            Err(error) => prop_assert!(machines.max_machines == Some(1) && !workflow.apart.is_empty(), "{error}"),
        }
    }

    #[test]
    fn the_baseline_is_valid_and_no_cheaper(
        workflow in ruled_workflow(20), machines in any_machines(), deadline in 20.0..300.0
    ) {
        if let Ok(baseline) = solve(&workflow, &machines, deadline, &Options { algorithm: Algorithm::IcPcp, ..QUICK }) {
            prop_assert_eq!(check(&workflow, &machines, deadline, &baseline), Ok(()));
            let found = solve(&workflow, &machines, deadline, &QUICK).unwrap();
            prop_assert!(found.cost <= baseline.cost);
            prop_assert!(baseline.lower_bound <= found.cost, "the bound {} is wrong", baseline.lower_bound);
        }
    }

    #[test]
    fn small_cases_match_brute_force(workflow in plain_workflow(5), deadline in 5.0..50.0) {
        let machines = machines(3600.0, 1.0, None);
        let found = solve(&workflow, &machines, deadline, &Options { effort: 0.1, ..QUICK }).ok();
        prop_assert!(found.as_ref().is_none_or(|found| found.optimal));
        prop_assert_eq!(found.map(|found| found.cost), brute_force(&workflow, &machines, deadline));
    }
}

proptest! {
    #![proptest_config(seeded(12))]

    #[test]
    fn the_number_of_cores_changes_nothing(workflow in ruled_workflow(60), machines in any_machines()) {
        let on = |threads| {
            let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap();
            pool.install(|| solve(&workflow, &machines, 150.0, &Options { effort: 0.02, ..QUICK }))
        };
        prop_assert_eq!(on(1), on(3));
    }
}
