//! Games compiled to WebAssembly: one module for a build, and one instance for each battle.

mod assets;
mod files;
mod meter;
mod wasi;

use std::fmt::Write as _;
use std::path::Path;
use std::sync::{Arc, LazyLock};

use sim_core::guest::{ANSWER_BYTES, Failure, Request};
use sim_core::{Frames, Setup, Spec};
use wasmtime::{
    Config, Engine, Error, InstancePre, Memory, Module, Store, TypedFunc, WasmBacktrace, format_err,
};

use self::assets::Assets;
use self::meter::Meter;
use self::wasi::Wasi;
use super::guest::{Link, time_limit};
use super::{Fault, Game, Instance, Limits};

/// Guests run on the caller's stack, so a calling thread needs at least Rust's default of 2 MiB.
const STACK_BYTES: usize = 1 << 20;

static ENGINE: LazyLock<Result<Engine, String>> =
    LazyLock::new(|| engine().map_err(|error| format!("WebAssembly cannot run here: {error:#}")));

fn engine() -> wasmtime::Result<Engine> {
    let mut config = Config::new();
    config.epoch_interruption(true).max_wasm_stack(STACK_BYTES);
    config.cranelift_nan_canonicalization(true).relaxed_simd_deterministic(true);
    // A copy-on-write image doubles an instance's memory mappings, of which a process has few.
    config.memory_init_cow(false).wasm_multi_memory(false);
    let engine = Engine::new(&config)?;
    meter::keep_time(engine.clone())?;
    Ok(engine)
}

/// Compiles `module`, and reads the folder that its battles will see as `/`.
pub fn open(module: &Path, assets: Option<&Path>, limits: Limits) -> Result<Arc<dyn Game>, String> {
    link(&compile(module)?, module, assets, limits)
}

/// As [`open`], compiling only once: the machine code is kept in `cache`, which must be a path in a
/// folder that only this process writes to.
pub(super) fn open_cached(
    module: &Path,
    cache: &Path,
    assets: Option<&Path>,
    limits: Limits,
) -> Result<Arc<dyn Game>, String> {
    let failed = |error: Error| format!("cannot keep the compiled game in {}: {error:#}", cache.display());
    if !cache.exists() {
        let (code, part) = (compile(module)?.serialize().map_err(failed)?, cache.with_extension("part"));
        std::fs::write(&part, code)
            .and_then(|()| std::fs::rename(&part, cache))
            .map_err(|e| failed(e.into()))?;
    }
    #[allow(unsafe_code)]
    // SAFETY: the file is what this process serialized above, and it is never written again.
    let compiled = unsafe { Module::deserialize_file(ENGINE.as_ref()?, cache) }.map_err(failed)?;
    link(&compiled, module, assets, limits)
}

fn compile(module: &Path) -> Result<Module, String> {
    let name = module.display();
    let bytes = std::fs::read(module).map_err(|error| format!("cannot read {name}: {error}"))?;
    Module::from_binary(ENGINE.as_ref()?, &bytes)
        .map_err(|error| format!("{name} is not a usable WebAssembly module: {error:#}"))
}

fn link(
    module: &Module,
    path: &Path,
    assets: Option<&Path>,
    limits: Limits,
) -> Result<Arc<dyn Game>, String> {
    let name = path.display();
    let linked = wasi::link(module).map_err(|error| format!("{name} cannot be linked: {error:#}"))?;
    let compiled = Compiled { linked, assets: Assets::read(assets)?.into(), limits };
    let spec = compiled.instantiate().and_then(Link::spec).map_err(|fault| format!("{name}: {fault}"))?;
    Ok(Arc::new(Wasm { compiled, spec: spec.into() }))
}

struct Wasm {
    compiled: Compiled,
    spec: Arc<Spec>,
}

impl Game for Wasm {
    fn spec(&self) -> &Arc<Spec> {
        &self.spec
    }

    fn start(&self, setup: &Setup, saved: Option<&[u8]>, _alone: bool) -> Result<Box<dyn Instance>, Fault> {
        self.compiled.instantiate()?.start(setup, saved)
    }
}

struct Compiled {
    linked: InstancePre<State>,
    assets: Arc<Assets>,
    limits: Limits,
}

/// The host's side of an instance.
struct State {
    memory: Option<Memory>,
    meter: Meter,
    wasi: Wasi,
}

