//! What a plan chose, and what it costs.

use shared_models::{Cost, PlanSummary, ScheduleResponse};

use super::paragraphs;
use crate::output::{table, word};

/// The machines, the clouds that were compared, the schedule and the cost.
pub fn summary(plan: &PlanSummary) -> String {
    let schedule = plan.schedule.as_ref().map(|found| schedule(found, &plan.cost.unit)).unwrap_or_default();
    paragraphs([machines(plan), fallbacks(plan), comparison(plan), schedule, cost(plan)])
}

/// The reason for each choice, and the price of each item.
pub fn explanation(plan: &PlanSummary) -> String {
    let reasons = plan.explanation.iter().map(|reason| match &reason.subject {
        Some(subject) => format!("{subject}: {}\n", reason.message),
        None => format!("{}\n", reason.message),
    });
    let items = plan.cost.items.iter().map(|item| [item.path.clone(), item.description.clone(), amount(item.per_hour)]);
    let items =
        if plan.cost.items.is_empty() { String::new() } else { table(&["resource", "item", "per hour"], items) };
    paragraphs([reasons.collect(), items])
}

fn machines(plan: &PlanSummary) -> String {
    if plan.machines.is_empty() {
        return String::new();
    }
    let rows = plan.machines.iter().map(|machine| {
        [
            machine.name.clone(),
            word(&machine.flavor),
            word(&machine.vcpus),
            word(&machine.ram_mib),
            word(&machine.image),
            word(&machine.user),
            if machine.has_floating_ip { "yes" } else { "no" }.into(),
            word(&machine.per_hour.map(amount)),
        ]
    });
    table(&["machine", "flavor", "vcpus", "ram mib", "image", "user", "floating ip", "per hour"], rows)
}

fn fallbacks(plan: &PlanSummary) -> String {
    let machines = plan.machines.iter().filter(|machine| !machine.fallbacks.is_empty());
    let lines = std::collections::BTreeSet::from_iter(machines.map(|machine| {
        let (node, tries, margin) = (&machine.node, machine.fallbacks.join(", "), plan.fallback_margin);
        format!("If the cloud has no host for {node}, these are tried, at most {margin}% dearer: {tries}\n")
    }));
    lines.into_iter().collect()
}

fn comparison(plan: &PlanSummary) -> String {
    let lines = plan.comparison.iter().map(|cloud| match cloud.cost {
        Some(cost) => format!("On {}: {} {}\n", cloud.cloud, amount(cost), cloud.unit),
        None => format!("On {}: does not fit: {}\n", cloud.cloud, word(&cloud.reason)),
    });
    lines.collect()
}

fn schedule(schedule: &ScheduleResponse, unit: &str) -> String {
    let quality = if schedule.optimal {
        "proved cheapest".into()
    } else {
        format!("lower bound {}, gap {:.1}%", amount(schedule.lower_bound), schedule.gap * 100.0)
    };
    let slack = schedule.slack.map(|slack| format!(" ({slack:.1} s to spare)")).unwrap_or_default();
    let alternatives = schedule.alternatives.iter().map(|other| match other.cost {
        Some(cost) => format!("\nWith a deadline of {:.0} s: {} {unit}", other.deadline, amount(cost)),
        None => format!("\nWith a deadline of {:.0} s: no schedule found", other.deadline),
    });
    format!(
        "One run takes {:.1} s and costs {} {unit} ({quality})\nCritical path: {}{slack}{}",
        schedule.makespan,
        amount(schedule.cost),
        schedule.critical_path.join(" -> "),
        alternatives.collect::<String>()
    )
}

fn cost(plan: &PlanSummary) -> String {
    let Cost { per_hour, unit, from_price_list, difference_per_hour, unpriced, .. } = &plan.cost;
    let mut text = format!("Cost on {}: {} {unit} an hour", plan.cloud, amount(*per_hour));
    if let Some(difference) = difference_per_hour.filter(|difference| amount(difference.abs()) != "0") {
        text += &format!(", {} {} than now", amount(difference.abs()), if difference > 0.0 { "more" } else { "less" });
    }
    if !from_price_list {
        text += " (not money: the cloud has no price list)";
    }
    if !unpriced.is_empty() {
        text += &format!("\nNot priced: {}", unpriced.join(", "));
    }
    text
}

/// What a provision costs at its plan's prices, where `now` leaves out the machines that are shelved.
pub fn cost_now(Cost { per_hour, unit, from_price_list, .. }: &Cost, now: f64) -> String {
    let (now, running) = (amount(now), amount(*per_hour));
    let running = if now == running { String::new() } else { format!(", and {running} with no machine shelved") };
    let remark = if *from_price_list { "" } else { " (not money: the cloud has no price list)" };
    format!("Cost now: {now} {unit} an hour{running}{remark}")
}

/// Prices by the hour need four decimals, and no trailing zeros.
fn amount(value: f64) -> String {
    format!("{:.4}", value + 0.0).trim_end_matches('0').trim_end_matches('.').to_owned()
}
