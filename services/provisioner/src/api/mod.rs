//! The routes for previews and provisions.

mod access;
mod changes;
mod consent;
mod endings;
mod look;
mod output_reads;
mod power;
mod previews;
mod provisions;
mod recovery;
mod registrations;
mod retained;
mod signals;
mod software;

use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

pub use self::previews::prune_previews;

use crate::app::App;

pub fn routes() -> OpenApiRouter<App> {
    OpenApiRouter::new()
        .routes(routes!(previews::create_preview, previews::list_previews))
        .routes(routes!(previews::get_preview, previews::delete_preview))
        .routes(routes!(changes::apply_plan, provisions::list_provisions))
        .routes(routes!(provisions::get_provision, provisions::update_provision, endings::destroy_provision))
        .routes(routes!(endings::preview_destroy, endings::destroy_with_consent))
        .routes(routes!(endings::forget_provision))
        .routes(routes!(retained::list_retained))
        .routes(routes!(retained::get_retained, retained::delete_retained))
        .routes(routes!(provisions::list_resources))
        .routes(routes!(provisions::list_history))
        .routes(routes!(changes::roll_back))
        .routes(routes!(changes::check_drift))
        .routes(routes!(power::change_power))
        .routes(routes!(power::get_console))
        .routes(routes!(output_reads::give_outputs))
        .routes(routes!(access::get_outputs))
        .routes(routes!(access::get_provision_key))
        .routes(routes!(access::give_access))
        .routes(routes!(recovery::recover_provision))
        .routes(routes!(recovery::list_orphans))
        .routes(routes!(registrations::register_machines))
        .routes(routes!(signals::post_signal, signals::put_signal))
}
