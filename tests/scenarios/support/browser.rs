//! Headless Chromium and Firefox, through WebDriver.

use std::net::SocketAddr;
use std::process::Command;

use base64::Engine;
use serde_json::{Value, json};

use super::process::{Process, free_address};
use super::{Connection, wait_until, wire};

pub struct Browser {
    address: SocketAddr,
    session: String,
    is_firefox: bool,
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
        let options =
            json!({"goog:chromeOptions": {"args": arguments}, "goog:loggingPrefs": {"browser": "SEVERE"}});
        Self { address, session: "/session".into(), is_firefox: false, _driver: driver }.with_session(options)
    }

    pub fn firefox() -> Self {
        let address = free_address();
        let ports = [address.port(), free_address().port()].map(|port| port.to_string());
        let mut command = Command::new("geckodriver");
        let driver = Process::start(command.args([
            "--allow-system-access",
            "--port",
            &ports[0],
            "--websocket-port",
            &ports[1],
        ]));
        driver.wait_for("Listening on");
        // Every host but loopback goes to a proxy that is not there.
        let preferences = json!({
            "network.proxy.type": 1, "network.proxy.http": "127.0.0.1", "network.proxy.http_port": 9,
            "network.proxy.ssl": "127.0.0.1", "network.proxy.ssl_port": 9, "network.proxy.failover_direct": false,
        });
        let options = json!({"moz:firefoxOptions": {"args": ["-headless"], "prefs": preferences}});
        Self { address, session: "/session".into(), is_firefox: true, _driver: driver }.with_session(options)
    }

    fn with_session(mut self, mut wanted: Value) -> Self {
        wanted["acceptInsecureCerts"] = true.into();
        let session = self.post("", json!({"capabilities": {"alwaysMatch": wanted}}));
        self.session = format!("/session/{}", session["sessionId"].as_str().unwrap());
        self.resize(1280, 800);
        self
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
        if self.is_firefox {
            // Its window cannot be as narrow as a phone, but the page's box inside the window can.
            self.post("/moz/context", json!({"context": "chrome"}));
            let size = format!("min-width: {width}px; max-width: {width}px; max-height: {height}px");
            self.eval(&format!("void (gBrowser.selectedBrowser.style.cssText = '{size}')"));
            self.post("/moz/context", json!({"context": "content"}));
            return self.wait_until(&format!("innerWidth == {width}"));
        }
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

    /// Presses a key wherever the focus is.
    pub fn press(&self, key: &str) {
        let strokes = [json!({"type": "keyDown", "value": key}), json!({"type": "keyUp", "value": key})];
        self.post("/actions", json!({"actions": [{"type": "key", "id": "keyboard", "actions": strokes}]}));
    }

    pub fn hover(&self, selector: &str) {
        let found = self.post("/element", json!({"using": "css selector", "value": selector}));
        let step = json!({"type": "pointerMove", "origin": found, "x": 0, "y": 0});
        self.post("/actions", json!({"actions": [{"type": "pointer", "id": "mouse", "actions": [step]}]}));
    }

    pub fn prefer_scheme(&self, scheme: &str) {
        let features = json!([{"name": "prefers-color-scheme", "value": scheme}]);
        self.devtools("Emulation.setEmulatedMedia", json!({"features": features}));
    }

    /// What Chromium's console has shown as errors since the last call. Few test sites have an icon.
    pub fn console_errors(&self) -> Vec<String> {
        let entries = self.post("/se/log", json!({"type": "browser"}));
        let messages = entries.as_array().unwrap().iter().map(|entry| entry["message"].to_string());
        messages.filter(|message| !message.contains("favicon")).collect()
    }

    /// What is wrong with the panel's place and look, beside the text in the element that `content` selects.
    pub fn panel_faults(&self, content: &str) -> Vec<String> {
        self.wait_until("document.querySelector('#awars-panel.awars-placed a')");
        let faults = self.eval(&format!("({})({content:?})", include_str!("panel_faults.js").trim()));
        serde_json::from_value(faults).unwrap()
    }

    /// Captures the part of the page around the panel.
    pub fn screenshot(&self, name: &str) {
        self.eval(
            "document.querySelector('#awars-panel')?.scrollIntoView({block: 'center', behavior: 'instant'})",
        );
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
