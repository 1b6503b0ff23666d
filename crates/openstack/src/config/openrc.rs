//! openrc files: the assignments of a shell script, read without running it.

use std::{collections::BTreeMap, iter::Peekable, str::Chars};

use super::{Mistake, Place, Setting, Settings, Source};

/// Settings that can be asked for when the script would have prompted or run a command.
const SECRETS: [&str; 7] = [
    "OS_ACCESS_TOKEN",
    "OS_CLIENT_SECRET",
    "OS_PASSCODE",
    "OS_PASSWORD",
    "OS_APPLICATION_CREDENTIAL_SECRET",
    "OS_TOKEN",
    "OS_AUTH_TOKEN",
];

/// The longest line, and the longest value: each can repeat the one before, so a short script can grow without bound.
const LINE_BYTES: usize = 16 << 10;
const VARIABLES: usize = 1_000;
/// How deep `${A:-${B:-...}}` is followed.
const DEFAULTS: usize = 8;

/// The script's variables. A value is `None` when only running the script would tell it.
type Variables = BTreeMap<String, (Option<String>, Place)>;

pub(super) fn assigns_a_setting(text: &str) -> bool {
    text.lines().any(|line| assignment(without_keyword(line.trim())).is_some_and(|(name, _)| name.starts_with("OS_")))
}

pub(super) fn read(source: Source<'_>) -> Result<(Settings, Vec<Mistake>), Mistake> {
    source.check_size()?;
    let (mut variables, mut warnings, mut depth) = (Variables::new(), Vec::new(), 0_u32);
    for (number, line) in (1..).zip(user_text::without_bom(source.text).lines()) {
        let mut rest = line.trim_start();
        let place = |rest: &str| {
            let column = line[..line.len() - rest.len()].chars().count() as u64 + 1;
            Place { file: source.name.to_owned(), position: Some((number, column)) }
        };
        if line.len() > LINE_BYTES {
            return Err(place(rest).mistake(format!("this line is longer than {} KiB", LINE_BYTES >> 10)));
        }
        while let Some((name, value)) = assignment(without_keyword(rest)) {
            let here = place(without_keyword(rest));
            let (value, used) = word(value, &variables).map_err(|reason| here.mistake(format!("{name} {reason}")))?;
            if depth > 0 && name.starts_with("OS_") {
                warnings.push(here.mistake(format!("{name} is set under a condition, which was taken to hold")));
            }
            if variables.len() >= VARIABLES {
                return Err(here.mistake(format!("the script sets more than {VARIABLES} variables")));
            }
            variables.insert(name.to_owned(), (value, here));
            let after = &without_keyword(rest)[name.len() + 1 + used..];
            rest = after.trim_start_matches([' ', '\t', ';', '&']);
            if after.starts_with([' ', '\t'])
                && rest.starts_with(is_name_part)
                && !after.trim_start().starts_with([';', '&'])
                && assignment(rest).is_none()
            {
                return Err(place(rest).mistake(format!("the value of {name} has a space; put it in quotes")));
            }
        }
        let mut words =
            rest.split([' ', '\t', ';']).filter(|word| !word.is_empty()).take_while(|word| !word.starts_with('#'));
        match words.next() {
            Some("unset") if depth == 0 => words.for_each(|name| drop(variables.remove(name))),
            Some("fi" | "esac") => depth = depth.saturating_sub(1),
            Some("source" | ".") => warnings.push(place(rest).mistake("a file that is sourced is not read")),
            Some("echo" | "printf") | None => {}
            Some(first) => {
                let words: Vec<_> = words.collect();
                if matches!(first, "if" | "case") && !words.iter().any(|word| matches!(*word, "fi" | "esac")) {
                    depth += 1;
                }
                if words.iter().any(|word| word.starts_with("OS_") && word.contains('=')) {
                    warnings.push(place(rest).mistake("this line was skipped: only plain assignments are read"));
                }
            }
        }
    }
    let mut settings = Settings::new();
    for (name, (value, place)) in variables {
        match (name.strip_prefix("OS_"), value) {
            (Some("PASSWORD_INPUT" | "PASSCODE_INPUT") | None, _) => {}
            (Some(key), Some(value)) => drop(settings.insert(key.to_lowercase(), Setting { value, place })),
            (Some(_), None) if SECRETS.contains(&name.as_str()) => {}
            (Some(_), None) => {
                return Err(place.mistake(format!("{name} depends on a command or an outside variable; write it out")));
            }
        }
    }
    Ok((settings, warnings))
}

fn without_keyword(statement: &str) -> &str {
    let bare =
        ["export", "declare -x"].iter().find_map(|keyword| statement.strip_prefix(keyword)?.strip_prefix([' ', '\t']));
    bare.unwrap_or(statement).trim_start()
}

fn is_name_part(character: char) -> bool {
    character.is_ascii_alphanumeric() || character == '_'
}

fn assignment(statement: &str) -> Option<(&str, &str)> {
    statement.split_once('=').filter(|(name, _)| !name.is_empty() && name.chars().all(is_name_part))
}

/// The value of the shell word at the start of `text`, if it can be known, and the word's length in bytes.
fn word(text: &str, variables: &Variables) -> Result<(Option<String>, usize), &'static str> {
    let (mut value, mut known, mut quote) = (String::new(), true, None);
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next_if(|next| quote.is_some() || !matches!(next, ' ' | '\t' | ';')) {
        match (quote, character) {
            (None, '\'' | '"') => quote = Some(character),
            (Some(open), _) if open == character => quote = None,
            (Some('\''), _) => value.push(character),
            (None, '\\') => value.push(characters.next().ok_or("goes on in the next line; write it on one")?),
            (_, '\\') => value.push(characters.next_if(|next| matches!(next, '$' | '`' | '"' | '\\')).unwrap_or('\\')),
            (_, '`') => {
                characters.find(|next| *next == '`');
                known = false;
            }
            (_, '$') => match expansion(&mut characters, variables) {
                Some(text) => value.push_str(&text),
                None => known = false,
            },
            _ => value.push(character),
        }
        if value.len() > LINE_BYTES {
            return Err("expands to more than 16 KiB");
        }
    }
    if quote.is_some() {
        return Err("has a quote that is not closed");
    }
    Ok((known.then_some(value), text.len() - characters.map(char::len_utf8).sum::<usize>()))
}

/// What follows a `$`, if it can be known.
fn expansion(characters: &mut Peekable<Chars<'_>>, variables: &Variables) -> Option<String> {
    let lookup = |name: &str| match variables.get(name) {
        Some((value, _)) => value.clone(),
        // Whoever opens the file expands this.
        None => (name == "HOME").then(|| "~".to_owned()),
    };
    if characters.next_if_eq(&'(').is_some() {
        let mut depth = 1;
        characters.find(|next| {
            depth += i32::from(*next == '(') - i32::from(*next == ')');
            depth == 0
        });
        return None;
    }
    if characters.next_if_eq(&'{').is_some() {
        let inner: String = characters.take_while(|next| *next != '}').collect();
        return match inner.split_once(":-") {
            Some((_, default)) if default.matches("${").count() >= DEFAULTS => None,
            Some((name, default)) => {
                lookup(name).filter(|value| !value.is_empty()).or_else(|| word(default, variables).ok()?.0)
            }
            None => lookup(&inner),
        };
    }
    let name: String = std::iter::from_fn(|| characters.next_if(|next| is_name_part(*next))).collect();
    if name.is_empty() { Some("$".into()) } else { lookup(&name) }
}
