//! The flags that secure a connection: a command's, a server's and a subscriber's.

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use arbiter_sdk::Address;
use arbiter_sdk::security::{Credentials, Gate, KeyPair};
use clap::Args;
use tokio::net::TcpListener;
use tonic::{Code, Status};

/// A variable and not a flag, since every user of a machine can read a command line.
const TOKEN_VARIABLE: &str = "ARBITER_TOKEN";

const HOW_TO_AUTHENTICATE: &str = "To set up tokens:

    echo \"operator $(openssl rand -hex 32)\" > tokens
    arbiter serve --tokens tokens --tls-cert server.pem --tls-key server.key ...

Callers then put their token in ARBITER_TOKEN. For mutual TLS, add --tls-client-ca. See docs/security.md.";

fn key_pair(prefix: &str, cert: &Option<PathBuf>, key: &Option<PathBuf>) -> Result<Option<KeyPair>> {
    ensure!(cert.is_some() == key.is_some(), "--{prefix}-cert and --{prefix}-key go together");
    Ok(cert.clone().zip(key.clone()).map(|(cert, key)| KeyPair { cert, key }))
}

/// What a command presents to `--server`.
#[derive(Args)]
pub struct Caller {
    /// A file that holds your token [default: the token in $ARBITER_TOKEN]
    #[arg(long, env = "ARBITER_TOKEN_FILE", value_name = "FILE", help_heading = "Security")]
    token_file: Option<PathBuf>,
    /// Use TLS, and trust the authorities in this PEM file
    #[arg(long, env = "ARBITER_TLS_CA", value_name = "FILE", help_heading = "Security")]
    tls_ca: Option<PathBuf>,
    /// The name on the server's certificate [default: the host in --server]
    #[arg(long, env = "ARBITER_TLS_NAME", value_name = "NAME", help_heading = "Security")]
    tls_name: Option<String>,
    /// Your certificate, for mutual TLS
    #[arg(long, env = "ARBITER_CLIENT_CERT", value_name = "FILE", help_heading = "Security")]
    client_cert: Option<PathBuf>,
    /// Its private key
    #[arg(long, env = "ARBITER_CLIENT_KEY", value_name = "FILE", help_heading = "Security")]
    client_key: Option<PathBuf>,
}

impl Caller {
    /// The address, with these credentials.
    pub fn at(&self, server: &Address) -> Result<Address> {
        let token =
            std::env::var_os(TOKEN_VARIABLE).filter(|token| !token.is_empty() && self.token_file.is_none());
        Ok(server.clone().with(Credentials {
            token: token.map(|token| token.to_string_lossy().parse()).transpose().context(TOKEN_VARIABLE)?,
            token_file: self.token_file.clone(),
            ca: self.tls_ca.clone(),
            server_name: self.tls_name.clone(),
            identity: key_pair("client", &self.client_cert, &self.client_key)?,
        }))
    }
}

/// A failed call's message, with the flags that may mend it.
pub fn explain(status: &Status) -> String {
    // A connection's own failure has a source, and one that the server sent has none.
    let hint = match (status.code(), std::error::Error::source(status)) {
        (Code::Unauthenticated, _) => " (see ARBITER_TOKEN, --token-file and --client-cert)",
        (_, Some(_)) => " (the connection broke; if the server uses TLS, check --tls-ca and --client-cert)",
        _ => "",
    };
    format!("{}{hint}", status.message())
}

