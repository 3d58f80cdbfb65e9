//! The sync log: compact binary entries, turned into text only by tools.
//!
//! An entry is a tag byte, the key's length, the number of values, the key, and the values. The
//! tag is `kind | level << 2 | wide << 4`. Values are little-endian: 4 bytes each, or 8 (`wide`)
//! if any of them needs it. Each frame's entries follow a [`Kind::Frame`] entry.

use md5::{Digest as _, Md5};

use crate::{Digest, Frame, Seat};

/// How much is logged. Each level includes those before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Level {
    /// Nothing.
    #[default]
    Off,
    /// Level 1: frames, draws and state. Equal on every client, so the arbiter compares it.
    Sync,
    /// Level 2: entities and buffs coming and going.
    Events,
    /// Level 3: anything else.
    Debug,
}

impl Level {
    /// The level with this number; anything above 3 is 3.
    pub fn from_number(number: u8) -> Self {
        [Self::Off, Self::Sync, Self::Events, Self::Debug][usize::from(number.min(3))]
    }
}

/// What an entry's values mean.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Whatever the game likes.
    Note,
    /// A random draw: low, high, value. The key is the call site.
    Draw,
    /// A seat's facts. The key is one byte: the seat.
    Facts,
    /// A frame begins: its number and the CRC-32 of its bytes.
    Frame,
}

const HEADER_BYTES: usize = 3;
const WIDE: u8 = 1 << 4;

/// Where a step writes its entries. While it is off, a call costs one comparison.
#[derive(Clone, Debug, Default)]
pub struct Trace {
    /// The highest level that is kept.
    pub level: Level,
    /// The entries so far.
    pub bytes: Vec<u8>,
}

impl Trace {
    /// An empty trace that keeps entries up to `level`.
    pub const fn new(level: Level) -> Self {
        Self { level, bytes: Vec::new() }
    }

    /// Whether entries of this level are kept, for skipping the work of gathering them.
    #[inline]
    pub fn wants(&self, level: Level) -> bool {
        level <= self.level && level != Level::Off
    }

    /// Logs integers under a key. Both are cut at 255.
    #[inline]
    pub fn note(&mut self, level: Level, key: &str, values: &[i64]) {
        self.write(Kind::Note, level, key.as_bytes(), values);
    }

    /// Logs a draw. A [`BattleRng`](crate::BattleRng) does this itself.
    #[inline]
    pub fn draw(&mut self, site: &str, low: i32, high: i32, value: i32) {
        let values = [low.into(), high.into(), value.into()];
        self.write(Kind::Draw, Level::Sync, site.as_bytes(), &values);
    }

    /// Logs a seat's facts. Do it first in each step: a memory edit then shows as a changed fact,
    /// ahead of its effects, while a bug shows in the previous step's entries.
    #[inline]
    pub fn facts(&mut self, seat: Seat, facts: &[i64]) {
        self.write(Kind::Facts, Level::Sync, &[seat as u8], facts);
    }

    /// Opens a frame. Whatever calls `step` does this; a game does not.
    #[inline(always)]
    pub fn frame(&mut self, number: Frame, frame: &[u8]) {
        if self.wants(Level::Sync) {
            self.frame_with_crc(number, crc32fast::hash(frame));
        }
    }

    /// Opens a frame whose bytes have this CRC-32.
    #[inline]
    pub fn frame_with_crc(&mut self, number: Frame, crc: u32) {
        self.write(Kind::Frame, Level::Sync, b"", &[number.into(), (crc as i32).into()]);
    }

    #[inline(always)]
    fn write(&mut self, kind: Kind, level: Level, key: &[u8], values: &[i64]) {
        if !self.wants(level) {
            return;
        }
        let (key, values) = (&key[..key.len().min(255)], &values[..values.len().min(255)]);
        let wide = values.iter().fold(false, |wide, &v| wide | i32::try_from(v).is_err());
        let width = if wide { 8 } else { 4 };
        let start = self.bytes.len();
        self.bytes.resize(start + HEADER_BYTES + key.len() + width * values.len(), 0);
        let (header, rest) = self.bytes[start..].split_at_mut(HEADER_BYTES);
        let tag = kind as u8 | (level as u8) << 2 | if wide { WIDE } else { 0 };
        header.copy_from_slice(&[tag, key.len() as u8, values.len() as u8]);
        let (name, cells) = rest.split_at_mut(key.len());
        name.copy_from_slice(key);
        if wide {
            let cells = cells.as_chunks_mut().0.iter_mut();
            cells.zip(values).for_each(|(cell, v)| *cell = v.to_le_bytes());
        } else {
            let cells = cells.as_chunks_mut().0.iter_mut();
            cells.zip(values).for_each(|(cell, &v)| *cell = (v as i32).to_le_bytes());
        }
    }
}

/// One entry, borrowed from a trace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry<'a>(&'a [u8]);

impl<'a> Entry<'a> {
    /// The entry as it is stored.
    pub fn bytes(self) -> &'a [u8] {
        self.0
    }

    /// What the values mean.
    pub fn kind(self) -> Kind {
        [Kind::Note, Kind::Draw, Kind::Facts, Kind::Frame][usize::from(self.0[0] & 3)]
    }

    /// The level it was logged at.
    pub fn level(self) -> Level {
        Level::from_number(self.0[0] >> 2 & 3)
    }

    /// The key or call site.
    pub fn key(self) -> &'a [u8] {
        &self.0[HEADER_BYTES..][..self.0[1].into()]
    }

    /// The integers.
    pub fn values(self) -> impl Iterator<Item = i64> + 'a {
        let cells = &self.0[HEADER_BYTES + self.key().len()..];
        let (wide, narrow) = cells.split_at(if self.0[0] & WIDE == 0 { 0 } else { cells.len() });
        let wide = wide.as_chunks().0.iter().map(|&cell| i64::from_le_bytes(cell));
        wide.chain(narrow.as_chunks().0.iter().map(|&cell| i32::from_le_bytes(cell).into()))
    }

    /// The number of the frame that this entry opens, if it opens one.
    pub fn opens(self) -> Option<Frame> {
        (self.kind() == Kind::Frame).then(|| self.values().next()?.try_into().ok())?
    }
}

/// The entries of a trace. The field is the unread rest: not empty at the end, it is malformed.
#[derive(Clone, Debug)]
pub struct Entries<'a>(pub &'a [u8]);

impl<'a> Entries<'a> {
    /// The level-1 entries alone.
    pub fn sync(self) -> impl Iterator<Item = Entry<'a>> + Clone {
        self.filter(|entry| entry.level() == Level::Sync)
    }
}

impl<'a> Iterator for Entries<'a> {
    type Item = Entry<'a>;

    #[inline]
    fn next(&mut self) -> Option<Entry<'a>> {
        let &[tag, key, count] = self.0.first_chunk()?;
        let width = if tag & WIDE == 0 { 4 } else { 8 };
        let size = HEADER_BYTES + usize::from(key) + width * usize::from(count);
        let (entry, rest) = self.0.split_at_checked(size)?;
        self.0 = rest;
        Some(Entry(entry))
    }
}

/// The MD5 of a log's level-1 entries, in their binary form.
#[derive(Clone, Debug, Default)]
pub struct LogMd5(Md5);

impl LogMd5 {
    /// Adds the level-1 entries of the next part of the log.
    pub fn add(&mut self, trace: &[u8]) {
        Entries(trace).sync().for_each(|entry| self.0.update(entry.bytes()));
    }

    /// The MD5 so far.
    pub fn digest(&self) -> Digest {
        <[u8; 16]>::from(self.0.clone().finalize()).into()
    }
}
