//! The binary record: a header, then zstd frames that hold length-prefixed events.

use std::cell::RefCell;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Cursor, Read, Write};
use std::path::{Path, PathBuf};

use bytes::Bytes;
use prost::Message;
use prost::encoding::encode_varint;
use zstd::bulk::Compressor;
use zstd::zstd_safe::CParameter;

use crate::wire::{self, EventView};
use crate::{Event, Setup, jsonl, limits, text};

const MAGIC: &[u8] = b"ARBITER";
/// Of both the binary and the JSON Lines form.
pub(crate) const VERSION: u8 = 1;
/// Bounds the memory that a file can make its reader allocate.
const WINDOW_LOG: u32 = 24;

/// Why a record cannot be read or written.
#[derive(Debug, thiserror::Error)]
pub enum RecordError {
    /// The file system's error.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// It is some other kind of file.
    #[error("this is not a record: it neither begins as a binary record nor is named .jsonl")]
    Foreign,
    /// A later arbiter wrote it.
    #[error("the record has format version {0}; this arbiter reads version {VERSION}")]
    Version(u64),
    /// Its bytes were damaged.
    #[error("the record is cut or corrupted: {0}")]
    Corrupt(String),
    /// It lacks its last part.
    #[error("the record is cut: it has no end event")]
    Cut,
    /// It is past a limit.
    #[error("the record is too large: {0}")]
    TooLarge(String),
    /// A line of JSON is wrong.
    #[error("line {0}: {1}")]
    Line(u64, String),
}

/// A whole record, as the bytes of its binary file. Cloning it is cheap.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record(pub Bytes);

fn has_extension(path: &Path, wanted: &str) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
}

fn is_jsonl(path: &Path) -> bool {
    has_extension(path, "jsonl")
}

impl Record {
    /// Reads a file: JSON Lines if it is named `.jsonl`, and otherwise binary.
    pub fn read(path: &Path) -> Result<Self, RecordError> {
        let mut file = File::open(path)?;
        if file.metadata()?.len() > limits::FILE_BYTES {
            return Err(RecordError::TooLarge(format!("it is over {} bytes", limits::FILE_BYTES)));
        }
        if is_jsonl(path) {
            return jsonl::read(BufReader::new(text::decode(file)));
        }
        let mut bytes = Vec::new();
        (&mut file).take(MAGIC.len() as u64 + 1).read_to_end(&mut bytes)?;
        check_header(&bytes)?;
        file.read_to_end(&mut bytes)?;
        Ok(Self(bytes.into()))
    }

    /// Whether a path ends in `.arb` or `.jsonl`.
    pub fn is_file_name(path: &Path) -> bool {
        is_jsonl(path) || has_extension(path, "arb")
    }

    /// The `.arb` and `.jsonl` files in a folder, in order of name.
    pub fn files_in(dir: &Path) -> io::Result<Vec<PathBuf>> {
        let mut files = dir.read_dir()?.map(|entry| Ok(entry?.path())).collect::<io::Result<Vec<_>>>()?;
        files.retain(|path| Self::is_file_name(path));
        files.sort();
        Ok(files)
    }

    /// Writes a file, in the form that its name calls for. A damaged record is refused first.
    pub fn write(&self, path: &Path) -> Result<(), RecordError> {
        self.check()?;
        let mut file = BufWriter::new(File::create(path)?);
        if is_jsonl(path) {
            jsonl::write(self, &mut file)?;
        } else {
            file.write_all(&self.0)?;
        }
        Ok(file.flush()?)
    }

    /// Reads it through, to prove that it is whole.
    pub fn check(&self) -> Result<(), RecordError> {
        let mut events = self.events()?;
        while events.read()?.is_some() {}
        Ok(())
    }

    /// A reader of its encoded events.
    pub fn events(&self) -> Result<Events, RecordError> {
        check_header(&self.0)?;
        let mut decoder = zstd::Decoder::with_buffer(Cursor::new(self.0.slice(MAGIC.len() + 1..)))?;
        decoder.window_log_max(WINDOW_LOG)?;
        let input = BufReader::with_capacity(32 << 10, decoder);
        Ok(Events { input, event: Vec::new(), count: 0, bytes: 0, ended: false })
    }

    /// Its events, decoded.
    pub fn decoded(&self) -> Result<impl Iterator<Item = Result<Event, RecordError>> + use<>, RecordError> {
        let mut events = self.events()?;
        Ok(std::iter::from_fn(move || {
            let event = events.read().transpose()?;
            Some(event.and_then(|event| {
                EventView::parse(event).map_err(corrupt)?;
                Event::decode(event).map_err(corrupt)
            }))
        }))
    }

    /// Its first event.
    pub fn setup(&self) -> Result<Setup, RecordError> {
        match self.events()?.read()?.map(EventView::parse) {
            Some(Ok(EventView::Setup(body))) => Setup::decode(body).map_err(corrupt),
            _ => Err(corrupt("its first event is not a setup")),
        }
    }
}

impl<E: std::borrow::Borrow<Event>> FromIterator<E> for Record {
    fn from_iter<I: IntoIterator<Item = E>>(events: I) -> Self {
        let mut journal = Journal::default();
        for event in events {
            journal.push(event.borrow());
            journal.compact();
        }
        journal.record()
    }
}

fn check_header(bytes: &[u8]) -> Result<(), RecordError> {
    match bytes.strip_prefix(MAGIC) {
        Some([VERSION, ..]) => Ok(()),
        Some(&[other, ..]) => Err(RecordError::Version(other.into())),
        _ if MAGIC.starts_with(bytes) => Err(RecordError::Cut),
        _ => Err(RecordError::Foreign),
    }
}

