//! kubeadm's configuration: the user's own documents, completed for each node.

use std::net::{IpAddr, SocketAddr};

use serde_json::{Value, json};
use shared_models::KubernetesRun;

const API_VERSION: &str = "kubeadm.k8s.io/v1beta4";
const POD_RANGE: &str = "10.244.0.0/16";
const SERVICE_RANGE: &str = "10.96.0.0/12";

/// The documents, each a map with a `kind`.
#[derive(Clone)]
pub struct Configuration(Vec<Value>);

impl Configuration {
    pub fn read(settings: &KubernetesRun) -> Result<Self, String> {
        let text = settings.kubeadm_config.as_deref().unwrap_or_default();
        // The library's own limits let a few lines of aliases keep a core busy for seconds.
        let budget = serde_saphyr::budget! { max_nodes: 10_000, max_total_scalar_bytes: 1 << 20 };
        let documents = serde_saphyr::from_multiple_with_options(text, serde_saphyr::options! { budget: budget });
        let mut documents: Vec<Value> = documents.map_err(|error| match error.budget_breach() {
            Some(_) => "kubeadmConfig nests too deeply, or has more than 10,000 values or 1 MiB".to_owned(),
            None => format!("kubeadmConfig: {}", error.to_string().lines().next().unwrap_or_default()),
        })?;
        documents.retain(|document| !document.is_null());
        if let Some(number) = documents.iter().position(|document| !document["kind"].is_string()) {
            return Err(format!("document {} of kubeadmConfig has no kind", number + 1));
        }
        let mut configuration = Self(documents);
        let pods = configuration.at("ClusterConfiguration", &["networking", "podSubnet"])?;
        match (pods.as_str(), settings.pod_cidr.as_deref()) {
            (Some(own), Some(given)) if own != given => {
                return Err("podCidr differs from kubeadmConfig's podSubnet".into());
            }
            (Some(_), _) => {}
            (None, given) => *pods = given.unwrap_or(POD_RANGE).into(),
        }
        configuration.default_to("ClusterConfiguration", &["networking", "serviceSubnet"], SERVICE_RANGE.into())?;
        if settings.offline {
            for kind in ["InitConfiguration", "JoinConfiguration"] {
                configuration.default_to(kind, &["nodeRegistration", "imagePullPolicy"], "Never".into())?;
            }
        }
        // Finds now what would not fit later.
        let anywhere = IpAddr::from([127, 0, 0, 1]);
        configuration.clone().init("node", anywhere, &[])?;
        configuration.clone().join("node", anywhere, anywhere, "", "")?;
        Ok(configuration)
    }

    /// `podSubnet` or `serviceSubnet`.
    pub fn range(&self, name: &str) -> &str {
        let cluster = self.0.iter().find(|document| document["kind"] == "ClusterConfiguration");
        cluster.and_then(|cluster| cluster["networking"][name].as_str()).unwrap_or_default()
    }

    /// The kubelet's, which containerd must match.
    pub fn cgroup_driver(&self) -> &str {
        self.0.iter().find_map(|document| document["cgroupDriver"].as_str()).unwrap_or("systemd")
    }

    /// Whether `kubeadm init` is told to go on in spite of this check of its own.
    pub fn ignores(&self, check: &str) -> bool {
        let lists =
            self.0.iter().filter_map(|document| document["nodeRegistration"]["ignorePreflightErrors"].as_array());
        lists.flatten().filter_map(Value::as_str).any(|name| name == "all" || name.eq_ignore_ascii_case(check))
    }

    /// For `kubeadm init`. The certificate also covers `outside`, the addresses by which users reach the node.
    pub fn init(mut self, name: &str, address: IpAddr, outside: &[&str]) -> Result<String, String> {
        self.register("InitConfiguration", name, address)?;
        *self.at("InitConfiguration", &["localAPIEndpoint", "advertiseAddress"])? = json!(address);
        let names = self.list("ClusterConfiguration", &["apiServer", "certSANs"])?;
        names.extend(outside.iter().chain(&["127.0.0.1"]).map(|address| json!(address)));
        self.0.retain(|document| document["kind"] != "JoinConfiguration");
        Ok(self.text())
    }

