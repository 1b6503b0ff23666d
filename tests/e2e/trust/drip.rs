//! The same walk over every route of the DRIP API's own document.

use reqwest::Method;
use serde_json::{Value, json};

use super::world::World;
use crate::drip::{Drip, ONE_MACHINE, V0, openstack};
use crate::harness::{Reply, text};

/// The reads that give their owner a text which may hold secrets. `drip::faults` has the cluster credential.
const REVEALING: [&str; 3] = ["/script/{id}", "/tosca/{id}", "/configuration/{id}"];
/// The GETs that make something, or log in to a machine.
const ACTING: [&str; 4] = ["/plan/{tosca_id}", "/transform/{id}", "/service_names", "/container_status"];
/// Every parameter that any route needs.
const QUERY: &str = "?format=json&type=docker_compose&service_name=web&command=echo";

struct Walk {
    world: World,
    ann: Drip,
    eve: Drip,
    admin: Drip,
    /// Ann's uploaded plan.
    action: String,
    eves_cloud: String,
}

impl Walk {
    async fn start() -> Self {
        let world = World::create().await;
        let [ann, eve, admin] = ["ann", "eve", "admin"].map(|name| Drip::new(&world.runnel, name));
        // Secrets that come in through this API must be kept as well as any.
        ann.post("credentials/cloud", openstack(&world.sandbox.auth_url(), sandbox::PASSWORD, json!({}))).await.id();
        let geni = "<geniKey>planted-in-a-keystore</geniKey><geniKeyAlias>a</geniKeyAlias><geniKeyPass>planted-in-xml</geniKeyPass>";
        ann.xml(&format!("{V0}/account/configure/geni"), &format!("<configure>{geni}</configure>")).await.said();
        let action = ann.send("planner/post/p", &format!("# planted-in-a-plan\n{ONE_MACHINE}")).await.id();
        let eves_cloud = eve.ids("credentials/cloud").await.remove(0);
        Self { world, ann, eve, admin, action, eves_cloud }
    }

    /// Ann's objects that the id in this path can name.
    fn ids(&self, path: &str) -> Vec<String> {
        let id = |collection: &str| self.world.ids[collection].clone();
        match Vec::from_iter(path.split('/').skip(3))[..] {
            ["credentials", ..] => vec![id("credentials"), id("foreign-credentials")],
            ["keys", ..] => vec![id("key-pairs")],
            ["script", ..] => vec![id("scripts")],
            ["tosca", ..] | ["planner", "plan", ..] => vec![id("templates")],
            ["planner", "tosca", ..] => vec![id("plans")],
            ["planner", ..] => vec![id("plans"), self.action.clone()],
            ["provisioner", ..] => vec![id("provisions")],
            ["deployer", "configuration", ..] => vec![id("playbooks")],
            ["deployer", "ansible", ..] => vec![id("ansible-outputs")],
            ["deployer", ..] => vec![id("deployments")],
            ["benchmark", ..] => vec![id("benchmarks")],
            _ => panic!("the walk has no object for {path}"),
        }
    }

