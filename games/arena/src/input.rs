//! Arena's frame format. A frame is a list of inputs: the seat and the length, which the relay
//! writes, then the bytes that the client sent.

use crate::Skill;

/// A stick's full tilt.
pub const FULL_TILT: i32 = 127;

/// Something a player does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Input {
    /// Holds the stick here until the next such input.
    Stick(i8, i8),
    /// Presses a skill.
    Cast(Skill),
    /// Spends a life.
    Revive,
    /// Gives up.
    Surrender,
    /// Is gone. The relay writes this for a player who disconnects.
    Leave,
}

impl Input {
    /// Appends the input to a frame.
    pub fn push(self, seat: u8, frame: &mut Vec<u8>) {
        match self {
            Self::Stick(x, y) => frame.extend([seat, 3, 0, x as u8, y as u8]),
            Self::Cast(skill) => frame.extend([seat, 2, 1, skill as u8]),
            Self::Revive => frame.extend([seat, 1, 2]),
            Self::Surrender => frame.extend([seat, 1, 3]),
            Self::Leave => frame.extend([seat, 1, 4]),
        }
    }

    /// The input, or the rule that it breaks.
    fn decode(bytes: &[u8], loadout: u8) -> Result<Self, &'static str> {
        match *bytes {
            [0, x, y] if i32::from(x as i8).pow(2) + i32::from(y as i8).pow(2) > FULL_TILT.pow(2) => {
                Err("a stick past full tilt")
            }
            [0, x, y] => Ok(Self::Stick(x as i8, y as i8)),
            [1, skill] => match Skill::ALL.get(usize::from(skill)) {
                Some(&known) if loadout >> skill & 1 == 1 => Ok(Self::Cast(known)),
                _ => Err("a skill outside the loadout"),
            },
            [2] => Ok(Self::Revive),
            [3] => Ok(Self::Surrender),
            [4] => Ok(Self::Leave),
            _ => Err("an input that does not decode"),
        }
    }
}

/// A frame's inputs, by seat. Broken framing is the relay's fault, so it blames no seat.
pub(crate) fn read<'a>(
    mut frame: &'a [u8],
    loadouts: &'a [u8],
) -> impl Iterator<Item = (usize, Result<Input, &'static str>)> + 'a {
    std::iter::from_fn(move || {
        let (&[seat, length], rest) = frame.split_first_chunk()?;
        let (bytes, rest) = rest.split_at_checked(length.into())?;
        frame = rest;
        Some((seat.into(), Input::decode(bytes, *loadouts.get(usize::from(seat))?)))
    })
}
