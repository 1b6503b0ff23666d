//! CSAR archives: a zip file with a TOSCA template and what it needs.

use std::collections::BTreeMap;
use std::io::{Cursor, Read};

use crate::{Bundle, limits, resolve};

pub(crate) const META: &str = "TOSCA-Metadata/TOSCA.meta";

/// Why an archive cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum ArchiveError {
    #[error("this is not a readable zip archive: {0}")]
    Zip(#[from] zip::result::ZipError),
    #[error("`{0}` cannot be unpacked: {1}")]
    Entry(String, std::io::Error),
    #[error("the archive holds more than {} files", limits::FILES)]
    TooManyFiles,
    #[error("the archive unpacks to more than {} MiB", limits::BUNDLE_BYTES >> 20)]
    TooLarge,
    #[error("`{0}` is a link, or a path outside the archive")]
    Outside(String),
    #[error("the archive holds `{0}` twice")]
    Repeated(String),
    #[error("{META} is {0}")]
    MetaNotText(#[from] user_text::NotText),
    #[error("{META} has no `Entry-Definitions` line")]
    NoEntryLine,
    #[error("{META} names `{0}` as the entry, and the archive has no such file")]
    MissingEntry(String),
    #[error("an archive without {META} needs exactly one YAML file at its top, and this one has {0}")]
    NoSingleTemplate(usize),
}

/// Whether these bytes start as a zip archive does.
pub fn is_archive(bytes: &[u8]) -> bool {
    bytes.starts_with(b"PK\x03\x04") || bytes.starts_with(b"PK\x05\x06")
}

impl Bundle {
    /// Unpacks a CSAR archive. [`read`](crate::read) does so by itself when a bundle's entry is one.
    pub fn from_archive(bytes: &[u8]) -> Result<Self, ArchiveError> {
        let files = without_wrapping_folder(unpack(bytes)?);
        let entry = match files.get(META) {
            Some(meta) => entry_definitions(&user_text::decode(meta)?).ok_or(ArchiveError::NoEntryLine)?,
            None => {
                let is_template =
                    |name: &&String| !name.contains('/') && (name.ends_with(".yaml") || name.ends_with(".yml"));
                match files.keys().filter(is_template).collect::<Vec<_>>()[..] {
                    [only] => only.clone(),
                    ref several => return Err(ArchiveError::NoSingleTemplate(several.len())),
                }
            }
        };
        if files.contains_key(&entry) { Ok(Self { entry, files }) } else { Err(ArchiveError::MissingEntry(entry)) }
    }
}

fn unpack(bytes: &[u8]) -> Result<BTreeMap<String, Vec<u8>>, ArchiveError> {
    let mut archive = zip::ZipArchive::new(Cursor::new(bytes))?;
    if archive.len() > limits::FILES {
        return Err(ArchiveError::TooManyFiles);
    }
    let mut files = BTreeMap::new();
    let mut room = limits::BUNDLE_BYTES;
    for index in 0..archive.len() {
        let file = archive.by_index(index)?;
        let written = String::from_utf8_lossy(file.name_raw()).replace('\\', "/");
        let name = resolve("", &written);
        if file.is_symlink() || name.starts_with('/') || name.contains(':') || name.split('/').any(|part| part == "..")
        {
            return Err(ArchiveError::Outside(written));
        }
        if written.ends_with('/') || name.starts_with("__MACOSX/") {
            continue;
        }
        // The size that an entry states can be a lie, so the limit is on what is read.
        let mut content = Vec::new();
        file.take(room as u64 + 1).read_to_end(&mut content).map_err(|error| ArchiveError::Entry(written, error))?;
        room = room.checked_sub(content.len()).ok_or(ArchiveError::TooLarge)?;
        if files.insert(name.clone(), content).is_some() {
            return Err(ArchiveError::Repeated(name));
        }
    }
    Ok(files)
}

/// Zipping a folder, rather than its contents, puts every file one level down.
fn without_wrapping_folder(files: BTreeMap<String, Vec<u8>>) -> BTreeMap<String, Vec<u8>> {
    let folder = files.keys().next().and_then(|name| Some(name[..=name.find('/')?].to_owned()));
    match folder.filter(|folder| !files.contains_key(META) && files.keys().all(|name| name.starts_with(folder))) {
        Some(folder) => files.into_iter().map(|(name, content)| (name[folder.len()..].to_owned(), content)).collect(),
        None => files,
    }
}

fn entry_definitions(meta: &str) -> Option<String> {
    let mut fields = meta.lines().filter_map(|line| line.split_once(':'));
    let (_, value) = fields.find(|(key, _)| key.trim() == "Entry-Definitions")?;
    Some(resolve("", value.trim().trim_matches(['"', '\'']).trim_start_matches('/')))
}
