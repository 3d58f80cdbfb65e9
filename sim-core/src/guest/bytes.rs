//! The protocol's few types: little-endian integers, and byte strings after their length.

use crate::push_frame;

/// Appends to a message.
pub(super) struct Writer<'a>(pub &'a mut Vec<u8>);

impl Writer<'_> {
    /// Appends a message to `out`: its size, then what `fill` writes.
    pub fn message(out: &mut Vec<u8>, fill: impl FnOnce(&mut Writer<'_>)) {
        let start = out.len();
        fill(Writer(out).u32(0));
        let size = (out.len() - start - 4) as u32;
        out[start..][..4].copy_from_slice(&size.to_le_bytes());
    }

    pub fn raw(&mut self, bytes: &[u8]) -> &mut Self {
        self.0.extend_from_slice(bytes);
        self
    }

    pub fn u8(&mut self, value: u8) -> &mut Self {
        self.raw(&[value])
    }

    pub fn u32(&mut self, value: u32) -> &mut Self {
        self.raw(&value.to_le_bytes())
    }

    pub fn i64(&mut self, value: i64) -> &mut Self {
        self.raw(&value.to_le_bytes())
    }

    pub fn bytes(&mut self, bytes: &[u8]) -> &mut Self {
        push_frame(self.0, bytes);
        self
    }

    pub fn optional(&mut self, bytes: Option<&[u8]>) -> &mut Self {
        self.u8(bytes.is_some().into()).bytes(bytes.unwrap_or_default())
    }
}

/// The unread rest of a message. Each method gives `None` if what it reads is not there.
pub(super) struct Reader<'a>(pub &'a [u8]);

impl<'a> Reader<'a> {
    /// More than any list needs: 256 seats have at most 64,000 facts.
    const MAX_COUNT: u32 = 1 << 16;
    /// Longer names, rules and reasons are cut.
    const MAX_TEXT_BYTES: usize = 2048;

    fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        let (head, rest) = self.0.split_first_chunk()?;
        self.0 = rest;
        Some(*head)
    }

    pub fn u8(&mut self) -> Option<u8> {
        self.array().map(u8::from_le_bytes)
    }

    pub fn u32(&mut self) -> Option<u32> {
        self.array().map(u32::from_le_bytes)
    }

    pub fn i64(&mut self) -> Option<i64> {
        self.array().map(i64::from_le_bytes)
    }

    pub fn count(&mut self) -> Option<u32> {
        self.u32().filter(|&count| count <= Self::MAX_COUNT)
    }

    pub fn bytes(&mut self) -> Option<&'a [u8]> {
        let size = self.u32()?;
        self.0.split_off(..size as usize)
    }

    pub fn text(&mut self) -> Option<String> {
        let bytes = self.bytes()?;
        Some(String::from_utf8_lossy(&bytes[..bytes.len().min(Self::MAX_TEXT_BYTES)]).into())
    }

    pub fn optional(&mut self) -> Option<Option<&'a [u8]>> {
        Some((self.u8()? != 0).then_some(self.bytes()?))
    }
}
