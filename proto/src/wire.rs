//! Batches and events, read and written in place.
//!
//! A live battle sends an event for every frame. Decoding each into owned messages would cost as
//! much as simulating the frame, so the envelopes and the frames are borrowed from the request.

use bytes::{Buf, BufMut, Bytes};
use prost::encoding::{self, DecodeContext, WireType, decode_varint, encode_varint, encoded_len_varint};
use prost::{DecodeError, Message};

use crate::{Batch, Source, limits};

/// The `ShadowRequest` message, with each [`Batch`] left encoded.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ShadowRequest {
    /// Read these with [`BatchView`].
    pub batches: Vec<Bytes>,
    /// The battles whose shadow's state is wanted.
    pub snapshots: Vec<String>,
}

impl FromIterator<Batch> for ShadowRequest {
    fn from_iter<I: IntoIterator<Item = Batch>>(batches: I) -> Self {
        batches.into_iter().map(|batch| Bytes::from(batch.encode_to_vec())).collect()
    }
}

impl FromIterator<Bytes> for ShadowRequest {
    fn from_iter<I: IntoIterator<Item = Bytes>>(batches: I) -> Self {
        Self { batches: batches.into_iter().collect(), snapshots: Vec::new() }
    }
}

/// The `VerifyRequest` message, with each [`Event`](crate::Event) left encoded.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct VerifyRequest {
    /// Read these with [`EventView`].
    pub events: Vec<Bytes>,
}

/// Makes a message of a list in field 1, and perhaps one of ids in field 2. Decoding keeps one item
/// past the limit and skips the rest, which bounds its memory and leaves the receiver to say what was
/// wrong.
macro_rules! bounded_list {
    ($message:ty, $list:ident, $limit:expr $(, $ids:ident)?) => {
        impl $message {
            /// Holds a message that was received to its limit. Past it, the list is not whole.
            pub fn check(&self) -> Result<(), tonic::Status> {
                let lists = [(stringify!($list), self.$list.len()) $(, (stringify!($ids), self.$ids.len()))?];
                lists.into_iter().find(|&(_, length)| length > $limit).map_or(Ok(()), |(name, _)| {
                    Err(tonic::Status::out_of_range(format!("a message holds more than {} {name}", $limit)))
                })
            }
        }

        impl Message for $message {
            fn encode_raw(&self, out: &mut impl BufMut) {
                encoding::bytes::encode_repeated(1, &self.$list, out);
                $(encoding::string::encode_repeated(2, &self.$ids, out);)?
            }

            fn merge_field(
                &mut self,
                tag: u32,
                kind: WireType,
                from: &mut impl Buf,
                context: DecodeContext,
            ) -> Result<(), DecodeError> {
                $(if tag == 2 && self.$ids.len() <= $limit {
                    return encoding::string::merge_repeated(kind, &mut self.$ids, from, context);
                })?
                if tag == 1 && self.$list.len() <= $limit {
                    encoding::bytes::merge_repeated(kind, &mut self.$list, from, context)
                } else {
                    encoding::skip_field(kind, tag, from, context)
                }
            }

            fn encoded_len(&self) -> usize {
                encoding::bytes::encoded_len_repeated(1, &self.$list)
                    $(+ encoding::string::encoded_len_repeated(2, &self.$ids))?
            }

            fn clear(&mut self) {
                *self = Self::default();
            }
        }
    };
}

bounded_list!(ShadowRequest, batches, limits::MESSAGE_BATCHES, snapshots);
bounded_list!(VerifyRequest, events, limits::MESSAGE_EVENTS);

/// Bytes that are not the protobuf message they should be.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("it is not valid protobuf, or is of an unknown kind")]
pub struct Malformed;

enum Value<'a> {
    Number(u64),
    Bytes(&'a [u8]),
    Fixed,
}

/// A message's fields. The field is the unread rest: not empty at the end, it is malformed.
#[derive(Clone, Debug)]
struct Fields<'a>(&'a [u8]);

#[inline(always)]
fn varint(bytes: &mut &[u8]) -> Option<u64> {
    let (value, rest) = match **bytes {
        [low @ ..0x80, ref rest @ ..] => (u64::from(low), rest),
        [low, high @ ..0x80, ref rest @ ..] => (u64::from(low & 0x7f) | u64::from(high) << 7, rest),
        _ => return decode_varint(bytes).ok(),
    };
    *bytes = rest;
    Some(value)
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
            1 => rest.split_off(..8).map(|_| Value::Fixed)?,
            2 => {
                let length = usize::try_from(varint(&mut rest)?).ok()?;
                Value::Bytes(rest.split_off(..length)?)
            }
            5 => rest.split_off(..4).map(|_| Value::Fixed)?,
            _ => return None,
        };
        self.0 = rest;
        Some((key >> 3, value))
    }
}

impl<'a> Fields<'a> {
    #[inline(always)]
    fn repeated(self, number: u64) -> impl Iterator<Item = &'a [u8]> {
        self.filter_map(move |field| match field {
            (found, Value::Bytes(bytes)) if found == number => Some(bytes),
            _ => None,
        })
    }

    #[inline(always)]
    fn finish<T>(self, view: T) -> Result<T, Malformed> {
        if self.0.is_empty() { Ok(view) } else { Err(Malformed) }
    }
}

/// An encoded [`Batch`].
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

impl<'a> BatchView<'a> {
    /// Reads a batch's envelope.
    #[inline]
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Malformed> {
        let (mut view, mut fields) = (Self { fields: bytes, ..Self::default() }, Fields(bytes));
        for field in &mut fields {
            match field {
                (1, Value::Bytes(id)) => view.battle_id = id,
                (2, Value::Number(first)) => view.first_event = first,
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

    /// Encodes the batch.
    pub fn write(&self, out: &mut Vec<u8>) {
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

/// The seat of a client's event, however malformed the rest of it is.
#[inline]
pub fn seat_of(body: &[u8]) -> u32 {
    Fields(body).fold(0, |seat, field| match field {
        (1, Value::Number(number)) => number as u32,
        _ => seat,
    })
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
    out.push(field << 3 | 2);
    encode_varint(length as u64, out);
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
