//! WASI preview 1, with nothing in it that could differ from one run to the next.

use std::sync::Arc;

use sim_core::CosmeticRng;
use wasmtime::{Caller, ExternType, InstancePre, Linker, Module, Val, ValType, bail, format_err};

use super::State;
use super::assets::Assets;
use super::files::Files;
use crate::hosts::guest::Output;

const WASI: &str = "wasi_snapshot_preview1";
/// As POSIX's `IOV_MAX`. Time limits are not checked inside a host call, so each must be short.
const MAX_SLICES: u32 = 1024;

/// WASI's error numbers.
#[derive(Clone, Copy)]
pub enum Errno {
    BadFile = 8,
    BadAddress = 21,
    Invalid = 28,
    IsFolder = 31,
    TooManyFiles = 33,
    NoEntry = 44,
    Unsupported = 52,
    NotFolder = 54,
    ReadOnly = 69,
}

/// A guest's memory.
pub struct Heap<'a>(&'a mut [u8]);

impl Heap<'_> {
    pub fn slice(&mut self, at: u32, size: u32) -> Result<&mut [u8], Errno> {
        self.0.get_mut(at as usize..at as usize + size as usize).ok_or(Errno::BadAddress)
    }

    pub fn put(&mut self, at: u32, bytes: &[u8]) -> Result<(), Errno> {
        self.slice(at, bytes.len() as u32)?.copy_from_slice(bytes);
        Ok(())
    }

    /// Gives `visit` each slice in a list, and stores the sum of what it returns at `total_at`.
    pub fn each_slice(
        &mut self,
        (list, count): (u32, u32),
        total_at: u32,
        mut visit: impl FnMut(&mut [u8]) -> usize,
    ) -> Result<(), Errno> {
        if count > MAX_SLICES {
            return Err(Errno::Invalid);
        }
        let mut total = 0;
        for index in 0..count as usize {
            let pair = u64::from_le_bytes(self.slice(list, count * 8)?.as_chunks().0[index]);
            total += visit(self.slice(pair as u32, (pair >> 32) as u32)?);
        }
        self.put(total_at, &(total as u32).to_le_bytes())
    }
}

/// One instance's view of the world.
pub struct Wasi {
    pub output: Output,
    files: Files,
    random: CosmeticRng,
}

impl Wasi {
    pub fn new(assets: Arc<Assets>) -> Self {
        Self { output: Output::default(), files: Files::new(assets), random: CosmeticRng::new(0) }
    }

    fn write(&mut self, heap: &mut Heap<'_>, fd: u32, slices: (u32, u32), out: u32) -> Result<(), Errno> {
        if !matches!(fd, 1 | 2) {
            return Err(Errno::BadFile);
        }
        heap.each_slice(slices, out, |bytes| {
            self.output.push(bytes);
            bytes.len()
        })
    }

    fn fill_random(&mut self, bytes: &mut [u8]) {
        for chunk in bytes.chunks_mut(8) {
            chunk.copy_from_slice(&self.random.bits().to_le_bytes()[..chunk.len()]);
        }
    }
}

