//! From the times at which things happen in a client to its statistics.

use super::{Count, Series, Statistics};
use crate::{Frame, Micros};

const SECOND_US: Micros = 1_000_000;

/// An upload's way to the battle server and back. The two clocks need not agree.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Trip {
    /// When its input was made, on the client's clock; `None` for a probe.
    pub produced: Option<Micros>,
    /// When it was sent, on the client's clock.
    pub uploaded: Micros,
    /// When it came in, on the server's clock.
    pub reached: Micros,
    /// When its frame went out, on the server's clock.
    pub broadcast: Micros,
    /// When that frame came in, on the client's clock.
    pub arrived: Micros,
    /// When it ran, on the client's clock.
    pub executed: Micros,
}

/// The quickest recent trip. It is taken to be as long each way, which relates the two clocks.
#[derive(Clone, Copy, Debug)]
struct Yardstick {
    ping: Micros,
    at: Micros,
    /// The server's clock minus the client's.
    offset: i128,
}

/// Gathers a client's statistics. A [`Pacer`](crate::playout::Pacer) calls it for you.
#[derive(Debug)]
pub struct Collector {
    /// What has been measured since the last [`take`](Self::take).
    pub statistics: Statistics,
    frame_us: Micros,
    last_arrival: Option<(Frame, Micros)>,
    /// When the current second of drawing began, and the pictures since.
    drawing: Option<(Micros, u64)>,
    yardstick: Option<Yardstick>,
    /// Stalls and releases in the whole battle.
    stalls: (u64, u64),
}

impl Collector {
    /// Clocks drift apart by up to a microsecond in this many, so an old yardstick is trusted less.
    const DRIFT: Micros = 5_000;

    /// A collector for frames of this duration.
    pub fn new(frame_us: u32) -> Self {
        let (statistics, last_arrival, drawing, yardstick, stalls) = Default::default();
        Self { statistics, frame_us: frame_us.into(), last_arrival, drawing, yardstick, stalls }
    }

    /// A live frame has arrived.
    pub fn frame_arrived(&mut self, now: Micros, frame: Frame) {
        if let Some((previous, then)) = self.last_arrival.replace((frame, now))
            && frame.checked_sub(previous) == Some(1)
        {
            let interval = now.saturating_sub(then);
            self.statistics.observe(Series::FrameInterval, interval);
            self.statistics.observe(Series::FrameJitter, interval.abs_diff(self.frame_us));
        }
    }

    /// This many frames ran between one logic tick and the next.
    pub fn released(&mut self, frames: u32) {
        let kind = [Count::Stalls, Count::NormalReleases, Count::FastForwards][frames.min(2) as usize];
        self.statistics.count(kind, 1);
        self.stalls = (self.stalls.0 + u64::from(frames == 0), self.stalls.1 + 1);
    }

    /// A picture has been drawn.
    pub fn drew(&mut self, now: Micros) {
        let Some((since, pictures)) = &mut self.drawing else { return self.drawing = Some((now, 0)) };
        *pictures += 1;
        let elapsed = now.saturating_sub(*since);
        if elapsed >= SECOND_US {
            self.statistics.observe(Series::DrawRate, (*pictures * SECOND_US + elapsed / 2) / elapsed);
            self.drawing = Some((now, 0));
        }
    }

    /// The frame that answers an upload has run.
    pub fn trip(&mut self, trip: Trip) {
        let Trip { produced, uploaded, reached, broadcast, arrived, executed } = trip;
        let (away, round_trip) = (arrived.saturating_sub(uploaded), executed.saturating_sub(uploaded));
        let held = broadcast.saturating_sub(reached).min(away);
        let ping = away - held;
        let apart = i128::from(reached) - i128::from(uploaded);
        let is_better =
            |old: &Yardstick| old.ping.saturating_add(uploaded.abs_diff(old.at) / Self::DRIFT) < ping;
        let own = Yardstick { ping, at: uploaded, offset: apart - i128::from(ping / 2) };
        let offset = self.yardstick.insert(self.yardstick.filter(is_better).unwrap_or(own)).offset;
        let up = (apart - offset).clamp(0, ping.into()) as Micros;

        let statistics = &mut self.statistics;
        statistics.observe(Series::Ping, ping);
        statistics.observe(Series::RoundTrip, round_trip);
        statistics.observe(Series::UpLatency, up);
        statistics.observe(Series::DownLatency, ping - up);
        if let Some(produced) = produced {
            statistics.observe(Series::InputUpload, uploaded.saturating_sub(produced));
            statistics.observe(Series::InputBroadcast, up + held);
            statistics.observe(Series::InputExecute, round_trip.saturating_sub(up + held));
            statistics.observe(Series::InputTotal, executed.saturating_sub(produced));
        }
    }

    /// Call it once, on the results screen. Notes and returns whether more than `stall_percent` of
    /// the battle's releases stalled, in which case the game should ask the player about lag.
    pub fn should_ask_about_lag(&mut self, stall_percent: u32) -> bool {
        let asks = self.stalls.0 * 100 > self.stalls.1 * u64::from(stall_percent);
        self.statistics.count(Count::LagPrompts, asks.into());
        asks
    }

    /// The player has complained of lag, whether asked or not.
    pub fn complained(&mut self) {
        self.statistics.count(Count::LagComplaints, 1);
    }

    /// What to send as a telemetry event. Measuring goes on from nothing.
    pub fn take(&mut self) -> Statistics {
        std::mem::take(&mut self.statistics)
    }
}
