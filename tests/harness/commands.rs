//! Running the binary, and other programs.

use std::process::{Command, Stdio};

use serde_json::Value;

use super::assert_says;

/// `ARBITER_TEST_BINARY` names another build to test, such as an optimised one.
pub fn command(args: &[&str]) -> Command {
    let binary = std::env::var("ARBITER_TEST_BINARY").unwrap_or(env!("CARGO_BIN_EXE_arbiter").into());
    let mut command = Command::new(binary);
    command.args(args).stdin(Stdio::null());
    command
}

pub struct Ran {
    pub code: i32,
    pub out: String,
    pub err: String,
}

pub fn run(args: &[&str]) -> Ran {
    finish(&mut command(args))
}

pub fn finish(command: &mut Command) -> Ran {
    let output = command.output().unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Ran { code: output.status.code().unwrap(), out: text(output.stdout), err: text(output.stderr) }
}

impl Ran {
    #[track_caller]
    pub fn ok(self) -> String {
        assert_eq!(self.code, 0, "{}{}", self.out, self.err);
        self.out
    }

    #[track_caller]
    pub fn json(self) -> Vec<Value> {
        self.ok().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
    }

    #[track_caller]
    pub fn fails_with(self, words: &[&str]) {
        assert_eq!(self.code, 2, "{}{}", self.out, self.err);
        assert_says(&self.err, words);
    }
}
