//! The ten routes of v0.0.

use axum::extract::{FromRequest, Request};
use axum::http::header;
use axum::response::{IntoResponse, Response};
use client::planner::PLANS;
use client::provisioner::{KEY_PAIRS, PROVISIONS};
use drip::credentials::OPENSTACK;
use drip::plan::{Files, Plan, TOP_FILE};
use drip::v0::{self, Attribute, Configure, LoginKey, Outcome};
use drip::v1::{self, Key, KeyType};
use serde_json::Value;
use service::{Problem, Result};
use shared_models::{KeyPairId, PlanRequest, UserRole};

use super::actions::Action;
use super::api::Api;
use super::collections::native_ids;
use super::documents::{self, Text};
use super::plans::{self, Stored};
use super::provisions;
use super::session::{Scope, Session};
use super::{compute, credentials, deployments, new_name, users};

pub fn add(api: &mut Api) {
    let path = |rest: &str| format!("/user/v0.0/switch/{rest}");
    let with_action = |root: &str, more: &str| format!("<{root}><action>ACTION</action>{more}</{root}>");
    api.post("/manager/v0.0/switch/account/register", "Make a user", register)
        .takes_xml::<v0::Register>("<register><user>NAME</user><pwd>PASSWORD</pwd></register>");
    for (provider, example) in [
        (OPENSTACK, "<keyid>USER</keyid><key>PASSWORD</key><authUrl>URL</authUrl><projectName>PROJECT</projectName>"),
        ("ec2", r#"<keyid>ID</keyid><key>SECRET</key><loginKey domain_name="Virginia">KEY TEXT</loginKey>"#),
        ("geni", "<geniKey>KEYSTORE</geniKey><geniKeyAlias>ALIAS</geniKeyAlias><geniKeyPass>PASSWORD</geniKeyPass>"),
    ] {
        let handler = move |session: Session, Xml(given): Xml<Configure>| configure(session, provider, given);
        api.post(
            &path(&format!("account/configure/{provider}")),
            &format!("Store credentials for {provider}"),
            handler,
        )
        .takes_xml::<Configure>(&format!("<configure>{example}</configure>"));
    }
    api.post(&path("plan/planning"), "Plan a template, without keeping the plan", plan)
        .takes_xml::<v0::Plan>("<plan><file>TOSCA</file></plan>")
        .gives_xml::<Outcome>();
    api.post(&path("provision/upload"), "Store a plan's files as an action", upload).takes_xml::<v0::Upload>(
        r#"<upload><file name="planner_output_all" level="0">YAML</file><file name="NAME" level="1">YAML</file></upload>"#,
    );
    api.post(&path("provision/confuserkey"), "Set the public keys to install", set_keys)
        .takes_xml::<v0::ConfUserKey>(&with_action("confUserKey", r#"<userKey name="id.pub">KEY TEXT</userKey>"#));
    api.post(&path("provision/confscript"), "Set the script to run on each machine", set_script)
        .takes_xml::<v0::ConfScript>(&with_action("confScript", "<script>TEXT</script>"));
    api.post(&path("provision/execute"), "Provision an action", execute)
        .takes_xml::<v0::Execute>(&with_action("execute", ""))
        .gives_xml::<Outcome>();
    for manager in ["swarm", "kubernetes"] {
        let handler = move |session: Session, Xml(given): Xml<v0::Deploy>| deploy(session, manager, given);
        api.post(&path(&format!("deploy/{manager}")), "Form a cluster, and get its credential", handler)
            .takes_xml::<v0::Deploy>(&with_action("deploy", ""))
            .gives_xml::<Outcome>();
    }
}

/// A body that is one of v0.0's models.
struct Xml<T>(T);

impl<T: v0::Request + Send + 'static> FromRequest<()> for Xml<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, (): &()) -> Result<Self> {
        let Text(text) = Text::from_request(request, &()).await?;
        compute(move || T::read(&text)).await.map(Self)
    }
}

fn outcome(files: Vec<Attribute>) -> Response {
    ([(header::CONTENT_TYPE, "text/xml; charset=utf-8")], Outcome::new(files).write()).into_response()
}

async fn register(session: Session, Xml(given): Xml<v0::Register>) -> Result<String> {
    Ok(format!("Success: {}", users::create(&session, given.user, given.pwd, UserRole::User).await?))
}

async fn configure(session: Session, provider: &'static str, given: Configure) -> Result<String> {
    if let Some(name) = given.attributes.keys().next().filter(|_| provider != OPENSTACK) {
        return Err(Problem::bad_request(format!("<configure> has no <{name}>")));
    }
    let (id, secret) = match provider {
        "geni" => ((given.geni_key_alias, "geniKeyAlias"), (given.geni_key, "geniKey")),
        _ => ((given.keyid, "keyid"), (given.key, "key")),
    };
    let required = |(value, name): (Option<String>, &str)| {
        value.ok_or_else(|| Problem::bad_request(format!("<configure> needs a <{name}> that is not empty")))
    };
    let attributes =
        given.attributes.into_iter().chain(given.geni_key_pass.map(|pass| ("geniKeyPass".to_owned(), pass)));
    let credential = v1::CloudCredentials {
        cloud_provider_name: Some(provider.to_owned()),
        access_key_id: Some(required(id)?),
        secret_key: Some(required(secret)?),
        attributes: Some(attributes.map(|(name, text)| (name, Value::from(text))).collect()),
        ..v1::CloudCredentials::default()
    };
    let key = |key_type, key: LoginKey| Some(Key::new(key_type, key.content, key.domain_name));
    let private = given.login_key.into_iter().chain(given.login_pri_key);
    let mut pairs =
        Vec::from_iter(private.map(|it| v1::KeyPair { private_key: key(KeyType::Private, it), ..Default::default() }));
    pairs.extend(
        given
            .login_pub_key
            .into_iter()
            .map(|it| v1::KeyPair { public_key: key(KeyType::Public, it), ..Default::default() }),
    );
    let id = credentials::with_new_keys(&session, pairs, |keys| credentials::store(&session, credential, keys)).await?;
    Ok(format!("Success: {id}"))
}

async fn plan(session: Session, Xml(given): Xml<v0::Plan>) -> Result<Response> {
    // The first cloud only, since that is the one that `upload` binds.
    let clouds = credentials::clouds(&session).await?;
    let request =
        PlanRequest { name: new_name(), template: Some(documents::bundle(given.file)), ..PlanRequest::default() };
    let plan = plans::plan_on(&session, &clouds[..1], request, None).await?;
    let described = plans::describe(&session, &plan).await;
    session.delete(PLANS.delete(plan.object.id)).await?;
    let plan = described?;
    let mut files = vec![Attribute::document(TOP_FILE, 0, &plan.level_0())];
    files.extend(plan.level_1().map(|(name, document)| Attribute::document(name, 1, document)));
    Ok(outcome(files))
}

async fn upload(session: Session, Xml(given): Xml<v0::Upload>) -> Result<String> {
    let files = compute(move || {
        let files = Files::from_upload(given.file)?;
        Plan::read(&files)?.ensure_whole().map(|()| files)
    });
    let files = files.await?;
    let cloud = credentials::clouds(&session).await?[0].object.id;
    let keys = native_ids(&session, KEY_PAIRS.of_any_kind(), Scope::Own).await?;
    let id = Action::create(&session, &files, Some(cloud), &keys).await?;
    Ok(format!("Success: Infrastructure files are uploaded! Action number: {id}"))
}

async fn set_keys(session: Session, Xml(given): Xml<v0::ConfUserKey>) -> Result<String> {
    let action = Action::to_use(&session, &given.action).await?;
    let pair = |key: Attribute| v1::KeyPair {
        public_key: Some(Key { name: key.name, ..Key::new(KeyType::Public, key.content, None) }),
        ..v1::KeyPair::default()
    };
    let pairs = given.user_key.into_iter().map(pair).collect();
    let session = &session;
    let bind = |keys: Vec<KeyPairId>| async move { action.bind(session, Some(&keys), None).await.map(|()| keys[0]) };
    Ok(format!("Success: {}", credentials::with_new_keys(session, pairs, bind).await?))
}

async fn set_script(session: Session, Xml(given): Xml<v0::ConfScript>) -> Result<String> {
    let action = Action::to_use(&session, &given.action).await?;
    let id = documents::store_script(&session, Some("GUI_script.sh"), given.script).await?;
    action.bind(&session, None, Some(id.into())).await?;
    Ok(format!("Success: script for GUI is uploaded: {id}"))
}

async fn execute(session: Session, Xml(given): Xml<v0::Execute>) -> Result<Response> {
    let action = Action::to_use(&session, &given.action).await?;
    let clouds = match action.cloud_id {
        Some(id) => vec![credentials::find(&session, id.into()).await?.driven()?],
        None => credentials::clouds(&session).await?,
    };
    let stored = native_ids(&session, KEY_PAIRS.of_any_kind(), Scope::Own).await?;
    let (name, mut keys, script) =
        (format!("provisioned_{}", action.id), action.key_pair_ids.clone(), action.script_id);
    for gone in keys.extract_if(.., |key| !stored.contains(&key.0)) {
        session.warn(format!("the key pair {gone} has been deleted, and is not installed"));
    }
    let id = provisions::apply(&session, &Stored::Uploaded(action), &clouds, keys, script).await?;
    let (plan, _) = provisions::documents(&session, &provisions::get(&session, id).await?).await?;
    Ok(outcome(vec![Attribute::document(&name, 0, &plan.merged())]))
}

async fn deploy(session: Session, manager: &'static str, given: v0::Deploy) -> Result<Response> {
    let action = Action::to_use(&session, &given.action).await?;
    let provision = session.named(PROVISIONS.of_any_kind(), action.owner, &action.name).await?.pop();
    let provision = provision.ok_or_else(|| Problem::conflict("this action has no machines; execute it first"))?;
    let id = deployments::deploy(&session, provision.into(), manager, None).await?;
    let credential = deployments::cluster_credential(&session, &deployments::get(&session, id).await?).await?;
    let content = credential.ok_or_else(|| Problem::conflict("the cluster's machines have gone meanwhile"))?;
    Ok(outcome(vec![Attribute { content, ..Attribute::default() }]))
}
