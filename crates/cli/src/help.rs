//! `runnel --help`, with the commands grouped by job. Clap has headings for options, but none for commands.

use std::fmt::Write;

use clap::Command;

const GROUPS: [(&str, &str); 10] = [
    ("Try it", "demo sandbox"),
    ("Write a template", "validate convert schedule"),
    ("Make and change a provision", "plan apply up scale drift destroy protect watch cancel"),
    ("Run its machines", "ssh stop start reboot console expire hours"),
    ("Deploy software", "deploy software results files inventory kubeconfig service playbook script"),
    ("See what there is", "list show outputs history usage delete"),
    ("Offer templates, and launch them", "offering launch launches"),
    ("Take over what exists", "import register recover orphans rebind"),
    ("Set up", "login logout whoami password completions cloud price-list allocation key token webhook team user"),
    ("Run the service", "serve backup restore rotate-key reset-password openapi"),
];

/// The same command, whose help lists its subcommands under headings.
pub fn grouped(command: Command) -> Command {
    let width = command.get_subcommands().map(|command| command.get_name().len()).max().unwrap_or_default();
    let (header, literal) = (command.get_styles().get_header(), command.get_styles().get_literal());
    let mut listing = String::new();
    for (heading, names) in GROUPS {
        let _ = writeln!(listing, "{header}{heading}:{header:#}");
        for subcommand in names.split(' ').filter_map(|name| command.find_subcommand(name)) {
            let (name, about) = (subcommand.get_name(), subcommand.get_about().cloned().unwrap_or_default());
            let _ = writeln!(listing, "  {literal}{name:width$}{literal:#}  {about}");
        }
        listing.push('\n');
    }
    let options = format!("{header}Options:{header:#}\n{{options}}");
    command.help_template(format!("{{about}}\n\n{{usage-heading}} {{usage}}\n\n{listing}{options}{{after-help}}"))
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use clap::CommandFactory;

    #[test]
    fn every_command_is_under_a_heading() {
        let listed = BTreeSet::from_iter(super::GROUPS.iter().flat_map(|(_, names)| names.split(' ')));
        assert_eq!(listed, crate::Cli::command().get_subcommands().map(clap::Command::get_name).collect());
    }
}
