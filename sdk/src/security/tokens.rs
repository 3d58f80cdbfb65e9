//! Tokens, their roles, and the file that lists them.

use std::path::{Path, PathBuf};
use std::time::Duration;

use subtle::ConstantTimeEq;
use tokio::sync::watch;

use super::{SecurityError, read_text};

/// How often the file is read. Events from the file system would miss a swapped symbolic link,
/// which is how Kubernetes updates a secret.
const POLL: Duration = Duration::from_millis(250);

/// A secret that a caller presents. It cannot be printed.
#[derive(Clone)]
pub struct Token(pub(super) String);

impl Token {
    /// Nothing limits a caller's guesses, so a token has to be too long to guess.
    pub const MIN_CHARS: usize = 16;
}

impl std::str::FromStr for Token {
    type Err = SecurityError;

    fn from_str(text: &str) -> Result<Self, SecurityError> {
        let text = text.trim();
        let is_valid = text.len() >= Self::MIN_CHARS && text.bytes().all(|byte| byte.is_ascii_graphic());
        is_valid.then(|| Self(text.into())).ok_or(SecurityError::BadToken)
    }
}

impl PartialEq for Token {
    /// Takes the same time wherever two tokens of one length differ.
    fn eq(&self, other: &Self) -> bool {
        self.0.as_bytes().ct_eq(other.0.as_bytes()).into()
    }
}

impl std::fmt::Debug for Token {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("Token(..)")
    }
}

/// What a token's holder is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// Sends battles.
    BattleServer,
    /// Reads verdicts and records.
    Reader,
    /// Does all that, and changes verdicts.
    Operator,
    /// In a relay's file: an arbiter that may receive its battles.
    Subscriber,
}

impl Role {
    const ALL: [Self; 4] = [Self::BattleServer, Self::Reader, Self::Operator, Self::Subscriber];

    /// Its name in a tokens file.
    pub fn word(self) -> &'static str {
        ["battle-server", "reader", "operator", "subscriber"][self as usize]
    }
}

/// What a tokens file grants.
#[derive(Debug, PartialEq)]
pub(super) struct Grants(Vec<(Role, Token)>);

impl Grants {
    fn read(path: &Path) -> Result<Self, SecurityError> {
        Self::parse(&read_text(path)?).map_err(|cause| SecurityError::File(path.into(), cause))
    }

    /// An error quotes nothing, since any word of a wrong line may be the secret.
    fn parse(text: &str) -> Result<Self, String> {
        let mut grants = Vec::new();
        for (number, line) in (1..).zip(text.lines()) {
            let words: Vec<_> = line.split_whitespace().take_while(|word| !word.starts_with('#')).collect();
            let (role, token) = match words[..] {
                [] => continue,
                [role, token] => (role.to_lowercase().replace('_', "-"), token),
                _ => return Err(format!("line {number}: write a role, a space and a token")),
            };
            let role = Role::ALL.into_iter().find(|known| known.word() == role).ok_or_else(|| {
                format!("line {number}: it must begin with one of {}", Role::ALL.map(Role::word).join(", "))
            })?;
            grants.push((role, token.parse().map_err(|error| format!("line {number}: {error}"))?));
        }
        if grants.is_empty() { Err("it holds no tokens".into()) } else { Ok(Self(grants)) }
    }

    /// Every role of this token. The search does not stop at a match.
    pub fn roles(&self, token: &Token) -> Vec<Role> {
        self.0.iter().filter(|(_, known)| known == token).map(|&(role, _)| role).collect()
    }

    /// Reads the file, and keeps the result up to date for as long as anyone holds it.
    pub fn watch(path: &Path) -> Result<watch::Receiver<Self>, SecurityError> {
        let (sender, receiver) = watch::channel(Self::read(path)?);
        let path = path.to_owned();
        // A thread, since reading a network file system can block.
        std::thread::spawn(move || follow(path, sender));
        Ok(receiver)
    }
}

fn follow(path: PathBuf, grants: watch::Sender<Grants>) {
    let (mut previous, mut complaint) = (None, None);
    while !grants.is_closed() {
        std::thread::sleep(POLL);
        let read = Grants::read(&path).map_err(|error| error.to_string());
        // A file that is caught half written would revoke the tokens in its other half.
        if previous.as_ref() != Some(&read) {
            previous = Some(read);
            continue;
        }
        match read {
            Ok(read) => {
                complaint = None;
                if *grants.borrow() != read {
                    let tokens = read.0.len();
                    grants.send_replace(read);
                    tracing::info!(tokens, "the tokens have changed");
                }
            }
            Err(error) if complaint.as_ref() != Some(&error) => {
                tracing::error!(error, "keeping the old tokens");
                complaint = Some(error);
            }
            Err(_) => {}
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECRET: &str = "0123456789abcdef";

    #[test]
    fn a_token_can_have_several_roles_and_a_near_miss_has_none() {
        let text = format!("# ours\r\n\r\n  Battle_Server\t{SECRET}  # eu-1\r\nreader {SECRET}");
        let grants = Grants::parse(&text).unwrap();
        let roles = |token: &str| grants.roles(&token.parse().unwrap());
        assert_eq!(roles(SECRET), [Role::BattleServer, Role::Reader]);
        assert_eq!([roles("0123456789abcdeF"), roles("0123456789abcdef0")], [[], []]);
        assert!(!format!("{grants:?}").contains(SECRET));
    }

    #[test]
    fn an_error_names_the_line_and_quotes_none_of_it() {
        for line in [SECRET, "0123456789abcdef reader", "reader 0123", "reader 0123456789abcdef 0123"] {
            let error = Grants::parse(&format!("\n{line}")).unwrap_err();
            assert!(error.starts_with("line 2: ") && !error.contains("0123"), "{error}");
        }
    }
}
