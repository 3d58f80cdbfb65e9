//! Reads a record and assesses it. What the arbiter would store of it must be assessed alike.
#![no_main]

use arbiter::engine::{Assessed, Inline, assess};
use arbiter_fuzz::{BINARY, BUILDS, JSON_LINES, parts};
use arbiter_proto::{Journal, Record};

fn read(form: u8, bytes: &[u8]) -> Option<Record> {
    match form {
        BINARY => Some(Record(bytes.to_vec().into())),
        JSON_LINES => {
            let file = tempfile::Builder::new().suffix(".jsonl").tempfile().unwrap();
            std::fs::write(&file, bytes).unwrap();
            Record::read(file.path()).ok()
        }
        _ => {
            let mut journal = Journal::default();
            parts(bytes).into_iter().for_each(|event| journal.push_encoded(event));
            Some(journal.record())
        }
    }
}

/// As an upload is: the arbiter writes a record of its own, without the events that it drops.
fn upload(record: &Record) -> Assessed {
    let mut inline = Inline::new(BUILDS.clone(), record.setup().unwrap()).unwrap();
    let mut events = record.events().unwrap();
    events.read().unwrap();
    while let Some(event) = events.read().unwrap() {
        inline.accept(event).unwrap();
    }
    inline.finish().unwrap()
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some(record) = input.split_first().and_then(|(&form, bytes)| read(form, bytes)) else { return };
    let Ok(from_file) = assess(&BUILDS, &record, None) else { return };
    let uploaded = upload(&record);
    assert_eq!(uploaded.assessment, from_file.assessment);
    assert_eq!(assess(&BUILDS, &uploaded.record, None).unwrap().assessment, from_file.assessment);
});
