//! Chooses which of a path's generations goes on serving. A replacement that failed leaves two, and the older one
//! is then the one with the data.

use topology::Effect;

use super::Options;
use crate::ledger::Record;

/// How a generation compares with the declaration.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fit {
    Exact,
    /// It can be changed in place; the effect is that of the worst change.
    AfterChange(Effect),
}

/// Orders a path's generations, the one to keep first.
pub fn preference(record: &Record, options: &Options) -> impl Ord + use<> {
    let is_adopted = options.adoptions.ids.get(&record.key.path).is_some_and(|id| id == record.id());
    let details = &record.details;
    (
        !is_adopted,
        options.approved_loss_ids.contains(&super::losses::id_of(record)),
        !details.was_ready,
        details.superseded,
        record.key.generation,
    )
}

/// The position of the one to keep, among generations that can serve and are in the order of [`preference`].
pub fn choose(candidates: &[(&Record, Fit)], options: &Options) -> Option<usize> {
    let is_open = |record: &Record| {
        record.details.was_ready && !options.approved_loss_ids.contains(&super::losses::id_of(record))
    };
    let exact = |wanted: &dyn Fn(&Record) -> bool| {
        candidates.iter().position(|(record, fit)| *fit == Fit::Exact && is_open(record) && wanted(record))
    };
    let (first, fit) = candidates.first()?;
    let other = match fit {
        _ if options.adoptions.ids.contains_key(&first.key.path) => None,
        Fit::Exact => None,
        // Rather than wipe one generation, use another that is right already.
        Fit::AfterChange(Effect::Wipes) => exact(&|_| true),
        // A declaration that is exactly that of a superseded generation is a return to it.
        Fit::AfterChange(_) => exact(&|record| record.details.superseded),
    };
    Some(other.unwrap_or(0))
}

#[cfg(test)]
mod tests {
    use shared_models::{CloudId, ResourceState};
    use topology::Kind;

    use super::*;
    use crate::ledger::{Details, Key};

    fn volume(generation: u32, superseded: bool) -> Record {
        Record {
            key: Key::new("disk", generation),
            kind: Kind::Volume,
            cloud: CloudId::generate(),
            id: Some(generation.to_string()),
            state: ResourceState::Ready,
            borrowed: false,
            depends_on: Vec::new(),
            details: Details { was_ready: true, superseded, ..Details::default() },
        }
    }

    fn kept(mut candidates: Vec<(&Record, Fit)>, options: &Options) -> u32 {
        candidates.sort_by_key(|(record, _)| preference(record, options));
        candidates[choose(&candidates, options).unwrap()].0.key.generation
    }

    #[test]
    fn the_generation_that_holds_the_data_in_service_is_kept() {
        let (original, superseded, successor) = (volume(1, false), volume(1, true), volume(2, false));
        let (grows, wiped) = (Fit::AfterChange(Effect::InPlace), Fit::AfterChange(Effect::Wipes));
        for (old, old_fit, new_fit, expected) in [
            (&original, Fit::Exact, grows, 1),
            (&original, grows, grows, 1),
            (&original, grows, Fit::Exact, 1),
            (&original, wiped, Fit::Exact, 2),
            (&superseded, grows, grows, 2),
            (&superseded, Fit::Exact, Fit::Exact, 2),
            (&superseded, Fit::Exact, grows, 1),
        ] {
            let candidates = vec![(&successor, new_fit), (old, old_fit)];
            assert_eq!(kept(candidates, &Options::default()), expected, "{old_fit:?} {new_fit:?}");
        }
    }

    #[test]
    fn a_resumed_apply_does_not_return_to_what_it_was_allowed_to_lose() {
        let (original, successor) = (volume(1, false), volume(2, false));
        let options = Options { approved_loss_ids: ["1".to_owned()].into(), ..Options::default() };
        assert_eq!(kept(vec![(&original, Fit::Exact), (&successor, Fit::Exact)], &options), 2);
    }
}
