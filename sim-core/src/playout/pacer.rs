//! A client's loop, apart from its game and its socket.

use std::str::FromStr;

use super::{Playout, Policy};
use crate::telemetry::{Collector, Trip};
use crate::{Frame, Micros};

/// A client with nothing to say uploads this often anyway, so that its link is still measured.
const PROBE_US: Micros = 200_000;

/// A game's two clocks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tick {
    /// Once in each frame's duration.
    Logic,
    /// Once for each picture.
    Draw,
}

/// When frames are released.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Release {
    /// On the logic tick.
    Logic,
    /// On every draw tick, so a buffer drains as fast as the game draws.
    Draw,
    /// On the logic tick and, if that ran nothing, on the draw ticks until one does.
    TopUp,
}

/// When inputs are uploaded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Upload {
    /// Before the logic tick.
    BeforeLogic,
    /// After the logic tick.
    AfterLogic,
    /// Before the draw tick.
    BeforeDraw,
}

pub(super) fn named<T: Copy>(names: &[(&str, T)], name: &str) -> Result<T, String> {
    names.iter().find(|(known, _)| *known == name).map(|&(_, value)| value).ok_or_else(|| {
        let known: Vec<_> = names.iter().map(|&(known, _)| known).collect();
        format!("{name:?} is none of {}", known.join(", "))
    })
}

impl Release {
    /// Each, with the name that it is parsed from.
    pub const NAMES: [(&str, Self); 3] =
        [("logic", Self::Logic), ("draw", Self::Draw), ("top-up", Self::TopUp)];
}

impl Upload {
    /// Each, with the name that it is parsed from.
    pub const NAMES: [(&str, Self); 3] = [
        ("before-logic", Self::BeforeLogic),
        ("after-logic", Self::AfterLogic),
        ("before-draw", Self::BeforeDraw),
    ];
}

impl FromStr for Release {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        named(&Self::NAMES, name)
    }
}

impl FromStr for Upload {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        named(&Self::NAMES, name)
    }
}

/// How a client paces itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Options {
    /// How many frames a release runs.
    pub policy: Policy,
    /// When frames are released.
    pub release: Release,
    /// When inputs are uploaded.
    pub upload: Upload,
    /// The most frames that a release runs after a rejoin.
    pub fast_forward: u32,
}

impl Default for Options {
    fn default() -> Self {
        Self {
            policy: Policy::Adaptive,
            release: Release::Logic,
            upload: Upload::BeforeDraw,
            fast_forward: 60,
        }
    }
}

/// An upload's times, on the client's clock. The battle server only hands them back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stamp {
    /// When its first input was made, if it has one.
    pub produced: Option<Micros>,
    /// When it was sent.
    pub uploaded: Micros,
}

/// What to send to the battle server.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Parcel {
    /// To come back in an [`Echo`].
    pub stamp: Stamp,
    /// The inputs, in order. A probe has none.
    pub inputs: Vec<Vec<u8>>,
}

/// A [`Stamp`] on its way back, beside the frame that holds its inputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Echo {
    /// As it was uploaded.
    pub stamp: Stamp,
    /// When it reached the battle server, on the server's clock.
    pub reached: Micros,
    /// When the frame left, on the server's clock.
    pub broadcast: Micros,
}

/// A live frame, as one client receives it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Delivery {
    /// Its number.
    pub frame: Frame,
    /// What every client receives.
    pub bytes: Vec<u8>,
    /// This client's own uploads that went into it.
    pub echoes: Vec<Echo>,
}

