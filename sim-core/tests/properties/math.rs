#![allow(clippy::disallowed_types, reason = "floating point is the reference here")]

use std::f64::consts::TAU;

use proptest::prelude::*;
use sim_core::{Angle, Fx, Vec2};

const STEP: f64 = 1.0 / 65536.0;

fn real(value: Fx) -> f64 {
    f64::from(value.to_bits()) * STEP
}

/// Numbers of every magnitude that leaves `spare` bits free, and the extremes of that range.
fn number(spare: u32) -> impl Strategy<Value = Fx> {
    let sized = (any::<i32>(), spare..32).prop_map(|(bits, shift)| bits >> shift);
    prop_oneof![8 => sized, 1 => Just(i32::MIN >> spare), 1 => Just(i32::MAX >> spare)]
        .prop_map(Fx::from_bits)
}

fn vector(spare: u32) -> impl Strategy<Value = Vec2> {
    (number(spare), number(spare)).prop_map(|(x, y)| Vec2::new(x, y))
}

fn degrees_off(vector: Vec2) -> f64 {
    let turns = f64::from(vector.angle().0) * STEP - real(vector.y).atan2(real(vector.x)) / TAU;
    (turns - turns.round()).abs() * 360.0
}

#[test]
fn every_sine_and_cosine_is_within_its_bound() {
    for angle in (0..=u16::MAX).map(Angle) {
        let (sin, cos) = (f64::from(angle.0) * STEP * TAU).sin_cos();
        assert!((real(angle.sin()) - sin).abs() <= 0.0003, "{angle:?}");
        assert!((real(angle.cos()) - cos).abs() <= 0.0003, "{angle:?}");
    }
}

#[test]
fn quarter_turns_are_exact() {
    for (quarters, (x, y)) in (0..).zip([(1, 0), (0, 1), (-1, 0), (0, -1)]) {
        let (angle, unit) = (Angle(quarters * Angle::QUARTER.0), Vec2::new(Fx::from_int(x), Fx::from_int(y)));
        assert_eq!((angle.direction(), unit.angle()), (unit, angle));
    }
}

#[test]
fn every_slope_gives_an_angle_within_a_tenth_of_a_degree() {
    // The slope is cut to 16 bits, so both ends of each step are tried.
    for rise in (0..65536).flat_map(|slope| [slope << 14, (slope << 14) + 16383]) {
        let vector = Vec2::new(Fx::from_bits(1 << 30), Fx::from_bits(rise));
        assert!(degrees_off(vector) <= 0.1, "{vector:?} is {}° off", degrees_off(vector));
    }
}

#[test]
fn what_has_no_answer_gives_zero() {
    assert_eq!([Fx::ONE / Fx::ZERO, Fx::ratio(1, 0), (-Fx::ONE).sqrt()], [Fx::ZERO; 3]);
    assert_eq!((Vec2::ZERO.with_length(Fx::ONE), Vec2::ZERO.angle()), (Vec2::ZERO, Angle(0)));
}

proptest! {
    #![proptest_config(crate::seeded(2000))]

    #[test]
    fn products_round_down(a in number(9), b in number(9)) {
        prop_assert_eq!(real(a * b), (real(a) * real(b) / STEP).floor() * STEP);
        prop_assert_eq!(f64::from(a.floor()), real(a).floor());
    }

    #[test]
    fn quotients_round_toward_zero(a in number(0), b in number(0)) {
        let exact = real(a) / real(b);
        prop_assume!(exact.abs() < 32767.0);
        prop_assert_eq!(real(a / b), (exact / STEP).trunc() * STEP);
    }

    #[test]
    fn roots_and_lengths_round_down(v in vector(2)) {
        prop_assert_eq!(real(v.x.abs().sqrt()), (real(v.x).abs().sqrt() / STEP).floor() * STEP);
        prop_assert!((-1e-9..STEP).contains(&(real(v.x).hypot(real(v.y)) - real(v.length()))));
    }

    #[test]
    fn a_new_length_keeps_the_direction(v in vector(0), length in number(8)) {
        let own = real(v.x).hypot(real(v.y));
        prop_assume!(own >= 0.001);
        // The old length is rounded down before it divides.
        let bound = STEP + real(length).abs() * STEP / (own - STEP);
        let scaled = v.with_length(length);
        prop_assert!((real(scaled.x) - real(v.x) * real(length) / own).abs() <= bound);
        prop_assert!((real(scaled.y) - real(v.y) * real(length) / own).abs() <= bound);
    }

    #[test]
    fn angles_are_right_in_every_octant(v in vector(0)) {
        prop_assert!(degrees_off(v) <= 0.1);
    }

    #[test]
    fn overflow_wraps_even_with_overflow_checks(v in vector(0), w in vector(0)) {
        let wide = |value: Fx| i128::from(value.to_bits());
        let wrapped = |bits: i128| Fx::from_bits(bits as i32);
        let (a, b) = (wide(v.x), wide(v.y));
        prop_assert_eq!([v.x + v.y, v.x - v.y, -v.x, v.x.abs()], [a + b, a - b, -a, a.abs()].map(wrapped));
        prop_assert_eq!(v.x * v.y, wrapped((a * b) >> 16));
        prop_assert_eq!(v.x / v.y, wrapped((a << 16).checked_div(b).unwrap_or(0)));
        prop_assert_eq!(Fx::from_int(a as i32), wrapped(a << 16));
        prop_assert_eq!(v.dot(w), wrapped(((a * wide(w.x)) >> 16) + ((b * wide(w.y)) >> 16)));
        prop_assert_eq!(i128::from(v.length_squared()), a * a + b * b);
        prop_assert_eq!(v.length(), wrapped((a * a + b * b).isqrt()));
        prop_assert_eq!(v.with_length(w.x).x, wrapped(a * wide(w.x) / (a * a + b * b).isqrt().max(1)));
        prop_assert_eq!(Angle(a as u16) - Angle(b as u16), Angle((a - b) as u16));
    }
}
