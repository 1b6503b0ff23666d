//! Text with its quoting and escaping taken out, so that a secret is recognised however a program has quoted it.

use std::ops::Range;
use std::sync::LazyLock;

use regex::{Captures, Regex};

/// The escapes of JSON, Python, YAML, shells, URLs and HTML. Each may have been escaped again any number of times.
static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = r"(?x)
        (?: \\ | %5[Cc] )+
        (?: u (?<high> [Dd][89ABab][[:xdigit:]]{2} ) \\+ u (?<low> [[:xdigit:]]{4} )
          | (?<character> u [[:xdigit:]]{4} | U [[:xdigit:]]{8} )
          | x (?<byte> [[:xdigit:]]{2} )
          | (?<octal> [0-3][0-7]{2} )
          | [nrt] )?
        | % (?: 25 )* (?<percent> [[:xdigit:]]{2} )
        | & (?: amp; )* (?: (?: lt | gt | quot | apos | \#[0-9]+ | \#x[[:xdigit:]]+ ) ; )?";
    Regex::new(pattern).expect("the pattern is valid")
});

/// What is left of a text once its escapes are decoded, and all that quoting adds, doubles or moves is dropped.
#[derive(Default)]
pub struct Unescaped {
    /// One character for each byte that is left.
    pub text: String,
    /// For each byte of `text`, the part of the original that it comes from.
    origins: Vec<Range<usize>>,
}

impl Unescaped {
    pub fn of(original: &str) -> Self {
        let mut unescaped = Self::default();
        let mut done = 0;
        for escape in ESCAPE.captures_iter(original) {
            let place = escape.get_match().range();
            unescaped.push_plain(original, done..place.start);
            done = place.end;
            unescaped.push(&decode(&escape).unwrap_or_default(), place);
        }
        unescaped.push_plain(original, done..original.len());
        unescaped
    }

    /// The parts of the original that read as `wanted`, which is the `text` of another.
    pub fn find<'a>(&'a self, wanted: &'a str) -> impl Iterator<Item = Range<usize>> + 'a {
        self.text.match_indices(wanted).map(|(at, _)| self.origins[at].start..self.origins[at + wanted.len() - 1].end)
    }

    fn push_plain(&mut self, original: &str, part: Range<usize>) {
        for (offset, character) in original[part.clone()].char_indices() {
            let place = part.start + offset..part.start + offset + character.len_utf8();
            self.push(&original.as_bytes()[place.clone()], place);
        }
    }

    fn push(&mut self, bytes: &[u8], origin: Range<usize>) {
        let is_quoting = |byte: u8| byte.is_ascii_control() || b" \"'\\+&<>".contains(&byte);
        for &byte in bytes.iter().filter(|&&byte| !is_quoting(byte)) {
            self.text.push(byte.into());
            self.origins.resize(self.text.len(), origin.clone());
        }
    }
}

/// `text` as Python and YAML may write it, with `\xe9` for a character and not for a byte.
pub fn with_latin1_escapes(text: &str) -> String {
    let escape = |character: char| match u8::try_from(character) {
        Ok(byte @ 0x80..) => format!("\\x{byte:02x}"),
        _ => character.to_string(),
    };
    text.chars().map(escape).collect()
}

/// The bytes that an escape stands for; none if it stands for white space or a quote.
fn decode(escape: &Captures<'_>) -> Option<Vec<u8>> {
    let digits = |group: &str| escape.name(group).map(|found| found.as_str());
    if let Some(byte) = digits("byte").or(digits("percent")) {
        return Some(vec![u8::from_str_radix(byte, 16).ok()?]);
    }
    if let Some(byte) = digits("octal") {
        return Some(vec![u8::from_str_radix(byte, 8).ok()?]);
    }
    if let Some(code) = digits("character") {
        return Some(char::from_u32(u32::from_str_radix(&code[1..], 16).ok()?)?.to_string().into_bytes());
    }
    let pair = [u16::from_str_radix(digits("high")?, 16).ok()?, u16::from_str_radix(digits("low")?, 16).ok()?];
    String::from_utf16(&pair).ok().map(String::into_bytes)
}