/// Buffers frames and inputs, lets each go at the chosen point of the game's loop, and measures it all.
///
/// ```
/// use sim_core::playout::{Delivery, Options, Pacer, Tick, Upload};
///
/// let (mut pacer, mut sent, mut ran) = (Pacer::new(Options::default(), 33_333), vec![], vec![]);
/// pacer.arrive(1_000, Delivery { frame: 1, ..Delivery::default() });
/// pacer.input(2_000, vec![7]);
/// // The logic tick.
/// sent.extend(pacer.upload(5_000, Upload::BeforeLogic));
/// pacer.release(5_000, Tick::Logic, |frame, _bytes| ran.push(frame));
/// sent.extend(pacer.upload(6_000, Upload::AfterLogic));
/// // The draw tick.
/// sent.extend(pacer.upload(9_000, Upload::BeforeDraw));
/// pacer.release(9_000, Tick::Draw, |frame, _bytes| ran.push(frame));
/// assert_eq!((ran, sent[0].stamp.uploaded), (vec![1], 9_000));
/// ```
#[derive(Debug)]
pub struct Pacer {
    /// Its measurements. Add the context and the transport's counts here.
    pub collector: Collector,
    options: Options,
    playout: Playout<(Micros, Delivery)>,
    inputs: Vec<Vec<u8>>,
    produced: Option<Micros>,
    uploaded: Option<Micros>,
    /// Frames run since the last logic tick.
    ran: u32,
    /// Whether the time since that tick was ordinary play, and so says something of the link.
    is_measuring: bool,
}

impl Pacer {
    /// A client at frame 0.
    pub fn new(options: Options, frame_us: u32) -> Self {
        Self {
            collector: Collector::new(frame_us),
            options,
            playout: Playout::new(options.policy, frame_us),
            inputs: Vec::new(),
            produced: None,
            uploaded: None,
            ran: 0,
            is_measuring: false,
        }
    }

    /// Takes a live frame. Call it as the frame arrives, not at the next tick.
    pub fn arrive(&mut self, now: Micros, delivery: Delivery) {
        let frame = delivery.frame;
        if self.playout.push_live(now, frame, (now, delivery)) {
            self.collector.frame_arrived(now, frame);
        }
    }

    /// Takes a frame that was fetched after a rejoin.
    pub fn missed(&mut self, frame: Frame, bytes: Vec<u8>) {
        self.playout.push_missed(frame, (0, Delivery { frame, bytes, echoes: Vec::new() }));
    }

    /// As [`Playout::rejoin`].
    pub fn rejoin(&mut self, from: Frame, live: Frame) {
        self.playout.rejoin(from, live, self.options.fast_forward);
        self.is_measuring = false;
    }

    /// Whether what the game shows is still the past, after a rejoin.
    pub fn is_catching_up(&self) -> bool {
        self.playout.is_catching_up()
    }

    /// Queues something that the player did at `now`.
    pub fn input(&mut self, now: Micros, input: Vec<u8>) {
        self.produced.get_or_insert(now);
        self.inputs.push(input);
    }

    /// Call it at each of the three points. At the chosen one, it returns whatever is to be sent.
    pub fn upload(&mut self, now: Micros, point: Upload) -> Option<Parcel> {
        let is_quiet = self.uploaded.is_none_or(|last| now.saturating_sub(last) >= PROBE_US);
        (point == self.options.upload && (is_quiet || !self.inputs.is_empty())).then(|| {
            self.uploaded = Some(now);
            let stamp = Stamp { produced: self.produced.take(), uploaded: now };
            Parcel { stamp, inputs: std::mem::take(&mut self.inputs) }
        })
    }

    /// Call it on every tick of both kinds. It hands the frames that are to run now to `run`.
    pub fn release(&mut self, now: Micros, tick: Tick, mut run: impl FnMut(Frame, &[u8])) {
        match tick {
            Tick::Draw => self.collector.drew(now),
            Tick::Logic => {
                if self.is_measuring {
                    self.collector.released(self.ran);
                }
                (self.ran, self.is_measuring) = (0, self.playout.frame() > 0 && !self.is_catching_up());
            }
        }
        let is_due = match self.options.release {
            Release::Logic => tick == Tick::Logic,
            Release::Draw => tick == Tick::Draw,
            Release::TopUp => self.ran == 0,
        };
        if is_due {
            self.ran += self.playout.release(|frame, (arrived, delivery)| {
                for &Echo { stamp: Stamp { produced, uploaded }, reached, broadcast } in &delivery.echoes {
                    self.collector.trip(Trip {
                        produced,
                        uploaded,
                        reached,
                        broadcast,
                        arrived,
                        executed: now,
                    });
                }
                run(frame, &delivery.bytes);
            });
        }
    }
}
