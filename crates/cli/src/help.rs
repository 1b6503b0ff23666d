//! `runnel --help`, with the commands grouped by job. Clap has headings for options, but none for commands.

use std::fmt::Write;

use clap::Command;

const GROUPS: [(&str, &str); 9] = [
    ("Try it", "demo sandbox"),
    ("Write a template", "validate convert schedule"),
    ("Make and change a provision", "plan apply up scale drift destroy protect watch cancel"),
    ("Run its machines", "ssh stop start reboot console expire hours"),
    ("Deploy software", "deploy software results files inventory kubeconfig service playbook script"),
    ("See what there is", "list show outputs history usage delete"),
    ("Take over what exists", "import register recover orphans rebind"),
    ("Set up", "login logout whoami password cloud price-list allocation key token webhook team user offering launch"),
    ("Run the service", "serve backup restore rotate-key reset-password openapi"),
];

/// The same command, whose help lists its subcommands under headings.
pub fn grouped(command: Command) -> Command {
    let heading_of = |name: &str| GROUPS.iter().find(|(_, names)| names.split(' ').any(|listed| listed == name));
    let others = command.get_subcommands().map(Command::get_name).filter(|name| heading_of(name).is_none());
    let others = others.collect::<Vec<_>>().join(" ");
    let width = command.get_subcommands().map(|command| command.get_name().len()).max().unwrap_or_default();
    let (header, literal) = (command.get_styles().get_header(), command.get_styles().get_literal());
    let mut listing = String::new();
    for (heading, names) in GROUPS.into_iter().chain([("Other", others.as_str())]) {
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
