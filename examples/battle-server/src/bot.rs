//! A client with nobody at the controls: sim-core's pacer and reporter on a real connection.

use std::collections::BTreeMap;
use std::net::SocketAddr;
use std::time::Duration;

use anyhow::{Context, Error, Result, bail};
use arbiter_sdk::proto::{Claim, Evidence, Report, Telemetry};
use arena::input::Input;
use arena::{Arena, Skill};
use futures::StreamExt;
use sim_core::playout::{Options, Pacer, Tick, Upload};
use sim_core::telemetry::{Count, Label, Side};
use sim_core::{CosmeticRng, Frame, Fx, Micros, Reporter, Simulation};
use tokio::task::JoinSet;
use tokio::time::{Instant, MissedTickBehavior, interval, sleep, timeout};

use crate::micros_since;
use crate::net::impair::Impairment;
use crate::net::{Connection, Transport};
use crate::wire::{Down, Join, Restore, Up, Welcome};

const DRAW: Duration = Duration::from_micros(16_667);
/// Longer than a room takes to fill.
const WELCOME_PATIENCE: Duration = Duration::from_secs(90);
/// Statistics are sent as the battle goes, so that a drop loses few of them.
const TELEMETRY_US: Micros = 5_000_000;
/// The share of stalls at which the bot is asked about lag. It always complains.
const LAG_PERCENT: u32 = 5;

/// Who a bot is, and how it plays.
#[derive(Clone, Debug)]
pub struct Bot {
    /// The battle server.
    pub server: SocketAddr,
    /// How to reach it.
    pub transport: Transport,
    /// What the network does on the way.
    pub impairment: Impairment,
    /// The room's name.
    pub room: String,
    /// Seats are given out in the order of these.
    pub player: String,
    /// Its playout policy and timings.
    pub options: Options,
    /// Its device, location and so on.
    pub labels: BTreeMap<Label, String>,
    /// The frame at which its game crashes, and how long it takes to start again.
    pub crash: Option<(Frame, Duration)>,
    /// Whether it then asks for a snapshot, rather than every frame.
    pub wants_snapshot: bool,
    /// Called on its state before each frame, to stage a cheat or a bug.
    pub tamper: fn(&mut Arena),
}

/// What a bot saw.
#[derive(Debug, Default)]
pub struct Diary {
    /// Each frame that it was sent back to.
    pub restored: Vec<Frame>,
    /// How its own game ended.
    pub claim: Option<sim_core::Claim>,
}

impl Bot {
    /// Plays one battle.
    pub async fn play(self) -> Result<Diary> {
        let (mut diary, mut proxies) = (Diary::default(), JoinSet::new());
        let (mut ticket, mut crash) = (None, self.crash);
        loop {
            let address = self.impairment.proxy(self.transport, self.server, &mut proxies).await?;
            let mut client = Client::join(&self, address, ticket, &mut diary).await?;
            let is_over = client.play(crash.map(|(frame, _)| frame)).await?;
            ticket = Some(client.welcome.ticket);
            drop(client);
            match crash.take() {
                Some((_, away)) if !is_over => sleep(away).await,
                _ => return Ok(diary),
            }
        }
    }
}

/// One run of the game's program.
struct Client<'a> {
    bot: &'a Bot,
    diary: &'a mut Diary,
    connection: Connection<Down>,
    welcome: Welcome,
    game: Arena,
    reporter: Reporter,
    pacer: Pacer,
    dice: CosmeticRng,
    started: Instant,
    telemetry_due: Micros,
    has_claimed: bool,
}

impl<'a> Client<'a> {
    async fn join(
        bot: &'a Bot,
        address: SocketAddr,
        ticket: Option<u64>,
        diary: &'a mut Diary,
    ) -> Result<Self> {
        let mut connection = Connection::open(bot.transport, address).await?;
        connection.send(&Up::Join(Join {
            room: bot.room.clone(),
            player: bot.player.clone(),
            ticket,
            wants_snapshot: bot.wants_snapshot,
            platform: std::env::consts::OS.into(),
            client_build: "1.0".into(),
        }));
        let welcome = match timeout(WELCOME_PATIENCE, connection.incoming.next()).await? {
            Some(Down::Welcome(welcome)) => welcome,
            Some(Down::Refused(why)) => bail!("the battle server refused {}: {why}", bot.player),
            _ => bail!("the battle server gave {} no seat", bot.player),
        };
        let Welcome { setup, seat, .. } = &welcome;
        let game = Arena::start(&setup.for_game(Some(*seat))).map_err(Error::msg)?;
        let (reporter, mut pacer) =
            (Reporter::new(*seat, setup.interval()), Pacer::new(bot.options, setup.frame_us));
        pacer.collector.statistics.labels = bot.labels.clone();
        connection.send(&Up::Report(Report::of(*seat, reporter.report(&game))));
        let (dice, started) = (CosmeticRng::new(setup.seed ^ u64::from(*seat)), Instant::now());
        Ok(Self {
            bot,
            diary,
            connection,
            welcome,
            game,
            reporter,
            pacer,
            dice,
            started,
            telemetry_due: 0,
            has_claimed: false,
        })
    }

