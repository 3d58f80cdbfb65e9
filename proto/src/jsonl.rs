//! The record as JSON Lines: a header line, then an event on each line.

use std::io::{BufRead, Read, Write};

use prost::Message;
use serde::{Deserialize, Serialize};

use crate::record::{VERSION, check_size};
use crate::{Event, Journal, Record, RecordError, event, limits};

/// Hex doubles an event's size, and punctuation adds to that.
const LINE_BYTES: u64 = 4 * limits::EVENT_BYTES as u64;

#[derive(Serialize, Deserialize)]
struct Header {
    arbiter_record: u64,
}

pub(crate) fn read(mut input: impl BufRead) -> Result<Record, RecordError> {
    let (mut journal, mut line) = (Journal::default(), String::new());
    let (mut has_header, mut events, mut bytes) = (false, 0, 0);
    for number in 1.. {
        let wrong = |cause: String| RecordError::Line(number, cause);
        line.clear();
        match (&mut input).take(LINE_BYTES).read_line(&mut line).map_err(|e| wrong(e.to_string()))? as u64 {
            0 => break,
            LINE_BYTES => return Err(wrong(format!("it is longer than {LINE_BYTES} bytes"))),
            _ => {}
        }
        let text = line.trim();
        if text.is_empty() {
            continue;
        }
        if text.bytes().filter(|byte| b"{[".contains(byte)).count() > limits::EVENT_PARTS {
            return Err(wrong(format!("it holds more than {} objects and lists", limits::EVENT_PARTS)));
        }
        if has_header {
            let kind: event::Kind = serde_json::from_str(text).map_err(|e| wrong(explain(&e)))?;
            let event = Event { kind: Some(kind) };
            let size = event.encoded_len();
            (events, bytes) = (events + 1, bytes + size as u64);
            check_size(size, events, bytes)?;
            journal.push(&event);
            journal.compact();
        } else {
            let missing = |_| {
                let encodings = "in UTF-8, or in UTF-16 with a byte-order mark";
                wrong(format!("a record's first line is {{\"arbiter_record\":{VERSION}}}, {encodings}"))
            };
            let version = serde_json::from_str::<Header>(text).map_err(missing)?.arbiter_record;
            if version != u64::from(VERSION) {
                return Err(RecordError::Version(version));
            }
            has_header = true;
        }
    }
    Ok(journal.record())
}

/// The parser sees one line at a time, so its own line number is always 1.
fn explain(error: &serde_json::Error) -> String {
    let message = error.to_string().replace(" at line 1 column ", " at column ");
    if error.is_eof() { format!("the line is cut short ({message})") } else { message }
}

pub(crate) fn write(record: &Record, mut out: impl Write) -> Result<(), RecordError> {
    fn write_line(out: &mut impl Write, value: &impl Serialize) -> std::io::Result<()> {
        serde_json::to_writer(&mut *out, value)?;
        out.write_all(b"\n")
    }
    write_line(&mut out, &Header { arbiter_record: VERSION.into() })?;
    for event in record.decoded()? {
        let unknown = || RecordError::Corrupt("it holds an event of an unknown kind".into());
        write_line(&mut out, &event?.kind.ok_or_else(unknown)?)?;
    }
    Ok(())
}
