//! Multipart messages, as cloud-init reads them.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use sha2::{Digest, Sha256};

/// Far more parts than fit in a server's user data.
pub(super) const MAX_PARTS: usize = 10_000;
const HEAD: &str = "Content-Type: multipart/mixed; boundary=\"";

/// A text attachment.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct Part {
    /// What follows `text/`. Given `plain`, cloud-init goes by the text's first line.
    subtype: String,
    filename: String,
    text: String,
}

impl Part {
    /// With no subtype, the file's name without its extension serves as one.
    pub fn new(text: &str, filename: &str, subtype: &str) -> Self {
        let stem = filename.rsplit_once('.').map_or(filename, |(stem, _)| stem);
        let subtype = [subtype, stem].into_iter().find(|name| !name.is_empty()).unwrap_or("plain");
        let header_safe = |value: &str| value.replace(|c: char| c.is_control() || c == '"', "_");
        Self { subtype: header_safe(subtype), filename: header_safe(filename), text: text.to_owned() }
    }

    fn write(&self) -> String {
        let (charset, encoding, body) = if self.text.is_ascii() {
            ("us-ascii", "7bit", self.text.clone())
        } else {
            ("utf-8", "base64", self.text.as_bytes().chunks(57).map(|line| STANDARD.encode(line) + "\n").collect())
        };
        let Self { subtype, filename, .. } = self;
        let disposition = match filename.as_str() {
            "" => String::new(),
            filename => format!("Content-Disposition: attachment; filename=\"{filename}\"\n"),
        };
        format!(
            "Content-Type: text/{subtype}; charset=\"{charset}\"\nMIME-Version: 1.0\n\
             Content-Transfer-Encoding: {encoding}\n{disposition}\n{body}"
        )
    }
}

/// One message. Its boundary comes from its content, so the same parts always give the same text.
pub(super) fn write(parts: &[Part]) -> String {
    let parts: Vec<String> = parts.iter().map(Part::write).collect();
    let boundary = format!("===={}==", hex::encode(&Sha256::digest(parts.concat())[..12]));
    let body: String = parts.iter().map(|part| format!("--{boundary}\n{part}\n")).collect();
    format!("{HEAD}{boundary}\"\nMIME-Version: 1.0\n\n{body}--{boundary}--\n")
}

/// A message that [`write`] made, with one more part at its end. The other parts stay byte for byte as they are.
pub(super) fn append(message: &str, part: &Part) -> Option<String> {
    let (boundary, _) = message.strip_prefix(HEAD)?.split_once('"')?;
    let end = format!("--{boundary}--\n");
    Some(format!("{}--{boundary}\n{}\n{end}", message.strip_suffix(&end)?, part.write()))
}

/// The headers and the body of each part of a message that [`write`] made, as they are written.
pub(super) fn sections(message: &str) -> Option<Vec<(&str, &str)>> {
    let (boundary, _) = message.strip_prefix(HEAD)?.split_once('"')?;
    let (start, end) = (format!("--{boundary}\n"), format!("--{boundary}--\n"));
    message.strip_suffix(&end)?.split(&start).skip(1).map(|section| section.split_once("\n\n")).collect()
}

/// The parts of a multipart message; nothing for any other text.
pub(super) fn read(message: &str) -> Option<Vec<Part>> {
    let message = message.replace("\r\n", "\n");
    let (headers, body) = message.split_once("\n\n")?;
    let content_type =
        header(headers, "content-type").filter(|value| value.to_lowercase().starts_with("multipart/"))?;
    let delimiter = format!("\n--{}", option(&content_type, "boundary")?);
    let body = format!("\n{body}");
    let sections = body.split(&delimiter).skip(1).take_while(|section| !section.starts_with("--"));
    let parts: Vec<Part> = sections.take(MAX_PARTS + 1).map(read_part).collect::<Option<_>>()?;
    (parts.len() <= MAX_PARTS).then_some(parts)
}

fn read_part(section: &str) -> Option<Part> {
    let (headers, body) = section.split_once("\n\n").unwrap_or((section, ""));
    let content_type = header(headers, "content-type").unwrap_or_default();
    let subtype = content_type.split(';').next().and_then(|name| name.split_once('/')).map_or("plain", |(_, sub)| sub);
    let filename = header(headers, "content-disposition").and_then(|value| option(&value, "filename"));
    let text = match header(headers, "content-transfer-encoding") {
        Some(encoding) if encoding.eq_ignore_ascii_case("base64") => {
            String::from_utf8(STANDARD.decode(body.replace(char::is_whitespace, "")).ok()?).ok()?
        }
        _ => body.to_owned(),
    };
    Some(Part::new(&text, &filename.unwrap_or_default(), subtype.trim()))
}

fn header(headers: &str, name: &str) -> Option<String> {
    let unfolded = headers.replace("\n ", " ").replace("\n\t", " ");
    let mut fields = unfolded.lines().filter_map(|line| line.split_once(':'));
    fields.find(|(field, _)| field.eq_ignore_ascii_case(name)).map(|(_, value)| value.trim().to_owned())
}

fn option(header: &str, name: &str) -> Option<String> {
    let mut options = header.split(';').filter_map(|option| option.split_once('='));
    options
        .find(|(key, _)| key.trim().eq_ignore_ascii_case(name))
        .map(|(_, value)| value.trim().trim_matches('"').into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_message_gives_back_its_parts() {
        let parts = [
            Part::new("#!/bin/sh\n\necho größe\n", "run.sh", "x-shellscript"),
            Part::new("#cloud-config\n\n{}", "", ""),
            Part::new("", "cloud-config.txt", ""),
        ];
        assert_eq!(read(&write(&parts)).unwrap(), parts);
        assert_eq!(parts[2].subtype, "cloud-config");
    }

    #[test]
    fn a_script_is_not_a_message() {
        assert_eq!(read("#!/bin/sh\n\ntrue"), None);
    }
}
