//! What is checked of the machine for a Kubernetes control plane, before anything is installed.

use topology::software::{CONTROL_PLANE_CPUS, CONTROL_PLANE_RAM_MIB};

use super::kubeadm::Configuration;

pub struct ControlPlane {
    cpus: u32,
    ram_mib: u64,
    has_joined: bool,
    /// The minor version of its kubeadm, if it has one.
    pub version: Option<String>,
}

impl ControlPlane {
    /// From what `inspect-control-plane.sh` prints.
    pub fn read(printed: &str) -> Option<Self> {
        let mut lines = printed.lines();
        let (cpus, ram_mib) = (lines.next()?.parse().ok()?, lines.next()?.parse().ok()?);
        let has_joined = lines.next()? == "joined";
        let minor = lines.next().and_then(|version| version.strip_prefix("v1.")?.split('.').next()?.parse::<u8>().ok());
        Some(Self { cpus, ram_mib, has_joined, version: minor.map(|minor| format!("1.{minor}")) })
    }

    pub fn check_size(&self, machine: &str, configuration: &Configuration) -> anyhow::Result<()> {
        let lacks_cpus = self.cpus < CONTROL_PLANE_CPUS && !configuration.ignores("NumCPU");
        let lacks_ram = self.ram_mib < CONTROL_PLANE_RAM_MIB && !configuration.ignores("Mem");
        anyhow::ensure!(
            self.has_joined || !(lacks_cpus || lacks_ram),
            "kubeadm needs {CONTROL_PLANE_CPUS} CPUs and {CONTROL_PLANE_RAM_MIB} MiB for a control plane, and {machine} \
             has {} and {}: give it more in the template, or give a larger machine the role control-plane",
            self.cpus,
            self.ram_mib
        );
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use shared_models::KubernetesRun;

    use super::*;

    fn check(printed: &str, kubeadm_config: &str) -> anyhow::Result<()> {
        let settings = KubernetesRun { kubeadm_config: Some(kubeadm_config.to_owned()), ..Default::default() };
        ControlPlane::read(printed).unwrap().check_size("cp", &Configuration::read(&settings).unwrap())
    }

    #[test]
    fn a_machine_that_kubeadm_would_refuse_is_refused_first() {
        assert!(check("1\n1970\nalone\n", "").unwrap_err().to_string().contains("cp has 1 and 1970"));
        assert!(check("2\n960\nalone\n", "").is_err());
        check("2\n1970\nalone\n", "").unwrap();
        check("1\n960\njoined\nv1.33.2\n", "").unwrap();
        check("1\n1970\nalone\n", "kind: InitConfiguration\nnodeRegistration: {ignorePreflightErrors: [NumCPU]}")
            .unwrap();
        assert_eq!(ControlPlane::read("1\n960\njoined\nv1.33.2\n").unwrap().version.unwrap(), "1.33");
    }
}
