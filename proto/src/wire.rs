//! Batches and events, read and written in place.
//!
//! A live battle sends an event for every frame. Decoding each into owned messages would cost as
//! much as simulating the frame, so the envelopes and the frames are borrowed from the request.

mod report;
mod requests;
#[cfg(test)]
mod tests;

use prost::encoding::{decode_varint, encode_varint, encoded_len_varint};
pub use report::{Facts, ReportView};
pub use requests::{Opened, ShadowRequest, VerifyRequest};

use crate::{Source, limits};

/// Bytes that are not the protobuf message they should be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("it is not valid protobuf, or is of an unknown kind")]
pub struct Malformed;

enum Value<'a> {
    Number(u64),
    Bytes(&'a [u8]),
    Fixed32(u32),
    Fixed64,
}

impl<'a> Value<'a> {
    #[inline(always)]
    fn bytes(self) -> Option<&'a [u8]> {
        if let Self::Bytes(bytes) = self { Some(bytes) } else { None }
    }
}

/// A message's fields. The field is the unread rest: not empty at the end, it is malformed.
#[derive(Clone, Debug)]
struct Fields<'a>(&'a [u8]);

#[inline(always)]
fn varint(bytes: &mut &[u8]) -> Option<u64> {
    let (value, rest) = match **bytes {
        [low @ ..0x80, ref rest @ ..] => (u64::from(low), rest),
        [low, high @ ..0x80, ref rest @ ..] => (u64::from(low & 0x7f) | u64::from(high) << 7, rest),
        [low, middle, high @ ..0x80, ref rest @ ..] => {
            (u64::from(low & 0x7f) | u64::from(middle & 0x7f) << 7 | u64::from(high) << 14, rest)
        }
        _ => long_varint(bytes)?,
    };
    *bytes = rest;
    Some(value)
}

/// Apart, and by value, so that its callers' slices stay in registers.
#[inline(never)]
fn long_varint(mut bytes: &[u8]) -> Option<(u64, &[u8])> {
    Some((decode_varint(&mut bytes).ok()?, bytes))
}

/// The content of the field with this key, if `bytes` holds that and nothing else.
#[inline(always)]
fn only(key: u8, bytes: &[u8]) -> Option<&[u8]> {
    let mut rest = bytes.strip_prefix(&[key])?;
    (varint(&mut rest)? == rest.len() as u64).then_some(rest)
}

impl<'a> Iterator for Fields<'a> {
    type Item = (u64, Value<'a>);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        if self.0.is_empty() {
            return None;
        }
        let mut rest = self.0;
        let key = varint(&mut rest)?;
        let value = match key & 7 {
            0 => Value::Number(varint(&mut rest)?),
            1 => rest.split_off(..8).map(|_| Value::Fixed64)?,
            2 => {
                let length = usize::try_from(varint(&mut rest)?).ok()?;
                Value::Bytes(rest.split_off(..length)?)
            }
            5 => Value::Fixed32(u32::from_le_bytes(*rest.split_off(..4)?.as_array()?)),
            _ => return None,
        };
        self.0 = rest;
        Some((key >> 3, value))
    }
}

impl<'a> Fields<'a> {
    #[inline(always)]
    fn repeated(self, number: u64) -> Repeated<'a> {
        Repeated(self, number)
    }

    #[inline(always)]
    fn finish<T>(self, view: T) -> Result<T, Malformed> {
        if self.0.is_empty() { Ok(view) } else { Err(Malformed) }
    }
}

/// The items of one repeated field. As a `filter_map`, each would cost a call.
#[derive(Clone)]
struct Repeated<'a>(Fields<'a>, u64);

impl<'a> Iterator for Repeated<'a> {
    type Item = &'a [u8];

    #[inline(always)]
    fn next(&mut self) -> Option<&'a [u8]> {
        loop {
            match self.0.next()? {
                (number, Value::Bytes(bytes)) if number == self.1 => return Some(bytes),
                _ => {}
            }
        }
    }
}

/// An encoded [`Batch`](crate::Batch).
#[derive(Clone, Copy, Debug, Default)]
pub struct BatchView<'a> {
    /// The id's bytes.
    pub battle_id: &'a [u8],
    /// The number of the first event.
    pub first_event: u64,
    /// Whether it asks where to go on from.
    pub resume: bool,
    /// Encoded fields, among them the events: see [`push_event`].
    pub fields: &'a [u8],
}

const ID_KEY: u8 = 1 << 3 | 2;

impl<'a> BatchView<'a> {
    /// Reads a batch's envelope.
    #[inline]
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Malformed> {
        match Self::usual(bytes) {
            Some(view) => Ok(view),
            None => Self::parse_any(bytes),
        }
    }

    /// Nearly every batch is an id, a number and one event, in that order.
    #[inline(always)]
    fn usual(bytes: &'a [u8]) -> Option<Self> {
        let (&[ID_KEY, length @ ..0x80], rest) = bytes.split_first_chunk()? else { return None };
        let (battle_id, rest) = rest.split_at_checked(length.into())?;
        let mut fields = rest.strip_prefix(&[2 << 3])?;
        let first_event = varint(&mut fields)?;
        only(3 << 3 | 2, fields).map(|_| Self { battle_id, first_event, resume: false, fields })
    }

    #[inline(never)]
    fn parse_any(bytes: &'a [u8]) -> Result<Self, Malformed> {
        let (mut view, mut fields) = (Self::default(), Fields(bytes));
        while let (rest, Some(field)) = (fields.0, fields.next()) {
            match field {
                (1, Value::Bytes(id)) => view.battle_id = id,
                (2, Value::Number(first)) => view.first_event = first,
                (3, _) if view.fields.is_empty() => view.fields = rest,
                (4, Value::Number(resume)) => view.resume = resume != 0,
                _ => {}
            }
        }
        fields.finish(view)
    }

