//! Hands the first admin's generated password to the operator, and not to whoever reads the logs.

use std::io::{IsTerminal, Write};
use std::path::Path;

/// What to print. Only a terminal gets the password itself: any other output may be a journal or a log collector.
pub fn announce(data_dir: &Path, password: &str) -> String {
    if std::io::stdout().is_terminal() && std::io::stderr().is_terminal() {
        return format!("Created the user admin with the password {password} (shown only this once)");
    }
    let path = data_dir.join("admin-password");
    let write = || {
        std::fs::create_dir_all(data_dir)?;
        // A temporary file is made for its owner alone.
        let mut file = tempfile::NamedTempFile::new_in(data_dir)?;
        writeln!(file, "{password}")?;
        std::io::Result::Ok(file.persist(&path)?)
    };
    match write() {
        Ok(_) => {
            format!("Created the user admin. Its password is in {}; delete that file once you have it", path.display())
        }
        Err(error) => format!(
            "Created the user admin, but cannot write its password to {} ({error}); run `runnel reset-password admin`",
            path.display()
        ),
    }
}
