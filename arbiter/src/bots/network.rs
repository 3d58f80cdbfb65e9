//! The bots' devices and networks, and the telemetry that comes of them.

use arbiter_proto::{Event, Setup, Telemetry};
use sim_core::netsim::{Link, Measured, Session};
use sim_core::playout::Options;
use sim_core::telemetry::{Count, Label, Side};
use sim_core::{CosmeticRng, Frame, Seat};

/// The share of stalls past which the game asks about lag.
const ASK_PERCENT: u32 = 2;
/// Bots' battles start in the day after this, 1 January 2027, so that equal plans give equal records.
const FIRST_START_MS: i64 = 1_798_761_600_000;
/// Each with its delay to the battle server, in microseconds.
const LOCATIONS: [(&str, u32); 4] =
    [("Shanghai", 3_000), ("Beijing", 14_000), ("Chengdu", 20_000), ("Singapore", 42_000)];
const CARRIERS: [(&str, Link); 4] = [
    ("fibre", Link { delay_us: 2_000, jitter_us: 500, loss_permille: 0 }),
    ("wifi", Link { delay_us: 4_000, jitter_us: 5_000, loss_permille: 4 }),
    ("5g", Link { delay_us: 9_000, jitter_us: 7_000, loss_permille: 8 }),
    ("4g", Link { delay_us: 22_000, jitter_us: 16_000, loss_permille: 35 }),
];
/// Each with how long it takes to draw a picture.
const DEVICES: [(&str, u32); 3] = [("flagship", 11_111), ("midrange", 16_667), ("budget", 33_333)];

/// One of the choices.
pub fn pick<T: Copy>(choices: &[T], dice: &mut CosmeticRng) -> T {
    choices[dice.range(0, choices.len() as i32 - 1) as usize]
}

/// What the battle server and, unless it is silent, the client say of a seat that played
/// this many frames. The dice are its own, so the battle is the same with or without it.
pub fn telemetry(setup: &Setup, seat: Seat, frames: Frame, left: bool, silent: bool) -> Vec<Event> {
    let dice = &mut CosmeticRng::new(setup.seed ^ u64::from(seat + 1) << 32);
    let ((location, distance_us), (carrier, link)) = (pick(&LOCATIONS, dice), pick(&CARRIERS, dice));
    let (device, draw_us) = pick(&DEVICES, dice);
    let link = Link { delay_us: link.delay_us + distance_us, ..link };
    let (options, frame_us, seed) = (Options::default(), setup.frame_us, dice.bits());
    let Measured { pacer, mut server, .. } = Session { link, options, frame_us, draw_us, frames, seed }.run();

    server.labels = [(Label::ServerLocation, "Shanghai".into()), (Label::Mode, setup.mode.clone())].into();
    server.started_at_ms = Some(FIRST_START_MS + (setup.seed % 86_400_000) as i64);
    server.count(Count::Drops, left.into());
    let mut collector = pacer.collector;
    if !left && collector.should_ask_about_lag(ASK_PERCENT) && dice.chance(40) {
        collector.complained();
    }
    let (mut client, platform) = (collector.take(), &setup.seats[seat as usize].platform);
    client.labels = [
        (Label::Device, format!("{platform} {device}")),
        (Label::Os, format!("{platform} {}", dice.range(10, 12))),
        (Label::Location, location.into()),
        (Label::Carrier, carrier.into()),
    ]
    .into();
    let sides = [Some((Side::Server, server)), (!silent).then_some((Side::Client, client))];
    sides
        .into_iter()
        .flatten()
        .map(|(side, statistics)| Telemetry::of(seat, side, statistics).into())
        .collect()
}
