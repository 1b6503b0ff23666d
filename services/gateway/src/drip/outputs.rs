//! `/deployer/ansible` and `/benchmark`.

use std::collections::{BTreeSet, HashMap};

use client::Client;
use client::deployer::{ANSIBLE_OUTPUTS, BENCHMARKS, DEPLOYMENTS};
use client::provisioner::PROVISIONS;
use drip::credentials::OPENSTACK;
use drip::v1::{self, Whereabouts};
use serde::Deserialize;
use service::{Json, Path, Query, Result};
use shared_models::{AnsibleOutput, Benchmark, CloudId, DeployResponse, DeploymentId, ProvisionId, ProvisionResponse};

use super::api::Api;
use super::session::{Scope, Session};
use super::{parse_id, plans};

pub fn add(api: &mut Api) {
    api.get("deployer/ansible", "List the results of the tasks that ran a command", search)
        .query("command", "The command's first word.")
        .gives_each::<v1::AnsibleOutput>();
    api.get("deployer/ansible/commands", "List the commands that tasks have run", commands).gives_strings();
    api.get("deployer/ansible/{id}", "Read one task's result on one host", read).gives::<v1::AnsibleOutput>();
    api.get("benchmark", "List the results of sysbench", benchmarks).gives_each::<v1::Benchmark>();
    api.get("benchmark/{id}", "Read one result of sysbench", read_benchmark).gives::<v1::Benchmark>();
}

/// Puts results into DRIP's shape, reading each provision and cloud once.
struct Translator {
    session: Session,
    provisions: HashMap<ProvisionId, Option<ProvisionResponse>>,
    domains: HashMap<CloudId, Option<String>>,
}

impl Translator {
    fn new(session: &Session) -> Self {
        Self { session: session.clone(), provisions: HashMap::new(), domains: HashMap::new() }
    }

    /// DRIP knows a machine by its address.
    async fn locate(
        &mut self,
        provision: Option<ProvisionId>,
        cloud: Option<CloudId>,
        name: &str,
        flavor: Option<String>,
    ) -> Result<Whereabouts> {
        if let Some(id) = provision.filter(|id| !self.provisions.contains_key(id)) {
            let read = self.session.find(PROVISIONS.get(id)).await?;
            self.provisions.insert(id, read);
        }
        let provision = provision.and_then(|id| self.provisions[&id].as_ref());
        let machine = provision.and_then(|it| it.deploy_parameters.iter().find(|machine| machine.name == name));
        let cloud = cloud.or(provision.and_then(|provision| provision.cloud_id));
        if let Some(id) = cloud.filter(|id| !self.domains.contains_key(id)) {
            let read = plans::domain(&self.session, id).await?;
            self.domains.insert(id, read);
        }
        Ok(Whereabouts {
            host: machine.and_then(|machine| machine.address.as_deref()).unwrap_or(name).to_owned(),
            vm_type: flavor,
            cloud_deployment_domain: cloud.and_then(|id| self.domains[&id].clone()),
            cloud_provider: cloud.map(|_| OPENSTACK.to_owned()),
        })
    }

    async fn output(&mut self, output: AnsibleOutput) -> Result<v1::AnsibleOutput> {
        let place = self.locate(Some(output.provision_id), None, &output.host, output.flavor.clone()).await?;
        Ok(v1::AnsibleOutput::new(self.session.owned(&output.object).await?, place, output))
    }

    async fn outputs(&mut self, outputs: Vec<AnsibleOutput>) -> Result<Vec<v1::AnsibleOutput>> {
        let mut translated = Vec::new();
        for output in outputs {
            translated.push(self.output(output).await?);
        }
        Ok(translated)
    }

    async fn benchmark(&mut self, benchmark: Benchmark) -> Result<v1::Benchmark> {
        let (mut output, mut deployment) = (None::<AnsibleOutput>, None::<DeployResponse>);
        if let Some(id) = benchmark.ansible_output_id {
            output = self.session.find(ANSIBLE_OUTPUTS.get(id)).await?;
        } else if let Some(id) = benchmark.deployment_id {
            deployment = self.session.find(DEPLOYMENTS.get(id)).await?;
        }
        let provision = output.as_ref().map(|it| it.provision_id).or(deployment.map(|it| it.provision_id));
        let place = self.locate(provision, benchmark.cloud_id, &benchmark.machine, benchmark.flavor).await?;
        Ok(v1::Benchmark::new(self.session.owned(&benchmark.object).await?, place, benchmark.figures, output.as_ref()))
    }
}

pub async fn of_deployment(session: &Session, id: DeploymentId) -> Result<Vec<v1::AnsibleOutput>> {
    let outputs = session.list(ANSIBLE_OUTPUTS.list().with("deploymentId", id), Scope::Readable).await?;
    Translator::new(session).outputs(outputs).await
}

/// The program that a task ran. A shell's whole command line is one word of `cmd`.
fn program(output: &AnsibleOutput) -> Option<&str> {
    output.result.cmd.first()?.split_whitespace().next()
}

#[derive(Deserialize)]
struct Search {
    command: String,
}

async fn search(session: Session, Query(Search { command }): Query<Search>) -> Result<Json<Vec<v1::AnsibleOutput>>> {
    let mut outputs = session.list(ANSIBLE_OUTPUTS.list().with("command", &command), Scope::Visible).await?;
    outputs.retain(|output| program(output) == Some(&command) || output.result.cmd.first() == Some(&command));
    Translator::new(&session).outputs(outputs).await.map(Json)
}

async fn commands(session: Session) -> Result<Json<BTreeSet<String>>> {
    let outputs = session.list(ANSIBLE_OUTPUTS.list(), Scope::Visible).await?;
    Ok(Json(outputs.iter().filter_map(program).map(str::to_owned).collect()))
}

async fn read(session: Session, Path(id): Path<String>) -> Result<Json<v1::AnsibleOutput>> {
    let output = session.call(ANSIBLE_OUTPUTS.get(parse_id(&id, "Ansible output")?)).await?;
    Translator::new(&session).output(output).await.map(Json)
}

async fn benchmarks(session: Session) -> Result<Json<Vec<v1::Benchmark>>> {
    let (mut translator, mut translated) = (Translator::new(&session), Vec::new());
    for benchmark in session.list(BENCHMARKS.list(), Scope::Visible).await?.into_iter().rev() {
        translated.push(translator.benchmark(benchmark).await?);
    }
    Ok(Json(translated))
}

async fn read_benchmark(session: Session, Path(id): Path<String>) -> Result<Json<v1::Benchmark>> {
    let benchmark = session.call(BENCHMARKS.get(parse_id(&id, "benchmark")?)).await?;
    Translator::new(&session).benchmark(benchmark).await.map(Json)
}
