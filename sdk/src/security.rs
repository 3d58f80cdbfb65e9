//! TLS and tokens, for both ends of a connection. An arbiter and a relay each play both parts.
//!
//! Whoever dials presents [`Credentials`]. Whoever listens stands behind a [`Gate`].

mod credentials;
mod gate;
mod guarded;
mod tokens;

use std::path::{Path, PathBuf};

pub(crate) use credentials::Bearer;
pub use credentials::Credentials;
pub use gate::Gate;
pub use guarded::Guarded;
pub use tokens::{Role, Token};
use tonic::transport::{Certificate, Identity};

/// Why a connection cannot be secured as asked. No message holds a secret.
#[derive(Debug, thiserror::Error)]
pub enum SecurityError {
    /// A file cannot be read, or holds the wrong thing.
    #[error("{}: {}", .0.display(), .1)]
    File(PathBuf, String),
    /// Text that cannot be a token.
    #[error("a token is {} or more printable ASCII characters, with no spaces", Token::MIN_CHARS)]
    BadToken,
    /// The TLS library refused a certificate or key.
    #[error("TLS cannot be set up: {0}")]
    Tls(String),
    /// Anyone who could reach this address could use it.
    #[error("refusing to listen on {0}, beyond loopback, without tokens or mutual TLS")]
    Exposed(std::net::SocketAddr),
}

/// A certificate chain and its private key, as PEM files.
#[derive(Clone, Debug)]
pub struct KeyPair {
    /// The chain, with this party's own certificate first.
    pub cert: PathBuf,
    /// The key.
    pub key: PathBuf,
}

impl KeyPair {
    fn read(&self) -> Result<Identity, SecurityError> {
        Ok(Identity::from_pem(read_pem(&self.cert, "CERTIFICATE")?, read_pem(&self.key, "PRIVATE KEY")?))
    }
}

fn read_authority(path: &Path) -> Result<Certificate, SecurityError> {
    read_pem(path, "CERTIFICATE").map(Certificate::from_pem)
}

/// The TLS library takes a file with no certificate for an empty list, and fails only when used.
fn read_pem(path: &Path, label: &str) -> Result<String, SecurityError> {
    let missing = || SecurityError::File(path.into(), format!("it holds no {label} in PEM form"));
    Some(read_text(path)?).filter(|text| text.contains(&format!("{label}-----"))).ok_or_else(missing)
}

fn read_text(path: &Path) -> Result<String, SecurityError> {
    arbiter_proto::text::read(path).map_err(|error| SecurityError::File(path.into(), error.to_string()))
}

/// The transport's own message is always "transport error".
pub(crate) fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |&error| error.source()).last().unwrap_or(error).to_string()
}
