//! The limits on a record, which a battle server's client and the arbiter both enforce.

use crate::{Refusal, RefusalCode, Setup};

/// Seats in a battle.
pub const SEATS: usize = 256;
/// An id or a name.
pub const NAME_BYTES: usize = 200;
/// A setup's config.
pub const CONFIG_BYTES: usize = 1 << 20;
/// One frame.
pub const FRAME_BYTES: usize = 64 << 10;
/// Frames in a battle: 37 hours at 30 a second.
pub const FRAMES: u32 = 4_000_000;
/// All of a battle's frames together.
pub const ALL_FRAMES_BYTES: u64 = 1 << 30;
/// Presence events in a battle.
pub const PRESENCES: usize = 100_000;
/// One event in a record file.
pub const EVENT_BYTES: usize = 8 << 20;
/// Events in a record file.
pub const FILE_EVENTS: u64 = 50_000_000;
/// A record file, before or after decompression.
pub const FILE_BYTES: u64 = 4 << 30;
/// A snapshot's state. Sixteen notices of this size fit in a message.
pub const SNAPSHOT_BYTES: usize = 1_000_000;
/// One gRPC message.
pub const MESSAGE_BYTES: usize = 16 << 20;
/// Batches in one `ShadowRequest`. An empty one is two bytes, and its refusal a hundred times that.
pub const MESSAGE_BATCHES: usize = 1 << 17;
/// Events in one `VerifyRequest`.
pub const MESSAGE_EVENTS: usize = 1 << 20;
/// The fields of a setup or an end, or the objects on a line of JSON. Decoded, an empty seat takes
/// forty times its size, so these are counted first.
pub const EVENT_PARTS: usize = 1 << 17;
/// The HTTP/2 window of a stream, on both ends. With a small one, many short unread messages make
/// the HTTP/2 library close the whole connection.
pub const WINDOW_BYTES: u32 = 8 << 20;

/// Checks a name that came from outside.
pub fn check_name(what: &str, name: &str, required: bool) -> Result<(), String> {
    if required && name.is_empty() {
        Err(format!("{what} is empty"))
    } else if name.len() > NAME_BYTES {
        Err(format!("{what} is {} bytes long; the limit is {NAME_BYTES}", name.len()))
    } else if name.contains(char::is_control) {
        Err(format!("{what} {name:?} holds a control character"))
    } else {
        Ok(())
    }
}

impl Setup {
    /// Checks what can be checked without the game.
    pub fn check(&self) -> Result<(), Refusal> {
        let refuse = |cause| Refusal::new(RefusalCode::BadSetup, &self.battle_id, cause);
        self.check_fields().map_err(refuse)
    }

    fn check_fields(&self) -> Result<(), String> {
        check_name("the setup's battle_id", &self.battle_id, true)?;
        check_name("the setup's game", &self.game, true)?;
        check_name("the setup's build", &self.build, true)?;
        check_name("the setup's mode", &self.mode, false)?;
        if !(1..=SEATS).contains(&self.seats.len()) {
            return Err(format!("the setup has {} seats; it needs 1 to {SEATS}", self.seats.len()));
        }
        if self.config.len() > CONFIG_BYTES {
            let size = self.config.len();
            return Err(format!("the setup's config is {size} bytes; the limit is {CONFIG_BYTES}"));
        }
        if self.frame_us == 0 {
            return Err("the setup's frame_us is 0; at 30 frames a second it is 33333".into());
        }
        self.seats.iter().enumerate().try_for_each(|(number, seat)| {
            check_name("player_id", &seat.player_id, true)
                .and(check_name("platform", &seat.platform, false))
                .and(check_name("client_build", &seat.client_build, false))
                .map_err(|cause| format!("seat {number}'s {cause}"))
        })
    }
}

/// Counts a battle's frames, and holds them to their limits.
#[derive(Clone, Copy, Debug, Default)]
pub struct FrameCount {
    /// The number of the last frame.
    pub frames: u32,
    bytes: u64,
}

impl FrameCount {
    /// Counts the next frame, or says which limit it passes.
    #[inline]
    pub fn add(&mut self, bytes: usize) -> Result<(), String> {
        let next = Self { frames: self.frames + 1, bytes: self.bytes + bytes as u64 };
        if bytes > FRAME_BYTES || next.frames > FRAMES || next.bytes > ALL_FRAMES_BYTES {
            return Err(next.excess(bytes));
        }
        *self = next;
        Ok(())
    }

    #[cold]
    fn excess(self, bytes: usize) -> String {
        let frame = self.frames;
        if bytes > FRAME_BYTES {
            format!("frame {frame} is {bytes} bytes; the limit is {FRAME_BYTES}")
        } else {
            format!("frame {frame} passes the limit of {FRAMES} frames or {ALL_FRAMES_BYTES} bytes of frames")
        }
    }
}
