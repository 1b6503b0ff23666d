//! Real Chromium, driven over WebDriver. Tests name what a user sees: labels and text.

use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU16, Ordering};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::{Pid, geteuid};
use serde_json::{Value, json};

use crate::harness::{Client, PASSWORD, Runnel, TIMEOUT, eventually, text};

pub const TAB: &str = "\u{E004}";
pub const ENTER: &str = "\u{E007}";
pub const ESCAPE: &str = "\u{E00C}";
/// Control and A, and then letting go of Control.
const SELECT_ALL: &str = "\u{E009}a\u{E000}";

/// What a user can reach: the open dialog if there is one, and else the page.
const FRONT: &str = "(//dialog[@open] | /html[not(//dialog[@open])])";

const FLAGS: [&str; 11] = [
    "--headless",
    "--window-size=1400,1000",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--force-prefers-reduced-motion",
    // The browser exits when the driver's end of the pipe closes, even if the test is killed.
    "--remote-debugging-pipe",
    // These keep it off the network.
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.*",
];

/// The driver with the browser under it. Both are killed when this is dropped.
struct Driver(Child);

impl Drop for Driver {
    fn drop(&mut self) {
        killpg(Pid::from_raw(self.0.id().cast_signed()), Signal::SIGKILL).ok();
        self.0.wait().ok();
    }
}

/// A port below those that the kernel hands out. Left to choose, chromedriver takes one that is free for IPv6, and exits
/// if a connection has it for IPv4.
fn unused_port() -> u16 {
    static NEXT: AtomicU16 = AtomicU16::new(0);
    // Two runs of the tests at once start in different places.
    let first = 20_000 + u16::try_from(std::process::id() % 100).unwrap() * 100;
    let mut ports = std::iter::repeat_with(|| first + NEXT.fetch_add(1, Ordering::Relaxed));
    ports.find(|port| TcpListener::bind(("127.0.0.1", *port)).is_ok()).unwrap()
}

pub struct Browser {
    session: Client,
    url: String,
    downloads: PathBuf,
    _driver: Driver,
}

impl Browser {
    /// A browser with an empty profile, and no page open.
    pub async fn start(runnel: &Runnel) -> Self {
        let home = runnel.database.path(&format!("browser-{}", uuid::Uuid::new_v4()));
        let (log, downloads) = (home.join("driver.log"), home.join("downloads"));
        std::fs::create_dir_all(&downloads).unwrap();
        let mut command = Command::new("setpriv");
        let port = unused_port();
        command
            .args(["--pdeathsig", "KILL", "chromedriver", &format!("--port={port}")])
            .env("HOME", &home)
            .process_group(0);
        let output = std::fs::File::create(&log).unwrap();
        command.stdin(Stdio::null()).stderr(output.try_clone().unwrap()).stdout(output);
        let mut driver = Driver(command.spawn().unwrap());
        let listens = eventually("chromedriver listens", async || {
            let said = std::fs::read_to_string(&log).unwrap();
            assert!(driver.0.try_wait().unwrap().is_none(), "chromedriver (package chromium-driver) ended: {said}");
            said.contains("started successfully").then_some(())
        });
        listens.await;
        let client = Client::new(&format!("http://127.0.0.1:{port}"));

        let mut flags = FLAGS.map(str::to_owned).to_vec();
        // Chromium refuses to start as root with its sandbox on.
        flags.extend(geteuid().is_root().then(|| "--no-sandbox".to_owned()));
        let launch = async |profile: &str| {
            let flags = [flags.clone(), vec![format!("--user-data-dir={}", home.join(profile).display())]].concat();
            let options = json!({"args": flags, "prefs": {"download.default_directory": downloads}});
            let wanted = json!({
                "acceptInsecureCerts": true,
                "goog:chromeOptions": options,
                "goog:loggingPrefs": {"browser": "SEVERE"},
                "timeouts": {"script": TIMEOUT.as_secs() * 1000},
            });
            client.post("/session", json!({"capabilities": {"alwaysMatch": wanted}})).await
        };
        let mut made = launch("profile").await;
        // The driver gives the first page a minute, which a very busy machine can miss.
        if made.text.contains("from timeout") {
            made = launch("second-profile").await;
        }
        let made = made.ok();
        let session = client.at(&format!("{}/session/{}", client.url, text(&made["value"], "sessionId")));
        Self { session, url: runnel.url.clone(), downloads, _driver: driver }
    }

