//! What a host asks of a guest.

use std::borrow::Cow;

use super::VERSION;
use super::bytes::{Reader, Writer};
use crate::{Ask, Frames, Level, Player, Setup};

const SPEC: u8 = 1;
const START: u8 = 2;
const STEP: u8 = 3;
const SAVE: u8 = 4;
const DROP: u8 = 5;
const NO_VIEWPOINT: u32 = u32::MAX;

/// One request about one battle.
#[derive(Clone, Debug)]
pub enum Request<'a> {
    /// What does the game declare?
    Spec,
    /// Start from this setup, or continue from a saved state.
    Start(Cow<'a, Setup>, Option<&'a [u8]>),
    /// Step a run of frames.
    Step(Ask<'a>),
    /// Save the state.
    Save,
    /// Forget the battle. This request has no answer.
    Drop,
}

impl<'a> Request<'a> {
    /// Appends the request, size first.
    pub fn write(&self, battle: u32, out: &mut Vec<u8>) {
        Writer::message(out, |out| {
            out.u32(battle);
            match self {
                Self::Spec => out.u8(SPEC).u32(VERSION),
                Self::Start(setup, saved) => {
                    write_setup(setup, out.u8(START));
                    out.optional(*saved)
                }
                Self::Step(ask) => out
                    .u8(STEP)
                    .u32(ask.first)
                    .u8(ask.level as u8)
                    .u8(ask.final_digest.into())
                    .raw(ask.frames.0),
                Self::Save => out.u8(SAVE),
                Self::Drop => out.u8(DROP),
            };
        });
    }

    /// The battle and the request, from what [`write`](Self::write) wrote.
    pub fn read(message: &'a [u8]) -> Option<(u32, Self)> {
        let mut from = Reader(Reader(message).bytes()?);
        let battle = from.u32()?;
        let request = match from.u8()? {
            SPEC => Self::Spec,
            START => Self::Start(Cow::Owned(read_setup(&mut from)?), from.optional()?),
            STEP => Self::Step(Ask {
                first: from.u32()?,
                level: Level::from_number(from.u8()?),
                final_digest: from.u8()? != 0,
                frames: Frames(from.0),
            }),
            SAVE => Self::Save,
            DROP => Self::Drop,
            _ => return None,
        };
        Some((battle, request))
    }
}

fn write_setup(setup: &Setup, out: &mut Writer<'_>) {
    out.bytes(setup.build.as_bytes()).bytes(setup.mode.as_bytes()).i64(setup.seed as i64).u32(setup.frame_us);
    out.bytes(&setup.config).u32(setup.viewpoint.unwrap_or(NO_VIEWPOINT)).u32(setup.seats.len() as u32);
    for player in &setup.seats {
        out.bytes(player.id.as_bytes()).u32(player.team);
    }
}

fn read_setup(from: &mut Reader<'_>) -> Option<Setup> {
    Some(Setup {
        build: from.text()?,
        mode: from.text()?,
        seed: from.i64()? as u64,
        frame_us: from.u32()?,
        config: from.bytes()?.into(),
        viewpoint: Some(from.u32()?).filter(|&seat| seat != NO_VIEWPOINT),
        seats: (0..from.count()?)
            .map(|_| Some(Player { id: from.text()?, team: from.u32()? }))
            .collect::<Option<_>>()?,
    })
}
