//! Renamed resources, groups and nested templates.

use std::collections::{BTreeMap, BTreeSet};

use crate::{Path, Topology};

/// New paths by old ones. An entry also stands for all that is below its path, and for a TOSCA node's instances.
pub type Moves = BTreeMap<Path, Path>;

/// Whether `rest` leads from a path to itself, to something below it, or to one of its instances, as `-2/port` does.
fn continues(rest: &str) -> bool {
    let instance = rest.split('/').next().unwrap_or_default();
    let is_number = |digits: &str| !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit());
    instance.is_empty() || instance.strip_prefix('-').is_some_and(is_number)
}

/// Whether a move of `root` takes `path` along.
pub fn covers(root: &str, path: &str) -> bool {
    path.strip_prefix(root).is_some_and(continues)
}

/// What `path` is called after the one move that fits it most closely.
fn next(moves: &Moves, path: &str) -> Option<Path> {
    let ends = path.rmatch_indices(['/', '-']).map(|(end, _)| end);
    [path.len()].into_iter().chain(ends).find_map(|end| {
        let (root, rest) = path.split_at(end);
        moves.get(root).filter(|_| continues(rest)).map(|new| format!("{new}{rest}"))
    })
}

/// The names that `path` gets in turn, as what was renamed once may have been renamed again.
pub fn destinations<'a>(moves: &'a Moves, path: &str) -> impl Iterator<Item = Path> + use<'a> {
    /// Ends a circle, and a move to a path below itself.
    const LONGEST_CHAIN: usize = 16;
    std::iter::successors(next(moves, path), |path| next(moves, path)).take(moves.len().min(LONGEST_CHAIN))
}

/// Says why the move of `old` can do nothing for a provision with the `existing` paths, unless it is done already.
pub fn check(moves: &Moves, old: &str, existing: &BTreeSet<Path>, topology: &Topology) -> Result<(), String> {
    let new = &moves[old];
    let refuse = |reason: String| Err(format!("`{old}` cannot be moved to `{new}`: {reason}"));
    let is_declared = |path: &str| topology.resources.contains_key(path);
    // What moves into a group of its own name leaves that name to the group.
    let is_free = |path: &str| !is_declared(path) || path == old && new.starts_with(&format!("{old}/"));
    let under_old: Vec<_> = existing.iter().filter(|path| covers(old, path)).collect();
    let leaving = under_old.iter().filter(|path| is_free(path));
    let targets: Vec<_> = leaving.map(|path| destinations(moves, path).find(|it| is_declared(it))).collect();
    let is_done = || existing.iter().any(|path| covers(new, path));
    match targets.iter().flatten().find(|target| existing.contains(*target)) {
        _ if covers(old, new) && is_done() => Ok(()),
        Some(taken) => refuse(format!("the provision has `{taken}` already")),
        None if targets.iter().any(Option::is_some) => Ok(()),
        None if !targets.is_empty() => refuse(format!("the template declares no such `{new}`")),
        None if is_done() => Ok(()),
        None if under_old.is_empty() => refuse(format!("the provision has no `{old}`")),
        None => refuse(format!("the template still declares `{old}`")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Kind, Resource};

    fn moves(pairs: &[(&str, &str)]) -> Moves {
        pairs.iter().map(|(old, new)| (old.to_string(), new.to_string())).collect()
    }

    #[test]
    fn a_move_takes_parts_and_instances_along_and_may_be_followed_by_another() {
        let moves = moves(&[("web", "app"), ("app", "shop/front"), ("web/disk", "data")]);
        let all = |path| Vec::from_iter(destinations(&moves, path));
        assert_eq!(all("web-2/port"), ["app-2/port", "shop/front-2/port"]);
        assert_eq!(all("web/disk"), ["data"]);
        assert!(all("webs").is_empty() && all("web-old").is_empty());
    }

    #[test]
    fn a_move_that_can_do_nothing_is_refused_unless_it_is_done() {
        let verdict = |existing: &[&str], declared: &[&str]| {
            let resources = declared.iter().map(|path| (path.to_string(), Resource::new(Kind::Volume))).collect();
            let existing = existing.iter().map(ToString::to_string).collect();
            let checked = check(&moves(&[("a", "b")]), "a", &existing, &Topology { resources, ..Topology::default() });
            checked.err().map(|message| message.split_once(": ").unwrap().1.to_owned())
        };
        assert_eq!(verdict(&["a"], &["b"]), None);
        assert_eq!(verdict(&["b"], &["b"]), None);
        assert_eq!(verdict(&["c"], &["b"]).unwrap(), "the provision has no `a`");
        assert_eq!(verdict(&["a"], &["c"]).unwrap(), "the template declares no such `b`");
        assert_eq!(verdict(&["a"], &["a", "b"]).unwrap(), "the template still declares `a`");
        assert_eq!(verdict(&["a", "b"], &["b"]).unwrap(), "the provision has `b` already");
    }
}
