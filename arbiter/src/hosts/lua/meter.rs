//! Holds a Lua state to its limits on memory and CPU time.
//!
//! An instruction hook nearly halves Lua's speed, so there is none until the allocator or the
//! [watchdog](super::watchdog) sees a limit passed. From then on the hook raises an error at every
//! instruction: the first gives the traceback, and the rest defeat `pcall`.
//!
//! Lua raises errors with `longjmp`, so the C functions here hold nothing that needs dropping.

#![allow(unsafe_code, reason = "mlua can set a hook neither from a signal nor from the allocator")]

use std::ffi::{c_int, c_void};
use std::ptr::null_mut;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicPtr, AtomicU8, AtomicU64};
use std::time::Duration;

use mlua::ffi::{self, lua_State};
use mlua::{Function, Lua};
use rustix::time::{ClockId, clock_gettime};

use super::watchdog::Watch;

/// A state may reach so many times its limit between two instructions. That lets the hook collect
/// garbage before it judges, and gives it a stack to report: a refused allocation leaves none.
const OVERDRAFT: usize = 2;

/// The limit that stopped a call.
#[derive(Clone, Copy)]
pub enum Passed {
    Time = 1,
    Memory = 2,
}

/// The current thread's call. Its fields are atomic because a signal handler shares them.
struct Call {
    /// The coroutine that is running; null between calls.
    running: AtomicPtr<lua_State>,
    limit_ns: AtomicU64,
    /// The thread's CPU time at the call's first signal; 0 before it.
    since_ns: AtomicU64,
    /// A [`Passed`], or 0.
    passed: AtomicU8,
}

thread_local! {
    // Being constant and without a destructor, it is safe to reach from a signal handler.
    static CALL: Call = const {
        Call {
            running: AtomicPtr::new(null_mut()),
            limit_ns: AtomicU64::new(0),
            since_ns: AtomicU64::new(0),
            passed: AtomicU8::new(0),
        }
    };
    static WATCH: std::io::Result<Watch> = Watch::new(on_tick);
}

impl Call {
    fn passed(&self) -> Option<Passed> {
        [None, Some(Passed::Time), Some(Passed::Memory)][usize::from(self.passed.load(SeqCst))]
    }

    fn stop(&self, passed: Passed) {
        if self.passed().is_none() {
            self.passed.store(passed as u8, SeqCst);
        }
        self.arm();
    }

    fn arm(&self) {
        let running = self.running.load(SeqCst);
        if !running.is_null() {
            // SAFETY: it is alive while it is `running`, and runs on this thread. Lua allows
            // `lua_sethook` at any point of its own thread, signal handlers included.
            unsafe { ffi::lua_sethook(running, Some(hook), ffi::LUA_MASKCOUNT, 1) };
        }
    }

    /// Returns the coroutine that was running.
    fn switch(&self, to: *mut lua_State) -> *mut lua_State {
        let from = self.running.swap(to, SeqCst);
        if self.passed().is_some() {
            self.arm();
        }
        from
    }
}

extern "C" fn on_tick(_signal: c_int) {
    CALL.with(|call| {
        if call.running.load(SeqCst).is_null() {
            return;
        }
        let now = clock_gettime(ClockId::ThreadCPUTime);
        let now_ns = now.tv_sec as u64 * 1_000_000_000 + now.tv_nsec as u64;
        match call.since_ns.load(Relaxed) {
            0 => call.since_ns.store(now_ns, Relaxed),
            since_ns if now_ns - since_ns > call.limit_ns.load(Relaxed) => call.stop(Passed::Time),
            _ => {}
        }
    });
}

/// Stands before mlua's allocator, and counts.
struct Account {
    inner: ffi::lua_Alloc,
    inner_data: *mut c_void,
    used: usize,
    limit: usize,
}

unsafe extern "C" fn allocate(data: *mut c_void, block: *mut c_void, old: usize, new: usize) -> *mut c_void {
    // SAFETY: `data` is the state's account, which only the thread that runs the state touches.
    let account = unsafe { &mut *data.cast::<Account>() };
    // For a new block, `old` is the kind of object and not a size.
    let freed = if block.is_null() { 0 } else { old };
    let used = (account.used - freed).saturating_add(new);
    if used > account.limit && new > freed {
        if used > account.limit.saturating_mul(OVERDRAFT) {
            CALL.with(|call| call.stop(Passed::Memory));
            return null_mut();
        }
        CALL.with(Call::arm);
    }
    account.used = used;
    // SAFETY: the arguments are Lua's own, and every block came from this same allocator.
    unsafe { (account.inner)(account.inner_data, block, old, new) }
}

