//! A build's scripts as bytecode. The folder is read once, so later changes to it do not matter.

use std::collections::HashMap;
use std::path::{Component, Path};

use mlua::Lua;
use mlua::chunk::ChunkMode;

use crate::hosts::folder::visible_entries;

/// What tracebacks call the host's own script.
pub const HOST_NAME: &str = "[host]";

pub struct Scripts {
    /// The host's side of the sandbox.
    pub host: Vec<u8>,
    pub main: Vec<u8>,
    /// By path within the folder.
    modules: HashMap<String, Vec<u8>>,
}

impl Scripts {
    pub fn compile(dir: &Path, main: &str) -> Result<Self, String> {
        let lua = Lua::new();
        let mut modules = HashMap::new();
        for entry in visible_entries(dir, usize::MAX) {
            let entry = entry.map_err(|error| format!("cannot list the scripts: {error}"))?;
            let name = slashed(entry.path().strip_prefix(dir).unwrap_or(entry.path()));
            if entry.file_type().is_file() && name.to_ascii_lowercase().ends_with(".lua") {
                let source = arbiter_proto::text::read_bytes(entry.path())
                    .map_err(|error| format!("cannot read {name}: {error}"))?;
                let code = bytecode(&lua, &format!("@{name}"), &source)
                    .map_err(|error| format!("{name} does not compile: {error}"))?;
                modules.insert(name, code);
            }
        }
        let missing = || format!("the main script {main:?} is not a .lua file in {}", dir.display());
        let main = modules.get(&slashed(Path::new(main))).ok_or_else(missing)?.clone();
        let host = bytecode(&lua, &format!("={HOST_NAME}"), include_bytes!("host.lua"));
        Ok(Self { host: host.map_err(|error| error.to_string())?, main, modules })
    }

    /// The path and the code that `require(name)` means.
    pub fn module(&self, name: &str) -> Option<(&str, &[u8])> {
        let stem = name.replace(['.', '\\'], "/");
        let find = |ending| self.modules.get_key_value(&format!("{stem}{ending}"));
        find(".lua").or_else(|| find("/init.lua")).map(|(path, code)| (path.as_str(), code.as_slice()))
    }
}

fn slashed(path: &Path) -> String {
    let parts = path.components().filter(|part| *part != Component::CurDir);
    parts.map(|part| part.as_os_str().to_string_lossy()).collect::<Vec<_>>().join("/")
}

fn bytecode(lua: &Lua, name: &str, source: &[u8]) -> mlua::Result<Vec<u8>> {
    // A `#!` line becomes a comment, which keeps the line numbers.
    let source = [if source.starts_with(b"#") { &b"--"[..] } else { b"" }, source].concat();
    Ok(lua.load(source).set_name(name).set_mode(ChunkMode::Text).into_function()?.dump(false))
}