/// What `serve` demands of its callers.
#[derive(Args)]
pub struct Access {
    /// Demand a token from this file. Each line is a role (battle-server, reader or operator) and a
    /// token. Changes take effect without a restart
    #[arg(long, env = "ARBITER_TOKENS", value_name = "FILE", help_heading = "Security")]
    tokens: Option<PathBuf>,
    /// Serve gRPC over TLS, with the certificate chain in this PEM file
    #[arg(long, env = "ARBITER_TLS_CERT", value_name = "FILE", help_heading = "Security")]
    tls_cert: Option<PathBuf>,
    /// Its private key
    #[arg(long, env = "ARBITER_TLS_KEY", value_name = "FILE", help_heading = "Security")]
    tls_key: Option<PathBuf>,
    /// Demand a client certificate, signed by an authority in this PEM file
    #[arg(long, env = "ARBITER_TLS_CLIENT_CA", value_name = "FILE", help_heading = "Security")]
    tls_client_ca: Option<PathBuf>,
}

impl Access {
    pub fn gate(&self) -> Result<Gate> {
        let gate = match (key_pair("tls", &self.tls_cert, &self.tls_key)?, self.tls_client_ca.as_deref()) {
            (Some(identity), client_ca) => Gate::default().with_tls(&identity, client_ca)?,
            (None, Some(_)) => bail!("--tls-client-ca needs --tls-cert and --tls-key"),
            (None, None) => Gate::default(),
        };
        match &self.tokens {
            Some(file) => gate.with_tokens(file).context("--tokens"),
            None => Ok(gate),
        }
    }

    pub fn warn_of_plain_text(&self, listener: &TcpListener) {
        if self.tls_cert.is_none() && listener.local_addr().is_ok_and(|address| !address.ip().is_loopback()) {
            tracing::warn!("without --tls-cert, tokens and battles cross the network in plain text");
        }
    }
}

/// Listens on the address that `flag` gave, unless that would let strangers in.
pub async fn bind(gate: &Gate, flag: &str, address: &str) -> Result<TcpListener> {
    let cannot = || format!("cannot listen on {address} (--{flag})");
    let found: Vec<_> = tokio::net::lookup_host(address).await.with_context(cannot)?.collect();
    if let Err(exposed) = found.iter().try_for_each(|&address| gate.may_listen(address)) {
        bail!("--{flag}: {exposed}. {HOW_TO_AUTHENTICATE}");
    }
    TcpListener::bind(&found[..]).await.with_context(cannot)
}

/// The relays that `serve` dials.
#[derive(Args)]
pub struct Subscriptions {
    /// Dial this relay, and shadow its battles. Repeat it for more
    #[arg(
        long,
        env = "ARBITER_SUBSCRIBE",
        value_name = "ADDR",
        value_delimiter = ',',
        help_heading = "Subscribing"
    )]
    subscribe: Vec<Address>,
    /// A file that holds the token to present to relays
    #[arg(long, env = "ARBITER_SUBSCRIBE_TOKEN_FILE", value_name = "FILE", help_heading = "Subscribing")]
    subscribe_token_file: Option<PathBuf>,
    /// Dial relays over TLS, and trust the authorities in this PEM file
    #[arg(long, env = "ARBITER_SUBSCRIBE_CA", value_name = "FILE", help_heading = "Subscribing")]
    subscribe_ca: Option<PathBuf>,
    /// The certificate to present to relays, for mutual TLS
    #[arg(long, env = "ARBITER_SUBSCRIBE_CERT", value_name = "FILE", help_heading = "Subscribing")]
    subscribe_cert: Option<PathBuf>,
    /// Its private key
    #[arg(long, env = "ARBITER_SUBSCRIBE_KEY", value_name = "FILE", help_heading = "Subscribing")]
    subscribe_key: Option<PathBuf>,
}

impl Subscriptions {
    pub fn relays(&self) -> Result<Vec<Address>> {
        let credentials = Credentials {
            token_file: self.subscribe_token_file.clone(),
            ca: self.subscribe_ca.clone(),
            identity: key_pair("subscribe", &self.subscribe_cert, &self.subscribe_key)?,
            ..Credentials::default()
        };
        credentials.check().context("cannot subscribe")?;
        Ok(self.subscribe.iter().map(|relay| relay.clone().with(credentials.clone())).collect())
    }
}
