//! Conversions between Lua's values and sim-core's. Each error names what gave the wrong value.

use std::collections::BTreeMap;
use std::fmt::Display;

use mlua::{Error, Lua, MultiValue, Result, Table, Value};
use sim_core::{Digest, Outcome, SeatOutcome, Setup, Standing};

/// The most of a game's own words that a refusal or a violation keeps.
const EXCERPT_BYTES: usize = 500;

pub fn wrong(source: &str, found: impl Display, wanted: &str) -> Error {
    Error::runtime(format!("{source} gave {found}; it must be {wanted}"))
}

pub fn excerpt(text: &[u8]) -> String {
    String::from_utf8_lossy(&text[..text.len().min(EXCERPT_BYTES)]).into()
}

/// Describes a value without running any of the game's code, as `tostring` might.
pub fn describe(value: &Value) -> String {
    match value {
        Value::Nil => "nil".into(),
        Value::Boolean(value) => value.to_string(),
        Value::Integer(value) => format!("the integer {value}"),
        Value::Number(value) => format!("the float {value:?}"),
        Value::String(text) => format!("the string {:?}", excerpt(&text.as_bytes())),
        other => format!("a {}", other.type_name()),
    }
}

pub fn setup(lua: &Lua, setup: &Setup) -> Result<Table> {
    let seats = lua.create_table()?;
    for player in &setup.seats {
        let seat = lua.create_table_from([("id", player.id.as_str())])?;
        seat.raw_set("team", player.team)?;
        seats.raw_push(seat)?;
    }
    let table = lua.create_table_from([("build", setup.build.as_str()), ("mode", setup.mode.as_str())])?;
    // As a `u64`, a seed from 2⁶³ up would become a float and lose its low bits.
    table.raw_set("seed", setup.seed.cast_signed())?;
    table.raw_set("frame_us", setup.frame_us)?;
    table.raw_set("config", lua.create_string(&setup.config)?)?;
    table.raw_set("seats", seats)?;
    table.raw_set("viewpoint", setup.viewpoint)?;
    Ok(table)
}

pub fn digest(source: &str, value: Value) -> Result<Digest> {
    let wanted = "a string of at most 32 bytes";
    let Value::String(text) = &value else { return Err(wrong(source, describe(&value), wanted)) };
    let bytes = text.as_bytes();
    Digest::new(&bytes).ok_or_else(|| wrong(source, format_args!("{} bytes", bytes.len()), wanted))
}

/// Even a whole float is refused: it comes from `/` or `^`, and will not stay whole.
fn integer(source: &str, value: &Value, role: impl Display) -> Result<i64> {
    value
        .as_integer()
        .ok_or_else(|| wrong(source, format_args!("{} as {role}", describe(value)), "an integer"))
}

pub fn facts(values: MultiValue, declared: usize, facts: &mut Vec<i64>) -> Result<()> {
    for (number, value) in (1..).zip(&values) {
        facts.push(integer("`facts`", value, format_args!("fact {number}"))?);
    }
    if values.len() != declared {
        let wanted = format!("the {declared} that the spec declares");
        return Err(wrong("`facts`", format_args!("{} values", values.len()), &wanted));
    }
    Ok(())
}

/// A trace entry's values. Whole floats pass, as they do in the clients' `string.pack`.
pub fn traced(values: &MultiValue) -> Result<Vec<i64>> {
    let convert = |(number, value): (u32, &Value)| match *value {
        Value::Number(float) if float as i64 as f64 == float => Ok(float as i64),
        _ => integer("a trace entry", value, format_args!("value {number}")),
    };
    (1..).zip(values).map(convert).collect()
}

pub fn outcome(value: Value, seats: u32) -> Result<Option<Outcome>> {
    let wanted = "nil, or a list with a table for each seat";
    let list = match value {
        Value::Nil | Value::Boolean(false) => return Ok(None),
        Value::Table(list) => list,
        other => return Err(wrong("`outcome`", describe(&other), wanted)),
    };
    if list.raw_len() != seats as usize {
        return Err(wrong(
            "`outcome`",
            format_args!("a list of {} for {seats} seats", list.raw_len()),
            wanted,
        ));
    }
    let entry = |seat: u32| match list.raw_get(seat + 1)? {
        Value::Table(table) => seat_outcome(&table, seat),
        other => Err(wrong("`outcome`", format_args!("{} for seat {seat}", describe(&other)), "a table")),
    };
    (0..seats).map(entry).collect::<Result<_>>().map(Some)
}

fn seat_outcome(table: &Table, seat: u32) -> Result<SeatOutcome> {
    let wrong = |value: &Value, field: &str, wanted: &str| {
        wrong("`outcome`", format_args!("{} as seat {seat}'s {field}", describe(value)), wanted)
    };
    let word: Value = table.get("result")?;
    let result = match word.as_string().map(|word| word.to_string_lossy()).as_deref() {
        Some("win") => Standing::Win,
        Some("draw") => Standing::Draw,
        Some("loss") => Standing::Loss,
        _ => return Err(wrong(&word, "result", r#""win", "draw" or "loss""#)),
    };
    let rank = match table.get("rank")? {
        Value::Nil => 0,
        Value::Integer(rank) if u32::try_from(rank).is_ok() => rank as u32,
        other => return Err(wrong(&other, "rank", "nil or an integer from 0")),
    };
    let mut values = BTreeMap::new();
    match table.get("values")? {
        Value::Nil => {}
        Value::Table(named) => named.for_each(|key: Value, value: Value| {
            let name = key.as_string().ok_or_else(|| wrong(&key, "name for a value", "a string"))?;
            let name = excerpt(&name.as_bytes());
            let value = integer("`outcome`", &value, format_args!("seat {seat}'s {name}"))?;
            values.insert(name, value);
            Ok(())
        })?,
        other => return Err(wrong(&other, "values", "nil or a table")),
    }
    Ok(SeatOutcome { result, rank, values })
}