    /// For a POST with no id in its path: a body for each way in which it can name one of Ann's objects.
    fn references(&self, path: &str) -> Vec<Value> {
        let id = |collection: &str| &self.world.ids[collection];
        let (plan, cloud, own) = (&self.world.eves_plan, &self.eves_cloud, &self.world.eves_provision);
        let machines = json!([{"ip": "127.0.0.1", "port": 1, "user": "eve"}]);
        let provision = |plan: &str, cloud: &str, keys: Value| json!({"planID": plan, "cloudCredentialsIDs": [cloud], "keyPairIDs": keys, "deployParameters": machines});
        let provisions = vec![
            provision(id("plans"), cloud, json!([])),
            provision(&self.action, cloud, json!([])),
            provision(plan, id("credentials"), json!([])),
            provision(plan, id("foreign-credentials"), json!([])),
            provision(plan, cloud, json!([id("key-pairs")])),
        ];
        let xml =
            |root: &str, more: &str| vec![json!(format!("<{root}><action>{}</action>{more}</{root}>", self.action))];
        let scale = |id| vec![json!({"scaleTargetID": id, "scaleTargetName": "web", "numOfInstances": 2})];
        match path.trim_start_matches("/user/v1.0/").trim_start_matches("/user/v0.0/switch/") {
            "credentials/cloud" => {
                vec![json!({"cloudProviderName": "ec2", "accessKeyId": "a", "keyPairIDs": [id("key-pairs")]})]
            }
            "provisioner/provision" => {
                [provisions, vec![json!({"planID": plan, "cloudCredentialsIDs": [cloud], "scriptID": id("scripts")})]]
                    .concat()
            }
            "provisioner/post/provision" => provisions,
            "provisioner/scale" => scale(id("provisions")),
            "deployer/scale" => scale(id("deployments")),
            "deployer/deploy" => vec![
                json!({"provisionID": id("provisions"), "managerType": "ansible", "configurationID": id("playbooks")}),
                json!({"provisionID": own, "managerType": "ansible", "configurationID": id("playbooks")}),
                json!({"provisionID": own, "managerType": "swarm", "configurationID": id("playbooks")}),
            ],
            "provision/confuserkey" => xml("confUserKey", "<userKey>k</userKey>"),
            "provision/confscript" => xml("confScript", "<script>true</script>"),
            "provision/execute" => xml("execute", ""),
            "deploy/swarm" | "deploy/kubernetes" => xml("deploy", ""),
            "keys" | "script" | "script/upload" | "tosca/post" | "tosca/upload" | "planner/post/{name}" => Vec::new(),
            "planner/vereify_plan" | "deployer/configuration/post" | "deployer/configuration/upload" => Vec::new(),
            "plan/planning" | "provision/upload" => Vec::new(),
            other if other.starts_with("account/configure/") => Vec::new(),
            _ => panic!("the walk does not know which objects {path} can name"),
        }
    }

    async fn call(&self, user: &Drip, method: &Method, pattern: &str, id: &str) -> Reply {
        let path =
            pattern.replace("{id}", id).replace("{tosca_id}", id).replace("{level}", "1").replace("{name}", "site");
        let path = format!("{path}{QUERY}");
        match method.as_str() {
            "POST" if path.contains("/upload/") => user.upload(&path, "key.pem", "text").await,
            "POST" => user.send(&path, "components: [{name: taken}]").await,
            _ => user.0.send(user.request(method.clone(), &path)).await,
        }
    }

    async fn reads(&self) -> usize {
        self.world.ann.list("/v1/secret-reads").await.len()
    }

    async fn an_object_is_closed_to_others(&self, method: &Method, pattern: &str, id: &str) {
        let unknown = uuid::Uuid::nil().to_string();
        let refusal = self.call(&self.eve, method, pattern, id).await.failed(404);
        assert_eq!(refusal.replace(id, &unknown), self.call(&self.eve, method, pattern, &unknown).await.failed(404));

        let is = |ends: &[&str]| ends.iter().any(|end| pattern.ends_with(end));
        let reveals = is(&REVEALING) && !pattern.contains("/planner/");
        let admins = self.call(&self.admin, method, pattern, id).await;
        self.world.assert_no_secret(pattern, &admins.text);
        if method != Method::GET || is(&ACTING) {
            admins.failed(403);
            return;
        }
        let reads = self.reads().await;
        let own = self.call(&self.ann, method, pattern, id).await.said();
        assert_eq!(self.reads().await, reads + usize::from(reveals), "{pattern}");
        if reveals {
            assert!(own.contains("planted-in-") || pattern.contains("/configuration/"), "{own}");
        } else {
            assert_eq!(admins.said(), own, "{pattern}");
        }
    }

