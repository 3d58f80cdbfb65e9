//! A report, read in place.

use std::borrow::Cow;

use prost::encoding::encode_varint;

use super::{Fields, Malformed, Value, varint};

/// An encoded [`Report`](crate::Report).
#[derive(Clone, Debug, Default)]
pub struct ReportView<'a> {
    /// Who sent it.
    pub seat: u32,
    /// The frame that it describes.
    pub frame: u32,
    /// The game's checksum.
    pub digest: &'a [u8],
    /// Read these with [`Facts`].
    pub facts: Cow<'a, [u8]>,
    /// Of the frames that it consumed.
    pub frames_crc: Option<u32>,
}

impl<'a> ReportView<'a> {
    /// Reads all but the facts.
    #[inline]
    pub fn parse(body: &'a [u8]) -> Result<Self, Malformed> {
        let (mut view, mut fields) = (Self::default(), Fields(body));
        for field in &mut fields {
            match field {
                (1, Value::Number(seat)) => view.seat = seat as u32,
                (2, Value::Number(frame)) => view.frame = frame as u32,
                (3, Value::Bytes(digest)) => view.digest = digest,
                // Protobuf lets a list come in pieces, or a number at a time.
                (4, Value::Bytes([.., 0x80..=0xff])) => return Err(Malformed),
                (4, Value::Bytes(facts)) if view.facts.is_empty() => view.facts = facts.into(),
                (4, Value::Bytes(facts)) => view.facts.to_mut().extend_from_slice(facts),
                (4, Value::Number(fact)) => encode_varint(fact, view.facts.to_mut()),
                (5, Value::Fixed32(crc)) => view.frames_crc = Some(crc),
                (0..=5 | 0x2000_0000.., _) => return Err(Malformed),
                _ => {}
            }
        }
        fields.finish(view)
    }
}

/// Packed facts. The field is the unread rest: not empty at the end, they are malformed.
#[derive(Clone, Debug)]
pub struct Facts<'a>(pub &'a [u8]);

impl Iterator for Facts<'_> {
    type Item = i64;

    #[inline(always)]
    fn next(&mut self) -> Option<i64> {
        let zigzag = match *self.0 {
            [] => return None,
            // Whether a fact takes one byte or two cannot be predicted, so nothing branches on it.
            [low, high, ..] if low & high < 0x80 => {
                let more = low >> 7;
                self.0 = &self.0[1 + usize::from(more)..];
                u64::from(low & 0x7f) | u64::from(high * more) << 7
            }
            _ => {
                let mut rest = self.0;
                varint(&mut rest).inspect(|_| self.0 = rest)?
            }
        };
        Some((zigzag >> 1) as i64 ^ -((zigzag & 1) as i64))
    }
}
