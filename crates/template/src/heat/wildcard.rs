//! Shell-style patterns for the names of resources, as Python's `fnmatch` reads them.

/// Whether a name fits a pattern in which `*` is any text, `?` any character, and `[a-c]` or `[!a-c]` one of a set.
pub(super) fn matches(pattern: &str, name: &str) -> bool {
    if !is_pattern(pattern) {
        return pattern == name;
    }
    let (pattern, name): (Vec<char>, Vec<char>) = (pattern.chars().collect(), name.chars().collect());
    let (mut in_pattern, mut in_name) = (0, 0);
    // Just after the last `*`, and how much of the name that star has taken.
    let mut last_star = None;
    while in_name < name.len() {
        if pattern.get(in_pattern) == Some(&'*') {
            in_pattern += 1;
            last_star = Some((in_pattern, in_name));
        } else if let Some(length) = match_one(&pattern[in_pattern..], name[in_name]) {
            (in_pattern, in_name) = (in_pattern + length, in_name + 1);
        } else if let Some((after_star, taken)) = last_star {
            (in_pattern, in_name) = (after_star, taken + 1);
            last_star = Some((in_pattern, in_name));
        } else {
            return false;
        }
    }
    pattern[in_pattern..].iter().all(|character| *character == '*')
}

pub(super) fn is_pattern(text: &str) -> bool {
    text.contains(['*', '?', '['])
}

/// The length of the first item of `pattern`, if it matches this character.
fn match_one(pattern: &[char], character: char) -> Option<usize> {
    let first = *pattern.first()?;
    let is_negated = pattern.get(1) == Some(&'!');
    let start = 1 + usize::from(is_negated);
    // A `]` that comes first is a member of the set, and a `[` that is never closed is itself.
    let end = (start + 1..pattern.len()).take_while(|_| first == '[').find(|index| pattern[*index] == ']');
    match end {
        Some(end) => (is_member(&pattern[start..end], character) != is_negated).then_some(end + 1),
        None => (first == '?' || first == character).then_some(1),
    }
}

fn is_member(mut set: &[char], character: char) -> bool {
    loop {
        set = match set {
            [low, '-', high, ..] if (*low..=*high).contains(&character) => return true,
            [_, '-', _, rest @ ..] => rest,
            [only, ..] if *only == character => return true,
            [_, rest @ ..] => rest,
            [] => return false,
        };
    }
}

#[cfg(test)]
mod tests {
    use super::matches;

    #[test]
    fn patterns_match_as_in_python() {
        let fitting = [
            ("db", "db"),
            ("*", "0"),
            ("*_db*", "my_db"),
            ("a*b", "abab"),
            ("db?", "db1"),
            ("[0-2x]", "1"),
            ("[!a]", "b"),
        ];
        for (pattern, name) in fitting.into_iter().chain([("[]]", "]"), ("a[", "a["), ("[a-]", "-")]) {
            assert!(matches(pattern, name), "{pattern} {name}");
        }
        for (pattern, name) in
            [("db", "db1"), ("a*b", "aba"), ("db?", "db"), ("[0-2]", "3"), ("[!a]", "a"), ("D*", "db")]
        {
            assert!(!matches(pattern, name), "{pattern} {name}");
        }
    }
}
