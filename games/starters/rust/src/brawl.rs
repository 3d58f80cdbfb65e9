//! Brawl: each fighter strikes the next one who is standing, or heals, until one is left.
//!
//! A frame holds a byte for each seat: 0 waits, 1 strikes, 2 heals and 3 leaves.

use sim_core::Favours::{Less, More};
use sim_core::{
    BattleRng, Digest, Hasher, Level, Measure, Outcome, Seat, SeatOutcome, Setup, Simulation, Spec, Standing,
    Trace,
};

const FULL_HP: i64 = 100;
const TIME_LIMIT_FRAMES: i64 = 9000;

/// One seat's state.
#[derive(Clone, Copy, Debug)]
pub struct Fighter {
    /// 0 is out.
    pub hp: i64,
    /// Frames until it can act.
    pub cooldown: i64,
    /// Damage dealt.
    pub score: i64,
}

/// A battle.
#[derive(Clone, Debug)]
pub struct Brawl {
    frame: i64,
    rng: BattleRng,
    /// By seat.
    pub fighters: Vec<Fighter>,
}

impl Fighter {
    fn facts(&self) -> [i64; 3] {
        [self.hp, self.cooldown, self.score]
    }
}

impl Brawl {
    fn act(&mut self, seat: usize, input: u8, trace: &mut Trace) {
        let seats = self.fighters.len();
        let target = (1..seats).map(|step| (seat + step) % seats).find(|&other| self.fighters[other].hp > 0);
        let mut me = self.fighters[seat];
        me.cooldown = (me.cooldown - 1).max(0);
        match (input, target) {
            _ if me.hp == 0 => {}
            (1, Some(target)) if me.cooldown == 0 => {
                let damage = i64::from(self.rng.range(1, 6, "strike", trace)).min(self.fighters[target].hp);
                self.fighters[target].hp -= damage;
                (me.score, me.cooldown) = (me.score + damage, 10);
            }
            (2, _) if me.cooldown == 0 => {
                let healed = i64::from(self.rng.range(1, 3, "heal", trace));
                (me.hp, me.cooldown) = ((me.hp + healed).min(FULL_HP), 20);
            }
            (3, _) => me.hp = 0,
            _ => {}
        }
        self.fighters[seat] = me;
    }

    /// The whole state, which is both digested and saved.
    fn words(&self) -> Vec<i64> {
        let fighters = self.fighters.iter().flat_map(Fighter::facts);
        [self.frame, self.rng.state() as i64].into_iter().chain(fighters).collect()
    }
}

impl Simulation for Brawl {
    fn spec() -> Spec {
        Spec {
            facts: vec![
                Measure::new("hp", More, 0),
                Measure::new("cooldown", Less, 1),
                Measure::new("score", More, 0),
            ],
            values: vec![Measure::new("score", More, 0)],
            entries: [("fighter".into(), ["seat", "hp", "cooldown", "score"].map(String::from).into())]
                .into(),
            covers_outcome: true,
        }
    }

    fn start(setup: &Setup) -> Result<Self, String> {
        if setup.seats.len() < 2 {
            return Err("brawl needs at least 2 seats".into());
        }
        let fighters = vec![Fighter { hp: FULL_HP, cooldown: 0, score: 0 }; setup.seats.len()];
        Ok(Self { frame: 0, rng: BattleRng::new(setup.seed), fighters })
    }

    fn step(&mut self, frame: &[u8], trace: &mut Trace) {
        for (seat, fighter) in (0..).zip(&self.fighters) {
            trace.facts(seat, &fighter.facts());
        }
        self.frame += 1;
        for seat in 0..self.fighters.len() {
            self.act(seat, frame.get(seat).copied().unwrap_or(0), trace);
        }
        for (seat, fighter) in (0..).zip(&self.fighters) {
            trace.note(Level::Sync, "fighter", &[seat, fighter.hp, fighter.cooldown, fighter.score]);
        }
    }

    fn digest(&self) -> Digest {
        Hasher::default().add(&self.words()).finish()
    }

    fn outcome(&self) -> Option<Outcome> {
        let count = |at_least: i64| self.fighters.iter().filter(|fighter| fighter.hp >= at_least).count();
        if count(1) > 1 && self.frame < TIME_LIMIT_FRAMES {
            return None;
        }
        let seat_outcome = |fighter: &Fighter| {
            let rank = count(fighter.hp + 1) as u32 + 1;
            let result = match (rank, count(fighter.hp)) {
                (1, 1) => Standing::Win,
                (1, _) => Standing::Draw,
                _ => Standing::Loss,
            };
            SeatOutcome { result, rank, values: [("score".into(), fighter.score)].into() }
        };
        Some(self.fighters.iter().map(seat_outcome).collect())
    }

    fn facts(&self, seat: Seat, facts: &mut Vec<i64>) {
        facts.extend(self.fighters[seat as usize].facts());
    }

    fn violations(&self, frame: &[u8], found: &mut dyn FnMut(Seat, &str)) {
        for (seat, _) in (0..).zip(frame).take(self.fighters.len()).filter(|(_, input)| **input > 3) {
            found(seat, "an unknown action");
        }
    }

    fn save(&self) -> Option<Vec<u8>> {
        Some(self.words().into_iter().flat_map(i64::to_le_bytes).collect())
    }

    fn load(_setup: &Setup, saved: &[u8]) -> Result<Self, String> {
        let words: Vec<i64> = saved.as_chunks().0.iter().map(|&word| i64::from_le_bytes(word)).collect();
        let [frame, rng, fighters @ ..] = &words[..] else {
            return Err("the saved state is cut short".into());
        };
        let fighters =
            fighters.as_chunks().0.iter().map(|&[hp, cooldown, score]| Fighter { hp, cooldown, score });
        Ok(Self { frame: *frame, rng: BattleRng::new(*rng as u64), fighters: fighters.collect() })
    }
}
