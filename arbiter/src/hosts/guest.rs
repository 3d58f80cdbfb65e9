//! What the WebAssembly and process hosts share: a battle that is run by exchanging messages.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::time::Duration;

use sim_core::guest::{self, Failure, Request};
use sim_core::{Ask, Sample, Setup, Spec};

use super::{Fault, Instance, Limits};

/// A way to reach one battle in a guest.
pub(super) trait Link: Send + Sized + 'static {
    /// Sends a request, and has `read` read the answer.
    fn exchange<T>(
        &mut self,
        request: &Request<'_>,
        read: impl FnOnce(&[u8]) -> Result<T, Failure>,
    ) -> Result<T, Fault>;

    /// Asks what the game declares.
    fn spec(mut self) -> Result<Spec, Fault> {
        self.exchange(&Request::Spec, guest::read_spec)
    }

    /// Starts the battle.
    fn start(mut self, setup: &Setup, saved: Option<&[u8]>) -> Result<Box<dyn Instance>, Fault> {
        self.exchange(&Request::Start(Cow::Borrowed(setup), saved), guest::read_started)?;
        Ok(Box::new(Battle { link: self, seats: setup.seats.len() as u32 }))
    }
}

struct Battle<L> {
    link: L,
    seats: u32,
}

impl<L: Link> Instance for Battle<L> {
    fn step(&mut self, ask: Ask<'_>, sample: &mut Sample) -> Result<(), Fault> {
        let read = |answer: &[u8]| guest::read_sample(answer, &ask, self.seats, sample);
        self.link.exchange(&Request::Step(ask.clone()), read)
    }

    fn save(&mut self) -> Result<Option<Vec<u8>>, Fault> {
        self.link.exchange(&Request::Save, guest::read_saved)
    }
}

/// Whether a request may have to load the game's data.
pub(super) fn is_startup(request: &Request<'_>) -> bool {
    matches!(request, Request::Spec | Request::Start(..))
}

/// The CPU time that a request may take.
pub(super) fn time_limit(limits: &Limits, request: &Request<'_>) -> Duration {
    if is_startup(request) { limits.start } else { limits.run }
}

/// The cause of a fault, for a game that ran too long.
pub(super) fn out_of_time(limit: Duration) -> String {
    format!("it passed its time limit of {limit:?} of CPU time")
}

/// The cause of a fault, for a game that grew too large.
pub(super) fn out_of_memory(limit_bytes: u64) -> String {
    format!("it passed its memory limit of {} MiB", limit_bytes >> 20)
}

/// The end of what a game has printed, which is where it says why it died.
#[derive(Default)]
pub(super) struct Output(VecDeque<u8>);

impl Output {
    const MAX_BYTES: usize = 2048;

    pub fn push(&mut self, bytes: &[u8]) {
        let bytes = &bytes[bytes.len().saturating_sub(Self::MAX_BYTES)..];
        self.0.drain(..(self.0.len() + bytes.len()).saturating_sub(Self::MAX_BYTES));
        self.0.extend(bytes);
    }

    /// The text of a fault: when it happened, its cause, and this output.
    pub fn explain(&mut self, request: &Request<'_>, cause: &str) -> String {
        let when = match request {
            Request::Spec => "as it loaded".into(),
            Request::Start(..) => "as it started".into(),
            Request::Step(ask) => match ask.frames.clone().count() as u32 {
                0 => format!("after frame {}", ask.first.saturating_sub(1)),
                1 => format!("at frame {}", ask.first),
                count => format!("in frames {} to {}", ask.first, ask.first.saturating_add(count - 1)),
            },
            Request::Save => "as it saved".into(),
            Request::Drop => "as it ended".into(),
        };
        let cause = &cause[..cause.floor_char_boundary(Self::MAX_BYTES)];
        let mut text = format!("the game failed {when}: {}", cause.trim_end());
        if !self.0.is_empty() {
            text += "\nlast output:\n";
            text += String::from_utf8_lossy(self.0.make_contiguous()).trim_end();
        }
        // It will be stored, and shown on terminals.
        text.replace(|c: char| (c.is_control() && !matches!(c, '\n' | '\t')) || c == '\u{fffd}', "?")
    }

    /// The fault that an unwanted answer means for its battle.
    pub fn fault(&mut self, request: &Request<'_>, failure: Failure) -> Fault {
        match failure {
            Failure::Refused(reason) if matches!(request, Request::Start(..)) => Fault::Refused(reason),
            Failure::Refused(cause) | Failure::Failed(cause) => Fault::Game(self.explain(request, &cause)),
            Failure::Malformed(cause) => Fault::Game(self.explain(request, &broken_protocol(&cause))),
        }
    }
}

/// The cause of a fault, for a game whose answer made no sense.
pub(super) fn broken_protocol(detail: &str) -> String {
    format!("it broke the protocol: {detail}")
}
