//! One client and its battle server on a seeded virtual clock, for comparing ways to pace a client.

use std::collections::VecDeque;

use crate::playout::{Delivery, Echo, Options, Pacer, Stamp, Tick, Upload};
use crate::telemetry::{Count, Statistics};
use crate::{CosmeticRng, Frame, Micros};

/// How long a logic tick takes to run.
const LOGIC_US: Micros = 3_000;
/// How late a client's tick can fire.
const WOBBLE_US: i32 = 1_000;
/// How far a client's tick can be from its nominal length, as its clock runs fast or slow.
const DRIFT_US: i32 = 3;
/// The mean time between a player's inputs.
const INPUT_US: u32 = 120_000;
/// The server's clock is this far ahead of the client's.
const SERVER_CLOCK_US: Micros = 86_400_000_000;
/// A packet always gets through at this attempt.
const ATTEMPTS: u64 = 16;

/// Each direction of a link. As with TCP and KCP, packets are resent and delivered in order.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Link {
    /// The least time that a packet takes.
    pub delay_us: u32,
    /// The mean of an exponentially distributed extra.
    pub jitter_us: u32,
    /// How many packets in a thousand are lost. Each costs a round trip and a frame.
    pub loss_permille: u32,
}

/// A battle to simulate.
#[derive(Clone, Copy, Debug)]
pub struct Session {
    /// The network.
    pub link: Link,
    /// The client's choices.
    pub options: Options,
    /// How long a frame lasts.
    pub frame_us: u32,
    /// How long a picture lasts.
    pub draw_us: u32,
    /// How many frames are broadcast.
    pub frames: Frame,
    /// With the same seed and link, frames arrive at the same times whatever the options.
    pub seed: u64,
}

/// What came of a [`Session`].
#[derive(Debug)]
pub struct Measured {
    /// The client as the last frame left it, with its statistics.
    pub pacer: Pacer,
    /// The battle server's statistics.
    pub server: Statistics,
    /// The mean time from a frame's arrival to its release.
    pub added_delay_us: Micros,
}

/// Exponentially distributed, from a logarithm that is linear between powers of two.
fn exponential(dice: &mut CosmeticRng, mean: u32) -> Micros {
    let uniform = dice.bits() >> 32 | 1;
    let whole = uniform.ilog2();
    let halvings = (u64::from(33 - whole) << 16) - (uniform << 16 >> whole);
    // `halvings` averages one and a half.
    (halvings * u64::from(mean) * 2 / 3) >> 16
}

struct Lane {
    session: Session,
    dice: CosmeticRng,
    last_arrival: Micros,
    delivered: u64,
    lost: u64,
}

impl Lane {
    /// When a packet that is sent now is delivered.
    fn carry(&mut self, now: Micros) -> Micros {
        let Link { delay_us, jitter_us, loss_permille } = self.session.link;
        let losses =
            (1..ATTEMPTS).take_while(|_| (self.dice.range(0, 999) as u32) < loss_permille).count() as u64;
        let resends = losses * (2 * u64::from(delay_us) + u64::from(self.session.frame_us));
        let arrival = now + resends + u64::from(delay_us) + exponential(&mut self.dice, jitter_us);
        (self.delivered, self.lost) = (self.delivered + 1, self.lost + losses);
        self.last_arrival = self.last_arrival.max(arrival);
        self.last_arrival
    }

    fn count(&self, sender: &mut Statistics, receiver: &mut Statistics, names: [Count; 4]) {
        let [sent, resent, received, lost] = names;
        sender.count(sent, self.delivered + self.lost);
        sender.count(resent, self.lost);
        receiver.count(received, self.delivered);
        receiver.count(lost, self.lost);
    }
}

struct Ticker {
    due: Micros,
    fires: Micros,
    period: Micros,
}

impl Ticker {
    fn new(period_us: u32, dice: &mut CosmeticRng) -> Self {
        let period = u64::from(period_us.saturating_add_signed(dice.range(-DRIFT_US, DRIFT_US)).max(1));
        let due = dice.bits() % period;
        Self { due, fires: due, period }
    }

