//! What the side that dials presents.

use std::path::PathBuf;

use tonic::metadata::AsciiMetadataValue;
use tonic::service::Interceptor;
use tonic::transport::ClientTlsConfig;
use tonic::{Request, Status};

use super::{KeyPair, SecurityError, Token, read_authority, read_text};

/// How to prove who is calling, and whom to trust. The default is plain text and no token.
///
/// The files are read for each new connection, so they can be replaced while a client runs.
#[derive(Clone, Debug, Default)]
pub struct Credentials {
    /// The token to present, unless there is a `token_file`.
    pub token: Option<Token>,
    /// A file that holds only a token.
    pub token_file: Option<PathBuf>,
    /// Turns TLS on: a PEM file of the authorities that may have signed the server's certificate.
    pub ca: Option<PathBuf>,
    /// The name that the server's certificate must bear, if not the host in the address.
    pub server_name: Option<String>,
    /// The caller's own certificate, for mutual TLS.
    pub identity: Option<KeyPair>,
}

impl Credentials {
    /// Reads the files now, to find a mistake before the first connection does.
    pub fn check(&self) -> Result<(), SecurityError> {
        self.bearer().and(self.tls("")).map(drop)
    }

    pub(crate) fn bearer(&self) -> Result<Bearer, SecurityError> {
        let token = match &self.token_file {
            Some(path) => {
                let wrong = |error: SecurityError| SecurityError::File(path.clone(), error.to_string());
                Some(read_text(path)?.parse().map_err(wrong)?)
            }
            None => self.token.clone(),
        };
        Ok(Bearer(token.map(|Token(secret)| {
            let mut value: AsciiMetadataValue =
                format!("Bearer {secret}").parse().expect("a token is printable ASCII");
            value.set_sensitive(true);
            value
        })))
    }

    pub(crate) fn tls(&self, host: &str) -> Result<Option<ClientTlsConfig>, SecurityError> {
        let Some(ca) = &self.ca else {
            // Going on in plain text would expose a token that the caller believes to be protected.
            return match self.identity.is_some() || self.server_name.is_some() {
                true => {
                    Err(SecurityError::Tls("name the authority that signed the server's certificate".into()))
                }
                false => Ok(None),
            };
        };
        let name = self.server_name.as_deref().unwrap_or(host);
        let config = ClientTlsConfig::new().ca_certificate(read_authority(ca)?).domain_name(name);
        Ok(Some(match &self.identity {
            Some(pair) => config.identity(pair.read()?),
            None => config,
        }))
    }
}

/// Adds the token to each call.
#[derive(Clone)]
pub struct Bearer(Option<AsciiMetadataValue>);

impl Interceptor for Bearer {
    fn call(&mut self, mut request: Request<()>) -> Result<Request<()>, Status> {
        if let Some(value) = &self.0 {
            request.metadata_mut().insert("authorization", value.clone());
        }
        Ok(request)
    }
}
