//! Headless Chromium, through the `chromedriver` on the PATH.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};

use base64::prelude::*;
use serde_json::{Value, json};

use crate::harness::{PATIENCE, eventually};

pub struct Chromium {
    driver: Child,
    port: u16,
    session: String,
    _scratch: tempfile::TempDir,
}

impl Chromium {
    pub fn start() -> Self {
        let (scratch, mut driver) = (tempfile::tempdir().unwrap(), Command::new("chromedriver"));
        driver.arg("--port=0").env("TMPDIR", scratch.path()).stdout(Stdio::piped());
        let mut driver = driver.spawn().expect("chromedriver is not on the PATH");
        let mut lines = BufReader::new(driver.stdout.as_mut().unwrap()).lines().map(Result::unwrap);
        let port = lines
            .find_map(|line| line.split_once("successfully on port ")?.1.trim_end_matches('.').parse().ok());
        let mut browser = Self { driver, port: port.unwrap(), session: String::new(), _scratch: scratch };
        let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
                     --disable-component-update --disable-sync --disable-dev-shm-usage --hide-scrollbars";
        let mut args: Vec<_> = flags.split(' ').collect();
        args.push("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1");
        args.extend(rustix::process::geteuid().is_root().then_some("--no-sandbox"));
        let wanted =
            json!({ "goog:chromeOptions": { "args": args }, "goog:loggingPrefs": { "browser": "ALL" } });
        let session = browser.post("", json!({ "capabilities": { "alwaysMatch": wanted } }));
        browser.session = format!("/{}", session["sessionId"].as_str().unwrap());
        browser
    }

    fn call(&self, method: &str, path: &str, body: &str) -> std::io::Result<Value> {
        let mut socket = TcpStream::connect(("127.0.0.1", self.port))?;
        socket.set_read_timeout(Some(PATIENCE))?;
        let head = format!("{method} /session{}{path} HTTP/1.1\r\nHost: 127.0.0.1", self.session);
        socket.write_all(format!("{head}\r\nContent-Length: {}\r\n\r\n{body}", body.len()).as_bytes())?;
        let mut reader = BufReader::new(socket);
        let headers = reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty());
        let lengths = headers.filter_map(|line| {
            line.to_lowercase().strip_prefix("content-length:")?.trim().parse::<u64>().ok()
        });
        let length = lengths.sum();
        Ok(serde_json::from_reader::<_, Value>(reader.take(length))?["value"].take())
    }

    /// An alert that a page has opened fails the next of these.
    #[track_caller]
    fn post(&self, path: &str, body: Value) -> Value {
        let value = self.call("POST", path, &body.to_string()).unwrap();
        assert!(value.get("error").is_none(), "{path} {body}: {}", value["message"]);
        value
    }

    fn devtools(&self, command: &str, params: Value) -> Value {
        self.post("/goog/cdp/execute", json!({ "cmd": command, "params": params }))
    }

    pub fn emulate(&self, width: u32, scheme: &str) {
        let screen = json!({ "width": width, "height": 800, "deviceScaleFactor": 1, "mobile": false });
        self.devtools("Emulation.setDeviceMetricsOverride", screen);
        let features = json!([{ "name": "prefers-color-scheme", "value": scheme }]);
        self.devtools("Emulation.setEmulatedMedia", json!({ "features": features }));
    }

    pub fn open(&self, url: &str) {
        self.post("/url", json!({ "url": url }));
    }

    #[track_caller]
    pub fn eval(&self, expression: &str) -> Value {
        self.post("/execute/sync", json!({ "script": format!("return {expression}"), "args": [] }))
    }

    /// The text of each element that a selector finds.
    pub fn texts(&self, selector: &str) -> Vec<String> {
        let texts =
            self.eval(&format!("[...document.querySelectorAll({selector:?})].map(it => it.textContent)"));
        serde_json::from_value(texts).unwrap()
    }

    /// Clicks an element, or types into it and presses Enter, and waits for the next page.
    pub fn follow(&self, selector: &str, typing: Option<&str>) {
        let found = self.post("/element", json!({ "using": "css selector", "value": selector }));
        let element = found.as_object().unwrap().values().next().unwrap().as_str().unwrap();
        self.eval("window.isOld = true");
        match typing {
            Some(text) => {
                self.post(&format!("/element/{element}/value"), json!({ "text": format!("{text}\n") }))
            }
            None => self.post(&format!("/element/{element}/click"), json!({})),
        };
        eventually(|| {
            (self.eval("!window.isOld && document.readyState == 'complete'") == true).then_some(())
        });
    }

    /// What the pages have logged since this was last called: failed requests and policy violations.
    pub fn complaints(&self) -> Value {
        self.post("/se/log", json!({ "type": "browser" }))
    }

    /// The whole page, as a PNG.
    pub fn screenshot(&self) -> Vec<u8> {
        let clip =
            self.eval("{ x: 0, y: 0, width: innerWidth, height: document.body.offsetHeight, scale: 1 }");
        let shot =
            self.devtools("Page.captureScreenshot", json!({ "clip": clip, "captureBeyondViewport": true }));
        BASE64_STANDARD.decode(shot["data"].as_str().unwrap()).unwrap()
    }
}

impl Drop for Chromium {
    fn drop(&mut self) {
        _ = self.call("DELETE", "", "");
        _ = self.driver.kill();
        _ = self.driver.wait();
    }
}
