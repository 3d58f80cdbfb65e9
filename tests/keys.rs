//! Tokens and certificates for the tests.

use std::fs;
use std::path::PathBuf;

use arbiter_sdk::security::{Credentials, KeyPair};
use arbiter_sdk::{Address, Battle, Calls, Client};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa};
use tempfile::TempDir;

use crate::harness::*;

/// In every token, so that one search finds any that leaks.
pub const SECRET: &str = "s3cr3t-0123456789";

pub fn token(name: &str) -> String {
    format!("{SECRET}-{name}")
}

pub fn holding(name: &str) -> Credentials {
    Credentials { token: Some(token(name).parse().unwrap()), ..Credentials::default() }
}

pub async fn connect(address: &str, credentials: Credentials) -> Result<Calls, tonic::Status> {
    address.parse::<Address>().unwrap().with(credentials).connect().await
}

/// A folder with `tokens`, which has one named after each role; `ca.pem`; and a `.pem` and a `.key`
/// for a `server` named localhost and for a `client`.
pub struct Keys(TempDir);

impl Keys {
    pub fn new() -> Self {
        let keys = Self(TempDir::new().unwrap());
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        params.distinguished_name.push(DnType::CommonName, "authority");
        let ca = CertifiedIssuer::self_signed(params, rcgen::KeyPair::generate().unwrap()).unwrap();
        keys.write("ca.pem", &ca.pem());
        for (name, host) in [("server", "localhost"), ("client", "client")] {
            let key = rcgen::KeyPair::generate().unwrap();
            let cert = CertificateParams::new([host.into()]).unwrap().signed_by(&key, &ca).unwrap();
            keys.write(&format!("{name}.pem"), &cert.pem());
            keys.write(&format!("{name}.key"), &key.serialize_pem());
        }
        keys.grant(&["battle-server", "reader", "operator", "subscriber"].map(|role| (role, role)));
        keys
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn file(&self, name: &str) -> String {
        self.path(name).to_str().unwrap().into()
    }

    /// Replaces a file in one step.
    pub fn write(&self, name: &str, text: &str) {
        fs::write(self.path("next"), text).unwrap();
        fs::rename(self.path("next"), self.path(name)).unwrap();
    }

    /// Rewrites `tokens` with these roles and names, as an editor on Windows would.
    pub fn grant(&self, grants: &[(&str, &str)]) {
        let lines: String =
            grants.iter().map(|(role, name)| format!("{role} {}\r\n\r\n", token(name))).collect();
        self.write("tokens", &format!("\u{feff}{lines}"));
    }

    pub fn pair(&self, name: &str) -> KeyPair {
        KeyPair { cert: self.path(&format!("{name}.pem")), key: self.path(&format!("{name}.key")) }
    }

    /// Trusts this folder's server.
    pub fn trusting(&self) -> Credentials {
        Credentials {
            ca: Some(self.path("ca.pem")),
            server_name: Some("localhost".into()),
            ..Credentials::default()
        }
    }

    /// `serve`, run in this folder so that its files can be named plainly. It logs to `log`.
    pub fn serve(&self, args: &str) -> Server {
        let data = std::sync::Arc::new(TempDir::new().unwrap());
        let mut serve = self.command(&format!("serve --listen 127.0.0.1:0 --admin 127.0.0.1:0 {args}"));
        serve.arg("--data").arg(data.path()).stderr(fs::File::create(self.path("log")).unwrap());
        Server::spawn(&mut serve, data)
    }

    pub fn command(&self, line: &str) -> std::process::Command {
        let mut command = command(&line.split_whitespace().collect::<Vec<_>>());
        command.current_dir(&self.0);
        command
    }

    pub fn log(&self) -> String {
        String::from_utf8_lossy(&fs::read(self.path("log")).unwrap()).into()
    }

    /// Waits for the log to say this.
    pub async fn logged(&self, words: &str) {
        let waiting = async {
            while !self.log().contains(words) {
                tokio::time::sleep(std::time::Duration::from_millis(50)).await;
            }
        };
        let waited = tokio::time::timeout(PATIENCE, waiting).await;
        assert!(waited.is_ok(), "{words:?} is not in: {}", self.log());
    }
}

/// An honest duel, sent but not ended.
pub fn played(client: &Client, id: &str) -> Battle {
    let events = honest_duel(id);
    let battle = open(client, &events, id);
    relay(&battle, &events);
    battle
}
