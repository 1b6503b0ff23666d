//! Looking at the cloud and changing it from outside, with no request logged and no fault injected.

use anyhow::Context;
use axum::http::{HeaderMap, HeaderValue};
use serde_json::{Value, json};

use crate::api::{Caller, Failure, Fields, Request};
use crate::cloud::Cloud;
use crate::store::{CONTENTS, Kind, Row, public};
use crate::{Sandbox, compute, identity, image, network, quota, volume};

/// Something that exists beyond the seed.
#[derive(Debug, Clone, PartialEq)]
pub struct Item {
    /// `network`, `subnet`, `port`, `router`, `floating_ip`, `security_group`, `security_group_rule`, `address_group`,
    /// `server`, `key_pair`, `server_group`, `flavor`, `volume`, `snapshot`, `backup`, `image`, `domain`, `project`,
    /// `user`, `role`, `role_assignment`, `application_credential`, `region`, `service` or `endpoint`.
    pub kind: &'static str,
    pub region: String,
    pub id: String,
    /// Empty where there is none.
    pub name: String,
    /// As an administrator reads it from the API.
    pub json: Value,
    /// What [`Sandbox::write_disk`] put on it, or on what it is a copy of.
    pub contents: Option<String>,
}

/// How a server's build goes.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Boot {
    Normal,

    /// It stays in BUILD until [`Sandbox::finish_builds`].
    Stuck,
    /// It ends in ERROR with this fault.
    Fail(String),
}

impl Cloud {
    fn named(&self, kind: Kind, name: &str) -> anyhow::Result<Row> {
        let row = self.store.having(kind, "name", name).last().cloned().or_else(|| self.store.get(kind, name));
        row.with_context(|| format!("the sandbox has no {} `{name}`", kind.name))
    }
}

impl Sandbox {
    /// Everything beyond the seed, in all projects and regions, by kind and then by age.
    pub fn inventory(&self) -> Vec<Item> {
        let mut cloud = self.front.cloud();
        let mut items = Vec::new();
        for (region, kind, row) in cloud.store.since(cloud.seeded_up_to) {
            if cloud.seeded_later.contains(row.id()) {
                continue;
            }
            cloud.store.region = region;
            let json = match kind {
                "server" => {
                    let mut server = compute::view_server(&cloud, cloud.config.compute_version, &row);
                    server["OS-EXT-SRV-ATTR:user_data"] = row["_user_data"].clone();
                    server
                }
                "network" | "security_group" => network::view(&cloud, kind, &row),
                _ => public(&row),
            };
            let region = cloud.config.regions[region].clone();
            let contents = row.given(CONTENTS).map(str::to_owned);
            items.push(Item { kind, region, id: row.id().into(), name: row.text("name").into(), json, contents });
        }
        items
    }

    /// The part of [`Self::inventory`] that is of one kind.
    pub fn list(&self, kind: &str) -> Vec<Item> {
        self.inventory().into_iter().filter(|item| item.kind == kind).collect()
    }

    /// Makes an API call as `user` (`demo` or `admin`) in the project of the same name, at the newest microversion.
    /// `path` is as `/network/v2.0/ports?name=a`; Cinder's needs no project id. `body` is null for none.
    pub fn call(&self, user: &str, method: &str, path: &str, body: Value) -> Result<Value, Failure> {
        let mut cloud = self.front.cloud();
        let id =
            |kind| cloud.named(kind, user).map(|row| row.id().to_owned()).map_err(|_| Failure::missing("User", user));
        let caller = Caller { user: id(identity::USER)?, project: id(identity::PROJECT)?, admin: user == "admin" };
        let (path, query) = path.split_once('?').unwrap_or((path, ""));
        let newest = if path.contains("/volume/") { "volume latest" } else { "compute latest" };
        let mut headers = HeaderMap::new();
        headers.insert("openstack-api-version", HeaderValue::from_static(newest));
        Ok(cloud.transact(&Request::new(method, path, query, headers, body), Some(caller))?.body)
    }

    /// Replaces what is on a volume, or on a server's own disk, in the first region. Snapshots, backups and images
    /// copy it, as does whatever is made from them. A rebuild wipes it.
    pub fn write_disk(&self, id: &str, contents: &str) -> anyhow::Result<()> {
        let mut cloud = self.front.cloud();
        let has_own_disk = cloud.store.get(compute::SERVER, id).is_some_and(|server| server["image"].is_object());
        let kind = if has_own_disk { compute::SERVER } else { volume::VOLUME };
        cloud.store.get(kind, id).with_context(|| format!("`{id}` is neither a volume nor a server with a disk"))?;
        cloud.store.patch(kind, id, json!({CONTENTS: contents}));
        Ok(())
    }

    /// The ids of all that holds these contents.
    pub fn holders_of(&self, contents: &str) -> Vec<String> {
        let holders = self.inventory().into_iter().filter(|item| item.contents.as_deref() == Some(contents));
        holders.map(|item| item.id).collect()
    }

    /// The id of the project with this name.
    pub fn project_id(&self, name: &str) -> anyhow::Result<String> {
        Ok(self.front.cloud().named(identity::PROJECT, name)?.id().into())
    }

    /// Publishes an image in the first region, as part of the seed, and returns its id.
    pub fn add_image(&self, name: &str, distribution: &str, version: &str) -> String {
        let mut cloud = self.front.cloud();
        let image =
            image::add(&mut cloud, "", &json!({"name": name, "os_distro": distribution, "os_version": version}));
        cloud.seeded_later.insert(image.id().into());
        image.id().into()
    }

    /// Overwrites fields (`name`, `os_hidden`, `status`, `min_disk`...) of the image with this name or id.
    pub fn edit_image(&self, image: &str, changes: Value) -> anyhow::Result<()> {
        let mut cloud = self.front.cloud();
        let image = cloud.named(image::IMAGE, image)?;
        cloud.store.patch(image::IMAGE, image.id(), changes);
        Ok(())
    }

    /// Deletes the image with this name or id. Its servers keep running.
    pub fn retire_image(&self, image: &str) -> anyhow::Result<()> {
        let mut cloud = self.front.cloud();
        let image = cloud.named(image::IMAGE, image)?;
        cloud.store.remove(image::IMAGE, image.id());
        Ok(())
    }

    /// Sets one of [`crate::Config::quotas`].
    pub fn set_quota(&self, name: &str, limit: i64) -> anyhow::Result<()> {
        quota::check_name(name)?;
        self.front.cloud().config.quotas.insert(name.into(), limit);
        Ok(())
    }

    /// Makes every token given out so far invalid.
    pub fn revoke_tokens(&self) {
        self.front.cloud().tokens.clear();
    }

    /// Decides how servers created from now on boot, if their names contain `text`. A later rule wins.
    pub fn set_boot(&self, text: &str, boot: Boot) {
        self.front.cloud().boots.push((text.into(), boot));
    }

    /// Lets the builds finish that [`Boot::Stuck`] has held up.
    pub fn finish_builds(&self) {
        let mut cloud = self.front.cloud();
        for (region, server) in std::mem::take(&mut cloud.stuck) {
            cloud.store.region = region;
            compute::finish_build(&mut cloud, &server, None);
        }
    }
}
