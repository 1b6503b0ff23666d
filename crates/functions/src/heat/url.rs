//! `make_url`.

use serde_json::Value;

use super::{expected, python, string};

/// The schemes that Python writes with `//` even when there is no host.
const ALWAYS_WITH_HOST: &[&str] = &[
    "file", "ftp", "git", "git+ssh", "gopher", "http", "https", "imap", "mms", "nfs", "nntp", "prospero", "rsync",
    "rtsp", "rtsps", "rtspu", "sftp", "shttp", "snews", "svn", "svn+ssh", "telnet", "wais", "ws", "wss",
];

/// Refuses what is not a port number.
fn check_port(port: &Value) -> Result<(), String> {
    match python::integer(port) {
        Some(1..=65535) => Ok(()),
        _ => Err("`port` must be a whole number from 1 to 65535".into()),
    }
}

fn escape(text: &str, safe: &str) -> String {
    let is_kept = |byte: u8| byte.is_ascii_alphanumeric() || b"_.-~".contains(&byte) || safe.as_bytes().contains(&byte);
    text.bytes().map(|byte| if is_kept(byte) { char::from(byte).to_string() } else { format!("%{byte:02X}") }).collect()
}

pub(super) fn make(parts: &Value) -> Result<Value, String> {
    let part = |name: &str| parts.get(name).map_or(Ok(""), |value| string(value, &format!("`{name}`")));
    let scheme = part("scheme")?;
    if scheme.contains(':') {
        return Err("`scheme` must not contain a colon".into());
    }
    let mut authority = match (escape(part("username")?, ""), escape(part("password")?, "")) {
        (user, password) if !password.is_empty() => format!("{user}:{password}@"),
        (user, _) if !user.is_empty() => format!("{user}@"),
        _ => String::new(),
    };
    let host = part("host")?;
    let host = escape(host.strip_prefix('[').and_then(|host| host.strip_suffix(']')).unwrap_or(host), ":");
    authority += &if host.contains(':') { format!("[{host}]") } else { host };
    if let Some(port) = parts.get("port") {
        check_port(port)?;
        authority += &format!(":{}", python::text(port));
    }

    let mut url = escape(part("path")?, "/");
    if !authority.is_empty() || ALWAYS_WITH_HOST.contains(&scheme) && !url.starts_with("//") {
        let slash = if url.is_empty() || url.starts_with('/') { "" } else { "/" };
        url = format!("//{authority}{slash}{url}");
    }
    if !scheme.is_empty() {
        url = format!("{scheme}:{url}");
    }
    if let Some(query) = parts.get("query") {
        let form = |text: &str| escape(text, "/ ").replace(' ', "+");
        let pairs = query.as_object().ok_or_else(|| expected("`query`", "a map", query))?.iter();
        for (number, (name, value)) in pairs.enumerate() {
            url += &format!("{}{}={}", if number == 0 { '?' } else { '&' }, form(name), form(&python::text(value)));
        }
    }
    if let Some(fragment) = Some(part("fragment")?).filter(|fragment| !fragment.is_empty()) {
        url += &format!("#{}", escape(fragment, "/"));
    }
    Ok(url.into())
}