    /// A browser in which a user has signed in at an address of the dashboard.
    pub async fn signed_in(runnel: &Runnel, username: &str, path: &str) -> Self {
        let browser = Self::start(runnel).await;
        browser.open(path).await;
        browser.sign_in(username).await;
        browser
    }

    pub async fn sign_in(&self, username: &str) {
        self.fill("Username", username).await;
        self.fill("Password", PASSWORD).await;
        self.click("Sign in").await;
        self.finds("//nav[@aria-label='Main']").await;
    }

    async fn send(&self, path: &str, body: Value) -> Result<Value, String> {
        let mut reply = self.session.post(path, body).await;
        if reply.status == 200 { Ok(reply.body["value"].take()) } else { Err(text(&reply.body["value"], "message")) }
    }

    /// Tries until it works. A failure shows what the page said instead.
    async fn until<T>(&self, what: &str, attempt: impl AsyncFn() -> Result<T, String>) -> T {
        let deadline = Instant::now() + TIMEOUT;
        loop {
            match attempt().await {
                Ok(value) => return value,
                Err(why) if Instant::now() > deadline => {
                    panic!("gave up on {what}: {why}\n{:#?}\n{}", self.faults().await, self.text().await)
                }
                Err(_) => tokio::time::sleep(Duration::from_millis(250)).await,
            }
        }
    }

    /// The path of the first element that matches.
    async fn element(&self, xpath: &str) -> Result<String, String> {
        let found = self.send("/element", json!({"using": "xpath", "value": xpath})).await?;
        Ok(format!("/element/{}", found.as_object().unwrap().values().next().unwrap().as_str().unwrap()))
    }

    pub async fn open(&self, path: &str) {
        self.send("/url", json!({"url": format!("{}{path}", self.url)})).await.unwrap();
    }

    pub async fn reload(&self) {
        self.send("/refresh", json!({})).await.unwrap();
    }

    pub async fn back(&self) {
        self.send("/back", json!({})).await.unwrap();
    }

    /// Opens an address in a second tab and moves there. Returns the tab that was left.
    pub async fn open_tab(&self, path: &str) -> Value {
        let left = self.session.get("/window").await.ok()["value"].take();
        let made = self.send("/window/new", json!({"type": "tab"})).await.unwrap();
        self.switch_to(&made["handle"]).await;
        self.open(path).await;
        left
    }

    pub async fn switch_to(&self, tab: &Value) {
        self.send("/window", json!({"handle": tab})).await.unwrap();
    }

    /// Sends a command of Chromium's DevTools protocol.
    pub async fn command(&self, name: &str, parameters: Value) {
        self.send("/goog/cdp/execute", json!({"cmd": name, "params": parameters})).await.unwrap();
    }

    pub async fn resize(&self, width: u32, height: u32) {
        let size = json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        self.command("Emulation.setDeviceMetricsOverride", size).await;
    }

    /// The value of a JavaScript expression.
    pub async fn evaluate(&self, expression: &str) -> Value {
        self.send("/execute/sync", json!({"script": format!("return {expression}"), "args": []})).await.unwrap()
    }

    pub async fn text(&self) -> String {
        self.evaluate("document.body.innerText").await.as_str().unwrap().to_owned()
    }

    /// Waits until the page shows some text.
    pub async fn sees(&self, wanted: &str) {
        let look = async || self.text().await.contains(wanted).then_some(()).ok_or_else(String::new);
        self.until(&format!("seeing `{wanted}`"), look).await;
    }

    /// Waits until a JavaScript expression is true.
    pub async fn confirms(&self, expression: &str) {
        self.until(expression, async || {
            (self.evaluate(expression).await == true).then_some(()).ok_or_else(String::new)
        })
        .await;
    }

    /// Waits until an element exists.
    pub async fn finds(&self, xpath: &str) {
        self.until(xpath, async || self.element(xpath).await).await;
    }

    /// Waits until no such element exists.
    pub async fn misses(&self, xpath: &str) {
        self.finds(&format!("/html[not({xpath})]")).await;
    }

