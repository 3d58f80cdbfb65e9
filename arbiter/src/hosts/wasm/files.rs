//! An instance's open files, in the shapes that WASI gives them.

use std::io::Write;
use std::sync::Arc;

use super::assets::{Assets, Node};
use super::wasi::{Errno, Heap};

/// After the three standard streams.
const ROOT_FD: u32 = 3;
const MAX_OPEN: usize = 4096;

const TERMINAL: u64 = 2;
const FOLDER: u64 = 3;
const FILE: u64 = 4;

const OPEN_FOLDER: u32 = 2;
const RIGHT_TO_READ: u64 = 1 << 1;
const RIGHT_TO_WRITE: u64 = 1 << 6;
const ALL_RIGHTS: u64 = (1 << 29) - 1;

#[derive(Clone, Copy)]
struct Open {
    node: usize,
    position: u64,
}

/// Descriptors from [`ROOT_FD`] up.
pub struct Files {
    assets: Arc<Assets>,
    open: Vec<Option<Open>>,
}

fn kind_and_size(node: &Node) -> (u64, u64) {
    match node {
        Node::File(bytes) => (FILE, bytes.len() as u64),
        Node::Folder(_) => (FOLDER, 0),
    }
}

impl Files {
    pub fn new(assets: Arc<Assets>) -> Self {
        Self { assets, open: vec![Some(Open { node: Assets::ROOT, position: 0 })] }
    }

    /// The one folder that is open from the start. Its name, `/`, is one byte long.
    pub fn preopen(fd: u32) -> Result<[[u8; 4]; 2], Errno> {
        (fd == ROOT_FD).then_some([0, 1].map(u32::to_le_bytes)).ok_or(Errno::BadFile)
    }

    fn get(&self, fd: u32) -> Result<Open, Errno> {
        self.open.get(fd.wrapping_sub(ROOT_FD) as usize).copied().flatten().ok_or(Errno::BadFile)
    }

    fn set(&mut self, fd: u32, open: Option<Open>) {
        self.open[(fd - ROOT_FD) as usize] = open;
    }

    fn find(&self, fd: u32, path: &[u8]) -> Result<usize, Errno> {
        self.assets.find(self.get(fd)?.node, path).ok_or(Errno::NoEntry)
    }

    pub fn open(&mut self, fd: u32, path: &[u8], how: u32, rights: u64) -> Result<u32, Errno> {
        if how & !OPEN_FOLDER != 0 || rights & RIGHT_TO_WRITE != 0 {
            return Err(Errno::ReadOnly);
        }
        let node = self.find(fd, path)?;
        if how == OPEN_FOLDER && matches!(self.assets.0[node], Node::File(_)) {
            return Err(Errno::NotFolder);
        }
        let free = self.open.iter().position(Option::is_none).unwrap_or(self.open.len());
        if free >= MAX_OPEN {
            return Err(Errno::TooManyFiles);
        }
        self.open.resize(self.open.len().max(free + 1), None);
        self.open[free] = Some(Open { node, position: 0 });
        Ok(free as u32 + ROOT_FD)
    }

    pub fn close(&mut self, fd: u32) -> Result<(), Errno> {
        if fd >= ROOT_FD {
            self.get(fd)?;
            self.set(fd, None);
        }
        Ok(())
    }

    /// Reads at `from`, or else at the file's position, which then moves on.
    pub fn read(
        &mut self,
        heap: &mut Heap<'_>,
        fd: u32,
        slices: (u32, u32),
        from: Option<u64>,
        out: u32,
    ) -> Result<(), Errno> {
        if fd == 0 {
            return heap.put(out, &[0; 4]);
        }
        let mut open = self.get(fd)?;
        let Node::File(bytes) = &self.assets.0[open.node] else { return Err(Errno::IsFolder) };
        open.position = from.unwrap_or(open.position);
        heap.each_slice(slices, out, |mut room| {
            let size = room.write(bytes.get(open.position as usize..).unwrap_or_default()).unwrap_or(0);
            open.position += size as u64;
            size
        })?;
        if from.is_none() {
            self.set(fd, Some(open));
        }
        Ok(())
    }

    pub fn seek(&mut self, fd: u32, by: i64, whence: u32) -> Result<[u8; 8], Errno> {
        let open = self.get(fd)?;
        let origins = [0, open.position, kind_and_size(&self.assets.0[open.node]).1];
        let position = origins.get(whence as usize).and_then(|origin| origin.checked_add_signed(by));
        let position = position.ok_or(Errno::Invalid)?;
        self.set(fd, Some(Open { position, ..open }));
        Ok(position.to_le_bytes())
    }

    /// An `fdstat`. The standard streams pass for terminals, so that C flushes them at each line.
    pub fn rights(&self, fd: u32) -> Result<[[u8; 8]; 3], Errno> {
        if fd < ROOT_FD {
            return Ok([TERMINAL, RIGHT_TO_READ | RIGHT_TO_WRITE, 0].map(u64::to_le_bytes));
        }
        // C masks what it asks for with the last field. Were writing left out, it would ask to read.
        let kind = kind_and_size(&self.assets.0[self.get(fd)?.node]).0;
        Ok([kind, ALL_RIGHTS & !RIGHT_TO_WRITE, ALL_RIGHTS].map(u64::to_le_bytes))
    }

    /// A `filestat`, whose times are all zero.
    pub fn stat(&self, fd: u32, path: &[u8]) -> Result<[[u8; 8]; 8], Errno> {
        let (inode, (kind, size)) = if fd < ROOT_FD {
            (0, (TERMINAL, 0))
        } else {
            let node = self.find(fd, path)?;
            (node as u64 + 1, kind_and_size(&self.assets.0[node]))
        };
        Ok([0, inode, kind, 1, size, 0, 0, 0].map(u64::to_le_bytes))
    }

    /// Fills `room` with a folder's entries from number `cookie` on. The last may be cut short.
    pub fn list(&self, fd: u32, cookie: u64, mut room: &mut [u8]) -> Result<u32, Errno> {
        let Node::Folder(names) = &self.assets.0[self.get(fd)?.node] else { return Err(Errno::NotFolder) };
        let size = room.len();
        for (next, (name, &node)) in (1..).zip(names).skip(cookie as usize) {
            let kind = kind_and_size(&self.assets.0[node]).0;
            let header = [next, node as u64 + 1, name.len() as u64 | kind << 32].map(u64::to_le_bytes);
            if room.write_all(header.as_flattened()).and_then(|()| room.write_all(name)).is_err() {
                break;
            }
        }
        Ok((size - room.len()) as u32)
    }
}