    fn advance(&mut self, dice: &mut CosmeticRng) {
        self.due += self.period;
        self.fires = self.due + dice.range(0, WOBBLE_US) as u64;
    }
}

/// The battle server and both lanes.
struct Network {
    up: Lane,
    down: Lane,
    rising: VecDeque<(Micros, Stamp)>,
    falling: VecDeque<(Micros, Delivery)>,
    /// When each frame that has been broadcast arrives.
    arrivals: Vec<Micros>,
}

impl Network {
    fn run_until(&mut self, now: Micros, pacer: &mut Pacer) {
        let Session { frames, frame_us, .. } = self.down.session;
        for frame in self.arrivals.len() as Frame + 1..=frames {
            let at = u64::from(frame) * u64::from(frame_us);
            if at > now {
                break;
            }
            let echo = |(reached, stamp)| Echo {
                stamp,
                reached: reached + SERVER_CLOCK_US,
                broadcast: at + SERVER_CLOCK_US,
            };
            let echoes = std::iter::from_fn(|| self.rising.pop_front_if(|(reached, _)| *reached <= at));
            let delivery = Delivery { frame, bytes: Vec::new(), echoes: echoes.map(echo).collect() };
            let arrival = self.down.carry(at);
            self.arrivals.push(arrival);
            self.falling.push_back((arrival, delivery));
        }
        while let Some((arrival, delivery)) = self.falling.pop_front_if(|(arrival, _)| *arrival <= now) {
            pacer.arrive(arrival, delivery);
        }
    }

    fn upload(&mut self, now: Micros, point: Upload, pacer: &mut Pacer) {
        self.rising.extend(pacer.upload(now, point).map(|parcel| (self.up.carry(now), parcel.stamp)));
    }
}

impl Session {
    /// Plays until the last frame has arrived and had its chance to run.
    pub fn run(self) -> Measured {
        let mut dice = CosmeticRng::new(self.seed);
        let mut lane = || Lane {
            session: self,
            dice: CosmeticRng::new(dice.bits()),
            last_arrival: 0,
            delivered: 0,
            lost: 0,
        };
        let (rising, falling, arrivals) = Default::default();
        let mut network = Network { up: lane(), down: lane(), rising, falling, arrivals };
        let (mut logic, mut draw) =
            (Ticker::new(self.frame_us, &mut dice), Ticker::new(self.draw_us, &mut dice));
        let mut pacer = Pacer::new(self.options, self.frame_us);
        let (mut next_input, mut waited, mut ran, mut is_over) = (0, 0, 0, false);
        while !is_over {
            let (tick, ticker, before) = match logic.fires <= draw.fires {
                true => (Tick::Logic, &mut logic, Upload::BeforeLogic),
                false => (Tick::Draw, &mut draw, Upload::BeforeDraw),
            };
            let now = ticker.fires;
            ticker.advance(&mut dice);
            network.run_until(now, &mut pacer);
            while next_input <= now {
                pacer.input(next_input, Vec::new());
                next_input += exponential(&mut dice, INPUT_US);
            }
            network.upload(now, before, &mut pacer);
            pacer.release(now, tick, |frame, _| {
                (waited, ran) = (waited + now.saturating_sub(network.arrivals[frame as usize - 1]), frame);
            });
            if tick == Tick::Logic {
                network.upload(now + LOGIC_US, Upload::AfterLogic, &mut pacer);
                is_over = network.arrivals.len() as Frame == self.frames && network.falling.is_empty();
            }
        }
        let (client, mut server) = (&mut pacer.collector.statistics, Statistics::default());
        network.up.count(client, &mut server, Count::UP);
        network.down.count(&mut server, client, Count::DOWN);
        Measured { pacer, server, added_delay_us: waited / u64::from(ran.max(1)) }
    }
}
