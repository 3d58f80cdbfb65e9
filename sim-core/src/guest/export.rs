//! The guest's side of the protocol, for a Rust game.

use super::answer::{DONE, FAILED, REFUSED, write_sample};
use super::bytes::Writer;
use super::{Request, TRACE_BYTES, VERSION};
use crate::{Digest, Level, Outcome, Sample, Seat, Setup, Simulation, Trace};

/// Exports a [`Simulation`] from a `cdylib`, as a WebAssembly guest.
#[macro_export]
macro_rules! export_wasm {
    ($game:ty) => {
        #[allow(unsafe_code)]
        const _: () = {
            ::std::thread_local! {
                static GUEST: ::std::cell::RefCell<$crate::guest::Exported<$game>> = ::std::default::Default::default();
            }

            // SAFETY: these two names are the protocol's own, so nothing else in a guest has them.
            #[unsafe(no_mangle)]
            extern "C" fn arbiter_request(size: u32) -> *mut u8 {
                GUEST.with_borrow_mut(|guest| guest.request(size as usize).as_mut_ptr())
            }

            #[unsafe(no_mangle)]
            extern "C" fn arbiter_answer() -> *const u8 {
                GUEST.with_borrow_mut(|guest| guest.answer().as_ptr())
            }
        };
    };
}

/// What [`export_wasm!`] keeps: one battle, and the buffers that the host writes and reads.
pub struct Exported<S> {
    battle: Option<(Capped<S>, u32)>,
    sample: Sample,
    request: Vec<u8>,
    answer: Vec<u8>,
}

impl<S> Default for Exported<S> {
    fn default() -> Self {
        #[cfg(target_arch = "wasm32")]
        std::panic::set_hook(Box::new(|panic| print_error(&format!("{panic}\n"))));
        Self { battle: None, sample: Sample::default(), request: Vec::new(), answer: Vec::new() }
    }
}

/// The standard library of `wasm32-unknown-unknown` discards what is printed.
#[cfg(target_arch = "wasm32")]
#[allow(unsafe_code)]
fn print_error(text: &str) {
    #[link(wasm_import_module = "wasi_snapshot_preview1")]
    unsafe extern "C" {
        fn fd_write(fd: i32, slices: i32, count: i32, written: i32) -> i32;
    }
    let (slice, mut written) = ([text.as_ptr() as usize, text.len()], 0_usize);
    // SAFETY: the call reads one live slice and writes one live integer.
    unsafe { fd_write(2, slice.as_ptr() as i32, 1, &raw mut written as i32) };
}

impl<S: Simulation> Exported<S> {
    /// Room for the next request.
    pub fn request(&mut self, size: usize) -> &mut [u8] {
        self.request.resize(size, 0);
        &mut self.request
    }

    /// Carries out the request, and gives the answer, size first.
    pub fn answer(&mut self) -> &[u8] {
        self.answer.clear();
        Writer::message(&mut self.answer, |out| {
            match (Request::read(&self.request).map(|(_, request)| request), &mut self.battle) {
                (Some(Request::Spec), _) => out.u8(DONE).u32(VERSION).bytes(S::spec().to_string().as_bytes()),
                (Some(Request::Start(setup, saved)), battle) => {
                    match saved
                        .map_or_else(|| Capped::start(&setup), |saved| S::load(&setup, saved).map(Capped))
                    {
                        Ok(game) => {
                            *battle = Some((game, setup.seats.len() as u32));
                            out.u8(DONE)
                        }
                        Err(reason) => out.u8(REFUSED).bytes(reason.as_bytes()),
                    }
                }
                (Some(Request::Step(ask)), Some((game, seats))) => {
                    self.sample.take(game, *seats, ask);
                    write_sample(&self.sample, out.u8(DONE));
                    out
                }
                (Some(Request::Save), Some((game, _))) => out.u8(DONE).optional(game.0.save().as_deref()),
                _ => out.u8(FAILED).bytes(b"the request is unknown, or no battle has started"),
            };
        });
        &self.answer
    }
}

/// A game that stops tracing once an answer is full, so that a long run cannot use up its memory.
struct Capped<S>(S);

impl<S: Simulation> Simulation for Capped<S> {
    fn start(setup: &Setup) -> Result<Self, String> {
        S::start(setup).map(Self)
    }

    fn step(&mut self, frame: &[u8], trace: &mut Trace) {
        self.0.step(frame, trace);
        if trace.bytes.len() > TRACE_BYTES {
            trace.level = Level::Off;
        }
    }

    fn digest(&self) -> Digest {
        self.0.digest()
    }

    fn outcome(&self) -> Option<Outcome> {
        self.0.outcome()
    }

    fn facts(&self, seat: Seat, facts: &mut Vec<i64>) {
        self.0.facts(seat, facts);
    }

    fn violations(&self, frame: &[u8], found: &mut dyn FnMut(Seat, &str)) {
        self.0.violations(frame, found);
    }

    fn final_digest(&self) -> Digest {
        self.0.final_digest()
    }
}