    async fn a_body_cannot_name_what_is_anothers(&self, path: &str) {
        for body in self.references(path) {
            for (user, statuses) in [(&self.eve, [400, 404]), (&self.admin, [403, 404])] {
                let reply = match &body {
                    Value::String(xml) => user.xml(path, xml).await,
                    json => user.post(path, json.clone()).await,
                };
                // Any other complaint would mean that the request never got as far as the reference.
                let is_about_it = reply.text.starts_with("there is no ") || reply.text.starts_with("an admin may read");
                assert!(statuses.contains(&reply.status) && is_about_it, "{body}: {reply:?}");
            }
        }
    }

    async fn route(&self, method: &Method, pattern: &str) {
        let (nobody, users) = (crate::harness::Client::new(&self.ann.0.url), &self.world.ids["users"]);
        for client in [nobody.with_token(self.world.ann.token()), nobody] {
            self.call(&Drip(client), method, pattern, users).await.failed(401);
        }
        if pattern.starts_with("/manager/") {
            let reply = match (method.as_str(), pattern.contains("v0.0")) {
                ("POST", true) => {
                    self.eve.xml(pattern, "<register><user>bob</user><pwd>long-enough</pwd></register>").await
                }
                ("POST", false) => self.eve.post(pattern, json!({"id": users, "enabled": false})).await,
                _ => self.call(&self.eve, method, pattern, users).await,
            };
            reply.failed(403);
            if method == Method::GET {
                self.world.assert_no_secret(pattern, &self.call(&self.admin, method, pattern, users).await.said());
            }
        } else if pattern.contains("id}") {
            for id in self.ids(pattern) {
                self.an_object_is_closed_to_others(method, pattern, &id).await;
            }
        } else if method == Method::GET {
            let seen = self.call(&self.eve, method, pattern, "").await.said();
            assert!(!self.world.ids.values().chain([&self.action]).any(|id| seen.contains(id)), "{pattern}: {seen}");
            for user in [&self.ann, &self.admin] {
                self.world.assert_no_secret(pattern, &self.call(user, method, pattern, "").await.said());
            }
        } else if method == Method::DELETE {
            self.call(&self.eve, method, pattern, "").await.failed(403);
            assert_eq!(self.call(&self.admin, method, pattern, "").await.said(), "Done");
        } else {
            self.a_body_cannot_name_what_is_anothers(pattern).await;
        }
    }

    /// What Ann has, without the secrets that reading it would record.
    async fn what_ann_has(&self) -> Vec<String> {
        let mut all = vec![self.ann.get(&format!("planner/{}?format=yml", self.action)).await.said()];
        for (collection, id) in self.world.ids.iter().filter(|(collection, _)| **collection != "clusters") {
            let mut object = self.world.ann.get(&format!("/v1/{collection}/{id}")).await.body;
            if *collection == "allocations" {
                // These follow the clock.
                (object["used"], object["runsOutAt"]) = (json!(null), json!(null));
            }
            all.push(object.to_string());
        }
        all
    }
}

#[tokio::test]
async fn every_route_of_drips_keeps_others_out_and_secrets_in() {
    let walk = Walk::start().await;
    let (before, writes) = (walk.what_ann_has().await, walk.world.sandbox.writes().len());
    let document = walk.ann.get("/openapi.json").await.ok();
    for (pattern, item) in document["paths"].as_object().unwrap() {
        for method in item.as_object().unwrap().keys() {
            walk.route(&method.to_uppercase().parse().unwrap(), pattern).await;
        }
    }
    for id in walk.ann.ids("credentials/cloud").await {
        let read = walk.ann.get(&format!("credentials/cloud/{id}")).await;
        walk.world.assert_no_secret(&text(&read.body, "cloudProviderName"), &read.text);
    }
    assert_eq!((walk.what_ann_has().await, walk.world.sandbox.writes().len()), (before, writes));
    walk.world.assert_no_secret("the database", &walk.world.runnel.database.dump());
    walk.world.assert_no_secret("the log", &walk.world.runnel.logs());
}
