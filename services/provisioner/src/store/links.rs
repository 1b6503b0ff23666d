//! Whether other provisions can have linked anything to one provision's objects.

use service::Core;
use topology::Kind;

use crate::fault::Result;
use crate::marker::Prefix;

/// Whether any provision but the one with this prefix owns an object of these kinds, on any cloud.
pub async fn others_have_any(core: &Core, prefix: Option<&Prefix>, kinds: &[Kind]) -> Result<bool> {
    let query = sqlx::query_scalar(
        "SELECT EXISTS (SELECT FROM resources JOIN provisions ON provisions.id = provision_id
                        WHERE kind = ANY($1) AND NOT borrowed AND prefix IS DISTINCT FROM $2)",
    );
    let kinds: Vec<_> = kinds.iter().map(|kind| kind.spec().name).collect();
    Ok(query.bind(kinds).bind(prefix).fetch_one(&core.db).await?)
}
