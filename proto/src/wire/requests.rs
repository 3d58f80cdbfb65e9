//! The two messages that carry events. Each stays one buffer, however many it holds.

use bytes::{Buf, BufMut, Bytes};
use prost::encoding::{self, DecodeContext, WireType};
use prost::{DecodeError, Message};

use super::{BatchView, Fields, Malformed, put_bytes, put_length};
use crate::{Batch, limits};

/// A message's bytes. Those that were received stay in the transport's buffer.
#[derive(Clone, Debug, Default)]
struct Encoded {
    received: Bytes,
    /// Empty if any were received.
    written: Vec<u8>,
}

impl Encoded {
    #[inline]
    fn read(&self) -> &[u8] {
        if self.received.is_empty() { &self.written } else { &self.received }
    }

    #[inline]
    fn write(&mut self) -> &mut Vec<u8> {
        if !self.received.is_empty() {
            self.written = std::mem::take(&mut self.received).into();
        }
        &mut self.written
    }
}

impl PartialEq for Encoded {
    fn eq(&self, other: &Self) -> bool {
        self.read() == other.read()
    }
}

/// The `ShadowRequest` message, left encoded.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct ShadowRequest(Encoded);

impl ShadowRequest {
    /// Adds a batch.
    #[inline]
    pub fn push_batch(&mut self, batch: BatchView<'_>) {
        put_length(1, batch.size(), self.0.write());
        batch.write(self.0.write());
    }

    /// Asks for a battle's shadow's state.
    pub fn push_snapshot(&mut self, battle_id: &str) {
        put_bytes(2, battle_id.as_bytes(), self.0.write());
    }

    /// Holds a message that was received to its limits, and reads it.
    pub fn open(&self) -> Result<Opened<'_>, tonic::Status> {
        let batches = Vec::with_capacity((self.0.read().len() / 32).min(limits::MESSAGE_BATCHES));
        let (mut opened, mut fields) = (Opened { batches, snapshots: Vec::new() }, Fields(self.0.read()));
        for field in &mut fields {
            let (name, list) = match field.0 {
                1 => ("batches", &mut opened.batches),
                2 => ("snapshots", &mut opened.snapshots),
                _ => continue,
            };
            list.push(field.1.bytes().ok_or(Malformed)?);
            check_count(name, list.len(), limits::MESSAGE_BATCHES)?;
        }
        Ok(fields.finish(opened)?)
    }
}

/// What a [`ShadowRequest`] holds.
#[derive(Debug)]
pub struct Opened<'a> {
    /// Read these with [`BatchView`].
    pub batches: Vec<&'a [u8]>,
    /// The ids of the battles whose shadow's state is wanted.
    pub snapshots: Vec<&'a [u8]>,
}

impl FromIterator<Batch> for ShadowRequest {
    fn from_iter<I: IntoIterator<Item = Batch>>(batches: I) -> Self {
        let mut encoded = Vec::new();
        batches.into_iter().for_each(|batch| encoding::message::encode(1, &batch, &mut encoded));
        Self(Encoded { written: encoded, ..Encoded::default() })
    }
}

/// The `VerifyRequest` message, left encoded.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct VerifyRequest(Encoded);

impl VerifyRequest {
    /// Adds an encoded [`Event`](crate::Event).
    #[inline]
    pub fn push(&mut self, event: &[u8]) {
        put_bytes(1, event, self.0.write());
    }

    /// Holds a message that was received to its limit.
    pub fn check(&self) -> Result<(), tonic::Status> {
        let mut fields = Fields(self.0.read());
        check_count("events", fields.by_ref().count(), limits::MESSAGE_EVENTS)?;
        Ok(fields.finish(())?)
    }

    /// Read these with [`EventView`](super::EventView).
    pub fn events(&self) -> impl Iterator<Item = &[u8]> {
        Fields(self.0.read()).repeated(1)
    }
}

impl<E: AsRef<[u8]>> FromIterator<E> for VerifyRequest {
    fn from_iter<I: IntoIterator<Item = E>>(events: I) -> Self {
        let mut request = Self::default();
        events.into_iter().for_each(|event| request.push(event.as_ref()));
        request
    }
}

#[inline]
fn check_count(name: &str, count: usize, limit: usize) -> Result<(), tonic::Status> {
    match count <= limit {
        true => Ok(()),
        false => Err(tonic::Status::out_of_range(format!("a message holds more than {limit} {name}"))),
    }
}

impl From<Malformed> for tonic::Status {
    fn from(error: Malformed) -> Self {
        Self::invalid_argument(format!("a message or a batch in it cannot be read: {error}"))
    }
}

macro_rules! left_encoded {
    ($($message:ty),*) => {$(
        impl Message for $message {
            fn encode_raw(&self, out: &mut impl BufMut) {
                out.put_slice(self.0.read());
            }

            fn merge(&mut self, mut from: impl Buf) -> Result<(), DecodeError> {
                match self.0.read() {
                    [] => self.0.received = from.copy_to_bytes(from.remaining()),
                    _ => self.0.write().put(from),
                }
                Ok(())
            }

            /// For when it is nested in another message.
            fn merge_field(
                &mut self,
                tag: u32,
                kind: WireType,
                from: &mut impl Buf,
                context: DecodeContext,
            ) -> Result<(), DecodeError> {
                if tag > 2 {
                    return encoding::skip_field(kind, tag, from, context);
                }
                let mut item = Bytes::new();
                encoding::bytes::merge(kind, &mut item, from, context)?;
                put_bytes(tag as u8, &item, self.0.write());
                Ok(())
            }

            fn encoded_len(&self) -> usize {
                self.0.read().len()
            }

            fn clear(&mut self) {
                self.0 = Encoded::default();
            }
        }
    )*};
}

left_encoded!(ShadowRequest, VerifyRequest);
