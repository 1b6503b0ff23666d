//! What a playbook's text shows that it reads of the inventory.

use std::sync::LazyLock;

use regex::Regex;

use super::Project;

/// Ways to reach variables whose names the text does not show.
const INDIRECT: [&str; 5] = ["runnel_outputs", "$ANSIBLE_VAULT", "('vars'", "(\"vars\"", "varnames"];

static GROUP: LazyLock<Regex> = LazyLock::new(|| {
    let by_name = r#"\bgroups(?:\.get\(\W{1,3}|\[\s*\\?['"]+|\.)([\w-]+)"#;
    regex(&format!(r#"{by_name}|([\w-]+)\\?['"]+ (?:not )?in (?:groups|group_names)\b"#))
});
static COMPUTED_GROUP: LazyLock<Regex> = LazyLock::new(|| regex(r"\bgroups(?:\[|\.get\()\s*\w|\bgroup_names\b"));
static HOST: LazyLock<Regex> =
    LazyLock::new(|| regex(r"\b(?:hostvars|delegate_to|inventory_hostname [=!]=)[^\w\n{]{1,4}([\w-]+)"));

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is valid")
}

/// The files of a playbook that Ansible reads as YAML or as templates.
pub struct Usage<'a> {
    /// The path and the text of each.
    files: Vec<(&'a str, &'a str)>,
}

impl<'a> Usage<'a> {
    pub fn of(project: &'a Project) -> Self {
        let files = project.files.iter();
        Self::of_texts(files.filter_map(|(path, contents)| Some((path.as_str(), str::from_utf8(contents).ok()?))))
    }

    pub fn of_texts(files: impl Iterator<Item = (&'a str, &'a str)>) -> Self {
        let is_code_or_prose = |path: &str| [".py", ".md", ".rst"].iter().any(|end| path.ends_with(end));
        Self { files: files.filter(|(path, _)| !is_code_or_prose(path)).collect() }
    }

    pub fn may_read_output(&self, name: &str) -> bool {
        self.has_word(name) || INDIRECT.iter().any(|way| self.mentions(way))
    }

    pub fn may_read_other_hosts(&self) -> bool {
        self.mentions("hostvars") || self.mentions("$ANSIBLE_VAULT")
    }

    pub fn reads_groups(&self) -> bool {
        self.texts().any(|text| GROUP.is_match(text) || COMPUTED_GROUP.is_match(text))
    }

    pub fn reads_own_address(&self) -> bool {
        ["runnel_fixed_address", "runnel_floating_address", "ansible_host"].iter().any(|name| self.has_word(name))
    }

    /// Whether its `ansible.cfg` says which Python runs modules.
    pub fn configures_python(&self) -> bool {
        let settings = self.files.iter().filter(|(path, _)| *path == "ansible.cfg");
        settings.flat_map(|(_, text)| text.lines()).any(|line| line.starts_with("interpreter_python"))
    }

    /// Tells whether the playbook needs a name to be a group's, where it could also be a host's.
    pub fn groups(&self) -> impl Fn(&str) -> bool + use<'a> {
        let (mut groups, hosts) = (self.names(&GROUP), self.names(&HOST));
        let with_variables = self.files.iter().filter_map(|&(path, _)| path.split_once("group_vars/"));
        groups.extend(with_variables.filter_map(|(_, name)| name.split(['/', '.']).next()));
        let is_computed = self.texts().any(|text| COMPUTED_GROUP.is_match(text));
        move |name| groups.contains(&name) || (is_computed && !hosts.contains(&name))
    }

    fn texts(&self) -> impl Iterator<Item = &'a str> {
        self.files.iter().map(|&(_, text)| text)
    }

    fn mentions(&self, part: &str) -> bool {
        self.texts().any(|text| text.contains(part))
    }

    fn has_word(&self, word: &str) -> bool {
        let is_in_word = |character: char| character.is_ascii_alphanumeric() || character == '_';
        let stands_alone = |text: &str, at: usize| {
            !text[..at].ends_with(is_in_word) && !text[at + word.len()..].starts_with(is_in_word)
        };
        self.texts().any(|text| text.match_indices(word).any(|(at, _)| stands_alone(text, at)))
    }

    fn names(&self, pattern: &Regex) -> Vec<&'a str> {
        let found = self.texts().flat_map(|text| pattern.captures_iter(text));
        found.filter_map(|found| found.iter().skip(1).flatten().next()).map(|name| name.as_str()).collect()
    }
}

#[cfg(test)]
mod tests {
    use shared_models::PlaybookBundle;

    use super::*;

    fn needs_group_db(path: &str, text: &str) -> bool {
        let files = [(path.to_owned(), text.to_owned())].into();
        Usage::of(&Project::read(&PlaybookBundle { files, ..Default::default() }).unwrap()).groups()("db")
    }

    #[test]
    fn a_name_is_a_group_where_the_playbook_uses_it_as_one() {
        for text in ["groups['db'][0]", r#"groups[\"db\"]"#, "groups.db", "groups.get('db', [])", "'db' in group_names"]
        {
            assert!(needs_group_db("site.yml", &format!("{text} hostvars['db']")), "{text}");
        }
        assert!(needs_group_db("group_vars/db.yml", "a: 1") && needs_group_db("site.yml", "groups[wanted]"));
        for text in ["hosts: db", "groups['all']", "groups: db", "groups.db2", "groups[wanted] hostvars['db']"] {
            assert!(!needs_group_db("site.yml", text), "{text}");
        }
    }
}
