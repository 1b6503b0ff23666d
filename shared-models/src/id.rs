//! Typed ids, so that one kind of object cannot be looked up with another's.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;
use uuid::Uuid;

macro_rules! ids {
    ($($(#[$doc:meta])* $name:ident,)*) => {$(
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
        #[cfg_attr(feature = "sqlx", derive(sqlx::Type), sqlx(transparent))]
        #[serde(transparent)]
        pub struct $name(pub Uuid);

        impl $name {
            /// A new id. Later ids sort after earlier ones.
            pub fn generate() -> Self {
                Self(Uuid::now_v7())
            }
        }

        impl From<Uuid> for $name {
            fn from(id: Uuid) -> Self {
                Self(id)
            }
        }

        impl From<$name> for Uuid {
            fn from(id: $name) -> Self {
                id.0
            }
        }

        impl std::fmt::Display for $name {
            fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                self.0.fmt(formatter)
            }
        }

        impl std::str::FromStr for $name {
            type Err = uuid::Error;

            fn from_str(text: &str) -> Result<Self, Self::Err> {
                text.parse().map(Self)
            }
        }
    )*};
}

ids! {
    /// The id of a user or of a team.
    OwnerId,
    /// The id of a user.
    UserId,
    /// The id of a team.
    TeamId,
    /// The id of an API token.
    ApiTokenId,
    /// The id of an operation.
    OperationId,
    /// The id of a stored template.
    TemplateId,
    /// The id of a plan.
    PlanId,
    /// The id of a price list.
    PriceListId,
    /// The id of a cloud's stored credentials.
    CloudId,
    /// The id of a key pair.
    KeyPairId,
    /// The id of a script.
    ScriptId,
    /// The id of a preview.
    PreviewId,
    /// The id of a provision.
    ProvisionId,
    /// The id of the record of a retained object.
    RetainedId,
    /// The id of a playbook.
    PlaybookId,
    /// The id of a deployment.
    DeploymentId,
    /// The id of one task's result on one host.
    AnsibleOutputId,
    /// The id of a benchmark result.
    BenchmarkId,
    /// The id of an offering.
    OfferingId,
    /// The id of a launch of an offering.
    LaunchId,
    /// The id of an invitation to a team.
    InvitationId,
    /// The id of a webhook.
    WebhookId,
}
