//! Turns users' files into text. A file that is only passed on, to a machine or to Ansible, stays bytes.

use std::borrow::Cow;

/// Bytes that are not text. The message follows the file's name and "is".
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
#[error("not UTF-8 text; save it as UTF-8")]
pub struct NotText {
    /// The first line that cannot be read, counted from 1.
    pub line: usize,
}

/// The text of a file in UTF-8, or in UTF-16 with a byte order mark, as PowerShell saves it. The mark is left out.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, NotText> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    // UTF-16 without its mark, and many binary files, are valid UTF-8 with NULs in it.
    let unreadable = text.find(|character| character == '\0' || (is_malformed && character == '\u{fffd}'));
    match unreadable {
        Some(offset) => Err(NotText { line: text[..offset].split('\n').count() }),
        None => Ok(text),
    }
}

/// A file's text that a client has decoded itself, as in a JSON request, without the byte order mark that it may keep.
pub fn without_bom(text: &str) -> &str {
    text.trim_start_matches('\u{feff}')
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = "name: Zoë \u{fffd}\r\nsize: 2\r\n";

    fn utf16(text: &str, bytes_of: fn(u16) -> [u8; 2]) -> Vec<u8> {
        text.encode_utf16().flat_map(bytes_of).collect()
    }

    #[test]
    fn each_way_of_saving_gives_the_same_text() {
        let marked = format!("\u{feff}{TEXT}");
        let (little, big) = (utf16(&marked, u16::to_le_bytes), utf16(&marked, u16::to_be_bytes));
        for bytes in [TEXT.as_bytes(), marked.as_bytes(), &little, &big] {
            assert_eq!(decode(bytes).unwrap(), TEXT);
        }
        assert_eq!(without_bom(&marked), TEXT);
    }

    #[test]
    fn other_bytes_are_refused_with_their_line() {
        assert_eq!(decode(b"a: 1\nname: Zo\xeb\n"), Err(NotText { line: 2 }));
        assert_eq!(decode(&utf16("a: 1", u16::to_le_bytes)), Err(NotText { line: 1 }));
    }
}
