//! The example offerings on Debian 13 guests, with the packages that the lab serves. `make test-offerings` runs these.

use std::process::Stdio;

use serde_json::{Value, json};
use tokio::process::{Child, Command};

use super::deployer::fetch;
use super::{GUEST_CIDR, Lab};
use crate::groups::{make_key, ssh};
use crate::harness::{Cli, Runnel, repository, text};

struct Course {
    runnel: Runnel,
    teacher: Cli,
    student: Cli,
    _packages: Child,
}

async fn run(cli: &Cli, line: &str) -> String {
    cli.run(&line.split(' ').collect::<Vec<_>>()).await.ok()
}

impl Course {
    /// A team that offers one example, with these options.
    async fn offering(lab: &Lab, example: &str, options: &str) -> Self {
        let mut serve = Command::new(repository("tests/lab/guest-lab"));
        serve.args(["serve", "examples"]).stdout(Stdio::null()).stderr(Stdio::null()).kill_on_drop(true);
        let packages = serve.spawn().unwrap();
        fetch("http://198.18.255.254:8090/Packages").await;
        super::systems::add_debian_13(lab);
        let runnel = Runnel::start().await;
        let (teacher, student) = (runnel.cli(&runnel.user("teacher").await), runnel.cli(&runnel.user("ada").await));
        run(&teacher, "team add course").await;
        run(&teacher, "team add-member course ada --launcher").await;
        let teacher = teacher.env("RUNNEL_TEAM", "course");
        teacher
            .run(&["cloud", "add", "lab", "--from", &lab.clouds_yaml(), "--entry", "lab-demo", "--cidr", GUEST_CIDR])
            .await
            .ok();
        let file = repository(&format!("examples/offerings/{example}/template.yaml"));
        let add =
            [vec!["offering", "add", example, file.to_str().unwrap(), "--cloud", "lab"], options.split(' ').collect()];
        teacher.run(&add.concat()).await.ok();
        make_key(&runnel, "key");
        Self { runnel, teacher, student, _packages: packages }
    }

    /// Runs a command of the student's that gives a launch. If it fails, the teacher says why.
    async fn launch(&self, line: &str) -> Value {
        let ran = self.student.run(&format!("{line} --json").split(' ').collect::<Vec<_>>()).await;
        assert_eq!(ran.code, Some(0), "{}\n{}", ran.stderr, run(&self.teacher, "launches --json").await);
        ran.json()
    }

    async fn on(&self, launch: &Value, command: &str) -> String {
        ssh(&self.runnel, launch, "key", command).await.unwrap()
    }
}

fn leftovers(lab: &Lab) -> Vec<String> {
    lab.leftovers().into_iter().filter(|[_, _, name]| name != "debian-13").map(|[kind, ..]| kind).collect()
}

#[tokio::test]
#[ignore = "needs the lab"]
async fn slurm_runs_a_job_across_its_workers_and_again_after_scaling() {
    let lab = Lab::with_guests();
    // The guests share this machine's kernel, which need not serve NFS.
    let course =
        Course::offering(&lab, "slurm", "--ask workers=1..8 --ask cores=1,2,4 --param shared_folder=false").await;
    let mut line = "launch slurm --key key.pub".to_owned();
    for (workers, next) in [(2, 3), (3, 1), (1, 0)] {
        let launch = course.launch(&line).await;
        assert_eq!(course.on(&launch, "sinfo --noheader --format %D").await.trim(), workers.to_string());
        let names = course.on(&launch, &format!("timeout 120 srun --nodes {workers} hostname | sort -u")).await;
        assert_eq!(names.lines().filter(|name| name.contains("worker")).count(), workers, "{names}");
        line = format!("launches update slurm --param workers={next} --allow-data-loss");
    }
    run(&course.student, "launches destroy slurm --yes").await;
    assert_eq!(leftovers(&lab), [""; 0]);
}

/// Signs in to the hub with the password `$1`, and prints the status of the page that a signed-in user gets.
const SIGN_IN: &str = r#"
    sign_in() {
        rm -f jar; get="curl -ks -b jar -c jar -o /dev/null"
        $get https://127.0.0.1/hub/login
        $get -d "username=jovyan&password=$1&_xsrf=$(awk '/_xsrf/ {print $7}' jar)" https://127.0.0.1/hub/login
        $get -w '%{http_code} ' https://127.0.0.1/hub/home
    }
    sign_in wrong; sign_in chosen.by.ada
    $get https://127.0.0.1/hub/spawn
    for _ in $(seq 100); do curl -ksL -b jar -c jar https://127.0.0.1/user/jovyan/lab | grep -q '<title>JupyterLab' && echo lab && break; sleep 1; done
"#;

#[tokio::test]
#[ignore = "needs the lab"]
async fn jupyterhub_lets_its_launcher_into_jupyterlab() {
    let lab = Lab::with_guests();
    let course = Course::offering(&lab, "jupyterhub", "--ask password=text --ask cores=2,4,8").await;
    let launch = course.launch("launch jupyterhub --key key.pub --param password=chosen.by.ada").await;
    assert_eq!(launch["parameters"], json!({"password": "******", "cores": "2"}));
    assert_eq!(text(&launch["outputs"], "url"), format!("https://{}/", text(&launch["machines"][0], "address")));
    assert_eq!(course.on(&launch, SIGN_IN).await, "302 200 lab\n");
    run(&course.student, "launches destroy jupyterhub --yes").await;
    assert_eq!(leftovers(&lab), [""; 0]);
}

#[tokio::test]
#[ignore = "needs the lab"]
async fn a_workstation_gets_its_volume_back() {
    let lab = Lab::with_guests();
    // The guests have no block devices.
    let course =
        Course::offering(&lab, "workstation", "--ask memory --param volume_size=1GiB --param mount_path=").await;
    let mut volumes = Vec::new();
    for _ in 0..2 {
        let launch = course.launch("launch workstation --key key.pub").await;
        assert!(course.on(&launch, "git --version").await.starts_with("git version"));
        run(&course.student, "launches destroy workstation --yes").await;
        assert_eq!(leftovers(&lab), ["volume"]);
        volumes.push(lab.leftovers().into_iter().find(|[kind, ..]| kind == "volume"));
    }
    assert_eq!(volumes[0], volumes[1]);
}