fn corrupt(cause: impl ToString) -> RecordError {
    RecordError::Corrupt(cause.to_string())
}

/// Reads a record's events. Only reading to the last proves that the record is whole.
pub struct Events {
    input: BufReader<zstd::Decoder<'static, Cursor<Bytes>>>,
    event: Vec<u8>,
    count: u64,
    bytes: u64,
    ended: bool,
}

impl Events {
    /// The next encoded event, or `None` after the last.
    pub fn read(&mut self) -> Result<Option<&[u8]>, RecordError> {
        if self.input.fill_buf().map_err(corrupt)?.is_empty() {
            return if self.ended { Ok(None) } else { Err(RecordError::Cut) };
        }
        let length = self.read_length()?;
        // Zeros compress best of all, and would otherwise be read as events up to the limit.
        if length == 0 {
            return Err(corrupt(format_args!("event {} is empty", self.count)));
        }
        (self.count, self.bytes) = (self.count + 1, self.bytes + length as u64);
        check_size(length, self.count, self.bytes)?;
        self.event.resize(length, 0);
        self.input.read_exact(&mut self.event).map_err(corrupt)?;
        // The tag of an event's `end` field.
        self.ended |= self.event.first() == Some(&(8 << 3 | 2));
        Ok(Some(&self.event))
    }

    fn read_length(&mut self) -> Result<usize, RecordError> {
        let mut length = 0;
        for shift in [0, 7, 14, 21, 28] {
            let mut byte = [0];
            self.input.read_exact(&mut byte).map_err(corrupt)?;
            length |= usize::from(byte[0] & 0x7f) << shift;
            if byte[0] < 0x80 {
                return Ok(length);
            }
        }
        Err(corrupt("an event's length is malformed"))
    }
}

/// Holds a file's latest event, its count of events and their total size to the limits.
pub(crate) fn check_size(event: usize, count: u64, total: u64) -> Result<(), RecordError> {
    use limits::{EVENT_BYTES, FILE_BYTES, FILE_EVENTS};
    Err(RecordError::TooLarge(if event > EVENT_BYTES {
        format!("event {} is {event} bytes; the limit is {EVENT_BYTES}", count - 1)
    } else if count > FILE_EVENTS || total > FILE_BYTES {
        format!("it holds more than {FILE_EVENTS} events or {FILE_BYTES} bytes")
    } else {
        return Ok(());
    }))
}

/// A record being written: sealed, compressed chunks, and an open one.
#[derive(Clone, Debug, Default)]
pub struct Journal {
    sealed: Vec<Box<[u8]>>,
    open: Vec<u8>,
}

impl Journal {
    /// A chunk is sealed at this size: large enough to compress well, and small enough for
    /// thousands of live battles to hold one each.
    const CHUNK_BYTES: usize = 14 << 10;

    /// Appends an event.
    pub fn push(&mut self, event: &Event) {
        event.encode_length_delimited(&mut self.open).expect("a Vec grows to fit");
    }

    /// Appends an event that is already encoded.
    #[inline]
    pub fn push_encoded(&mut self, event: &[u8]) {
        encode_varint(event.len() as u64, &mut self.open);
        self.open.extend_from_slice(event);
    }

    /// Appends a run of frames as one event.
    pub fn push_frames(&mut self, first: u32, frames: sim_core::Frames<'_>) {
        wire::push_frames(first, frames, &mut self.open);
    }

    /// All the bytes that it holds.
    pub fn bytes(&self) -> usize {
        self.open.len() + self.sealed.iter().map(|chunk| chunk.len()).sum::<usize>()
    }

    /// Where in memory the next event will go, for a caller that prefetches.
    pub fn next_address(&self) -> usize {
        self.open.as_ptr_range().end.addr()
    }

    /// Seals the open chunk if it is full.
    pub fn compact(&mut self) {
        if self.open.len() >= Self::CHUNK_BYTES {
            // It is copied, since an allocator may shrink a buffer by less than half in name only.
            self.sealed.push(compress(&self.open).as_slice().into());
            self.open.clear();
            self.open.shrink_to(16 << 10);
        }
    }

    /// The record so far.
    pub fn record(&self) -> Record {
        self.closed_by(&self.open)
    }

    /// The record so far, with one more event that is not kept.
    pub fn record_with(&self, last: &Event) -> Record {
        self.closed_by(&[&*self.open, &last.encode_length_delimited_to_vec()].concat())
    }

    fn closed_by(&self, open: &[u8]) -> Record {
        let last = compress(open);
        let chunks = self.sealed.iter().map(|chunk| &**chunk).chain([&*last]);
        Record([MAGIC, &[VERSION]].into_iter().chain(chunks).collect::<Vec<_>>().concat().into())
    }
}

fn compress(chunk: &[u8]) -> Vec<u8> {
    fn compressor() -> io::Result<Compressor<'static>> {
        let mut compressor = Compressor::new(1)?;
        compressor.include_checksum(true)?;
        // A small table stays in the cache, and longer matches are fewer. It costs 5% in size.
        compressor.set_parameter(CParameter::HashLog(11))?;
        compressor.set_parameter(CParameter::MinMatch(6))?;
        Ok(compressor)
    }
    thread_local! {
        static COMPRESSOR: RefCell<Compressor<'static>> = compressor().expect("valid settings").into();
    }
    COMPRESSOR.with_borrow_mut(|compressor| compressor.compress(chunk)).expect("the buffer fits any input")
}
