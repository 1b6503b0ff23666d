//! The collections of text: `/script`, `/tosca` and `/deployer/configuration`.
//!
//! A configuration is stored as a playbook of one file, whether it is one or a Compose file.

use std::sync::atomic::{AtomicI64, Ordering};

use axum::extract::{FromRequest, Multipart, Request};
use axum::response::{IntoResponse, Response};
use chrono::Utc;
use client::deployer::{self, PLAYBOOKS};
use client::provisioner::{self, SCRIPTS};
use client::{Client, planner};
use drip::{v1, yaml};
use serde::Deserialize;
use service::{Json, Path, Problem, Query, Result};
use shared_models::{PlaybookRequest, ScriptRequest, TemplateBundle, TemplateRequest};
use uuid::Uuid;

use super::api::Api;
use super::session::Session;
use super::{compute, parse_id, required};

pub fn add(api: &mut Api) {
    api.post("script", "Store a script", post_script).takes::<v1::Script>();
    api.post("script/upload", "Store a script from a file", upload_script).takes_file();
    api.get("script/{id}", "Read a script", read_script).gives::<v1::Script>();
    api.get("script/sample", "Show a sample script", sample_script).gives::<v1::Script>();
    api.post("tosca/post", "Store a template", post_template).takes_yaml();
    api.post("tosca/upload", "Store a template from a file", upload_template).takes_file();
    api.get("tosca/{id}", "Read a template", read_template).gives_document();
    let (path, summary) = ("tosca/transform/{id}", "Store a template's containers as a new configuration");
    api.get(path, summary, transform).query("type", "`docker_compose`.");
    api.post(path, summary, transform).query("type", "`docker_compose`.");
    api.post("deployer/configuration/post", "Store a playbook or a Compose file", post_configuration).takes_yaml();
    api.post("deployer/configuration/upload", "Store one from a file", upload_configuration).takes_file();
    api.get("deployer/configuration/{id}", "Read a configuration", read_configuration).gives_document();
}

/// The part `file` of a form.
pub struct Upload {
    pub name: String,
    pub text: String,
}

impl FromRequest<()> for Upload {
    type Rejection = Problem;

    async fn from_request(request: Request, (): &()) -> Result<Self> {
        let form = Multipart::from_request(request, &()).await;
        let mut form =
            form.map_err(|_| Problem::bad_request("send the file as the part `file` of a multipart form"))?;
        let unreadable =
            |error: axum::extract::multipart::MultipartError| Problem::new(error.status(), error.body_text());
        while let Some(part) = form.next_field().await.map_err(unreadable)? {
            if part.name() == Some("file") {
                let name =
                    part.file_name().and_then(|path| path.rsplit(['/', '\\']).next()).unwrap_or("file").to_owned();
                return Ok(Self { name, text: as_text(&part.bytes().await.map_err(unreadable)?)? });
            }
        }
        Err(Problem::bad_request("the form has no part called `file`"))
    }
}

/// A whole body, as it is.
pub struct Text(pub String);

impl FromRequest<()> for Text {
    type Rejection = Problem;

    async fn from_request(request: Request, (): &()) -> Result<Self> {
        let body = axum::body::Bytes::from_request(request, &()).await;
        as_text(&body.map_err(|error| Problem::new(error.status(), error.body_text()))?).map(Self)
    }
}

fn as_text(bytes: &[u8]) -> Result<String> {
    match user_text::decode(bytes) {
        Ok(text) if text.trim().is_empty() => Err(Problem::bad_request("the file is empty")),
        Ok(text) => Ok(text.into_owned()),
        Err(fault) => Err(Problem::bad_request(format!("the file is {fault}"))),
    }
}

/// How a document is to be shown.
#[derive(Deserialize)]
pub struct Format {
    format: String,
}

impl Format {
    pub fn is_json(&self) -> bool {
        self.format.eq_ignore_ascii_case("json")
    }

    /// As YAML, a stored text is exactly what was sent.
    async fn show(self, file: String, text: String) -> Result<Response> {
        if !self.is_json() {
            return Ok(text.into_response());
        }
        Ok(Json(compute(move || yaml::to_json(&file, &text)).await?).into_response())
    }
}

/// DRIP's name for a stored file: the time in milliseconds, and then the file's own name.
fn stored_name(file: Option<&str>) -> String {
    // Names are unique, so no two files get the same time.
    static LAST: AtomicI64 = AtomicI64::new(0);
    LAST.fetch_max(Utc::now().timestamp_millis(), Ordering::Relaxed);
    let time = LAST.fetch_add(1, Ordering::Relaxed);
    file.map_or_else(|| time.to_string(), |file| format!("{time}_{}", plain(file)))
}

