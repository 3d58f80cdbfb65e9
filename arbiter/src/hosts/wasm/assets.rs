//! A build's read-only files, read once and shared by its battles.

use std::collections::BTreeMap;
use std::path::Path;

use walkdir::WalkDir;

/// A file or a folder. Folders name others by their index in [`Assets`].
pub enum Node {
    File(Vec<u8>),
    Folder(BTreeMap<Vec<u8>, usize>),
}

/// A tree of files.
pub struct Assets(pub Vec<Node>);

impl Node {
    fn folder(own: usize, parent: usize) -> Self {
        Self::Folder([(b".".into(), own), (b"..".into(), parent)].into())
    }
}

impl Assets {
    pub const ROOT: usize = 0;

    /// Everything under `folder`, or an empty tree.
    pub fn read(folder: Option<&Path>) -> Result<Self, String> {
        let mut nodes = vec![Node::folder(Self::ROOT, Self::ROOT)];
        let Some(folder) = folder else { return Ok(Self(nodes)) };
        if !folder.is_dir() {
            return Err(format!("the assets {} are not a folder", folder.display()));
        }
        let mut parents = vec![Self::ROOT];
        // Sorted, because a guest sees the indexes as inode numbers.
        for entry in WalkDir::new(folder).min_depth(1).follow_links(true).sort_by_file_name() {
            let entry = entry.map_err(|error| format!("cannot read the assets: {error}"))?;
            parents.truncate(entry.depth());
            let (own, parent, path) = (nodes.len(), parents[entry.depth() - 1], entry.path().display());
            if entry.file_type().is_dir() {
                parents.push(own);
                nodes.push(Node::folder(own, parent));
            } else if entry.file_type().is_file() {
                let bytes =
                    std::fs::read(entry.path()).map_err(|error| format!("cannot read {path}: {error}"))?;
                nodes.push(Node::File(bytes));
            } else {
                return Err(format!("the asset {path} is neither a file nor a folder"));
            }
            if let Node::Folder(names) = &mut nodes[parent] {
                names.insert(entry.file_name().as_encoded_bytes().into(), own);
            }
        }
        Ok(Self(nodes))
    }

    /// The node at `path`, starting from the folder `from`.
    pub fn find(&self, from: usize, path: &[u8]) -> Option<usize> {
        let from = if path.starts_with(b"/") { Self::ROOT } else { from };
        let mut names = path.split(|&byte| byte == b'/').filter(|name| !name.is_empty());
        names.try_fold(from, |at, name| match &self.0[at] {
            Node::Folder(names) => names.get(name).copied(),
            Node::File(_) => None,
        })
    }
}
