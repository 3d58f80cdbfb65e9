//! x
pub mod battle;
pub mod hosts;
