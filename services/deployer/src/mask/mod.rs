//! Keeps secrets out of what is stored and shown.

mod capture;
mod unescaped;

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::{PoisonError, RwLock};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;
use topology::HIDDEN;

pub use self::capture::Capture;
use self::unescaped::{Unescaped, with_latin1_escapes};

/// A shorter part of a secret, or a shorter encoding of it, would be found all over the output.
const SHORTEST_PART: usize = 8;
/// The same for what is left of a secret without its quotes and white space.
const SHORTEST_UNESCAPED: usize = 4;
/// A shorter value of a Vault, such as `22`, is masked only where it is a word by itself.
const SHORTEST_IN_A_WORD: usize = 4;
/// How many bytes a few rounds of escaping can add to one character.
const ESCAPE_GROWTH: usize = 16;

/// The texts that a deployment must not store or show. It learns more of them as it goes.
#[derive(Default)]
pub struct Mask {
    secrets: RwLock<Secrets>,
}

#[derive(Default)]
struct Secrets {
    /// Looked for as they are.
    exact: BTreeSet<String>,
    /// Looked for with no letter or digit on either side.
    words: BTreeSet<String>,
    /// Looked for in the [`Unescaped`] text.
    unescaped: BTreeSet<String>,
    /// The most bytes that one of them can take up in a text.
    longest: usize,
}

impl Mask {
    pub fn of<'a>(secrets: impl IntoIterator<Item = &'a String>) -> Self {
        let mask = Self::default();
        secrets.into_iter().for_each(|secret| mask.add(secret));
        mask
    }

    /// Hides `secret` and each of its longer lines, also where they are quoted, escaped or in base64.
    pub fn add(&self, secret: &str) {
        let mut secrets = self.secrets.write().unwrap_or_else(PoisonError::into_inner);
        secrets.add_text(secret.trim());
        for line in secret.lines().map(str::trim).filter(|line| line.len() >= SHORTEST_PART) {
            secrets.add_text(line);
        }
        secrets.add_base64(secret.as_bytes());
    }

    /// Hides one of a Vault's values. People keep plain settings there too, so a short one is found in less.
    pub fn add_from_vault(&self, value: &str) {
        match value.trim() {
            "" => {}
            word if word.len() < SHORTEST_IN_A_WORD => {
                self.secrets.write().unwrap_or_else(PoisonError::into_inner).words.insert(word.to_owned());
            }
            _ => self.add(value),
        }
    }

    /// Hides every text and number inside `value`.
    pub fn add_value(&self, value: &Value) {
        match value {
            Value::String(text) => self.add(text),
            Value::Number(number) => self.add(&number.to_string()),
            Value::Array(items) => items.iter().for_each(|item| self.add_value(item)),
            Value::Object(entries) => entries.values().for_each(|entry| self.add_value(entry)),
            Value::Null | Value::Bool(_) => {}
        }
    }

    /// `text` without secrets, and without the NUL that Postgres cannot store.
    pub fn text(&self, text: &str) -> String {
        hide(text, self.find(text))
    }

    /// `value` without secrets in any text, number or key.
    pub fn value(&self, value: Value) -> Value {
        match value {
            Value::String(text) => self.text(&text).into(),
            Value::Number(number) if self.text(&number.to_string()) == HIDDEN => HIDDEN.into(),
            Value::Array(items) if items.iter().all(Value::is_string) => {
                self.words(&Vec::from_iter(items.iter().filter_map(Value::as_str))).into()
            }
            Value::Array(items) => items.into_iter().map(|item| self.value(item)).collect(),
            Value::Object(entries) => {
                Value::Object(entries.into_iter().map(|(key, entry)| (self.text(&key), self.value(entry))).collect())
            }
            other => other,
        }
    }

    /// Masks a command's words or an output's lines together, as one secret may be spread over several.
    fn words(&self, words: &[&str]) -> Vec<String> {
        let found = self.find(&words.join(" "));
        let mut start = 0;
        let mut masked = Vec::new();
        for word in words {
            let end = start + word.len();
            let later = &found[found.partition_point(|place| place.end <= start)..];
            let inside = later.iter().take_while(|place| place.start < end);
            masked.push(hide(word, inside.map(|place| place.start.max(start) - start..place.end.min(end) - start)));
            start = end + 1;
        }
        masked
    }

    /// Where `text` has secrets, in order, with those that overlap as one.
    fn find(&self, text: &str) -> Vec<Range<usize>> {
        let secrets = self.secrets.read().unwrap_or_else(PoisonError::into_inner);
        let mut found = Vec::new();
        for secret in &secrets.exact {
            found.extend(text.match_indices(secret).map(|(at, _)| at..at + secret.len()));
        }
        let is_word = |place: &Range<usize>| {
            !text[..place.start].ends_with(char::is_alphanumeric)
                && !text[place.end..].starts_with(char::is_alphanumeric)
        };
        for word in &secrets.words {
            found.extend(text.match_indices(word).map(|(at, _)| at..at + word.len()).filter(is_word));
        }
        if !secrets.unescaped.is_empty() {
            let unescaped = Unescaped::of(text);
            found.extend(secrets.unescaped.iter().flat_map(|secret| unescaped.find(secret)));
        }
        found.sort_by_key(|place| place.start);
        let mut merged: Vec<Range<usize>> = Vec::new();
        for place in found {
            match merged.last_mut() {
                Some(last) if place.start < last.end => last.end = last.end.max(place.end),
                _ => merged.push(place),
            }
        }
        merged
    }

    fn longest(&self) -> usize {
        self.secrets.read().unwrap_or_else(PoisonError::into_inner).longest
    }
}

