//! A script with its variables and files, packed to travel on a command's standard input.

use std::collections::BTreeMap;
use std::fmt::Write;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

/// Unpacks into a private folder and runs what it got. Values never appear on a command line, where the machine's
/// other users could read them. Only input that arrived whole has the last line, which starts the script.
const RECEIVER: &str = r#"runnel_scratch=$(mktemp -d) || exit; trap 'rm -rf "$runnel_scratch"' EXIT; trap 'exit 143' TERM; cat >"$runnel_scratch/run" && . "$runnel_scratch/run""#;

/// Each second `cat` takes over when the connection is gone, so that neither the script nor a daemon that it
/// started dies of writing to it.
const OUTPUT_RELAYS: &str = r#"mkfifo "$runnel_scratch/out" "$runnel_scratch/err" || exit
{ cat; cat >/dev/null; } <"$runnel_scratch/out" 2>/dev/null &
{ cat >&2; cat >/dev/null; } <"$runnel_scratch/err" >/dev/null &
"#;

/// `text` as one word of a shell command.
pub fn quote(text: &str) -> String {
    format!("'{}'", text.replace('\'', r"'\''"))
}

/// Whether a shell and Ansible would both take `name` as a variable's name.
pub fn is_variable_name(name: &str) -> bool {
    name.starts_with(|first: char| !first.is_ascii_digit())
        && name.chars().all(|character| character.is_ascii_alphanumeric() || character == '_')
}

/// Whether a shell would run `script`.
pub fn is_shell(script: &str) -> bool {
    let interpreter = script.lines().next().and_then(|line| line.strip_prefix("#!")).unwrap_or("sh");
    interpreter.split(['/', ' ']).any(|word| ["sh", "bash", "dash", "ksh", "zsh"].contains(&word.trim()))
}

/// Refuses a shell script with Windows line endings, which would run, but with a stray character in every command.
pub fn check_line_endings(script: &str) -> Result<(), String> {
    if is_shell(script) && script.split('\n').next().is_some_and(|line| line.ends_with('\r')) {
        return Err("the script has Windows line endings, which a shell misreads; save it with LF".into());
    }
    Ok(())
}

/// A script to run on a machine. It finds its files in `$RUNNEL_FILES`.
#[derive(Clone, Default)]
pub struct Program {
    entry: String,
    files: BTreeMap<String, Vec<u8>>,
    variables: BTreeMap<String, String>,
    home: Option<String>,
    as_root: bool,
}

impl Program {
    pub fn new(script: &str) -> Self {
        Self::at(".script", script)
    }

    /// One of Runnel's own scripts: it runs as root, and stops at the first error.
    pub fn system(script: &str) -> Self {
        Self::new(&format!("#!/bin/sh -eu\n{script}")).elevated(true)
    }

    /// A script that lies at `path` among its files.
    pub fn at(path: &str, script: &str) -> Self {
        Self::default().starting_with(path, script)
    }

    /// Starts the script at `path`, which may use the earlier one as a file.
    pub fn starting_with(self, path: &str, script: &str) -> Self {
        Self { entry: path.to_owned(), ..self }.file(path, script)
    }

    pub fn file(mut self, path: &str, contents: impl Into<Vec<u8>>) -> Self {
        self.files.insert(path.to_owned(), contents.into());
        self
    }

    pub fn variable(mut self, name: &str, value: impl Into<String>) -> Self {
        self.variables.insert(name.to_owned(), value.into());
        self
    }