    /// The encoded events.
    #[inline]
    pub fn events(&self) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        Fields(self.fields).repeated(3)
    }

    /// The number and bytes of its frame, if it holds just one, encoded in the usual order.
    #[inline]
    pub fn lone_frame(&self) -> Option<(u32, &'a [u8])> {
        let mut frames = only(2 << 3 | 2, only(3 << 3 | 2, self.fields)?)?.strip_prefix(&[1 << 3])?;
        Some((varint(&mut frames)? as u32, only(2 << 3 | 2, frames)?))
    }

    #[inline]
    fn size(&self) -> usize {
        let numbers = 1 + encoded_len_varint(self.first_event) + 2 * usize::from(self.resume);
        field_size(self.battle_id.len()) + numbers + self.fields.len()
    }

    #[inline]
    fn write(&self, out: &mut Vec<u8>) {
        put_bytes(1, self.battle_id, out);
        put_number(2, self.first_event, out);
        out.extend_from_slice(self.fields);
        if self.resume {
            put_number(4, 1, out);
        }
    }
}

/// An encoded [`Event`](crate::Event), with its message still to be decoded.
#[derive(Clone, Copy, Debug)]
pub enum EventView<'a> {
    /// A [`Setup`](crate::Setup).
    Setup(&'a [u8]),
    /// [`Frames`](crate::Frames).
    Frames(FramesView<'a>),
    /// A [`Presence`](crate::Presence).
    Presence(&'a [u8]),
    /// An event that began at a client.
    Client(Source, &'a [u8]),
    /// An [`End`](crate::End).
    End(&'a [u8]),
}

impl<'a> EventView<'a> {
    /// Tells which kind of event this is.
    #[inline]
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Malformed> {
        let (mut view, mut fields) = (None, Fields(bytes));
        for field in &mut fields {
            view = Some(match field {
                (1, Value::Bytes(body)) => Self::Setup(few_fields(body)?),
                (2, Value::Bytes(body)) => Self::Frames(FramesView::parse(body)?),
                (3, Value::Bytes(body)) => Self::Presence(body),
                (kind @ 4..=7, Value::Bytes(body)) => Self::Client(Source::ALL[kind as usize - 4], body),
                (8, Value::Bytes(body)) => Self::End(few_fields(body)?),
                _ => continue,
            });
        }
        fields.finish(view.ok_or(Malformed)?)
    }
}

/// A body that is safe to decode. The count stops at what [`Fields`] cannot read, such as a group,
/// and the decoder might go on past that, so the unread rest counts as a field for each byte.
#[cold]
fn few_fields(body: &[u8]) -> Result<&[u8], Malformed> {
    let mut fields = Fields(body);
    let count = fields.by_ref().take(limits::EVENT_PARTS).count();
    if count + fields.0.len() <= limits::EVENT_PARTS { Ok(body) } else { Err(Malformed) }
}

/// The seat of a client's event, however malformed the rest of it is, and whether all of it was
/// read. If not, a decoder that gets further might find another seat.
#[inline]
pub fn seat_of(body: &[u8]) -> (u32, bool) {
    let mut fields = Fields(body);
    let seat = fields.by_ref().fold(0, |seat, field| match field {
        (1, Value::Number(number)) => number as u32,
        _ => seat,
    });
    (seat, fields.0.is_empty())
}

/// Encoded [`Frames`](crate::Frames).
#[derive(Clone, Copy, Debug)]
pub struct FramesView<'a> {
    /// The number of the first frame.
    pub first: u32,
    body: &'a [u8],
}

impl<'a> FramesView<'a> {
    #[inline]
    fn parse(body: &'a [u8]) -> Result<Self, Malformed> {
        let (mut first, mut fields) = (0, Fields(body));
        for field in &mut fields {
            if let (1, Value::Number(number)) = field {
                first = number as u32;
            }
        }
        fields.finish(Self { first, body })
    }

    /// The frames.
    #[inline]
    pub fn frames(&self) -> impl Iterator<Item = &'a [u8]> + use<'a> {
        Fields(self.body).repeated(2)
    }
}

#[inline]
fn put_number(field: u8, number: u64, out: &mut Vec<u8>) {
    out.push(field << 3);
    encode_varint(number, out);
}

#[inline]
fn put_length(field: u8, length: usize, out: &mut Vec<u8>) {
    match length {
        ..0x80 => out.extend_from_slice(&[field << 3 | 2, length as u8]),
        _ => {
            out.push(field << 3 | 2);
            encode_varint(length as u64, out);
        }
    }
}

#[inline]
fn put_bytes(field: u8, bytes: &[u8], out: &mut Vec<u8>) {
    put_length(field, bytes.len(), out);
    out.extend_from_slice(bytes);
}

#[inline]
fn field_size(length: usize) -> usize {
    1 + encoded_len_varint(length as u64) + length
}

/// Appends the start of a batch's `events` field, to be followed by a length-prefixed event.
#[inline]
pub fn push_event(out: &mut Vec<u8>) -> &mut Vec<u8> {
    out.push(3 << 3 | 2);
    out
}

/// Appends an event that holds these frames, prefixed with its length.
#[inline]
pub fn push_frames<'a>(first: u32, frames: impl Iterator<Item = &'a [u8]> + Clone, out: &mut Vec<u8>) {
    let list: usize = frames.clone().map(|frame| field_size(frame.len())).sum();
    let body = 1 + encoded_len_varint(first.into()) + list;
    encode_varint(field_size(body) as u64, out);
    put_length(2, body, out);
    put_number(1, first.into(), out);
    frames.for_each(|frame| put_bytes(2, frame, out));
}
