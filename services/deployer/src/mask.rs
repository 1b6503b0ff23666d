//! Keeps secrets, and output without end, out of what is stored.

use std::collections::VecDeque;
use std::sync::{PoisonError, RwLock};

use serde_json::Value;
use topology::HIDDEN;

/// The texts that a deployment must not store or show. It learns more of them as it goes.
#[derive(Default)]
pub struct Mask {
    /// Longest first, so that a secret inside another does not leave the rest of that one showing.
    secrets: RwLock<Vec<String>>,
}

impl Mask {
    /// Hides `secret`, also as JSON would quote it, and each of its longer lines.
    pub fn add(&self, secret: &str) {
        let quoted = Value::from(secret).to_string();
        let lines = secret.lines().map(str::trim).filter(|line| line.len() >= 8);
        let mut secrets = self.secrets.write().unwrap_or_else(PoisonError::into_inner);
        let forms = [secret.trim(), &quoted[1..quoted.len() - 1]].into_iter().chain(lines);
        secrets.extend(forms.filter(|form| !form.trim().is_empty()).map(str::to_owned));
        secrets.sort_by(|a, b| b.len().cmp(&a.len()).then_with(|| a.cmp(b)));
        secrets.dedup();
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
        let secrets = self.secrets.read().unwrap_or_else(PoisonError::into_inner);
        let masked = secrets.iter().fold(text.to_owned(), |text, secret| text.replace(secret, HIDDEN));
        masked.replace('\0', "\u{fffd}")
    }

    /// `value` without secrets in any text, number or key.
    pub fn value(&self, value: Value) -> Value {
        match value {
            Value::String(text) => self.text(&text).into(),
            Value::Number(number) if self.text(&number.to_string()) == HIDDEN => HIDDEN.into(),
            Value::Array(items) => items.into_iter().map(|item| self.value(item)).collect(),
            Value::Object(entries) => {
                Value::Object(entries.into_iter().map(|(key, entry)| (self.text(&key), self.value(entry))).collect())
            }
            other => other,
        }
    }

    fn longest(&self) -> usize {
        self.secrets.read().unwrap_or_else(PoisonError::into_inner).first().map_or(0, String::len)
    }
}

/// The start and the end of a stream, in bounded memory.
pub struct Capture {
    head: Vec<u8>,
    tail: VecDeque<u8>,
    half: usize,
    total: usize,
}

impl Capture {
    /// Keeps at most `limit` bytes.
    pub fn new(limit: usize) -> Self {
        Self { head: Vec::new(), tail: VecDeque::new(), half: limit / 2, total: 0 }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        self.total += bytes.len();
        let (first, rest) = bytes.split_at(bytes.len().min(self.half - self.head.len()));
        self.head.extend(first);
        self.tail.extend(rest);
        self.tail.drain(..self.tail.len().saturating_sub(self.half));
    }

    pub fn is_truncated(&self) -> bool {
        self.total > self.head.len() + self.tail.len()
    }

    /// What was kept, masked, with a note where the middle is missing.
    pub fn text(&self, mask: &Mask) -> String {
        let masked = |bytes: &[u8]| mask.text(&String::from_utf8_lossy(bytes));
        let tail = Vec::from(self.tail.clone());
        if !self.is_truncated() {
            return masked(&[&self.head[..], &tail].concat());
        }
        // A cut may go through a secret, whose halves no longer match it. So the text beside each cut goes too.
        let (head, tail, margin) = (masked(&self.head), masked(&tail), mask.longest());
        let head = &head[..head.floor_char_boundary(head.len().saturating_sub(margin))];
        let tail = &tail[tail.ceil_char_boundary(margin)..];
        format!("{head}\n[output truncated: it had {} bytes]\n{tail}", self.total)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_hidden_in_each_form() {
        let mask = Mask::default();
        mask.add("pass");
        mask.add("pass\"word");
        mask.add("first line\nsecond line\n");
        mask.add("");
        assert_eq!(mask.text(r#"pass"word pass\"word pass second line."#), "****** ****** ****** ******.");
    }

    #[test]
    fn no_cut_shows_part_of_a_secret() {
        let mask = Mask::default();
        mask.add("XXXXXXXX");
        for before in 0..120 {
            let mut capture = Capture::new(64);
            format!("{}XXXXXXXX{}", "é".repeat(before / 2), ".".repeat(120 - before))
                .as_bytes()
                .chunks(7)
                .for_each(|chunk| capture.push(chunk));
            let text = capture.text(&mask);
            assert!(!text.contains('X') && text.contains("[output truncated"), "{text}");
        }
    }

    #[test]
    fn output_that_fits_is_whole() {
        let mut capture = Capture::new(8);
        capture.push("abcé123".as_bytes());
        assert_eq!((capture.text(&Mask::default()).as_str(), capture.is_truncated()), ("abcé123", false));
    }
}
