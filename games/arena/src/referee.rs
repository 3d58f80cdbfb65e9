//! What arena tells the arbiter: its outcome, facts, trace, digest and violations.

use sim_core::Favours::{Less, More};
use sim_core::{
    BattleRng, Digest, Fx, Hasher, Level, Measure, Outcome, Seat, SeatOutcome, Setup, Simulation, Spec,
    Standing, Trace, Vec2,
};

use crate::room::ENTRANCES;
use crate::words::Words;
use crate::{Arena, BUILDS, Body, Config, Hero, Mode, World, input};

const FACTS: [(&str, sim_core::Favours, u64); 14] = [
    ("hp", More, 2),
    ("mana", More, 2),
    ("attack", More, 0),
    ("skill_uses", More, 1),
    ("slash_cooldown", Less, 1),
    ("bolt_cooldown", Less, 1),
    ("nova_cooldown", Less, 1),
    ("mend_cooldown", Less, 1),
    ("dash_cooldown", Less, 1),
    ("fury_stacks", More, 0),
    ("fury_frames", More, 1),
    ("ward_frames", More, 1),
    ("damage_dealt", More, 2),
    ("loot", More, 0),
];

impl Hero {
    #[inline]
    fn facts(&self) -> [i64; FACTS.len()] {
        let Self { body, mana, attack, skill_uses, fury, damage_dealt, loot, .. } = *self;
        let [slash, bolt, nova, mend, dash] = self.cooldowns;
        let (stacks, fury, ward) = (fury.stacks, fury.frames, body.ward.frames);
        [
            body.hp,
            mana,
            attack,
            skill_uses,
            slash,
            bolt,
            nova,
            mend,
            dash,
            stacks,
            fury,
            ward,
            damage_dealt,
            loot,
        ]
        .map(i64::from)
    }
}

impl Arena {
    pub(crate) fn decide(&mut self, trace: &mut Trace) {
        let world = &mut self.world;
        let timed_out = world.frame as u32 >= self.config.time_limit_frames;
        let health = |team: i32| -> i32 {
            let side = world.heroes.iter().filter(|hero| hero.team == team && hero.is_up());
            side.map(|hero| hero.body.hp).sum()
        };
        let winning_team = if self.mode == Mode::Dungeon {
            let wiped = world.heroes.iter().all(|hero| hero.gone || hero.body.hp + hero.revives == 0);
            world.over = world.boss_slain || wiped || timed_out;
            world.boss_slain.then_some(0)
        } else {
            let (first, second) = (health(0), health(1));
            world.over = first == 0 || second == 0 || timed_out;
            (first != second).then_some(i32::from(second > first))
        };
        if !world.over {
            return;
        }
        for (seat, hero) in world.heroes.iter_mut().enumerate() {
            if winning_team == Some(hero.team) && !hero.gone {
                let (least, most) = self.balance.win_gold;
                hero.loot += world.rng.range(least, most, "loot/prize", trace);
                world.winners |= 1 << seat;
            }
        }
    }

    pub(crate) fn trace_facts(&self, trace: &mut Trace) {
        if trace.wants(Level::Sync) {
            (0..).zip(&self.world.heroes).for_each(|(seat, hero)| trace.facts(seat, &hero.facts()));
        }
    }

    /// Heroes' facts are logged here as well as before the next step, so that whatever a step got
    /// wrong shows as state, and only an edit between steps shows as a fact.
    pub(crate) fn trace_state(&self, trace: &mut Trace) {
        if !trace.wants(Level::Sync) {
            return;
        }
        for (seat, hero) in (0..).zip(&self.world.heroes) {
            let mut values = [seat; 3 + FACTS.len()];
            (values[1], values[2]) = (hero.body.at.x.into(), hero.body.at.y.into());
            values[3..].copy_from_slice(&hero.facts());
            trace.note(Level::Sync, "hero", &values);
        }
        for monster in &self.world.monsters {
            let Body { at, hp, .. } = monster.body;
            trace.note(Level::Sync, "monster", &[monster.id.into(), at.x.into(), at.y.into(), hp.into()]);
        }
        for bolt in &self.world.bolts {
            trace.note(Level::Sync, "bolt", &[bolt.seat.into(), bolt.at.x.into(), bolt.at.y.into()]);
        }
    }
}