    /// For `kubeadm join`.
    pub fn join(
        mut self,
        name: &str,
        address: IpAddr,
        server: IpAddr,
        token: &str,
        hash: &str,
    ) -> Result<String, String> {
        self.register("JoinConfiguration", name, address)?;
        let port = self.port();
        *self.at("JoinConfiguration", &["discovery"])? = json!({"bootstrapToken": {
            "apiServerEndpoint": SocketAddr::new(server, port), "token": token, "caCertHashes": [hash],
        }});
        self.0.retain(|document| document["kind"] == "JoinConfiguration");
        Ok(self.text())
    }

    /// The API server's port.
    pub fn port(&self) -> u16 {
        let given = self.0.iter().find_map(|document| document["localAPIEndpoint"]["bindPort"].as_u64());
        given.and_then(|port| port.try_into().ok()).unwrap_or(6443)
    }

    fn register(&mut self, kind: &str, name: &str, address: IpAddr) -> Result<(), String> {
        *self.at(kind, &["nodeRegistration", "name"])? = name.into();
        let arguments = ["nodeRegistration", "kubeletExtraArgs"];
        // Without it, the kubelet takes the address of the default route.
        if *self.at(kind, &["apiVersion"])? == "kubeadm.k8s.io/v1beta3" {
            *self.at(kind, &[&arguments[..], &["node-ip"]].concat())? = json!(address);
        } else {
            self.list(kind, &arguments)?.push(json!({"name": "node-ip", "value": address}));
        }
        Ok(())
    }

    fn default_to(&mut self, kind: &str, path: &[&str], value: Value) -> Result<&mut Value, String> {
        let place = self.at(kind, path)?;
        if place.is_null() {
            *place = value;
        }
        Ok(place)
    }

    fn list(&mut self, kind: &str, path: &[&str]) -> Result<&mut Vec<Value>, String> {
        let list = self.default_to(kind, path, json!([]))?.as_array_mut();
        list.ok_or_else(|| format!("kubeadmConfig: {} of {kind} must be a list", path.join(".")))
    }

    /// The value at `path` in the document of this kind. Whatever is missing on the way is made.
    fn at(&mut self, kind: &str, path: &[&str]) -> Result<&mut Value, String> {
        let index = self.0.iter().position(|document| document["kind"] == kind).unwrap_or_else(|| {
            let mut versions = self.0.iter().filter_map(|document| document["apiVersion"].as_str());
            let version = versions.find(|version| version.starts_with("kubeadm.")).unwrap_or(API_VERSION);
            self.0.push(json!({"apiVersion": version, "kind": kind}));
            self.0.len() - 1
        });
        path.iter().try_fold(&mut self.0[index], |value, key| match value {
            Value::Null | Value::Object(_) => Ok(&mut value[key]),
            _ => Err(format!("kubeadmConfig: {} of {kind} must lie in maps", path.join("."))),
        })
    }

    fn text(&self) -> String {
        self.0.iter().map(|document| format!("---\n{document}\n")).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<Configuration, String> {
        Configuration::read(&KubernetesRun { kubeadm_config: Some(text.into()), ..Default::default() })
    }

    #[test]
    fn the_users_settings_stay_and_the_nodes_are_added() {
        let own =
            "kind: ClusterConfiguration\napiServer: {certSANs: [k8s.example.org]}\n---\nkind: KubeletConfiguration\n";
        let init = read(own).unwrap().init("cp", [198, 18, 0, 1].into(), &["198.18.0.2"]).unwrap();
        for part in [
            r#"["k8s.example.org","198.18.0.2","127.0.0.1"]"#,
            "KubeletConfiguration",
            r#""advertiseAddress":"198.18.0.1""#,
        ] {
            assert!(init.contains(part), "{part} in {init}");
        }
    }

    #[test]
    fn aliases_cannot_expand_far() {
        let level = |n: usize| format!("a{n}: &a{n} [{}]\n", format!("*a{},", n - 1).repeat(9));
        let text = format!("kind: &a0 ClusterConfiguration\n{}", (1..12).map(level).collect::<String>());
        assert!(read(&text).is_err_and(|error| error.contains("more than 10,000 values")));
    }

    #[test]
    fn a_misshapen_document_is_refused() {
        for text in ["a: 1", "[1]", "kind: InitConfiguration\nnodeRegistration: 3", "a: ["] {
            assert!(read(text).is_err_and(|error| error.contains("kubeadmConfig")), "{text}");
        }
    }
}
