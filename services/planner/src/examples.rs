//! `/v1/examples`: the repository's examples, for clients that have no checkout.

use std::collections::BTreeMap;

use anyhow::Context;
use service::{Caller, Core, Json, Result};
use shared_models::{DeploymentKind, Example, ExampleSoftware, Page, TemplateBundle};
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

#[derive(rust_embed::Embed)]
#[folder = "../../examples"]
struct Files;

const ENTRY: &str = "template.yaml";

/// One folder of `examples/`.
struct Offer {
    folder: &'static str,
    title: &'static str,
    description: &'static str,
    /// The files that the template needs.
    files: &'static [&'static str],
    software: Option<(DeploymentKind, &'static str)>,
}

const OFFERS: [Offer; 8] = [
    Offer {
        folder: "three-machines",
        title: "Three machines",
        description: "Say what each needs; Runnel picks flavors and adds the network.",
        files: &[],
        software: Some((DeploymentKind::Playbook, "playbook.yaml")),
    },
    Offer {
        folder: "cluster",
        title: "A small cluster",
        description: "A login node with a volume that is kept, and workers that you can scale.",
        files: &[],
        software: Some((DeploymentKind::Playbook, "playbook.yaml")),
    },
    Offer {
        folder: "visits",
        title: "A web application",
        description: "A page that counts its visits, installed with Ansible on two machines.",
        files: &["run.yaml", "visits.py"],
        software: None,
    },
    Offer {
        folder: "two-tier",
        title: "Two tiers",
        description: "Two machines behind one floating address, installed by scripts.",
        files: &["scripts/start.sh", "scripts/stop.sh", "scripts/write-front.sh", "scripts/write-menu.sh"],
        software: None,
    },
    Offer {
        folder: "deadline",
        title: "A deadline",
        description: "The cheapest machines that encode a video in time.",
        files: &[],
        software: None,
    },
    Offer {
        folder: "swarm",
        title: "Docker Swarm",
        description: "A manager and a group of workers that you can scale.",
        files: &[],
        software: Some((DeploymentKind::Swarm, "compose.yaml")),
    },
    Offer {
        folder: "kubernetes",
        title: "Kubernetes",
        description: "A control plane and a group of workers, formed with kubeadm.",
        files: &[],
        software: Some((DeploymentKind::Kubernetes, "web.yaml")),
    },
    Offer {
        folder: "heat",
        title: "A Heat stack",
        description: "A group of web servers in HOT, with a nested template.",
        files: &["server.yaml"],
        software: None,
    },
];

impl Offer {
    fn example(&self) -> anyhow::Result<Example> {
        let read = |name: &str| -> anyhow::Result<String> {
            let path = format!("{}/{name}", self.folder);
            let file = Files::get(&path).with_context(|| format!("the example file {path} is not built in"))?;
            Ok(String::from_utf8(file.data.into_owned())?)
        };
        let mut files = BTreeMap::new();
        for name in self.files.iter().chain(&[ENTRY]) {
            files.insert((*name).to_owned(), read(name)?);
        }
        let software = self.software.map(|(kind, name)| read(name).map(|contents| ExampleSoftware { kind, contents }));
        Ok(Example {
            name: self.folder.to_owned(),
            title: self.title.to_owned(),
            description: self.description.to_owned(),
            template: TemplateBundle { entry: ENTRY.to_owned(), files, ..TemplateBundle::default() },
            software: software.transpose()?,
        })
    }
}

pub fn routes() -> OpenApiRouter<Core> {
    OpenApiRouter::new().routes(routes!(list_examples))
}

/// List the built-in examples
///
/// Each `template` can be stored or planned as it is.
#[utoipa::path(get, path = "/v1/examples", tag = "templates",
    responses((status = OK, body = Page<Example>, description = "Every example, in one page")))]
async fn list_examples(_: Caller) -> Result<Json<Page<Example>>> {
    let items = OFFERS.iter().map(Offer::example).collect::<anyhow::Result<_>>()?;
    Ok(Json(Page { items, next: None }))
}
