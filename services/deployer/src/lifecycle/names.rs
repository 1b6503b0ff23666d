//! Gives machines the host names that the plan has for them, and tells each the others'.

use topology::software::Software;

use crate::ansible::im::public_address;
use crate::run::{Run, Step, all};
use crate::ssh::Program;

pub async fn write(run: &Run<'_>, software: &Software) -> anyhow::Result<()> {
    let machines = run.fleet.machines().iter();
    let named = Vec::from_iter(machines.filter_map(|machine| Some((machine, software.names.get(&machine.name)?))));
    let mut hosts = String::new();
    for (machine, name) in &named {
        let private = machine.fixed_addresses.first().map(|address| (address, &name.private));
        for (address, full) in private.into_iter().chain(public_address(machine, name).zip(name.public.as_ref())) {
            hosts += &format!("{address} {full} {}\n", short(full));
        }
    }
    let program = Program::system(include_str!("set-names.sh")).file("hosts", hosts);
    let each = named.iter().map(|(machine, name)| {
        let program = program.clone().variable("NAME", short(&name.private));
        run.execute(machine, Step::repeatable("host names", program, run.task.timeout(300)))
    });
    all(Vec::from_iter(each)).await.map(drop)
}

fn short(full_name: &str) -> &str {
    full_name.split('.').next().unwrap_or(full_name)
}
