//! The record of each step on each machine.

use anyhow::bail;
use shared_models::{AnsibleOutputId, BenchmarkId, DeployParameter, EventStatus, StepResult, StepState};
use sqlx::PgConnection;
use sqlx::types::Json;

use super::Run;
use crate::sysbench;

/// How a step ended. Its output is masked already.
pub struct Report {
    pub state: StepState,
    pub exit_status: Option<i32>,
    pub stdout: String,
    pub stderr: String,
    pub truncated: bool,
    /// A phrase that can follow the step's name: `exited with status 2`.
    pub error: Option<String>,
}

impl Report {
    pub fn succeeded(stdout: impl Into<String>) -> Self {
        let (state, stdout) = (StepState::Succeeded, stdout.into());
        Self { state, exit_status: None, stdout, stderr: String::new(), truncated: false, error: None }
    }

    pub fn ended(state: StepState, error: impl Into<String>) -> Self {
        Self { state, error: Some(error.into()), ..Self::succeeded("") }
    }
}

impl Run<'_> {
    /// What an earlier run of this deployment, which was cut short, recorded of a step.
    pub async fn earlier(&self, machine: &DeployParameter, step: &str) -> sqlx::Result<Option<StepResult>> {
        if self.job.epoch <= 1 {
            return Ok(None);
        }
        let query = sqlx::query_as("SELECT * FROM host_results WHERE (deployment_id, machine_id, step) = ($1, $2, $3)");
        query.bind(self.id).bind(&machine.machine_id).bind(step).fetch_optional(&self.job.core.db).await
    }

    /// Records that a step is about to start.
    pub async fn begin(&self, machine: &DeployParameter, step: &str) -> anyhow::Result<()> {
        let mut tx = self.job.begin().await?;
        self.write(&mut tx, machine, step, &Report { state: StepState::Running, ..Report::succeeded("") }).await?;
        tx.commit().await?;
        self.tell(&machine.name, EventStatus::Started, step);
        Ok(())
    }

    /// Records how a step ended, and fails unless it succeeded or was not needed.
    pub async fn conclude(&self, machine: &DeployParameter, step: &str, report: Report) -> anyhow::Result<()> {
        let mut tx = self.job.begin().await?;
        self.write(&mut tx, machine, step, &report).await?;
        self.keep_benchmarks(&mut tx, &machine.name, machine.flavor.as_deref(), None, &report.stdout).await?;
        tx.commit().await?;
        let status = match report.state {
            StepState::Succeeded => EventStatus::Succeeded,
            StepState::Skipped | StepState::Cancelled => EventStatus::Skipped,
            _ => EventStatus::Failed,
        };
        let message = format!("{step} {}", report.error.as_deref().unwrap_or("succeeded"));
        self.tell(&machine.name, status, &message);
        if !matches!(report.state, StepState::Succeeded | StepState::Skipped) {
            bail!("{}: {message}", machine.name);
        }
        Ok(())
    }

    async fn write(
        &self,
        tx: &mut PgConnection,
        machine: &DeployParameter,
        step: &str,
        report: &Report,
    ) -> sqlx::Result<()> {
        sqlx::query(
            "INSERT INTO host_results
                 (deployment_id, machine_id, step, machine, state, exit_status, stdout, stderr, truncated, error, finished_at)
             VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, CASE WHEN $5 <> 'running' THEN now() END)
             ON CONFLICT (deployment_id, machine_id, step) DO UPDATE SET state = $5, exit_status = $6, stdout = $7,
                 stderr = $8, truncated = $9, error = $10, finished_at = excluded.finished_at",
        )
        .bind(self.id)
        .bind(&machine.machine_id)
        .bind(step)
        .bind(&machine.name)
        .bind(report.state)
        .bind(report.exit_status)
        .bind(&report.stdout)
        .bind(&report.stderr)
        .bind(report.truncated)
        .bind(report.error.as_deref().map(|error| self.mask.text(error)))
        .execute(tx)
        .await
        .map(drop)
    }

    /// Stores each sysbench report in `output` as a benchmark.
    pub async fn keep_benchmarks(
        &self,
        tx: &mut PgConnection,
        host: &str,
        flavor: Option<&str>,
        source: Option<AnsibleOutputId>,
        output: &str,
    ) -> sqlx::Result<()> {
        for figures in sysbench::reports(output) {
            sqlx::query(
                "INSERT INTO benchmarks (id, owner_id, deployment_id, ansible_output_id, cloud_id, name, flavor, figures)
                 VALUES ($1, $2, $3, $4, $5, $6, $7, $8)",
            )
            .bind(BenchmarkId::generate())
            .bind(self.job.owner())
            .bind(self.id)
            .bind(source)
            .bind(self.provision().cloud_id)
            .bind(host)
            .bind(flavor)
            .bind(Json(figures))
            .execute(&mut *tx)
            .await?;
        }
        Ok(())
    }
}
