//! What a cloud offers: flavors, images, zones, networks and quotas.

mod gpus;
mod quotas;
mod service_quotas;

use openstack::{Api, Client, Error};
use serde_json::Value;
use shared_models::{Catalog, CatalogEntry, CatalogNetwork, Flavor, Image, SiteSettings};

pub use quotas::{is_compute_quota, quotas};
pub use service_quotas::service_quotas;

const GIB: u64 = 1 << 30;

/// Reads the catalog, with the quotas that are wanted. Without flavors, images or networks a plan would be wrong, so
/// those are errors; zones and quotas that cannot be read are warnings.
pub async fn read(client: &Client, site: SiteSettings, wants_quota: fn(&str) -> bool) -> Result<Catalog, Error> {
    let identity = client.identity().await?;
    let (flavors, images, networks, zones, volume_zones, volume_types, subnet_pools, (quotas, mut warnings)) = tokio::join!(
        flavors(client),
        images(client, &identity.project_id),
        networks(client, &identity.project_id),
        zones(client, Api::Compute),
        zones(client, Api::Volume),
        entries(client, Api::Volume, "types", "volume_types"),
        entries(client, Api::Network, "subnetpools", "subnetpools"),
        quotas(client, wants_quota)
    );
    let zones = zones.unwrap_or_else(|error| {
        warnings.push(format!("the availability zones could not be read: {error}"));
        Vec::new()
    });
    let (images, unlisted_images) = images?;
    Ok(Catalog {
        project_id: identity.project_id,
        project_name: identity.project_name,
        flavors: flavors?,
        images,
        unlisted_images,
        zones,
        // These only let a plan refuse early what the cloud would refuse later.
        volume_zones: volume_zones.unwrap_or_default(),
        volume_types,
        subnet_pools,
        networks: networks?,
        quotas,
        site,
        warnings,
    })
}

/// The flavors that the project can boot, in the cloud's order.
pub async fn flavors(client: &Client) -> Result<Vec<Flavor>, Error> {
    let mut listed = list(client, Api::Compute, "flavors/detail", "flavors", &[]).await?;
    listed.retain(|flavor| flavor["OS-FLV-DISABLED:disabled"] != true);
    // From 2.61 the list has the extra specs, unless policy hides them.
    if !listed.is_empty() && client.compute_version().await? < 61 {
        futures::future::try_join_all(listed.iter_mut().map(|flavor| add_extra_specs(client, flavor))).await?;
    }
    Ok(listed.iter().map(flavor).collect())
}

async fn add_extra_specs(client: &Client, flavor: &mut Value) -> Result<(), Error> {
    let path = format!("flavors/{}/os-extra_specs", openstack::segment(&text(&flavor["id"])));
    match client.get(Api::Compute, &path).await {
        Ok(reply) => flavor["extra_specs"] = reply["extra_specs"].clone(),
        Err(error) if matches!(error.status, Some(403 | 404)) => {}
        Err(error) => return Err(error),
    }
    Ok(())
}

fn flavor(listed: &Value) -> Flavor {
    Flavor {
        id: text(&listed["id"]),
        name: text(&listed["name"]),
        vcpus: number(&listed["vcpus"]).try_into().unwrap_or(u32::MAX),
        ram_mib: number(&listed["ram"]),
        disk_gib: number(&listed["disk"]),
        pinned: listed["extra_specs"]["hw:cpu_policy"] == "dedicated",
        gpus: gpus::of_flavor(&listed["extra_specs"]),
    }
}