fn serve(
    mut caller: Caller<'_, State>,
    call: impl FnOnce(&mut Wasi, &mut Heap<'_>) -> Result<(), Errno>,
) -> u32 {
    let Some(memory) = caller.data().memory else { return Errno::BadAddress as u32 };
    let (heap, state) = memory.data_and_store_mut(&mut caller);
    call(&mut state.wasi, &mut Heap(heap)).map_or_else(|errno| errno as u32, |()| 0)
}

/// Gives a module everything that it imports.
pub fn link(module: &Module) -> wasmtime::Result<InstancePre<State>> {
    let mut linker = Linker::new(module.engine());
    linker.allow_shadowing(true);
    stub_imports(&mut linker, module)?;
    define_calls(&mut linker)?;
    linker.instantiate_pre(module)
}

/// A WASI call can say that it failed. Any other import traps, since no made-up result is safe.
fn stub_imports(linker: &mut Linker<State>, module: &Module) -> wasmtime::Result<()> {
    for import in module.imports() {
        let ExternType::Func(ty) = import.ty() else { continue };
        let (from, name) = (import.module(), import.name());
        let has_errno = from == WASI && matches!(ty.results().collect::<Vec<_>>()[..], [ValType::I32]);
        let full_name = format!("{from}.{name}");
        linker.func_new(from, name, ty, move |_, _, results| {
            if !has_errno {
                bail!("it called the import {full_name}, which the arbiter does not provide");
            }
            results.fill(Val::I32(Errno::Unsupported as i32));
            Ok(())
        })?;
    }
    Ok(())
}

fn define_calls(linker: &mut Linker<State>) -> wasmtime::Result<()> {
    macro_rules! calls {
        (|$wasi:ident, $heap:ident| $($name:ident($($arg:ident: $ty:ty),*) => $body:expr;)*) => {$(
            linker.func_wrap(WASI, stringify!($name), |caller: Caller<'_, State>, $($arg: $ty),*| {
                serve(caller, |#[allow(unused)] $wasi, #[allow(unused)] $heap| $body)
            })?;
        )*};
    }
    calls! { |wasi, heap|
        args_sizes_get(count: u32, size: u32) => heap.put(count, &[0; 4]).and(heap.put(size, &[0; 4]));
        args_get(_list: u32, _text: u32) => Ok(());
        environ_sizes_get(count: u32, size: u32) => heap.put(count, &[0; 4]).and(heap.put(size, &[0; 4]));
        environ_get(_list: u32, _text: u32) => Ok(());
        clock_res_get(_clock: u32, out: u32) => heap.put(out, &1_u64.to_le_bytes());
        clock_time_get(_clock: u32, _precision: u64, out: u32) => heap.put(out, &[0; 8]);
        random_get(at: u32, size: u32) => heap.slice(at, size).map(|bytes| wasi.fill_random(bytes));
        sched_yield() => Ok(());
        fd_write(fd: u32, list: u32, count: u32, out: u32) => wasi.write(heap, fd, (list, count), out);
        fd_read(fd: u32, list: u32, count: u32, out: u32) => wasi.files.read(heap, fd, (list, count), None, out);
        fd_pread(fd: u32, list: u32, count: u32, from: u64, out: u32) =>
            wasi.files.read(heap, fd, (list, count), Some(from), out);
        fd_seek(fd: u32, by: i64, whence: u32, out: u32) => heap.put(out, &wasi.files.seek(fd, by, whence)?);
        fd_tell(fd: u32, out: u32) => heap.put(out, &wasi.files.seek(fd, 0, 1)?);
        fd_close(fd: u32) => wasi.files.close(fd);
        fd_advise(_fd: u32, _from: u64, _size: u64, _advice: u32) => Ok(());
        fd_fdstat_get(fd: u32, out: u32) => heap.put(out, wasi.files.rights(fd)?.as_flattened());
        fd_fdstat_set_flags(_fd: u32, _flags: u32) => Ok(());
        fd_filestat_get(fd: u32, out: u32) => heap.put(out, wasi.files.stat(fd, b"")?.as_flattened());
        fd_prestat_get(fd: u32, out: u32) => heap.put(out, Files::preopen(fd)?.as_flattened());
        fd_prestat_dir_name(_fd: u32, at: u32, _size: u32) => heap.put(at, b"/");
        fd_readdir(fd: u32, at: u32, size: u32, cookie: u64, out: u32) => {
            let used = wasi.files.list(fd, cookie, heap.slice(at, size)?)?;
            heap.put(out, &used.to_le_bytes())
        };
        path_filestat_get(fd: u32, _follow: u32, path: u32, size: u32, out: u32) => {
            let stat = wasi.files.stat(fd, heap.slice(path, size)?)?;
            heap.put(out, stat.as_flattened())
        };
        path_open(
            fd: u32, _follow: u32, path: u32, size: u32, how: u32, rights: u64, _heirs: u64, _flags: u32, out: u32
        ) => {
            let opened = wasi.files.open(fd, heap.slice(path, size)?, how, rights)?;
            heap.put(out, &opened.to_le_bytes())
        };
        path_readlink(_fd: u32, _path: u32, _size: u32, _at: u32, _room: u32, _out: u32) => Err(Errno::Invalid);
    }
    linker.func_wrap(WASI, "proc_exit", |code: i32| -> wasmtime::Result<()> {
        Err(format_err!("it exited with status {code}"))
    })?;
    Ok(())
}
