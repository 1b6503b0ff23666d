//! Keeps the files that a playbook fetches, as its own folders are gone when it ends.

use tokio::io::{AsyncRead, AsyncReadExt};

use super::check_paths;
use crate::run::Run;

/// The most that is kept of one file, and of a deployment's files together.
const FILE_MIB: i64 = 16;
const DEPLOYMENT_MIB: i64 = 128;
const MOST_FILES: i64 = 2000;
const LONGEST_PATH: usize = 1000;

/// Stores `contents` under `path`, in place of what the deployment had there. One that cannot be kept is a warning.
pub async fn keep(run: &Run<'_>, path: &str, contents: impl AsyncRead + Unpin) -> anyhow::Result<()> {
    let path = run.mask.text(path);
    if path.len() > LONGEST_PATH || check_paths([&path].into_iter()).is_err() {
        return run.warn(&format!("the fetched file {path} is not kept: its path is too long or not plain")).await;
    }
    let mut bytes = Vec::new();
    contents.take((FILE_MIB.cast_unsigned() << 20) + 1).read_to_end(&mut bytes).await?;
    let size = i64::try_from(bytes.len())?;
    if size > FILE_MIB << 20 {
        return run.warn(&format!("the fetched file {path} is not kept: it has more than {FILE_MIB} MiB")).await;
    }
    let mut tx = run.job.begin().await?;
    // Files of several machines arrive at once, and each must count the others.
    sqlx::query("SELECT FROM deployments WHERE id = $1 FOR NO KEY UPDATE").bind(run.id).execute(&mut *tx).await?;
    let upsert = "INSERT INTO fetched_files (deployment_id, number, path, size_bytes, contents)
                  SELECT $1, (SELECT coalesce(max(number), 0) + 1 FROM fetched_files WHERE deployment_id = $1), $2, $3, $4
                  FROM fetched_files WHERE deployment_id = $1 AND path <> $2
                  HAVING count(*) < $5 AND coalesce(sum(size_bytes), 0) + $3 <= $6
                  ON CONFLICT (deployment_id, path) DO UPDATE SET size_bytes = $3, contents = $4";
    let upsert = sqlx::query(upsert).bind(run.id).bind(&path).bind(size).bind(run.job.core.sealer.seal_bytes(&bytes));
    let stored = upsert.bind(MOST_FILES).bind(DEPLOYMENT_MIB << 20).execute(&mut *tx).await?;
    tx.commit().await?;
    if stored.rows_affected() == 0 {
        let limit = format!("a deployment keeps {MOST_FILES} files and {DEPLOYMENT_MIB} MiB");
        run.warn(&format!("the fetched file {path} is not kept: {limit}")).await?;
    }
    Ok(())
}
