//! Headless Chromium, through WebDriver.

use std::net::SocketAddr;
use std::process::Command;

use base64::Engine;
use serde_json::{Value, json};

use super::process::{Process, free_address};
use super::{Connection, wait_until, wire};

pub struct Browser {
    address: SocketAddr,
    session: String,
    _driver: Process,
}

impl Browser {
    /// Browsers with different `person` numbers are different visitors. `*.test` is loopback.
    pub fn start(person: usize) -> Self {
        // On port 0 it picks a port that is free for IPv6, and exits if that one is taken for IPv4.
        let address = free_address();
        let driver = Process::start(Command::new("chromedriver").arg(format!("--port={}", address.port())));
        driver.wait_for("started successfully");
        let agent = format!(
            "--user-agent=Mozilla/5.0 (X11; Linux x86_64) AppleWebKit/537.36 Chrome/{}.0.0.0 Safari/537.36",
            150 + person
        );
        let mut arguments = vec![
            "--headless",
            "--disable-gpu",
            "--disable-quic",
            "--no-first-run",
            "--disable-background-networking",
            "--disable-component-update",
            "--disable-sync",
            "--hide-scrollbars",
            "--host-resolver-rules=MAP *.test 127.0.0.1, MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
            &agent,
        ];
        if rustix::process::geteuid().is_root() {
            arguments.push("--no-sandbox");
        }
        let mut browser = Self { address, session: "/session".into(), _driver: driver };
        let wanted = json!({"acceptInsecureCerts": true, "goog:chromeOptions": {"args": arguments}});
        let session = browser.post("", json!({"capabilities": {"alwaysMatch": wanted}}));
        browser.session = format!("/session/{}", session["sessionId"].as_str().unwrap());
        browser.resize(1280, 800);
        browser
    }

    fn call(&self, method: &str, path: &str, body: &str) -> Value {
        let length = format!("Content-Length: {}", body.len());
        let head = wire::head(method, &format!("{}{path}", self.session), self.address, &[&length]);
        let response = Connection::to(self.address).send(head + body).read_response();
        serde_json::from_slice::<Value>(&response.body).unwrap()["value"].take()
    }

    #[track_caller]
    fn post(&self, path: &str, body: Value) -> Value {
        let value = self.call("POST", path, &body.to_string());
        assert!(value.get("error").is_none(), "{path} {body}: {}", value["message"]);
        value
    }

    pub fn devtools(&self, command: &str, parameters: Value) -> Value {
        self.post("/goog/cdp/execute", json!({"cmd": command, "params": parameters}))
    }

    pub fn resize(&self, width: u32, height: u32) {
        let metrics = json!({"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false});
        self.devtools("Emulation.setDeviceMetricsOverride", metrics);
    }

    pub fn open(&self, url: &str) {
        self.post("/url", json!({"url": url}));
    }

    /// A promise is awaited.
    #[track_caller]
    pub fn eval(&self, expression: &str) -> Value {
        self.post("/execute/sync", json!({"script": format!("return {expression}"), "args": []}))
    }

    /// Survives the page changing meanwhile.
    #[track_caller]
    pub fn wait_until(&self, expression: &str) {
        let script = json!({"script": format!("return Boolean({expression})"), "args": []}).to_string();
        wait_until(expression, || self.call("POST", "/execute/sync", &script) == true);
    }

    fn element(&self, selector: &str) -> String {
        self.wait_until(&format!(
            "document.readyState == 'complete' && document.querySelector({selector:?})"
        ));
        let found = self.post("/element", json!({"using": "css selector", "value": selector}));
        format!("/element/{}", found.as_object().unwrap().values().next().unwrap().as_str().unwrap())
    }

    /// Goes to an address as a link on the open page would, with that page as the referrer.
    pub fn follow(&self, url: &str) {
        self.eval(&format!("void (window.isLeaving = true, location.href = {url:?})"));
        self.wait_until("!window.isLeaving && document.readyState == 'complete'");
    }

    pub fn click(&self, selector: &str) {
        self.post(&format!("{}/click", self.element(selector)), json!({}));
    }

    pub fn type_into(&self, selector: &str, text: &str) {
        self.post(&format!("{}/value", self.element(selector)), json!({"text": text}));
    }

    /// The text of the panel's links.
    pub fn links(&self) -> Vec<String> {
        serde_json::from_value(
            self.eval("[...document.querySelectorAll('#awars-panel a')].map(a => a.innerText)"),
        )
        .unwrap()
    }

    /// Captures the foot of the page.
    pub fn screenshot(&self, name: &str) {
        self.eval("scrollTo({top: 1e7, behavior: 'instant'})");
        self.capture(name);
    }

    /// Saves the window in `target/tmp/screenshots`, for a person to look at.
    pub fn capture(&self, name: &str) {
        let folder = std::path::Path::new(env!("CARGO_TARGET_TMPDIR")).join("screenshots");
        std::fs::create_dir_all(&folder).unwrap();
        let picture =
            base64::prelude::BASE64_STANDARD.decode(self.call("GET", "/screenshot", "").as_str().unwrap());
        std::fs::write(folder.join(format!("{name}.png")), picture.unwrap()).unwrap();
    }
}

impl Drop for Browser {
    fn drop(&mut self) {
        self.call("DELETE", "", "");
    }
}