unsafe extern "C-unwind" fn hook(state: *mut lua_State, _: *mut ffi::lua_Debug) {
    // SAFETY: Lua calls this with a live state that has room on its stack. Only a metered state
    // is hooked, so the allocator's data is an account.
    unsafe {
        // Unhooking comes first, so that it cannot undo the work of a signal.
        ffi::lua_sethook(state, None, 0, 0);
        if CALL.with(Call::passed).is_none() {
            ffi::lua_gc(state, ffi::LUA_GCCOLLECT);
            let mut account = null_mut();
            ffi::lua_getallocf(state, &mut account);
            let Account { used, limit, .. } = *account.cast::<Account>();
            if used <= limit {
                return;
            }
            CALL.with(|call| call.stop(Passed::Memory));
        }
        // Outside a call it is the host that runs, to ask which frame failed.
        if CALL.with(|call| call.running.load(SeqCst).is_null()) {
            return;
        }
        CALL.with(Call::arm);
        // The traceback is made with hooks off, and would call a `__tostring` that strings had.
        ffi::lua_pushstring(state, c"stopped at a limit".as_ptr());
        ffi::lua_pushnil(state);
        ffi::lua_setmetatable(state, -2);
        ffi::lua_error(state);
    }
}

/// `stopped()`: whether the call has passed a limit.
unsafe extern "C-unwind" fn stopped(state: *mut lua_State) -> c_int {
    // SAFETY: Lua gives a C function a live state with room on its stack.
    unsafe { ffi::lua_pushboolean(state, CALL.with(Call::passed).is_some().into()) };
    1
}

/// `within(action, coroutine, ...)`: calls `action(coroutine, ...)`, which runs that coroutine.
unsafe extern "C-unwind" fn within(state: *mut lua_State) -> c_int {
    // SAFETY: as for `stopped`. A copy of the coroutine stays at the bottom of the stack, which
    // keeps it alive, and the call is protected, so `running` is always put back.
    unsafe {
        ffi::luaL_checktype(state, 2, ffi::LUA_TTHREAD);
        ffi::lua_pushvalue(state, 2);
        ffi::lua_insert(state, 1);
        CALL.with(|call| call.switch(ffi::lua_tothread(state, 1)));
        let status = ffi::lua_pcall(state, ffi::lua_gettop(state) - 2, ffi::LUA_MULTRET, 0);
        CALL.with(|call| call.switch(state));
        if CALL.with(Call::passed).is_some() {
            // The coroutine's stack says where the game was, and no error carries it out.
            ffi::lua_settop(state, 1);
            ffi::luaL_traceback(state, ffi::lua_tothread(state, 1), null_mut(), 0);
            ffi::lua_error(state);
        }
        if status != ffi::LUA_OK {
            ffi::lua_error(state);
        }
        ffi::lua_gettop(state) - 1
    }
}

/// A Lua state with limits.
pub struct Metered {
    lua: Lua,
    main: *mut lua_State,
    account: *mut Account,
}

// SAFETY: both pointers belong to `lua`, which may move between threads, and move only with it.
unsafe impl Send for Metered {}

impl Metered {
    /// The functions `stopped` and `within`, for `host.lua`.
    pub fn natives(lua: &Lua) -> mlua::Result<(Function, Function)> {
        // SAFETY: both keep the rules of Lua's C API for any arguments.
        unsafe { Ok((lua.create_c_function(stopped)?, lua.create_c_function(within)?)) }
    }

    pub fn new(lua: Lua, limit_bytes: u64) -> Self {
        let (main, used) = (lua.state(), lua.used_memory());
        let limit = usize::try_from(limit_bytes).unwrap_or(usize::MAX);
        let mut inner_data = null_mut();
        // SAFETY: the state is idle, and `drop` takes the account out of it before freeing it.
        unsafe {
            let inner = ffi::lua_getallocf(main, &mut inner_data);
            let account = Box::into_raw(Box::new(Account { inner, inner_data, used, limit }));
            ffi::lua_setallocf(main, allocate, account.cast());
            Self { lua, main, account }
        }
    }

    pub fn lua(&self) -> &Lua {
        &self.lua
    }

    pub fn limit_bytes(&self) -> usize {
        // SAFETY: the account lives as long as `self`, and the allocator is not running.
        unsafe { (*self.account).limit }
    }

    /// Runs `body`, which calls into this state, and says which limit it passed, if any.
    pub fn run<T>(&self, limit: Duration, body: impl FnOnce() -> T) -> Result<(T, Option<Passed>), String> {
        /// Ends the call even if `body` panics: a signal must never find a freed state.
        struct Ending<'a>(&'a Watch);

        impl Drop for Ending<'_> {
            fn drop(&mut self) {
                CALL.with(|call| call.switch(null_mut()));
                self.0.edge();
            }
        }

        WATCH.with(|watch| {
            let watch = watch.as_ref().map_err(|error| format!("cannot start the Lua watchdog: {error}"))?;
            CALL.with(|call| {
                call.limit_ns.store(u64::try_from(limit.as_nanos()).unwrap_or(u64::MAX), Relaxed);
                call.since_ns.store(0, Relaxed);
                call.passed.store(0, Relaxed);
                call.switch(self.main);
            });
            watch.edge();
            let ending = Ending(watch);
            let result = body();
            drop(ending);
            Ok((result, CALL.with(Call::passed)))
        })
    }
}

impl Drop for Metered {
    fn drop(&mut self) {
        // SAFETY: the state is still open. mlua must find its own allocator when it closes it.
        unsafe {
            let account = Box::from_raw(self.account);
            ffi::lua_sethook(self.main, None, 0, 0);
            ffi::lua_setallocf(self.main, account.inner, account.inner_data);
        }
    }
}
