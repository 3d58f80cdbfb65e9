//! The views against prost, which decodes the same bytes in full.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use prost::Message;

use super::*;
use crate::event::Kind;
use crate::{Batch, Event, Frames, Report};

fn report() -> impl Strategy<Value = Report> {
    let fact = prop_oneof![-300..300i64, any::<i64>()];
    (0..300u32, any::<u32>(), vec(any::<u8>(), 0..33), vec(fact, 0..12), any::<Option<u32>>()).prop_map(
        |(seat, frame, digest, facts, frames_crc)| Report { seat, frame, digest, facts, frames_crc },
    )
}

fn read(body: &[u8]) -> Option<Report> {
    let ReportView { seat, frame, digest, facts, frames_crc } = ReportView::parse(body).ok()?;
    let mut packed = Facts(&facts);
    let facts = packed.by_ref().collect();
    packed.0.is_empty().then(|| Report { seat, frame, digest: digest.into(), facts, frames_crc })
}

fn damage(mut bytes: Vec<u8>, hits: Vec<(usize, u8)>) -> Vec<u8> {
    for (place, byte) in hits {
        let length = bytes.len().max(1);
        bytes.get_mut(place % length).into_iter().for_each(|hit| *hit = byte);
    }
    bytes
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 2000, ..Default::default() })]

    #[test]
    fn a_report_reads_the_same_whole_in_pieces_or_unpacked(pieces in vec(report(), 1..3), loose: Option<i64>) {
        let mut body: Vec<u8> = pieces.iter().flat_map(Message::encode_to_vec).collect();
        loose.inspect(|fact| prost::encoding::sint64::encode(4, fact, &mut body));
        prop_assert_eq!(read(&body), Some(Report::decode(&*body).unwrap()));
    }

    #[test]
    fn a_damaged_report_that_is_taken_can_be_decoded(report in report(), hits in vec(any::<(usize, u8)>(), 1..4)) {
        let body = damage(report.encode_to_vec(), hits);
        if let Some(read) = read(&body) {
            prop_assert_eq!(Ok(read), Report::decode(&*body));
        }
    }

    #[test]
    fn a_lone_frame_is_found_only_where_there_is_one(
        first in 1..u32::MAX,
        events in vec(vec(vec(any::<u8>(), 0..200), 0..3), 0..3),
        hits in vec(any::<(usize, u8)>(), 0..2),
    ) {
        let is_lone = matches!(&events[..], [frames] if frames.len() == 1) && hits.is_empty();
        let events = events.into_iter().map(|frames| Frames { first, frames }.into()).collect();
        let bytes = damage(Batch { battle_id: "b".into(), first_event: 7, events, resume: false }.encode_to_vec(), hits);
        let Ok(view) = BatchView::parse(&bytes) else { return Ok(()) };
        prop_assert!(view.lone_frame().is_some() || !is_lone);
        if let Some((first, frame)) = view.lone_frame() {
            let events: Vec<_> = view.events().map(|event| Event::decode(event).unwrap().kind).collect();
            prop_assert_eq!(events, [Some(Kind::Frames(Frames { first, frames: vec![frame.into()] }))]);
        }
    }
}
