//! A cost that no schedule can beat.

use crate::{
    plan::Slot,
    problem::{EPSILON, SchedulingProblem},
};

/// How many mixes of machine types are tried before the bound settles for fractions of machines.
const MIXES: u32 = 200_000;

/// The lower bound, and the measure of work behind it: a task's work is its shortest run time.
pub struct Bound {
    pub cost: f64,
    work: f64,
    /// By type: the most work that it does in a second.
    pace: Vec<f64>,
}

/// One paid interval of a machine type.
#[derive(Clone, Copy)]
struct Offer {
    price: f64,
    work: f64,
}

impl Bound {
    /// The greater of two bounds. Each task costs at least its time on the best value type that is quick enough for
    /// it. And all work must fit into whole intervals, one of them on a type quick enough for the most demanding task.
    pub fn new(problem: &SchedulingProblem) -> Self {
        let usable = problem.interval.min(problem.deadline - problem.boot).max(0.0) + EPSILON;
        let latest = problem.latest_finishes(|task| problem.shortest(task), 0.0);
        let mut earliest_finish = vec![0.0; problem.tasks()];
        let mut pace = vec![0.0f64; problem.types.len()];
        let (mut work, mut by_task, mut demanding) = (0.0, 0.0, Vec::new());
        for &task in &problem.topological {
            let start =
                problem.parents[task].iter().map(|link| earliest_finish[link.task]).fold(problem.boot, f64::max);
            let shortest = problem.shortest(task);
            earliest_finish[task] = start + shortest;
            let room = (latest[task] - start).max(shortest) + 1e-6;
            let kinds: Vec<usize> = (0..pace.len()).filter(|&kind| problem.duration(task, kind) <= room).collect();
            let costs = kinds.iter().map(|&kind| problem.types[kind].price * problem.duration(task, kind) / usable);
            by_task += costs.fold(f64::INFINITY, f64::min);
            work += shortest;
            for &kind in &kinds {
                pace[kind] = pace[kind].max(shortest / problem.duration(task, kind));
            }
            if kinds.first() > demanding.first() {
                demanding = kinds;
            }
        }
        let offer = |kind: usize| Offer { price: problem.types[kind].price, work: pace[kind] * usable };
        let mut offers: Vec<Offer> = (0..pace.len()).map(offer).filter(|offer| offer.work > 0.0).collect();
        offers.sort_by(|a, b| (a.price / a.work).total_cmp(&(b.price / b.work)));
        let with = |first: Offer| first.price + cover(&offers, work - first.work, &mut { MIXES });
        let whole = demanding.into_iter().map(offer).map(with).fold(f64::INFINITY, f64::min);
        Self { cost: whole.max(by_task), work, pace }
    }

    /// Whether a fleet is leased for long enough to do all the work.
    pub fn has_room(&self, problem: &SchedulingProblem, fleet: &[Slot]) -> bool {
        let seconds = |slot: &Slot| ((slot.intervals * problem.interval).min(problem.horizon) - problem.boot).max(0.0);
        fleet.iter().map(|slot| seconds(slot) * self.pace[slot.kind]).sum::<f64>() >= self.work - EPSILON
    }
}

/// The least price of whole intervals that do `work`, or less than that once `mixes` runs out. The best value is first.
fn cover(offers: &[Offer], work: f64, mixes: &mut u32) -> f64 {
    let fractional = |offers: &[Offer], work: f64| offers.first().map_or(f64::INFINITY, |o| work * o.price / o.work);
    if work <= EPSILON {
        return 0.0;
    }
    let Some((first, rest)) = offers.split_first() else { return f64::INFINITY };
    let most = ((work - EPSILON) / first.work).ceil();
    let mut best = most * first.price;
    for count in (0..most as u64).rev() {
        let (paid, left) = (count as f64 * first.price, work - count as f64 * first.work);
        // Each interval fewer of the best value only raises this.
        let at_least = paid + fractional(rest, left);
        if at_least >= best || *mixes == 0 {
            return best.min(at_least);
        }
        *mixes -= 1;
        best = best.min(paid + cover(rest, left, mixes));
    }
    best
}