/// Each seat's side, 0 or 1, whatever numbers the battle server gives its teams.
fn sides(mode: Mode, setup: &Setup) -> Result<Vec<i32>, String> {
    let (name, seats) = (mode.name(), setup.seats.len());
    if !mode.seats().contains(&seats) {
        return Err(format!("arena's {name} mode cannot be played with {seats} seats"));
    }
    let is_rival = |team| mode != Mode::Dungeon && team != setup.seats[0].team;
    let sides: Vec<i32> = setup.seats.iter().map(|seat| is_rival(seat.team).into()).collect();
    if mode != Mode::Dungeon && 2 * sides.iter().sum::<i32>() != seats as i32 {
        return Err(format!("arena's {name} mode needs two teams of equal size"));
    }
    Ok(sides)
}

impl Simulation for Arena {
    fn spec() -> Spec {
        let names = |names: &[&str]| names.iter().map(|&name| name.into()).collect::<Vec<String>>();
        let hero = [names(&["seat", "x", "y"]), names(&FACTS.map(|fact| fact.0))].concat();
        Spec {
            facts: FACTS.map(|(name, favours, margin)| Measure::new(name, favours, margin)).into(),
            values: vec![Measure::new("loot", More, 0), Measure::new("score", More, 2)],
            entries: [
                ("hero".into(), hero),
                ("monster".into(), names(&["id", "x", "y", "hp"])),
                ("bolt".into(), names(&["seat", "x", "y"])),
            ]
            .into(),
            covers_outcome: true,
        }
    }

    fn start(setup: &Setup) -> Result<Self, String> {
        let build = BUILDS.iter().find(|(name, _)| *name == setup.build);
        let balance = &build.ok_or_else(|| format!("arena has no build {:?}", setup.build))?.1;
        let mode = setup.mode.parse()?;
        let hero = |(team, at)| Hero {
            body: Body { at, hp: balance.hp, ..Body::default() },
            team,
            facing: Vec2::new(Fx::ONE, Fx::ZERO),
            mana: balance.mana,
            attack: balance.attack,
            revives: balance.revives,
            ..Hero::default()
        };
        let world = World {
            frame: 0,
            rng: BattleRng::new(setup.seed),
            heroes: sides(mode, setup)?.into_iter().zip(ENTRANCES).map(hero).collect(),
            monsters: Vec::new(),
            bolts: Vec::new(),
            drops: Vec::new(),
            room: 0,
            spawned: 0,
            portal_open: false,
            boss_slain: false,
            over: false,
            winners: 0,
        };
        Ok(Self { mode, config: Config::decode(&setup.config)?, balance, world })
    }

    fn step(&mut self, frame: &[u8], trace: &mut Trace) {
        self.step_with(frame, trace, &mut ());
    }

    fn digest(&self) -> Digest {
        let mut hasher = Hasher::default();
        self.world.put(&mut |word| _ = hasher.add(&[word]));
        hasher.finish()
    }

    #[inline]
    fn outcome(&self) -> Option<Outcome> {
        let World { over, winners, ref heroes, .. } = self.world;
        let seat_outcome = |(seat, hero): (usize, &Hero)| {
            let (result, rank) = match winners >> seat & 1 {
                1 => (Standing::Win, 1),
                _ if winners == 0 && self.mode != Mode::Dungeon => (Standing::Draw, 1),
                _ => (Standing::Loss, 2),
            };
            let values = [("loot".into(), hero.loot.into()), ("score".into(), hero.damage_dealt.into())];
            SeatOutcome { result, rank, values: values.into() }
        };
        over.then(|| heroes.iter().enumerate().map(seat_outcome).collect())
    }

    fn facts(&self, seat: Seat, facts: &mut Vec<i64>) {
        facts.extend(self.world.heroes[seat as usize].facts());
    }

    fn violations(&self, frame: &[u8], found: &mut dyn FnMut(Seat, &str)) {
        for (seat, input) in input::read(frame, &self.config.loadouts[..self.world.heroes.len()]) {
            if let Err(rule) = input {
                found(seat as Seat, rule);
            }
        }
    }

    fn save(&self) -> Option<Vec<u8>> {
        let mut saved = Vec::new();
        self.world.put(&mut |word| saved.extend(word.to_le_bytes()));
        Some(saved)
    }

    fn load(setup: &Setup, saved: &[u8]) -> Result<Self, String> {
        let mut words = saved.as_chunks().0.iter().map(|&word| i64::from_le_bytes(word));
        let world = World::get(&mut words).ok_or("the saved state is cut short")?;
        Ok(Self { world, ..Self::start(setup)? })
    }
}
