//! Lists this crate's source files, so that a starter game can be given a copy of them.

#![allow(clippy::disallowed_methods, clippy::disallowed_macros, reason = "this runs only at build time")]

use std::error::Error;
use std::path::PathBuf;

fn main() -> Result<(), Box<dyn Error>> {
    println!("cargo::rerun-if-changed=src");
    let (mut folders, mut rows) = (vec![PathBuf::from("src")], Vec::new());
    while let Some(folder) = folders.pop() {
        for entry in folder.read_dir()? {
            let path = entry?.path();
            if path.is_dir() {
                folders.push(path);
            } else {
                let name = PathBuf::from("sim-core").join(&path);
                rows.push(format!("({name:?}, include_str!({:?}))", std::path::absolute(&path)?));
            }
        }
    }
    rows.sort();
    Ok(std::fs::write(
        PathBuf::from(std::env::var("OUT_DIR")?).join("sources.rs"),
        format!("&[{}]", rows.join(",")),
    )?)
}
