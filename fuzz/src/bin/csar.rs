//! CSAR archives: as raw bytes, and zipped from text, since checksums keep mutations from an archive's files.
#![no_main]

use std::io::{Cursor, Write};

use template::Bundle;
use zip::write::SimpleFileOptions;

fn zipped(bundle: &Bundle) -> zip::result::ZipResult<Vec<u8>> {
    let mut archive = zip::ZipWriter::new(Cursor::new(Vec::new()));
    for (name, content) in bundle.files.iter().filter(|(_, content)| !content.is_empty()) {
        archive.start_file(name, SimpleFileOptions::default().compression_method(zip::CompressionMethod::Stored))?;
        archive.write_all(content)?;
    }
    Ok(archive.finish()?.into_inner())
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let archive = if template::is_archive(input) { Ok(input.to_vec()) } else { zipped(&runnel_fuzz::bundle(input)) };
    if let Ok(archive) = archive {
        runnel_fuzz::read(&Bundle::new("app.csar", archive));
    }
});
