//! A row of CSV for each seat.

use std::borrow::Cow;
use std::fmt::Display;

use arbiter_proto::{Dimension, ExportSeatsRequest, ExportSeatsResponse, Worded};
use futures::{StreamExt, stream};
use jiff::Timestamp;
use sim_core::telemetry::{Count, Series, Statistics};

use super::Steps;
use super::figures::{Grader, SHARES, mean, rounded, series_grader, share, share_grader};
use super::seats::{Seat, Seats};
use crate::store::{Scanned, Store};

/// Without it, Excel does not take the file for UTF-8.
const BYTE_ORDER_MARK: &str = "\u{feff}";
/// The size of the file's parts.
const MESSAGE_BYTES: usize = 256 << 10;
/// What begins a formula in a spreadsheet, in either width, and the quotes that could hide it.
const SIGNS: [char; 10] = ['=', '+', '-', '@', '＝', '＋', '－', '＠', '"', '\''];
/// What pandas reads as a missing value or a truth value, even in quotes.
const WORDS: [&str; 12] =
    ["na", "n/a", "#na", "#n/a", "#n/a n/a", "<na>", "null", "none", "1.#ind", "1.#qnan", "true", "false"];

const CONTEXT: [Dimension; 10] = {
    use Dimension::*;
    [Game, Build, Mode, Platform, ClientBuild, Device, Os, Location, Carrier, ServerLocation]
};

/// The answer to a request, or what is wrong with it.
pub fn export(store: &Store, request: ExportSeatsRequest) -> Result<Steps<ExportSeatsResponse>, String> {
    let header = vec![ExportSeatsResponse { data: header().into() }];
    let rows = stream::try_unfold(Some(Seats::new(store, request.selection)?), async |seats| {
        let Some(mut seats) = seats else { return Ok(None) };
        let mut sheet = Sheet { writer: csv::Writer::from_writer(Vec::new()), row: csv::ByteRecord::new() };
        let has_more = seats.step(|seats| seats.iter().for_each(|seat| sheet.write(seat))).await?;
        let bytes = sheet.writer.into_inner().expect("memory takes every write");
        let parts = bytes.chunks(MESSAGE_BYTES).map(|data| ExportSeatsResponse { data: data.into() });
        Ok(Some((parts.collect(), has_more.then_some(seats))))
    });
    Ok(stream::iter([Ok(header)]).chain(rows).boxed())
}

/// In the order of [`Sheet::write`].
fn header() -> String {
    let mut names = format!("{BYTE_ORDER_MARK}battle_id,seat,player_id,ruled_at,started_at");
    let mut add = |name: &dyn Display| names += &format!(",{name}");
    CONTEXT.iter().for_each(|dimension| add(dimension));
    add(&"status,ruling,battle_desynced,desynced");
    for (name, count) in SHARES {
        add(&name);
        share_grader(count).inspect(|_| add(&format!("{name}_grade")));
    }
    for &series in Series::ALL {
        let name = series.name();
        add(&format!("{name}_mean"));
        series_grader(series).inspect(|_| add(&format!("{name}_grade")));
        for part in ["count", "min", "max", "reached_50", "reached_70", "reached_100"] {
            add(&format!("{name}_{part}"));
        }
    }
    Count::ALL.iter().for_each(|count| add(&count.name()));
    names + "\n"
}

struct Sheet {
    writer: csv::Writer<Vec<u8>>,
    row: csv::ByteRecord,
}

impl Sheet {
    fn write(&mut self, seat: &Seat) {
        let Scanned { battle_id, ruled_at_ms, rulings, .. } = seat.battle;
        self.row.clear();
        self.word(&as_text(battle_id));
        self.number(Some(seat.number as u64));
        self.word(&as_text(&seat.ruling.player_id));
        for time in [Some(*ruled_at_ms), seat.statistics.started_at_ms] {
            let time = time.and_then(|ms| Timestamp::from_millisecond(ms).ok().filter(|_| ms >= 0));
            self.word(&time.map(|time| format!("{time:.3}")).unwrap_or_default());
        }
        CONTEXT.iter().for_each(|&dimension| self.word(&as_text(&seat.value(dimension))));
        self.word(rulings.status().word());
        self.word(seat.ruling.ruling().word());
        self.number(rulings.desynced.map(u64::from));
        self.number(seat.ruling.desynced.map(u64::from));
        self.telemetry(seat.statistics);
        self.writer
            .write_byte_record(&self.row)
            .expect("memory takes every write, and rows are equally long");
    }

    fn telemetry(&mut self, statistics: &Statistics) {
        SHARES.iter().for_each(|&(_, count)| self.figure(share(statistics, count), share_grader(count)));
        for &series in Series::ALL {
            let summary = statistics.series.get(&series);
            self.figure(summary.map(mean), series_grader(series));
            let parts = summary.map(|s| [s.count, s.min, s.max, s.reached[0], s.reached[1], s.reached[2]]);
            (0..6).for_each(|part| self.number(parts.map(|parts| parts[part])));
        }
        Count::ALL.iter().for_each(|count| self.number(statistics.counts.get(count).copied()));
    }

    fn word(&mut self, word: &str) {
        self.row.push_field(word.as_bytes());
    }

    fn number(&mut self, number: Option<u64>) {
        let mut digits = itoa::Buffer::new();
        self.word(number.map_or("", |number| digits.format(number)));
    }

    fn figure(&mut self, figure: Option<f64>, grader: Option<Grader>) {
        let mut digits = zmij::Buffer::new();
        self.word(figure.map_or("", |figure| digits.format(rounded(figure))));
        if let Some(grade) = grader {
            self.word(figure.map_or("", grade));
        }
    }
}

/// Puts an apostrophe before a name that would be read as a formula, a number or a missing value.
/// In much of Europe a spreadsheet also splits at semicolons, so a formula can begin after one.
fn as_text(name: &str) -> Cow<'_, str> {
    let is_risky =
        |text: &str| text.starts_with(|first: char| first.is_whitespace() || SIGNS.contains(&first));
    let bare = name.trim_end();
    let is_value = bare.parse::<f64>().is_ok() || WORDS.iter().any(|word| word.eq_ignore_ascii_case(bare));
    if !is_value && !name.split(';').any(is_risky) {
        return name.into();
    }
    let parts =
        name.split(';').map(|part| if is_value || is_risky(part) { format!("'{part}") } else { part.into() });
    parts.collect::<Vec<_>>().join(";").into()
}
