//! Usage, allocations, who did what, and the webhooks that tell of them.

mod history;
mod usage;
mod webhooks;

use sandbox::{Config, Sandbox};

use crate::harness::{Cli, Client, Ran, Runnel, assert_says};

const TEMPLATE: &str = "heat_template_version: 2018-08-31
parameters:
  flavor: {type: string, default: m1.small}
resources:
  net: {type: OS::Neutron::Net}
  subnet: {type: OS::Neutron::Subnet, properties: {network: {get_resource: net}, cidr: 10.0.0.0/24}}
  data: {type: OS::Cinder::Volume, properties: {name: data, size: 10}}
  web:
    type: OS::Nova::Server
    properties: {flavor: {get_param: flavor}, image: debian-12, networks: [{subnet: {get_resource: subnet}}]}
";

/// Ann has the sandbox as her cloud `sim`, and the template as `app.yaml`.
struct World {
    runnel: Runnel,
    sandbox: Sandbox,
    ann: Client,
    cli: Cli,
}

impl World {
    async fn start() -> Self {
        let (runnel, sandbox) = (Runnel::start().await, Sandbox::start(Config::default()).unwrap());
        let ann = runnel.user("ann").await;
        ann.add_cloud("sim", &sandbox).await;
        runnel.write("app.yaml", TEMPLATE);
        Self { cli: runnel.cli(&ann), runnel, sandbox, ann }
    }

    async fn run(&self, command: &str) -> Ran {
        self.cli.run(&command.split(' ').collect::<Vec<_>>()).await
    }

    async fn sql(&self, statements: &str) {
        let statements = sqlx::raw_sql(sqlx::AssertSqlSafe(statements));
        statements.execute(&mut self.runnel.database.connect().await).await.unwrap();
    }
}
