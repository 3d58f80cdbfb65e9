//! The rooms' walls.

use sim_core::{Fx, Vec2};

/// A room's width and height, in tiles.
pub(crate) const SIZE: usize = 32;

const fn spot(x: i32, y: i32) -> Vec2 {
    Vec2::new(Fx::from_int(x), Fx::from_int(y))
}

/// Where the way to the next room opens.
pub const PORTAL: Vec2 = spot(16, 16);
/// Where each seat enters a room.
pub(crate) const ENTRANCES: [Vec2; 4] = [spot(12, 14), spot(20, 18), spot(12, 18), spot(20, 14)];
/// Where monsters come from.
pub(crate) const GATES: [Vec2; 4] = [spot(4, 16), spot(28, 16), spot(16, 4), spot(16, 28)];
/// Of every hero and monster.
pub(crate) const RADIUS: Fx = Fx::ratio(2, 5);

/// A bit for each tile that is wall.
pub(crate) struct Room([u32; SIZE]);

static ROOMS: [Room; 3] = [
    Room::with_pillars(&[(8, 8), (22, 8), (8, 22), (22, 22)]),
    Room::with_pillars(&[(10, 10), (20, 20), (6, 20), (24, 10)]),
    Room::with_pillars(&[(15, 9), (15, 21), (7, 12), (23, 18), (9, 24)]),
];

impl Room {
    const fn with_pillars(pillars: &[(usize, usize)]) -> Self {
        let mut rows = [1 | 1 << (SIZE - 1); SIZE];
        (rows[0], rows[SIZE - 1]) = (u32::MAX, u32::MAX);
        let mut next = 0;
        while next < pillars.len() {
            let (x, y) = pillars[next];
            rows[y] |= 0b11 << x;
            rows[y + 1] |= 0b11 << x;
            next += 1;
        }
        Self(rows)
    }

    pub fn number(room: i32) -> &'static Self {
        &ROOMS[room as usize % ROOMS.len()]
    }

    /// Whether a body centred here would touch a wall.
    #[inline]
    pub fn blocks(&self, at: Vec2) -> bool {
        let rows = self.0[tile(at.y - RADIUS)] | self.0[tile(at.y + RADIUS)];
        rows & (1 << tile(at.x - RADIUS) | 1 << tile(at.x + RADIUS)) != 0
    }

    /// Where a body ends up after a step of less than a tile, sliding along any wall that it meets.
    #[inline]
    pub fn slide(&self, from: Vec2, step: Vec2) -> Vec2 {
        let to = from + step;
        let ways = [to, Vec2::new(to.x, from.y), Vec2::new(from.x, to.y)];
        ways.into_iter().find(|&way| !self.blocks(way)).unwrap_or(from)
    }
}

/// The row or column of a coordinate.
#[inline]
pub(crate) fn tile(coordinate: Fx) -> usize {
    coordinate.floor() as usize % SIZE
}

/// Whether two points are at most `reach` apart.
#[inline]
pub(crate) fn within(a: Vec2, b: Vec2, reach: Fx) -> bool {
    (a - b).length_squared() <= reach.squared()
}

/// The push on a body at `a` from one at `b`: zero unless they overlap.
#[inline]
pub(crate) fn push(a: Vec2, b: Vec2) -> Vec2 {
    const FIRMNESS: Fx = Fx::ratio(1, 5);
    (a - b) * if within(a, b, RADIUS + RADIUS) { FIRMNESS } else { Fx::ZERO }
}
