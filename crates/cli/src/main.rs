//! The `runnel` program: the client commands, and the servers.

mod api;
mod arguments;
mod commands;
mod context;
mod fetch;
mod help;
mod needs;
mod output;
mod progress;
mod serve;
mod session;
mod sources;
mod view;

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser};

use crate::{api::Usage, context::Context};

/// The system's allocator never gives back what a large provision has taken. This one does, from a thread of its own.
#[global_allocator]
static ALLOCATOR: tikv_jemallocator::Jemalloc = tikv_jemallocator::Jemalloc;

const WRONG_USAGE: u8 = 2;

/// Plans, provisions and deploys applications on OpenStack
#[derive(Parser)]
#[command(
    name = "runnel",
    version,
    after_help = "Exit status: 0 success, 1 refused or failed, 2 wrong usage, 3 drift found, or changes under `plan --exit-code`."
)]
struct Cli {
    #[command(subcommand)]
    command: Box<Command>,
    #[command(flatten)]
    context: Context,
}

#[derive(clap::Subcommand)]
enum Command {
    Validate(commands::validate::Validate),
    Schedule(commands::schedule::Schedule),
    Convert(commands::convert::Convert),
    Plan(commands::plan::Plan),
    Apply(commands::apply::Apply),
    Up(commands::up::Up),
    Scale(commands::up::Scale),
    Deploy(commands::deploy::Deploy),
    Outputs(commands::provision::Outputs),
    Ssh(commands::ssh::Ssh),
    Drift(commands::drift::Drift),
    Destroy(commands::destroy::Destroy),
    #[command(flatten)]
    Power(commands::power::PowerCommand),
    #[command(flatten)]
    Timers(commands::timers::TimerCommand),
    #[command(flatten)]
    Import(commands::import::ImportCommand),
    #[command(flatten)]
    Offerings(commands::offering::OfferingCommands),

    List(commands::objects::List),
    Show(commands::objects::Show),
    Delete(commands::objects::Delete),
    History(commands::history::History),
    Usage(commands::usage::Usage),
    Software(commands::deploy::standing::Software),
    Results(commands::ansible::Results),
    Files(commands::deploy::files::Files),
    Inventory(commands::ansible::PrintInventory),
    Kubeconfig(commands::cluster::PrintKubeconfig),
    Watch(commands::operation::Watch),
    Cancel(commands::operation::Cancel),
    Protect(commands::provision::Protect),
    Rebind(commands::provision::Rebind),
    Register(commands::recover::Register),
    Recover(commands::recover::Recover),
    Orphans(commands::recover::Orphans),

    #[command(subcommand)]
    Cloud(commands::cloud::CloudCommand),
    #[command(subcommand)]
    PriceList(commands::price_list::PriceListCommand),
    #[command(subcommand)]
    Key(commands::key::KeyCommand),
    #[command(subcommand)]
    Script(commands::script::ScriptCommand),
    #[command(subcommand)]
    Playbook(commands::ansible::PlaybookCommand),
    #[command(subcommand)]
    Service(commands::cluster::ServiceCommand),
    #[command(subcommand)]
    Webhook(commands::webhook::WebhookCommand),
    #[command(subcommand)]
    Allocation(commands::usage::AllocationCommand),

    Demo(commands::demo::Demo),
    Sandbox(commands::sandbox::Simulate),

    Login(commands::login::Login),
    /// Revoke and forget the stored login
    Logout,
    /// Show who you are logged in as
    Whoami,
    /// Change your password
    Password,
    #[command(subcommand)]
    Token(commands::account::TokenCommand),
    #[command(subcommand)]
    Team(commands::account::TeamCommand),
    #[command(subcommand)]
    User(commands::account::UserCommand),

    #[command(flatten)]
    Operator(serve::OperatorCommand),

    /// Print a shell's completion script
    Completions {
        shell: clap_complete::Shell,
    },
}

