//! Random changes to a fleet that leave it just within a budget.

use super::random::Random;
use crate::{plan::Slot, problem::SchedulingProblem};

/// Turns one lease into another. `from` is absent for a new machine; `to` has no intervals for one given up.
#[derive(Clone, Copy)]
struct Change {
    from: Option<Slot>,
    to: Slot,
}

/// Changes a few machines at random, then shrinks others until the fleet costs at most `budget`, and spends what is
/// left. Machines keep their indices. Says whether the budget was met.
pub fn reshape(problem: &SchedulingProblem, fleet: &mut Vec<Slot>, budget: f64, random: &mut Random) -> bool {
    let batch = random.magnitude(1 + fleet.len() / 8);
    let mut shaper = Shaper { cost: fleet.iter().map(|slot| slot.cost(problem)).sum(), problem, fleet, random };
    if shaper.random.chance(0.9) {
        let change = shaper.draw();
        for _ in 0..batch {
            shaper.apply(change);
        }
    }
    for _ in 0..100 {
        if shaper.cost <= budget {
            break;
        }
        let change = shaper.draw();
        if shaper.extra_cost(change) < 0.0 {
            let repeat = batch > 1 || shaper.random.chance(0.5);
            while shaper.apply(change) && repeat && shaper.cost > budget {}
        }
    }
    for _ in 0..12 {
        let change = shaper.draw();
        let extra = shaper.extra_cost(change);
        while extra > 0.0 && shaper.cost + extra <= budget && shaper.apply(change) {}
    }
    shaper.cost <= budget
}

struct Shaper<'a> {
    problem: &'a SchedulingProblem,
    fleet: &'a mut Vec<Slot>,
    random: &'a mut Random,
    cost: f64,
}

impl Shaper<'_> {
    fn extra_cost(&self, change: Change) -> f64 {
        change.to.cost(self.problem) - change.from.map_or(0.0, |slot| slot.cost(self.problem))
    }

    /// The first machine that passes `test`, looking from a random place.
    fn find(&mut self, test: impl Fn(&Slot) -> bool) -> Option<usize> {
        let from = self.random.below(self.fleet.len());
        (from..self.fleet.len()).chain(0..from).find(|&machine| test(&self.fleet[machine]))
    }

    fn draw(&mut self) -> Change {
        let (kinds, full) = (self.problem.types.len(), self.problem.full_lease());
        // Half of the draws go by type, so that the one fast machine among many slow ones gets its turn.
        let wanted = self.random.chance(0.5).then(|| self.random.below(kinds));
        let picked = self.find(|slot| slot.is_leased() && wanted.is_none_or(|kind| slot.kind == kind));
        let Some(slot) = picked.or_else(|| self.find(Slot::is_leased)).map(|machine| self.fleet[machine]) else {
            return Change { from: None, to: Slot::new(self.random.below(kinds), full) };
        };
        let step = if self.random.chance(0.5) { 1.0 } else { -1.0 };
        let to = match self.random.below(if full > 1.0 { 8 } else { 6 }) {
            0 => {
                let kind = if self.random.chance(0.3) { slot.kind } else { self.random.magnitude(kinds) - 1 };
                let intervals = [1.0, slot.intervals, full][self.random.below(3)];
                return Change { from: None, to: Slot::new(kind, intervals) };
            }
            1 => Slot { intervals: 0.0, ..slot },
            2..=4 => self.retyped(slot, slot.kind.saturating_add_signed(step as isize).min(kinds - 1)),
            5 => {
                let kind = self.random.below(kinds);
                self.retyped(slot, kind)
            }
            _ => {
                let intervals = step * self.random.magnitude(1 + slot.intervals as usize / 8) as f64;
                Slot { intervals: (slot.intervals + intervals).clamp(0.0, full), ..slot }
            }
        };
        Change { from: Some(slot), to }
    }

    /// A lease of another type, for about the same work.
    fn retyped(&mut self, slot: Slot, kind: usize) -> Slot {
        let same_work = slot.intervals * self.problem.types[slot.kind].speed / self.problem.types[kind].speed;
        Slot { kind, intervals: (same_work + self.random.unit()).floor().clamp(1.0, self.problem.full_lease()), ..slot }
    }

    fn apply(&mut self, change: Change) -> bool {
        let machine = match change.from {
            Some(from) => self.find(|slot| slot.kind == from.kind && slot.intervals == from.intervals),
            None => self.find(|slot| !slot.is_leased()).or_else(|| {
                (self.fleet.len() < self.problem.max_machines).then(|| {
                    self.fleet.push(change.to);
                    self.fleet.len() - 1
                })
            }),
        };
        let Some(machine) = machine else { return false };
        let latest = (self.problem.horizon - change.to.intervals * self.problem.interval).max(0.0);
        let opens = [0.0, latest, self.fleet[machine].opens.min(latest)][self.random.below(3)];
        self.fleet[machine] = Slot { opens, ..change.to };
        self.cost += self.extra_cost(change);
        true
    }
}
