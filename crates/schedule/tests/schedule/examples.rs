//! Cases whose answers are known.

use schedule::{Algorithm, Edge, Error, Machines, Options, Schedule, Task, Workflow, check, solve};

use crate::{example, names};

fn load(workflow: &str, machines: &str) -> (Workflow, Machines) {
    let machines = schedule::read_machines(&example(machines)).unwrap();
    (schedule::read_workflow(&example(workflow)).unwrap().workflow, machines)
}

fn nine_tasks() -> (Workflow, Machines) {
    load("nine-tasks.json", "nine-tasks.machines.json")
}

fn checked(workflow: &Workflow, machines: &Machines, deadline: f64) -> Schedule {
    let found = solve(workflow, machines, deadline, &Options::default()).unwrap();
    check(workflow, machines, deadline, &found).unwrap();
    found
}

fn refusal(workflow: &Workflow, machines: &Machines) -> String {
    solve(workflow, machines, 1e4, &Options::default()).unwrap_err().to_string()
}

#[test]
fn nine_tasks_get_the_proved_optimum_at_every_deadline() {
    let (workflow, machines) = nine_tasks();
    let deadlines = [14, 15, 16, 17, 18, 19, 20, 25, 30, 35, 40, 50, 60];
    let costs = deadlines.map(|deadline| checked(&workflow, &machines, deadline.into()).cost);
    assert_eq!(costs, [25, 25, 22, 20, 19, 17, 15, 14, 13, 12, 11, 10, 10].map(f64::from));
    let error = solve(&workflow, &machines, 13.0, &Options::default()).unwrap_err();
    assert_eq!(error, Error::Deadline { deadline: 13.0, earliest: 14.0 });
}

#[test]
fn nine_tasks_billed_by_the_second_get_the_proved_optimum() {
    let (workflow, machines) = nine_tasks();
    assert_eq!(checked(&workflow, &Machines { billing_seconds: 1.0, ..machines }, 30.0).cost, 110.0);
}

#[test]
fn the_baseline_gives_its_own_result_for_nine_tasks() {
    let (workflow, machines) = nine_tasks();
    let options = Options { algorithm: Algorithm::IcPcp, ..Options::default() };
    let found = solve(&workflow, &machines, 30.0, &options).unwrap();
    check(&workflow, &machines, 30.0, &found).unwrap();
    assert_eq!(found.cost, 14.0);
}

#[test]
fn a_schedule_explains_itself() {
    let (workflow, machines) = load("render.dax", "machines.json");
    let found = checked(&workflow, &machines, 3600.0);
    assert_eq!((found.cost, found.lower_bound, found.optimal), (0.05, 0.05, true));
    assert_eq!((found.critical_path.len(), found.makespan, found.slack), (4, 3255.5, 344.5));

    let found = checked(&workflow, &machines, 1000.0);
    let others = schedule::alternatives(&workflow, &machines, &found, &Options::default());
    let others: Vec<_> = others.iter().map(|other| (other.deadline, other.cost)).collect();
    assert_eq!(found.cost, 0.24);
    assert_eq!(others, [(500.0, None), (750.0, Some(0.48)), (1500.0, Some(0.22)), (2000.0, Some(0.1))]);
}

#[test]
fn a_task_deadline_that_cannot_be_met_is_named() {
    let (mut workflow, machines) = nine_tasks();
    workflow.tasks[4].deadline = Some(7.0);
    let error = solve(&workflow, &machines, f64::INFINITY, &Options::default()).unwrap_err();
    assert_eq!(error, Error::TaskDeadline { task: "t5".into(), deadline: 7.0, earliest: 8.0 });
}

#[test]
fn bad_models_are_refused_by_name() {
    let (good, machines) = load("render.dax", "machines.json");
    let with = |change: &dyn Fn(&mut Workflow)| {
        let mut workflow = good.clone();
        change(&mut workflow);
        refusal(&workflow, &machines)
    };
    let edge = |from: &str, to: &str| Edge { from: from.into(), to: to.into(), ..Edge::default() };
    assert_eq!(with(&|w| w.edges.push(edge("left", "prepare"))), "the tasks form a cycle: prepare -> left -> prepare");
    assert_eq!(with(&|w| w.edges.push(edge("left", "left"))), "the tasks form a cycle: left -> left");
    assert_eq!(with(&|w| w.edges.push(edge("left", "x"))), "the edge from `left` to `x` names the unknown task `x`");
    assert_eq!(with(&|w| w.tasks[1].runtime = Some(-1.0)), "the run time of task `left` is negative: -1");
    assert_eq!(with(&|w| w.tasks.push(Task::new("left", 1.0))), "two tasks have the id `left`");
    assert_eq!(with(&|w| w.tasks[1].allowed = Some(Vec::new())), "no machine type can run `left`");
    let apart = Workflow { apart: vec![names(&["left", "right"])], ..good };
    assert!(refusal(&apart, &Machines { max_machines: Some(1), ..machines }).contains("limit of 1"));
}

#[test]
fn the_checker_refuses_broken_schedules() {
    let (workflow, machines) = load("render.dax", "machines.json");
    let good = checked(&workflow, &machines, 750.0);
    let with = |change: &dyn Fn(&mut Schedule)| {
        let mut broken = good.clone();
        change(&mut broken);
        check(&workflow, &machines, 750.0, &broken).unwrap_err()
    };
    assert!(with(&|s| s.cost -= 0.01).contains("the cost is"));
    assert!(with(&|s| _ = s.machines.pop()).contains("does not run"));
    assert!(with(&|s| s.machines[0].tasks[0].finish -= 1.0).contains("takes"));
    assert!(with(&|s| s.machines[0].tasks.swap(0, 1)).contains("before its machine is free"));
    let sooner = |s: &mut Schedule| {
        s.machines[1].tasks[0].start -= 1.0;
        s.machines[1].tasks[0].finish -= 1.0;
    };
    assert!(with(&sooner).contains("before its input"));
    assert!(check(&workflow, &machines, good.makespan - 1.0, &good).unwrap_err().contains("is late"));
}

#[test]
fn the_chart_is_well_formed_and_has_a_bar_for_each_task() {
    let (_, machines) = load("render.dax", "machines.json");
    let workflow = Workflow { tasks: vec![Task::new("<a & b>", 600.0), Task::new("c", 0.0)], ..Workflow::default() };
    let chart = schedule::gantt(&checked(&workflow, &machines, 700.0));
    let document = roxmltree::Document::parse(&chart).unwrap();
    let bars = document.descendants().filter(|node| node.attribute("class").is_some_and(|c| c.starts_with("task")));
    assert_eq!(bars.count(), 2);
    assert!(document.descendants().any(|node| node.text() == Some("<a & b>")));
}