impl Secrets {
    fn add_text(&mut self, secret: &str) {
        if secret.is_empty() {
            return;
        }
        let json = Value::from(secret).to_string();
        let python = secret.replace('\\', r"\\").replace('\n', r"\n").replace('\'', r"\'");
        let shell = secret.replace('\'', r#"'"'"'"#);
        self.exact.extend([secret.to_owned(), json[1..json.len() - 1].to_owned(), python, shell]);

        let escapable = secret.chars().filter(|character| !character.is_ascii_alphanumeric()).count();
        self.longest = self.longest.max(secret.len() + escapable * ESCAPE_GROWTH);
        if escapable > 0 {
            let forms = [secret, &with_latin1_escapes(secret)].map(|form| Unescaped::of(form).text);
            let is_distinctive = |form: &String| form.len() >= SHORTEST_UNESCAPED || !form.is_ascii();
            self.unescaped.extend(forms.into_iter().filter(is_distinctive));
        }
    }

    /// Base64 takes bytes in threes, so a secret inside a longer text has one of three encodings.
    fn add_base64(&mut self, secret: &[u8]) {
        let inner = (0..3).filter_map(|skipped| secret.get(skipped..)).map(|rest| &rest[..rest.len() / 3 * 3]);
        for encoded in inner.chain([secret]).map(|part| STANDARD.encode(part)) {
            if encoded.trim_end_matches('=').len() >= SHORTEST_PART {
                self.longest = self.longest.max(encoded.len());
                self.exact.insert(encoded);
            }
        }
    }
}

fn hide(text: &str, places: impl IntoIterator<Item = Range<usize>>) -> String {
    let (mut masked, mut done) = (String::new(), 0);
    for place in places {
        masked.push_str(&text[done..place.start]);
        masked.push_str(HIDDEN);
        done = place.end;
    }
    masked.push_str(&text[done..]);
    masked.replace('\0', "\u{fffd}")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn hiding(secrets: &[&str]) -> Mask {
        Mask::of(&Vec::from_iter(secrets.iter().map(|secret| secret.to_string())))
    }

    #[test]
    fn a_secret_is_hidden_in_each_form() {
        let mask = hiding(&["pass", "pass\"word", "first line\nsecond line\n", ""]);
        assert_eq!(mask.text(r#"pass"word pass\"word pass second line."#), "****** ****** ****** ******.");
    }

    #[test]
    fn a_short_value_of_a_vault_is_hidden_where_it_is_a_word() {
        let mask = Mask::default();
        ["x7", " "].into_iter().for_each(|value| mask.add_from_vault(value));
        assert_eq!(mask.text("x7 pin='x7' box7 x78"), "****** pin='******' box7 x78");
    }

    #[test]
    fn no_quoting_shows_a_secret() {
        let mask = hiding(&["it's \"a\\b\"\né😀<$z"]);
        for quoted in [
            r#"it\'s "a\\b"\né😀<$z"#,
            "it'\"'\"'s \"a\\b\"\né😀<$z",
            r#"it's \"a\\b\"\n\u00e9\ud83d\ude00<$z"#,
            r#"it\\'s \\"a\\\\b\\"\\n\\u00e9\\ud83d\\ude00<$z"#,
            "it's \\\"a\\\\b\\\"\\n\\xE9\\\n  \\U0001F600<$z",
            "it''s \"a\\b\"\n\n  é😀<$z",
            r#"it\'s "a\\b"\n\xc3\xa9\xf0\x9f\x98\x80<$z"#,
            r#"it\'s\ \"a\\b\"\n\303\251\360\237\230\200\<\$z"#,
            "it%27s%20%22a%5Cb%22%0A%C3%A9%F0%9F%98%80%3C%24z",
            "it&#39;s &#34;a\\b&#34;\né😀&lt;$z",
        ] {
            assert_eq!(mask.text(&format!("é ['{quoted}'] é")), "é ['******'] é", "{quoted}");
        }
    }

    #[test]
    fn a_secret_of_little_but_quotes_hides_nothing_else() {
        assert_eq!(hiding(&["a'\""]).text(r#"a cat a\'" a'"'"'" a'\""#), "a cat ****** ****** ******");
    }

    #[test]
    fn a_secret_is_hidden_in_base64_and_across_words() {
        let mask = hiding(&["open the door"]);
        assert_eq!(mask.text(&STANDARD.encode("open the door")), HIDDEN);
        for before in ["", "a", "ab"] {
            let masked = mask.text(&STANDARD.encode(format!("{before}open the door!")));
            assert!(masked.len() <= HIDDEN.len() + 8, "{masked}");
        }
        assert_eq!(
            mask.value(json!(["echo", "-open", "the", "door.", ""])),
            json!(["echo", "-******", "******", "******.", ""])
        );
    }
}
