//! Versions of ansible-core, and the Pythons on machines that each can work with.

use std::fmt;

/// A major and a minor number.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Version(pub u32, pub u32);

/// The oldest ansible-core that works. The one before it does not say which Python it runs on.
pub const OLDEST: Version = Version(2, 14);
/// From this ansible-core on, finding a machine's Python by itself always comes with a warning.
pub const WARNS_OF_DISCOVERY: Version = Version(2, 17);

impl Version {
    /// The first version in what `ansible-playbook --version` or `python3 --version` prints.
    pub fn read(text: &str) -> Option<Self> {
        let mut numbers = text[text.find(|character: char| character.is_ascii_digit())?..].split('.');
        let mut next = || numbers.next()?.split(|character: char| !character.is_ascii_digit()).next()?.parse().ok();
        Some(Self(next()?, next()?))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}.{}", self.0, self.1)
    }
}

/// What will go wrong if this ansible-core runs modules with this Python, and the remedy.
pub fn mismatch(ansible: Version, python: Version, node: &str) -> Option<String> {
    if ansible < Version(2, 16) && python >= Version(3, 12) {
        return Some(format!(
            "ansible-core {ansible} on the deployer is too old for Python {python} on {node}: modules such as get_url \
             and uri will fail there. The operator can install a newer one, as docs/install.md says under Ansible"
        ));
    }
    let least = match ansible {
        Version(2, ..=16) => return None,
        Version(2, 17) => Version(3, 7),
        Version(2, 18 | 19) => Version(3, 8),
        _ => Version(3, 9),
    };
    (python < least).then(|| {
        format!(
            "python3 on {node} is {python}, and ansible-core {ansible} needs {least} or later: install one there, \
             and name it in the variable ansible_python_interpreter"
        )
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_pair_that_does_not_work_is_a_mismatch() {
        let advice = |ansible, python| mismatch(Version::read(ansible)?, Version::read(python)?, "web");
        assert!(
            advice("ansible-playbook [core 2.14.18]", "Python 3.12.3").unwrap().contains("too old for Python 3.12")
        );
        assert!(advice("[core 2.20.0rc1]", "Python 3.8.10").unwrap().contains("needs 3.9 or later"));
        for (ansible, python) in [("2.14.18", "3.11.2"), ("2.16.3", "3.6.8"), ("2.16.3", "3.13.5"), ("2.22.0", "3.9.2")]
        {
            assert_eq!(advice(ansible, python), None);
        }
    }
}
