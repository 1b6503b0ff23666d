//! What the provisioner's handlers and jobs share.

use axum::extract::FromRef;
use service::Core;

use crate::credentials::Connections;

/// The state of the provisioner's routes.
#[derive(Clone)]
pub struct App {
    pub core: Core,
    pub connections: Connections,
}

impl App {
    /// A provisioner that has not yet spoken to any cloud.
    pub fn new(core: Core) -> Self {
        Self { connections: Connections::new(core.clone()), core }
    }
}

impl FromRef<App> for Core {
    fn from_ref(app: &App) -> Self {
        app.core.clone()
    }
}
