//! Rust games that are compiled into the binary. Only their panics can be contained.

use std::any::Any;
use std::marker::PhantomData;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use sim_core::{Ask, Sample, Setup, Simulation, Spec};

use super::{Fault, Game, Instance};

/// The game `S`.
pub struct Native<S> {
    spec: Arc<Spec>,
    game: PhantomData<fn() -> S>,
}

impl<S: Simulation> Default for Native<S> {
    fn default() -> Self {
        Self { spec: S::spec().into(), game: PhantomData }
    }
}

struct Running<S> {
    game: S,
    seats: u32,
}

fn panicked(payload: &(dyn Any + Send), when: impl std::fmt::Display) -> Fault {
    let text =
        payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
    Fault::Game(format!("the game panicked {when}: {}", text.unwrap_or("(no message)")))
}

impl<S: Simulation + Send + 'static> Game for Native<S> {
    fn spec(&self) -> &Arc<Spec> {
        &self.spec
    }

    fn start(&self, setup: &Setup, saved: Option<&[u8]>, _alone: bool) -> Result<Box<dyn Instance>, Fault> {
        let started = catch_unwind(|| saved.map_or_else(|| S::start(setup), |saved| S::load(setup, saved)));
        let game = started.map_err(|panic| panicked(&*panic, "as it started"))?.map_err(Fault::Refused)?;
        Ok(Box::new(Running { game, seats: setup.seats.len() as u32 }))
    }
}

impl<S: Simulation + Send> Instance for Running<S> {
    fn step(&mut self, ask: Ask<'_>, sample: &mut Sample) -> Result<(), Fault> {
        let first = ask.first;
        catch_unwind(AssertUnwindSafe(|| sample.take(&mut self.game, self.seats, ask)))
            .map_err(|panic| panicked(&*panic, format_args!("at frame {}", first + sample.stepped)))
    }

    fn save(&mut self) -> Result<Option<Vec<u8>>, Fault> {
        catch_unwind(AssertUnwindSafe(|| self.game.save())).map_err(|panic| panicked(&*panic, "as it saved"))
    }
}
