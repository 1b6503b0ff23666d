//! The deployer, against real sshd. Each scenario takes a [`Rig`], so that the lab can run it on its guests too.

pub mod cluster;
mod draining;
pub mod failures;
mod hidden;
mod lifecycle;
mod logs;
pub mod playbooks;
mod previews;
mod rig;
pub mod scripts;
mod standing;
mod status;
pub mod versions;

pub use self::rig::{Machines, Rig};

macro_rules! on_the_sandbox {
    ($($module:ident::$scenario:ident,)*) => {$(
        #[tokio::test]
        async fn $scenario() {
            $module::$scenario(&mut Rig::sandbox().await).await;
        }
    )*};
}

on_the_sandbox! {
    scripts::a_script_reports_each_host,
    scripts::bad_requests_are_refused,
    playbooks::a_folder_runs_with_its_options,
    playbooks::secrets_appear_nowhere,
    playbooks::a_secret_stays_masked_however_it_is_quoted,
    playbooks::a_playbook_is_confined,
    playbooks::a_playbook_has_limits_that_it_cannot_lift,
    playbooks::the_inventory_works_with_bare_ansible,
    playbooks::sysbench_becomes_a_benchmark,
    versions::results_are_the_same_from_every_version,
    versions::fetched_files_are_kept,
    failures::a_failing_task_says_where,
    failures::a_cancel_ends_the_remote_work,
    failures::a_killed_deployer_resumes_only_what_is_repeatable,
    failures::a_changed_host_key_stops_the_run,
    failures::an_unreachable_host_hides_no_other,
}