impl Compiled {
    fn instantiate(&self) -> Result<Running, Fault> {
        let meter = Meter::new(self.limits.memory_bytes).map_err(Fault::Full)?;
        let state = State { memory: None, meter, wasi: Wasi::new(self.assets.clone()) };
        let mut store = Store::new(self.linked.module().engine(), state);
        store.limiter(|state| &mut state.meter);
        store.epoch_deadline_callback(|mut store| store.data_mut().meter.tick());
        allow(&mut store, self.limits.start);
        match Exports::initialize(&self.linked, &mut store) {
            Ok(exports) => Ok(Running { store, exports, limits: self.limits }),
            Err(error) => Err(trapped(&mut store, &Request::Spec, &error)),
        }
    }
}

fn allow(store: &mut Store<State>, time: std::time::Duration) {
    store.data_mut().meter.allow(time);
    store.set_epoch_deadline(1);
}

fn trapped(store: &mut Store<State>, request: &Request<'_>, error: &Error) -> Fault {
    let mut cause = error.root_cause().to_string();
    if let Some(backtrace) = error.downcast_ref::<WasmBacktrace>() {
        cause += "\nbacktrace:";
        for frame in backtrace.frames() {
            let _ = match frame.func_name() {
                Some(name) => write!(cause, "\n  {name}"),
                None => write!(cause, "\n  function {}", frame.func_index()),
            };
        }
    }
    Fault::Game(store.data_mut().wasi.output.explain(request, &cause))
}

struct Exports {
    memory: Memory,
    request: TypedFunc<u32, u32>,
    answer: TypedFunc<(), u32>,
}

impl Exports {
    fn initialize(linked: &InstancePre<State>, store: &mut Store<State>) -> wasmtime::Result<Self> {
        let instance = linked.instantiate(&mut *store)?;
        let lacks = |what| format_err!("it does not export {what}; see docs/games/wasm.md");
        let exports = Self {
            memory: instance.get_memory(&mut *store, "memory").ok_or_else(|| lacks("its memory"))?,
            request: (instance.get_typed_func(&mut *store, "arbiter_request"))
                .map_err(|_| lacks("arbiter_request(i32) -> i32"))?,
            answer: (instance.get_typed_func(&mut *store, "arbiter_answer"))
                .map_err(|_| lacks("arbiter_answer() -> i32"))?,
        };
        store.data_mut().memory = Some(exports.memory);
        if let Some(initialize) = instance.get_func(&mut *store, "_initialize") {
            initialize.call(store, &[], &mut [])?;
        } else if instance.get_func(&mut *store, "_start").is_some() {
            // The linker has a command run its constructors and destructors around every call.
            return Err(format_err!("it is a command; link it with -mexec-model=reactor"));
        }
        Ok(exports)
    }

    /// Gives the address of the answer.
    fn call(&self, store: &mut Store<State>, request: &[u8]) -> wasmtime::Result<usize> {
        let at = self.request.call(&mut *store, request.len() as u32)?;
        (self.memory.write(&mut *store, at as usize, request))
            .map_err(|_| format_err!("arbiter_request gave an address outside its memory"))?;
        Ok(self.answer.call(store, ())? as usize)
    }
}

struct Running {
    store: Store<State>,
    exports: Exports,
    limits: Limits,
}

impl Link for Running {
    fn exchange<T>(
        &mut self,
        request: &Request<'_>,
        read: impl FnOnce(&[u8]) -> Result<T, Failure>,
    ) -> Result<T, Fault> {
        let mut message = Vec::with_capacity(1024);
        request.write(0, &mut message);
        allow(&mut self.store, time_limit(&self.limits, request));
        let called = self.exports.call(&mut self.store, &message);
        let at = called.map_err(|error| trapped(&mut self.store, request, &error))?;
        let (memory, state) = self.exports.memory.data_and_store_mut(&mut self.store);
        // An answer follows its size, as a frame does.
        let answer = memory.get(at..).and_then(|rest| Frames(rest).next());
        (answer.ok_or_else(|| Failure::Malformed("the answer lies outside its memory".into())))
            .and_then(|answer| read(&answer[..answer.len().min(ANSWER_BYTES)]))
            .map_err(|failure| state.wasi.output.fault(request, failure))
    }
}