    pub async fn click_at(&self, xpath: &str) {
        let click = async || self.send(&format!("{}/click", self.element(xpath).await?), json!({})).await;
        self.until(&format!("clicking {xpath}"), click).await;
    }

    /// Clicks the button, link or checkbox with this label.
    pub async fn click(&self, label: &str) {
        let kinds = "self::button or self::a or self::summary or self::label";
        let named = format!("normalize-space()='{label}' or @aria-label='{label}' or h3='{label}'");
        self.click_at(&format!("{FRONT}//*[{kinds}][not(@disabled)][{named}]")).await;
    }

    /// Replaces the text of a field.
    pub async fn fill_at(&self, xpath: &str, value: &str) {
        let keys = json!({"text": format!("{SELECT_ALL}{value}")});
        let write = async || self.send(&format!("{}/value", self.element(xpath).await?), keys.clone()).await;
        self.until(&format!("filling {xpath}"), write).await;
    }

    pub async fn fill(&self, label: &str, value: &str) {
        self.fill_at(&field(label), value).await;
    }

    pub async fn choose(&self, label: &str, option: &str) {
        self.click_at(&format!("{}/option[.='{option}']", field(label))).await;
    }

    /// Picks a file with the button that has this label.
    pub async fn upload(&self, label: &str, path: &str) {
        let xpath = format!("{FRONT}//label[normalize-space()='{label}']/input");
        let pick = async || self.send(&format!("{}/value", self.element(&xpath).await?), json!({"text": path})).await;
        self.until(&format!("uploading with {label}"), pick).await;
    }

    /// Drops a file or a folder onto the element that a CSS selector finds.
    pub async fn drop_on(&self, selector: &str, path: &str) {
        let area =
            self.evaluate(&format!("document.querySelector('{selector}').getBoundingClientRect().toJSON()")).await;
        let [x, y] = ["x", "y"].map(|side| area[side].as_f64().unwrap() + 20.0);
        let data = json!({"items": [], "files": [path], "dragOperationsMask": 1});
        for step in ["dragEnter", "dragOver", "drop"] {
            self.command("Input.dispatchDragEvent", json!({"type": step, "x": x, "y": y, "data": data})).await;
        }
    }

    /// Waits until a field holds this text.
    pub async fn holds(&self, label: &str, wanted: &str) {
        let look = async || {
            let held = self.session.get(&format!("{}/property/value", self.element(&field(label)).await?)).await;
            if held.body["value"] == wanted { Ok(()) } else { Err(held.text) }
        };
        self.until(&format!("{label} holding `{wanted}`"), look).await;
    }

    /// Waits until a field is marked as the wrong one.
    pub async fn blames(&self, label: &str) {
        self.finds(&format!("{}[@aria-invalid='true']", field(label))).await;
    }

    /// Presses keys, wherever the focus is.
    pub async fn press(&self, keys: &str) {
        let stroke = |key: char| ["keyDown", "keyUp"].map(|kind| json!({"type": kind, "value": key}));
        let strokes: Vec<_> = keys.chars().flat_map(stroke).collect();
        self.send("/actions", json!({"actions": [{"type": "key", "id": "keys", "actions": strokes}]})).await.unwrap();
    }

    /// Waits for a download, and returns its text.
    pub async fn downloaded(&self, name: &str) -> String {
        let read = async || std::fs::read_to_string(self.downloads.join(name)).ok().filter(|text| !text.is_empty());
        eventually("the download ends", read).await
    }

    /// The script errors and breaches of the Content-Security-Policy since the last look. Refused requests are none.
    pub async fn faults(&self) -> Vec<String> {
        let entries = self.send("/se/log", json!({"type": "browser"})).await.unwrap();
        let faults = entries.as_array().unwrap().iter().filter(|entry| entry["source"] != "network");
        faults.map(|entry| text(entry, "message")).collect()
    }

    /// Closes the browser, and fails the test if a page had a fault.
    pub async fn close(self) {
        assert_eq!(self.faults().await, Vec::<String>::new());
        self.session.delete("").await.ok();
    }
}

fn field(label: &str) -> String {
    format!("{FRONT}//*[@aria-label='{label}' or @id=preceding-sibling::label[.='{label}']/@for]")
}
