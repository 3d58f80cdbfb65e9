//! x
pub mod battle;
