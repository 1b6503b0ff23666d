//! A user's script, on all its machines at once.

use shared_models::ScriptRun;

use crate::run::{Run, Step, all};
use crate::ssh::{Program, check_line_endings};

pub async fn deploy(run: &Run<'_>, script: &ScriptRun) -> anyhow::Result<()> {
    script.secret_variables.values().for_each(|value| run.mask.add(value));
    let contents = script.contents.as_deref().unwrap_or_default();
    // A provision's own script comes here without a request's checks.
    check_line_endings(contents).map_err(anyhow::Error::msg)?;
    let program = Program::new(contents).elevated(script.become_root);
    let targets = run.targets();
    run.check_host_keys(&targets).await?;
    let on_each = targets.into_iter().map(|machine| {
        let program = (program.clone())
            .variable("RUNNEL_MACHINE", &machine.name)
            .variable("RUNNEL_NODE", &machine.node)
            .variable("RUNNEL_ROLE", machine.role.as_deref().unwrap_or_default())
            .variables(script.variables.iter().chain(&script.secret_variables));
        run.execute(machine, Step::once("script", program, run.task.timeout(3600)))
    });
    all(on_each).await.map(drop)
}
