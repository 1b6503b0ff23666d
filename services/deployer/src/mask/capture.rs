//! Keeps output without end out of what is stored.

use std::collections::VecDeque;

use super::Mask;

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