/// The active images that Glance lists by default, and those that it lists only on request.
async fn images(client: &Client, project_id: &str) -> Result<(Vec<Image>, Vec<Image>), Error> {
    let every = async |hidden: &[(&str, &str)]| {
        let filters = [&[("status", "active"), ("visibility", "all")], hidden].concat();
        match list(client, Api::Image, "images", "images", &filters).await {
            // An old Glance has no `all`, and policy may keep community images from the project.
            Err(error) if matches!(error.status, Some(400 | 403)) => {
                list(client, Api::Image, "images", "images", &[&filters[..1], hidden].concat()).await
            }
            listed => listed,
        }
    };
    let (shown, hidden) = tokio::join!(every(&[]), every(&[("os_hidden", "true")]));
    let hidden = hidden.unwrap_or_default().into_iter().filter(|image| image["os_hidden"] == true);
    let active = shown?.into_iter().chain(hidden).filter(|image| image["status"] == "active");
    let is_listed = |image: &Value| {
        image["os_hidden"] != true && (image["visibility"] != "community" || image["owner"] == project_id)
    };
    let (listed, unlisted): (Vec<_>, Vec<_>) = active.partition(is_listed);
    Ok((listed.iter().map(image).collect(), unlisted.iter().map(image).collect()))
}

fn image(listed: &Value) -> Image {
    let property = |name: &str| listed[name].as_str().filter(|value| !value.is_empty()).map(str::to_owned);
    let time = |name: &str| text(&listed[name]).parse().unwrap_or_default();
    let bytes = number(&listed["virtual_size"]).max(number(&listed["size"]));
    Image {
        id: text(&listed["id"]),
        name: text(&listed["name"]),
        distribution: property("os_distro"),
        version: property("os_version"),
        architecture: property("architecture").or_else(|| property("hw_architecture")),
        os_type: property("os_type"),
        user: property("os_admin_user"),
        public: listed["visibility"] == "public",
        snapshot: property("image_location").is_some() || listed["image_type"] == "snapshot",
        hidden: listed["os_hidden"] == true,
        min_disk_gib: number(&listed["min_disk"]).max(bytes.div_ceil(GIB)),
        min_ram_mib: number(&listed["min_ram"]),
        created_at: time("created_at"),
        updated_at: time("updated_at"),
    }
}

/// An administrator is shown every project's networks, so the usable ones are picked out here.
async fn networks(client: &Client, project_id: &str) -> Result<Vec<CatalogNetwork>, Error> {
    let listed = list(client, Api::Network, "networks", "networks", &[]).await?;
    let external = |network: &Value| network["router:external"] == true;
    let own = |network: &Value| network["project_id"] == project_id || network["tenant_id"] == project_id;
    let usable = listed.iter().filter(|network| own(network) || network["shared"] == true || external(network));
    Ok(usable
        .map(|network| CatalogNetwork {
            id: text(&network["id"]),
            name: text(&network["name"]),
            external: external(network),
            unfiltered: network["port_security_enabled"] == false,
        })
        .collect())
}

async fn entries(client: &Client, api: Api, path: &str, key: &str) -> Option<Vec<CatalogEntry>> {
    let listed = client.list(api, path, key, &[]).await.ok()?;
    Some(listed.iter().map(|entry| CatalogEntry { id: text(&entry["id"]), name: text(&entry["name"]) }).collect())
}

async fn zones(client: &Client, api: Api) -> Result<Vec<String>, Error> {
    let listed = list(client, api, "os-availability-zone", "availabilityZoneInfo", &[]).await?;
    let available = listed.iter().filter(|zone| zone["zoneState"]["available"] != false);
    Ok(available.map(|zone| text(&zone["zoneName"])).collect())
}

/// A cloud without some service simply offers nothing of it.
async fn list(client: &Client, api: Api, path: &str, key: &str, filters: &[(&str, &str)]) -> Result<Vec<Value>, Error> {
    if client.has(api).await? { client.list(api, path, key, filters).await } else { Ok(Vec::new()) }
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

fn number(value: &Value) -> u64 {
    value.as_u64().unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_image_needs_a_disk_as_large_as_itself() {
        let read = image(&json!({"min_disk": 2, "size": 5, "virtual_size": 3 * GIB + 1, "os_version": "20.10"}));
        assert_eq!((read.min_disk_gib, read.version.as_deref(), read.snapshot), (4, Some("20.10"), false));
    }
}