    /// Returns true when the battle is over, and false at the crash.
    async fn play(&mut self, crash_at: Option<Frame>) -> Result<bool> {
        let (mut logic, mut draw) =
            (interval(Duration::from_micros(self.welcome.setup.frame_us.into())), interval(DRAW));
        logic.set_missed_tick_behavior(MissedTickBehavior::Skip);
        draw.set_missed_tick_behavior(MissedTickBehavior::Skip);
        while crash_at.is_none_or(|frame| self.reporter.frame() < frame) {
            tokio::select! {
                biased;
                message = self.connection.incoming.next() => match message.context("the connection was lost")? {
                    Down::Over(()) => return Ok(true),
                    message => self.hear(message)?,
                },
                _ = logic.tick() => {
                    self.upload(Upload::BeforeLogic);
                    self.release(Tick::Logic);
                    self.upload(Upload::AfterLogic);
                }
                _ = draw.tick() => {
                    self.press();
                    self.upload(Upload::BeforeDraw);
                    self.release(Tick::Draw);
                }
            }
        }
        Ok(false)
    }

    fn hear(&mut self, message: Down) -> Result<()> {
        match message {
            Down::Frame(frame) => self.pacer.arrive(micros_since(self.started), frame.into()),
            Down::Missed(run) => {
                (run.first..).zip(run.frames).for_each(|(n, bytes)| self.pacer.missed(n, bytes))
            }
            Down::Restore(restore) => self.restore(restore).map_err(Error::msg)?,
            Down::AskEvidence(window) => {
                let evidence = self.reporter.evidence(window.first, window.last);
                self.connection.send(&Up::Evidence(Evidence::of(self.welcome.seat, evidence)));
            }
            Down::Welcome(_) | Down::Refused(_) | Down::Over(()) => {
                bail!("the battle server spoke out of turn")
            }
        }
        Ok(())
    }

    fn restore(&mut self, Restore { snapshot, live }: Restore) -> Result<(), String> {
        let Welcome { setup, seat, .. } = &self.welcome;
        let (own, fresh) = (setup.for_game(Some(*seat)), Reporter::new(*seat, setup.interval()));
        (self.game, self.reporter) = match snapshot {
            Some(snapshot) => (Arena::load(&own, &snapshot.state)?, fresh.resuming_at(snapshot.frame)),
            None => (Arena::start(&own)?, fresh),
        };
        self.pacer.rejoin(self.reporter.frame(), live);
        self.diary.restored.push(self.reporter.frame());
        self.has_claimed = false;
        Ok(())
    }

    fn upload(&mut self, point: Upload) {
        if let Some(parcel) = self.pacer.upload(micros_since(self.started), point) {
            self.connection.send(&Up::Inputs(parcel.into()));
        }
    }

    fn release(&mut self, tick: Tick) {
        let (now, seat) = (micros_since(self.started), self.welcome.seat);
        self.pacer.release(now, tick, |_, frame| {
            (self.bot.tamper)(&mut self.game);
            if let Some(report) = self.reporter.step(&mut self.game, frame) {
                self.connection.send(&Up::Report(Report::of(seat, report)));
            }
        });
        if !self.has_claimed
            && let Some(claim) = self.reporter.claim(&self.game)
        {
            if self.diary.claim.replace(claim.clone()).is_none()
                && self.pacer.collector.should_ask_about_lag(LAG_PERCENT)
            {
                self.pacer.collector.complained();
            }
            self.connection.send(&Up::Claim(Claim::of(seat, claim)));
            (self.has_claimed, self.telemetry_due) = (true, now);
        }
        if now >= self.telemetry_due {
            let mut statistics = self.pacer.collector.take();
            self.connection.take_counts(&mut statistics, Count::UP, Count::DOWN);
            self.connection.send(&Up::Telemetry(Telemetry::of(seat, Side::Client, statistics)));
            self.telemetry_due = now + TELEMETRY_US;
        }
    }

    /// Now and then, heads for the nearest enemy or attacks.
    fn press(&mut self) {
        if self.has_claimed || self.pacer.is_catching_up() || !self.dice.chance(15) {
            return;
        }
        let seat = self.welcome.seat as usize;
        let at = self.game.world.heroes[seat].body.at;
        let nearest =
            self.game.enemies(seat).map(|(_, enemy)| enemy.at - at).min_by_key(|to| to.length_squared());
        let tilt = nearest.unwrap_or(arena::PORTAL - at).angle().direction() * Fx::from_int(120);
        let input = match self.dice.range(0, 7) {
            0 => Input::Cast(Skill::Slash),
            1 => Input::Cast(Skill::Bolt),
            _ => Input::Stick(tilt.x.floor() as i8, tilt.y.floor() as i8),
        };
        // The seat and the length are the battle server's to write.
        let mut bytes = Vec::new();
        input.push(0, &mut bytes);
        self.pacer.input(micros_since(self.started), bytes.split_off(2));
    }
}
