//! Who did what to a provision.

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{OperationId, OperationState, PlanId, ProvisionId};

/// One apply of a provision, or the destroy or forget that ended it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[cfg_attr(feature = "sqlx", derive(sqlx::FromRow))]
pub struct HistoryEntry {
    pub provision_id: ProvisionId,
    /// The provision's name.
    pub name: String,
    /// The revision. A provision's end has the number after its last.
    #[cfg_attr(feature = "sqlx", sqlx(try_from = "i32"))]
    pub number: u32,
    /// The plan that was applied, or that the provision had at its end. It may have been deleted since.
    pub plan_id: PlanId,
    /// Null for the revision that a recovery made.
    pub operation_id: Option<OperationId>,
    pub state: OperationState,
    /// These three are as in the operation.
    pub actor_name: Option<String>,
    pub token_name: Option<String>,
    pub summary: Option<String>,
    pub created_at: DateTime<Utc>,
}