/// A file's name in the characters that Runnel's names may have.
fn plain(file: &str) -> String {
    file.chars().take(80).map(|c| if c.is_ascii_alphanumeric() || ".-".contains(c) { c } else { '_' }).collect()
}

pub async fn store_script(session: &Session, name: Option<&str>, contents: String) -> Result<Uuid> {
    let request = ScriptRequest { name: stored_name(name), contents };
    Ok(session.call(provisioner::create_script(&request)).await?.object.id.into())
}

async fn post_script(session: Session, Json(script): Json<v1::Script>) -> Result<String> {
    Ok(store_script(&session, script.name.as_deref(), required(script.contents, "contents")?).await?.to_string())
}

async fn upload_script(session: Session, file: Upload) -> Result<String> {
    Ok(store_script(&session, Some(&file.name), file.text).await?.to_string())
}

async fn read_script(session: Session, Path(id): Path<String>) -> Result<Json<v1::Script>> {
    let mut script = session.call(SCRIPTS.get(parse_id(&id, "script")?)).await?;
    if session.acts_for(script.object.owner) {
        script = session.call(provisioner::script_source(script.object.id)).await?;
    }
    let object = session.owned(&script.object).await?;
    Ok(Json(v1::Script { object, name: Some(script.name), contents: script.contents }))
}

async fn sample_script() -> Json<v1::Script> {
    let (name, contents) = ("setup.sh".to_owned(), "#!/bin/sh\necho ready >/etc/motd\n".to_owned());
    Json(v1::Script { name: Some(name), contents: Some(contents), ..v1::Script::default() })
}

/// A template that is one file.
pub fn bundle(text: String) -> TemplateBundle {
    let entry = "tosca.yaml".to_owned();
    TemplateBundle { files: [(entry.clone(), text)].into(), entry, ..TemplateBundle::default() }
}

async fn store_template(session: &Session, file: Option<&str>, text: &str) -> Result<String> {
    let request = TemplateRequest { name: stored_name(file), template: bundle(yaml::unescape(text).into_owned()) };
    let stored = session.call(planner::create_template(&request)).await?;
    stored.diagnostics.iter().for_each(|warning| session.warn(warning));
    Ok(stored.object.id.to_string())
}

async fn post_template(session: Session, Text(text): Text) -> Result<String> {
    store_template(&session, None, &text).await
}

async fn upload_template(session: Session, file: Upload) -> Result<String> {
    store_template(&session, Some(&file.name), &file.text).await
}

async fn template(session: &Session, id: &str) -> Result<TemplateBundle> {
    session.call(planner::template_source(parse_id(id, "template")?)).await
}

async fn read_template(session: Session, Path(id): Path<String>, Query(format): Query<Format>) -> Result<Response> {
    let mut template = template(&session, &id).await?;
    let text = template.files.remove(&template.entry);
    let text = text.ok_or_else(|| Problem::conflict("this template is an archive, which DRIP's API cannot show"))?;
    format.show(template.entry, text).await
}

#[derive(Deserialize)]
struct Transformation {
    r#type: String,
}

async fn transform(session: Session, Path(id): Path<String>, Query(wanted): Query<Transformation>) -> Result<String> {
    if !wanted.r#type.eq_ignore_ascii_case("docker_compose") {
        return Err(Problem::bad_request("the only `type` is docker_compose"));
    }
    let template = template(&session, &id).await?;
    let compose = compute(move || drip::compose::from_template(&template)).await?;
    store_configuration(&session, Some("compose.yaml"), &compose).await
}

async fn store_configuration(session: &Session, file: Option<&str>, text: &str) -> Result<String> {
    let text = yaml::unescape(text).into_owned();
    let text = compute(move || yaml::to_json("the configuration", &text).map(|_| text)).await?;
    let request = PlaybookRequest { name: stored_name(file), contents: Some(text), folder: None };
    Ok(session.call(deployer::create_playbook(&request)).await?.object.id.to_string())
}

async fn post_configuration(session: Session, Text(text): Text) -> Result<String> {
    store_configuration(&session, None, &text).await
}

async fn upload_configuration(session: Session, file: Upload) -> Result<String> {
    store_configuration(&session, Some(&file.name), &file.text).await
}

/// The text of a configuration: of a playbook's folder, the playbook itself.
pub async fn configuration(session: &Session, id: Uuid) -> Result<String> {
    let described = session.call(PLAYBOOKS.get(id.into())).await?;
    let mut folder = session.call(deployer::playbook_source(id.into())).await?;
    folder.files.remove(&described.entry).ok_or_else(|| Problem::conflict("this playbook was not stored as text"))
}

async fn read_configuration(
    session: Session,
    Path(id): Path<String>,
    Query(format): Query<Format>,
) -> Result<Response> {
    let text = configuration(&session, parse_id(&id, "configuration")?).await?;
    format.show("the configuration".to_owned(), text).await
}
