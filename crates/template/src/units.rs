//! TOSCA's scalar units: a number, then a unit.

use crate::did_you_mean;

pub const MIB: f64 = (1_u64 << 20) as f64;
pub const GIB: f64 = (1_u64 << 30) as f64;

/// What a scalar unit measures.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Dimension {
    Size,
    Time,
    Frequency,
    Bitrate,
}

impl Dimension {
    fn units(self) -> &'static [(&'static str, f64)] {
        match self {
            Self::Size => &[
                ("B", 1.0),
                ("kB", 1e3),
                ("KiB", 1024.0),
                ("MB", 1e6),
                ("MiB", MIB),
                ("GB", 1e9),
                ("GiB", GIB),
                ("TB", 1e12),
                ("TiB", GIB * 1024.0),
            ],
            Self::Time => &[
                ("d", 86400.0),
                ("h", 3600.0),
                ("m", 60.0),
                ("min", 60.0),
                ("s", 1.0),
                ("ms", 1e-3),
                ("us", 1e-6),
                ("ns", 1e-9),
            ],
            Self::Frequency => &[("Hz", 1.0), ("kHz", 1e3), ("MHz", 1e6), ("GHz", 1e9)],
            Self::Bitrate => &[
                ("bps", 1.0),
                ("Kbps", 1e3),
                ("Kibps", 1024.0),
                ("Mbps", 1e6),
                ("Mibps", MIB),
                ("Gbps", 1e9),
                ("Gibps", GIB),
                ("Tbps", 1e12),
                ("Tibps", GIB * 1024.0),
                ("Bps", 8.0),
                ("KBps", 8e3),
                ("KiBps", 8192.0),
                ("MBps", 8e6),
                ("MiBps", MIB * 8.0),
                ("GBps", 8e9),
                ("GiBps", GIB * 8.0),
                ("TBps", 8e12),
                ("TiBps", GIB * 8192.0),
            ],
        }
    }

    /// The amount in bytes, seconds, hertz or bits a second. A refusal reads on from the value's name.
    pub fn parse(self, text: &str) -> Result<f64, String> {
        let text = text.trim();
        let number = text.trim_end_matches(char::is_alphabetic);
        let unit = &text[number.len()..];
        let amount = number.trim().parse::<f64>().ok().filter(|amount| amount.is_finite() && !unit.is_empty());
        let Some(amount) = amount else {
            let example = match self {
                Self::Size => "4 GB",
                Self::Time => "30 s",
                Self::Frequency => "2.4 GHz",
                Self::Bitrate => "100 Mbps",
            };
            return Err(format!("must be a number and a unit, such as `{example}`"));
        };
        let units = self.units();
        let exact = units.iter().find(|(name, _)| *name == unit);
        let Some((_, factor)) = exact.or_else(|| units.iter().find(|(name, _)| name.eq_ignore_ascii_case(unit))) else {
            let names: Vec<_> = units.iter().map(|(name, _)| *name).collect();
            return Err(format!(
                "has an unknown unit: the units are {}{}",
                names.join(", "),
                did_you_mean(unit, &names)
            ));
        };
        if amount < 0.0 { Err("must not be negative".into()) } else { Ok(amount * factor) }
    }
}

#[cfg(test)]
mod tests {
    use super::Dimension::{Bitrate, Size, Time};

    #[test]
    fn spacing_and_case_do_not_matter_except_between_bits_and_bytes() {
        assert_eq!(Size.parse(" 1.5gb "), Ok(1.5e9));
        assert_eq!(Size.parse("2   MiB"), Ok(2_097_152.0));
        assert_eq!(Time.parse("250ms"), Ok(0.25));
        assert_eq!((Bitrate.parse("1 Mbps"), Bitrate.parse("1 MBps")), (Ok(1e6), Ok(8e6)));
    }

    #[test]
    fn what_is_ambiguous_is_refused() {
        for text in ["4", "GB", "1,5 GB", "4 G", "-1 GB", "inf GB", "4 s"] {
            assert!(Size.parse(text).is_err(), "{text}");
        }
    }
}
