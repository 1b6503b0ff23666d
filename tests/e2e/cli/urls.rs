//! Files that a template names by URL: mapped to a folder, or downloaded from a server on loopback.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};

use serde_json::json;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::pki_types::PrivatePkcs8KeyDer;

use super::offline::folder;
use crate::harness::Runnel;

const INNER: &str = "heat_template_version: rocky\noutputs: {text: {value: {get_file: ../my note.txt}}}";

fn nesting(url: &str) -> String {
    format!(
        "heat_template_version: rocky\nresources: {{inner: {{type: '{url}'}}}}\noutputs: {{text: {{value: {{get_attr: [inner, text]}}}}}}"
    )
}

/// An HTTPS server whose whole replies are set by path.
struct Site {
    url: String,
    certificate: String,
    replies: Arc<Mutex<HashMap<String, String>>>,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Site {
    async fn start() -> Self {
        let identity = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        let key = PrivatePkcs8KeyDer::from(identity.signing_key.serialize_der());
        let config = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into());
        let config = config.with_safe_default_protocol_versions().unwrap().with_no_client_auth();
        let config = config.with_single_cert(vec![identity.cert.der().clone()], key.into()).unwrap();
        let (acceptor, listener) =
            (TlsAcceptor::from(Arc::new(config)), TcpListener::bind("127.0.0.1:0").await.unwrap());
        let url = format!("https://{}", listener.local_addr().unwrap());
        let site = Self { url, certificate: identity.cert.pem(), replies: Arc::default(), requests: Arc::default() };
        let (replies, requests) = (site.replies.clone(), site.requests.clone());
        tokio::spawn(async move {
            loop {
                let Ok(stream) = acceptor.accept(listener.accept().await.unwrap().0).await else { continue };
                let (mut stream, mut head) = (BufReader::new(stream), String::new());
                while !head.ends_with("\r\n\r\n") && stream.read_line(&mut head).await.unwrap() > 0 {}
                let path = head.split(' ').nth(1).unwrap().to_owned();
                let reply = replies.lock().unwrap().get(&path).cloned();
                requests.lock().unwrap().push(path);
                let reply = reply.unwrap_or_else(|| "404 Not Found\r\nconnection: close\r\n\r\n".to_owned());
                // A client that has seen enough hangs up.
                stream.write_all(format!("HTTP/1.1 {reply}").as_bytes()).await.ok();
                stream.shutdown().await.ok();
            }
        });
        site
    }

    fn reply(&self, path: &str, head: &str, body: &str) {
        self.replies.lock().unwrap().insert(path.to_owned(), format!("{head}\r\nconnection: close\r\n\r\n{body}"));
    }
}

#[tokio::test]
async fn a_prefix_maps_urls_to_a_folder_that_they_cannot_leave() {
    let (_folder, cli) = folder(&[
        ("main.yaml", &nesting("https://127.0.0.1:1/v1/lib/inner.yaml")),
        ("escape.yaml", &nesting("https://127.0.0.1:1/v1/%2e%2e/main.yaml")),
        ("copy/lib/inner.yaml", INNER),
        ("copy/my note.txt", "from the copy"),
    ]);
    let files = ["--file", "https://127.0.0.1:1/v1/=copy/", "--file", "https://127.0.0.1:1/=copy/lib"];
    let report = cli.run(&[&["validate", "main.yaml", "--json"], &files[..]].concat()).await.json();
    assert_eq!(report["outputs"], json!({"text": "from the copy"}));
    let refusal = cli.run(&[&["validate", "escape.yaml"], &files[..]].concat()).await.failed(1);
    assert!(refusal.contains("leads out of the folder"), "{refusal}");
    let refusal = cli.run(&["validate", "main.yaml", "--file", "https://127.0.0.1:1/v1=copy"]).await.failed(1);
    assert!(refusal.contains("end the prefix with `/`"), "{refusal}");
}

#[tokio::test]
async fn a_download_is_asked_for_secure_and_bounded() {
    let site = Site::start().await;
    let plain = site.url.replace("https", "http");
    site.reply("/moved.yaml", &format!("302 Found\r\nlocation: {plain}/a.yaml"), "");
    site.reply("/announced.yaml", "200 OK\r\ncontent-length: 99999999", "");
    site.reply("/endless.yaml", "200 OK", &"#".repeat(33 << 20));
    let (folder, cli) = folder(&[("authority.pem", &site.certificate), ("private.txt", "secret")]);
    let private = format!("file://{}", folder.path().join("private.txt").display());
    site.reply("/prying.yaml", "200 OK", &INNER.replace("../my note.txt", &format!("'{private}'")));
    let trusting = cli.clone().env("SSL_CERT_FILE", "authority.pem");
    let write = |url: String| std::fs::write(folder.path().join("main.yaml"), nesting(&url)).unwrap();

    write(format!("{}/a.yaml", site.url));
    assert!(trusting.run(&["validate", "main.yaml"]).await.failed(1).contains("with --fetch"));
    assert!(cli.run(&["validate", "main.yaml", "--fetch"]).await.failed(1).contains("certificate"));
    assert_eq!(site.requests.lock().unwrap().len(), 0);
    for (url, expected) in [
        (format!("{}/a.yaml", site.url), "the server answers 404"),
        (format!("{plain}/a.yaml"), "only over HTTPS"),
        (format!("{}/moved.yaml", site.url), "scheme is not allowed"),
        (format!("{}/announced.yaml", site.url), "exceed 32 MiB"),
        (format!("{}/endless.yaml", site.url), "exceed 32 MiB"),
        (format!("{}/prying.yaml", site.url), "a local one is not read"),
    ] {
        write(url);
        let refusal = trusting.run(&["validate", "main.yaml", "--fetch"]).await.failed(1);
        assert!(refusal.contains(expected), "{refusal}");
    }
}

#[tokio::test]
async fn a_plan_says_when_a_downloaded_file_has_changed() {
    let (site, runnel) = (Site::start().await, Runnel::start().await);
    let sandbox = sandbox::Sandbox::start(sandbox::Config::default()).unwrap();
    runnel.admin.add_cloud("uni", &sandbox).await;
    let cli = runnel.cli(&runnel.admin).env("SSL_CERT_FILE", &runnel.write("authority.pem", &site.certificate));
    let main = runnel.write("main.yaml", nesting(&format!("{}/lib/inner.yaml", site.url)));
    site.reply("/lib/inner.yaml", "200 OK", INNER);
    site.reply("/my%20note.txt", "200 OK", "first");

    cli.run(&["apply", "shop", &main, "--fetch", "--yes"]).await.ok();
    assert_eq!(cli.run(&["outputs", "shop", "--json"]).await.json(), json!({"text": "first"}));
    assert_eq!(*site.requests.lock().unwrap(), ["/lib/inner.yaml", "/my%20note.txt"]);
    let warnings = async || cli.run(&["plan", "shop", &main, "--fetch", "--json"]).await.json()["diagnostics"].take();
    assert_eq!(warnings().await, json!([]));
    site.reply("/my%20note.txt", "200 OK", "second");
    let expected = format!("`{}/my%20note.txt` has changed since `shop` was last applied", site.url);
    assert_eq!(warnings().await[0]["message"], expected);
}
