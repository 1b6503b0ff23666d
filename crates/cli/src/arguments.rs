//! Parsers for the values of options.

/// Splits `KEY=VALUE` at its first `=`.
pub fn pair(text: &str) -> Result<(String, String), String> {
    owned(text.split_once('='))
}

/// Splits `KEY=VALUE` at its last `=`, for a key that may be a URL with a query.
pub fn pair_from_end(text: &str) -> Result<(String, String), String> {
    owned(text.rsplit_once('='))
}

fn owned(parts: Option<(&str, &str)>) -> Result<(String, String), String> {
    let (key, value) = parts.filter(|(key, _)| !key.is_empty()).ok_or("expected NAME=VALUE")?;
    Ok((key.to_owned(), value.to_owned()))
}

/// Reads a length of time as seconds: `90`, `90s`, `15m`, `6h` or `1d`.
pub fn seconds(text: &str) -> Result<u32, String> {
    let (number, factor) = split_unit(text);
    let seconds = number.parse::<u32>().ok().and_then(|number| number.checked_mul(factor));
    seconds.ok_or_else(|| "expected a whole number of seconds, or a time such as 15m, 6h or 1d".into())
}

/// Like [`seconds`], for a time at whose end machines are shelved or destroyed. There, `14` for `14d` would be a disaster.
pub fn lifetime(text: &str) -> Result<u32, String> {
    let seconds = seconds(text).ok().filter(|seconds| *seconds > 0 && !text.ends_with(|c: char| c.is_ascii_digit()));
    seconds.ok_or_else(|| "expected a time above 0 with its unit, such as 12h or 30d".into())
}

/// Like [`seconds`], where the number may have a fraction: `0.05` or `1.5h`.
pub fn fractional_seconds(text: &str) -> Result<f64, String> {
    let (number, factor) = split_unit(text);
    let seconds = number.parse::<f64>().ok().map(|number| number * f64::from(factor));
    let seconds = seconds.filter(|seconds| seconds.is_finite() && *seconds >= 0.0);
    seconds.ok_or_else(|| "expected a number of seconds, zero or more, or a time such as 20m, 1.5h or 1d".into())
}

/// A time's number, and the seconds in its unit.
fn split_unit(text: &str) -> (&str, u32) {
    let units = [('s', 1), ('m', 60), ('h', 3600), ('d', 86_400)];
    units.into_iter().find_map(|(unit, factor)| Some((text.strip_suffix(unit)?, factor))).unwrap_or((text, 1))
}

/// Where SSH goes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Destination {
    pub user: String,
    pub address: String,
    pub port: Option<u16>,
}

/// Reads `USER@ADDRESS[:PORT]`. An IPv6 address with a port goes in brackets.
pub fn destination(text: &str) -> Result<Destination, String> {
    let parts = text.rsplit_once('@').filter(|(user, host)| !user.is_empty() && !host.is_empty());
    let (user, host) = parts.ok_or("expected USER@ADDRESS[:PORT]")?;
    let (address, port) = match host.rsplit_once(':') {
        Some((address, port)) if !address.contains(':') || address.ends_with(']') => {
            (address, Some(port.parse().map_err(|_| format!("`{port}` is not a port"))?))
        }
        _ => (host, None),
    };
    Ok(Destination { user: user.to_owned(), address: address.trim_matches(['[', ']']).to_owned(), port })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_take_a_unit() {
        assert_eq!(["90", "90s", "15m", "1d"].map(|text| seconds(text).unwrap()), [90, 90, 900, 86_400]);
        assert!(["", "m", "-1", "1.5h", "99999999d"].iter().all(|text| seconds(text).is_err()));
    }

    #[test]
    fn a_lifetime_needs_its_unit() {
        assert_eq!(["1s", "14d"].map(|text| lifetime(text).unwrap()), [1, 1_209_600]);
        assert!(["14", "0d", "d"].iter().all(|text| lifetime(text).is_err()));
    }

    #[test]
    fn fractional_times_take_the_same_units() {
        let read = ["0", "0.05", "20m", "1.5h"].map(|text| fractional_seconds(text).unwrap());
        assert_eq!(read, [0.0, 0.05, 1200.0, 5400.0]);
        assert!(["", "m", "-1", "nan", "inf", "5ms", "1e308d"].iter().all(|text| fractional_seconds(text).is_err()));
    }

    #[test]
    fn destinations_may_be_ipv6() {
        let read = |text| destination(text).map(|found| (found.address, found.port));
        assert_eq!(read("u@host:22"), Ok(("host".into(), Some(22))));
        assert_eq!(read("u@[::1]:22"), Ok(("::1".into(), Some(22))));
        assert_eq!(read("u@::1"), Ok(("::1".into(), None)));
        assert!(read("host").is_err() && read("u@host:ssh").is_err());
    }
}