impl Command {
    async fn run(self, context: &Context) -> Result<ExitCode> {
        match self {
            Self::Validate(command) => command.run(context),
            Self::Schedule(command) => command.run(context),
            Self::Convert(command) => command.run(context),
            Self::Plan(command) => command.run(context).await,
            Self::Apply(command) => command.run(context).await,
            Self::Up(command) => command.run(context).await,
            Self::Scale(command) => command.run(context).await,
            Self::Deploy(command) => command.run(context).await,
            Self::Outputs(command) => command.run(context).await,
            Self::Ssh(command) => command.run(context).await,
            Self::Drift(command) => command.run(context).await,
            Self::Destroy(command) => command.run(context).await,
            Self::Power(command) => command.run(context).await,
            Self::Timers(command) => command.run(context).await,
            Self::Import(command) => command.run(context).await,
            Self::Offerings(command) => command.run(context).await,

            Self::List(command) => command.run(context).await,
            Self::Show(command) => command.run(context).await,
            Self::Delete(command) => command.run(context).await,
            Self::History(command) => command.run(context).await,
            Self::Usage(command) => command.run(context).await,
            Self::Software(command) => command.run(context).await,
            Self::Results(command) => command.run(context).await,
            Self::Files(command) => command.run(context).await,
            Self::Inventory(command) => command.run(context).await,
            Self::Kubeconfig(command) => command.run(context).await,
            Self::Watch(command) => command.run(context).await,
            Self::Cancel(command) => command.run(context).await,
            Self::Protect(command) => command.run(context).await,
            Self::Rebind(command) => command.run(context).await,
            Self::Register(command) => command.run(context).await,
            Self::Recover(command) => command.run(context).await,
            Self::Orphans(command) => command.run(context).await,

            Self::Cloud(command) => command.run(context).await,
            Self::PriceList(command) => command.run(context).await,
            Self::Key(command) => command.run(context).await,
            Self::Script(command) => command.run(context).await,
            Self::Playbook(command) => command.run(context).await,
            Self::Service(command) => command.run(context).await,
            Self::Webhook(command) => command.run(context).await,
            Self::Allocation(command) => command.run(context).await,

            Self::Demo(command) => command.run(context).await,
            Self::Sandbox(command) => command.run(context).await,

            Self::Login(command) => command.run(context).await,
            Self::Logout => commands::login::logout(context).await,
            Self::Whoami => commands::login::whoami(context).await,
            Self::Password => commands::login::password(context).await,
            Self::Token(command) => command.run(context).await,
            Self::Team(command) => command.run(context).await,
            Self::User(command) => command.run(context).await,

            Self::Operator(command) => command.run(context).await,

            Self::Completions { shell } => {
                let mut script = Vec::new();
                clap_complete::generate(shell, &mut Cli::command(), "runnel", &mut script);
                output::write(&String::from_utf8(script)?).map(|()| ExitCode::SUCCESS)
            }
        }
    }
}

#[tokio::main]
async fn main() -> ExitCode {
    let arguments = help::grouped(Cli::command()).get_matches();
    let Cli { command, context } = Cli::from_arg_matches(&arguments).unwrap_or_else(|error| error.exit());
    Box::pin(command.run(&context)).await.unwrap_or_else(|error| {
        output::note(format_args!("error: {error:#}"));
        context.print_error(&error);
        if error.is::<Usage>() { ExitCode::from(WRONG_USAGE) } else { ExitCode::FAILURE }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_command_line_is_well_formed() {
        Cli::command().debug_assert();
    }

    /// The `runnel` commands in a page's code blocks, without their pipes and redirections.
    fn commands_of(page: &str) -> Vec<String> {
        let block = regex::Regex::new(r"(?s)```(?:sh|console|yaml)\n(.*?)```").unwrap();
        let command = regex::Regex::new(r"(?m)(?:^ *|[$|:-] )(runnel .*?)(?: [|>&<].*|;.*)?$").unwrap();
        let code: String = block.captures_iter(page).map(|found| found[1].replace("\\\n", "")).collect();
        let an_id = " 00000000-0000-0000-0000-000000000000";
        command.captures_iter(&code).map(|found| found[1].replace(" ID", an_id)).collect()
    }

    #[test]
    fn every_command_that_the_manual_shows_is_understood() {
        let root = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("../..");
        let files = std::fs::read_dir(root.join("docs")).unwrap().map(|entry| entry.unwrap().path());
        let pages = files.filter(|file| file.extension().is_some_and(|it| it == "md")).chain([root.join("README.md")]);
        let commands = Vec::from_iter(pages.flat_map(|page| commands_of(&std::fs::read_to_string(page).unwrap())));
        assert!(commands.len() > 100, "only {} commands were found", commands.len());
        for command in commands {
            if let Err(error) = Cli::try_parse_from(shlex::split(&command).expect(&command)) {
                panic!("{command}\n{error}");
            }
        }
    }
}
