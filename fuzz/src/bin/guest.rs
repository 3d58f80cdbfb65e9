//! Reads bytes as each kind of answer from a guest. What is accepted must be within bounds.
#![no_main]

use arbiter_fuzz::{ASK, SEATS};
use sim_core::trace::Entries;
use sim_core::{Sample, Spec, guest};

libfuzzer_sys::fuzz_target!(|answer: &[u8]| {
    if let Ok(spec) = guest::read_spec(answer) {
        assert!(spec.facts.len() <= Spec::MAX_FACTS);
        assert_eq!(spec.to_string().parse(), Ok(spec));
    }
    if let Ok(Some(saved)) = guest::read_saved(answer) {
        assert!(saved.len() < answer.len() && guest::read_started(answer).is_ok());
    }
    let mut sample = Sample::default();
    if guest::read_sample(answer, &ASK, SEATS, &mut sample).is_ok() {
        assert!(sample.stepped == 3 || sample.stepped < 3 && sample.outcome.is_some());
        let run = 1..=sample.stepped;
        assert!(sample.violations.iter().all(|found| found.seat < SEATS && run.contains(&found.frame)));
        for entry in Entries(&sample.trace.bytes) {
            assert!(entry.key().len() + entry.values().count() < entry.bytes().len());
            std::hint::black_box((entry.kind(), entry.level(), entry.opens()));
        }
    }
});