    pub fn variables<'a>(self, variables: impl IntoIterator<Item = (&'a String, &'a String)>) -> Self {
        variables.into_iter().fold(self, |program, (name, value)| program.variable(name, value))
    }

    /// Keeps the files in the folder `home` and starts there, rather than removing them afterwards.
    pub fn living_in(self, home: &str) -> Self {
        Self { home: Some(home.to_owned()), ..self }
    }

    pub fn elevated(self, as_root: bool) -> Self {
        Self { as_root, ..self }
    }

    /// The command that expects [`Self::input`].
    pub fn command(&self) -> String {
        let receive = format!("sh -c {}", quote(RECEIVER));
        if !self.as_root {
            return receive;
        }
        format!("sh -c {}", quote(&format!(r#"[ "$(id -u)" = 0 ] && exec {receive}; exec sudo -n -H {receive}"#)))
    }

    /// The shell text that writes the files and starts the script.
    pub fn input(&self) -> String {
        let place = |path: &str| format!(r#""$RUNNEL_FILES"/{}"#, quote(path));
        let mut text = match &self.home {
            Some(home) => format!("mkdir -p {0} && cd {0} && export RUNNEL_FILES={0} || exit\n", quote(home)),
            None => "export RUNNEL_FILES=\"$runnel_scratch/files\"; mkdir \"$RUNNEL_FILES\" || exit\n".to_owned(),
        };
        for (path, contents) in &self.files {
            if let Some((folder, _)) = path.rsplit_once('/') {
                let _ = writeln!(text, "mkdir -p {} || exit", place(folder));
            }
            let source = match str::from_utf8(contents) {
                Ok(contents) if !contents.contains('\0') => quote(contents),
                _ => format!("{} | base64 -d", STANDARD.encode(contents)),
            };
            let _ = writeln!(text, "printf %s {source} >{} || exit", place(path));
            if contents.starts_with(b"#!") {
                let _ = writeln!(text, "chmod +x {}", place(path));
            }
        }
        text.push_str(OUTPUT_RELAYS);
        // The subshell keeps a variable such as PATH from the clean-up. Naming the interpreter, rather than
        // executing the file, also works where /tmp is mounted noexec.
        text.push_str("(\n");
        for (name, value) in &self.variables {
            let _ = writeln!(text, "export {}", quote(&format!("{name}={value}")));
        }
        let _ = writeln!(text, "exec {} {}", self.interpreter(), place(&self.entry));
        text + ") >\"$runnel_scratch/out\" 2>\"$runnel_scratch/err\" </dev/null\n"
    }

    fn interpreter(&self) -> String {
        let script = String::from_utf8_lossy(&self.files[&self.entry]);
        let line = script.lines().next().and_then(|line| line.strip_prefix("#!")).unwrap_or("/bin/sh").trim();
        match line.split_once([' ', '\t']) {
            Some((program, argument)) => format!("{} {}", quote(program), quote(argument.trim())),
            None => quote(line),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;
    use std::process::{Command, Output, Stdio};

    use super::*;

    fn run(program: &Program, input: &str) -> Output {
        let mut shell = Command::new("sh");
        shell.args(["-c", &program.command()]).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = shell.spawn().unwrap();
        child.stdin.take().unwrap().write_all(input.as_bytes()).unwrap();
        child.wait_with_output().unwrap()
    }

    #[test]
    fn values_and_files_arrive_as_text() {
        let odd = "it's $(echo a) `echo b` \\n \"é\"\n%s";
        let program =
            Program::new(r#"printf %s "$VALUE"; cat "$RUNNEL_FILES/a b/it's" "$RUNNEL_FILES/raw" >&2; exit 7"#)
                .variable("VALUE", odd)
                .file("a b/it's", odd)
                .file("raw", [0, 255]);
        let output = run(&program, &program.input());
        assert_eq!((output.status.code(), &output.stdout[..]), (Some(7), odd.as_bytes()));
        assert_eq!(output.stderr, [odd.as_bytes(), &[0, 255]].concat());
    }

    #[test]
    fn the_first_line_names_the_interpreter_and_the_files_are_removed() {
        let program = Program::new("#!/bin/sh -e\necho $RUNNEL_FILES; false; echo not reached");
        let output = run(&program, &program.input());
        let folder = String::from_utf8(output.stdout).unwrap();
        assert_eq!((output.status.code(), folder.lines().count()), (Some(1), 1));
        assert!(!std::path::Path::new(folder.trim()).exists());
    }
}
