//! Ansible's errors and warnings, without the lines that they quote from files, which may hold secrets.

const ERRORS: [&str; 2] = ["ERROR! ", "[ERROR]: "];
const WARNINGS: [&str; 2] = ["[WARNING]: ", "[DEPRECATION WARNING]: "];
/// Before version 2.19, the excerpt starts with this and runs to the end of the message.
const EXCERPT: &str = "The offending line appears to be";
/// From then on, it is the paragraph after the line that starts with this.
const ORIGIN: &str = "Origin: ";

/// What `ansible-playbook` has written to standard error.
#[derive(Default)]
pub struct Messages {
    pub errors: Vec<String>,
    pub warnings: Vec<String>,
    /// What has no label, such as a traceback.
    pub rest: String,
}

impl Messages {
    pub fn read(stderr: &str) -> Self {
        let mut blocks = vec![String::new()];
        for line in stderr.lines() {
            if ERRORS.iter().chain(&WARNINGS).any(|label| line.starts_with(label)) {
                blocks.push(String::new());
            }
            if let Some(block) = blocks.last_mut() {
                block.extend([line, "\n"]);
            }
        }
        let mut messages = Self::default();
        for block in blocks {
            let after = |labels: [&str; 2]| labels.iter().find_map(|label| block.strip_prefix(label));
            match (after(ERRORS), after(WARNINGS)) {
                (Some(error), _) => messages.errors.push(in_one_line(error)),
                (_, Some(warning)) => messages.warnings.push(in_one_line(warning)),
                _ => messages.rest = in_one_line(&block),
            }
        }
        messages
    }
}

/// The message of a failed task, up to its excerpt.
pub fn before_excerpt(message: &str) -> &str {
    message.split_once(EXCERPT).map_or(message, |(before, _)| before.trim_end())
}

fn in_one_line(message: &str) -> String {
    let mut words = Vec::new();
    let mut is_excerpt = false;
    for paragraph in before_excerpt(message).split("\n\n") {
        if !is_excerpt {
            words.extend(paragraph.split_whitespace());
        }
        is_excerpt = !is_excerpt && paragraph.lines().last().is_some_and(|line| line.starts_with(ORIGIN));
    }
    words.join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_error_gives_its_place_but_not_the_line() {
        let old = "[WARNING]: odd\nERROR! no module\n\nThe error appears to be in 'site.yml': line 3, column 5.\n\n\
                   The offending line appears to be:\n\n password: x\n";
        let messages = Messages::read(old);
        assert_eq!(messages.errors, ["no module The error appears to be in 'site.yml': line 3, column 5."]);
        assert_eq!(messages.warnings, ["odd"]);

        let new = "[DEPRECATION WARNING]: old\nOrigin: a.yml:2:1\n\n1 password: x\n2 b\n  ^ column 1\n\nUse another.\n\n\
                   [ERROR]: no module\nOrigin: site.yml:3:5\n\n2 password: x\n3 c\n\n<<< caused by >>>\n\nthis\n\
                   Origin: <unknown>\n\npassword\n\n";
        let messages = Messages::read(new);
        assert_eq!(messages.errors, ["no module Origin: site.yml:3:5 <<< caused by >>> this Origin: <unknown>"]);
        assert_eq!(messages.warnings, ["old Origin: a.yml:2:1 Use another."]);
    }
}
