//! The dashboard on real OpenStack, behind nginx with TLS and under a path of its own.

use std::process::Stdio;

use openstack::Api;

use super::deployer::example;
use super::{GUEST_CIDR, Lab};
use crate::dashboard::browser::Browser;
use crate::harness::{Runnel, eventually, text};

/// Starts nginx in front of the gateway, and returns it with its address.
async fn reverse_proxy(runnel: &Runnel) -> (tokio::process::Child, String) {
    let address = runnel.url.trim_start_matches("http://").replace(":18080", ":18443");
    let made = rcgen::generate_simple_self_signed([address.split(':').next().unwrap().to_owned()]).unwrap();
    let certificate = runnel.write("nginx/certificate.pem", made.cert.pem());
    let key = runnel.write("nginx/key.pem", made.signing_key.serialize_pem());
    let (gateway, folder) = (&runnel.url, runnel.database.path("nginx").display().to_string());
    let configuration = format!(
        "daemon off; master_process off; pid {folder}/pid; events {{}}
         http {{
             access_log off;
             server {{
                 listen {address} ssl; ssl_certificate {certificate}; ssl_certificate_key {key};
                 location /runnel/ {{
                     proxy_pass {gateway}/; proxy_buffering off; proxy_read_timeout 120s;
                     proxy_set_header X-Forwarded-For $proxy_add_x_forwarded_for;
                 }}
             }}
         }}"
    );
    let mut nginx = tokio::process::Command::new("/usr/sbin/nginx");
    nginx.args(["-e", "stderr", "-c", &runnel.write("nginx/nginx.conf", configuration)]);
    let nginx = nginx.stdin(Stdio::null()).kill_on_drop(true).spawn().expect("install nginx-light");
    eventually("nginx listens", async || tokio::net::TcpStream::connect(&address).await.ok()).await;
    (nginx, format!("https://{address}/runnel"))
}

#[tokio::test]
#[ignore = "needs the lab"]
async fn a_swarm_is_made_repaired_and_read_through_a_tls_proxy() {
    let lab = Lab::with_guests();
    let mut runnel = Runnel::start_with(&[("RUNNEL_TRUSTED_PROXIES", "127.0.0.0/8")]).await;
    let ann = runnel.user("ann").await;
    let cli = runnel.cli(&ann);
    cli.run(&["script", "add", "images", &runnel.write("images.sh", "docker load -qi /opt/images/busybox.tar")])
        .await
        .ok();
    let (_nginx, outside) = reverse_proxy(&runnel).await;
    runnel.url = outside;
    let browser = Browser::signed_in(&runnel, "ann", "/").await;
    let has_state = async |label: &str| browser.finds(&format!("//h1/following-sibling::span[.='{label}']")).await;
    browser.confirms("location.protocol === 'https:'").await;

    browser.click("Add a cloud").await;
    browser.fill("Name", "lab").await;
    browser.upload("Choose file", &lab.clouds_yaml()).await;
    browser.click("Site settings").await;
    browser.fill("Address range", GUEST_CIDR).await;
    browser.click("Add cloud").await;
    browser.choose("Entry", "lab-demo").await;
    browser.click("Add cloud").await;
    browser.sees("Quota use").await;

    // The guests download nothing, so the machines come first and the Swarm is deployed offline.
    let template = std::fs::read_to_string(example("swarm/template.yaml")).unwrap();
    let (before, after) = (template.find("  policies:").unwrap(), template.find("  node_templates:").unwrap());
    browser.open("/#/templates/new").await;
    browser
        .upload("Upload files", &runnel.write("herd.yaml", [&template[..before], &template[after..]].concat()))
        .await;
    browser.fill("Name", "herd").await;
    browser.click("Save and plan").await;
    browser.click("Review plan").await;
    browser.click("Apply").await;
    browser.click("On each new machine").await;
    browser.choose("Run a script", "images").await;
    browser.click_at("//dialog//button[@type='submit']").await;
    has_state("Ready").await;
    browser.misses("//div[contains(@class, 'banner busy')]").await;

    let cloud = lab.client("demo");
    let addresses = async || cloud.list(Api::Network, "floatingips", "floatingips", &[]).await.unwrap();
    cloud.delete(Api::Network, &format!("floatingips/{}", text(&addresses().await[0], "id"))).await.unwrap();
    browser.click("Drift").await;
    browser.click("Check now").await;
    has_state("Drifted").await;
    browser.click("Repair").await;
    browser.finds("//section[@aria-label='Repaired'][contains(., 'floating')]").await;
    has_state("Ready").await;
    assert_eq!(addresses().await.len(), 3);

    browser.click("Deploy").await;
    browser.choose("What to deploy", "A Docker Swarm").await;
    browser.choose("From", "Example: Docker Swarm").await;
    browser.click("Options").await;
    browser.fill("Variables", "IMAGE=lab/busybox:1").await;
    browser.fill("Range for overlay networks", "198.19.64.0/19").await;
    browser.click("Offline: the programs and images are on the machines already").await;
    browser.click_at("//dialog//button[@type='submit']").await;
    has_state("Succeeded").await;
    browser.finds("//tr[contains(td, 'herd_web')][td='3 of 3']").await;
    browser.close().await;

    cli.run(&["destroy", "herd", "--yes"]).await.ok();
    lab.assert_no_leftovers();
}
