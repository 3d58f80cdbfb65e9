//! Fixed-point numbers, vectors and angles. Overflow wraps in every build profile.

use std::ops::{Add, AddAssign, Div, Mul, Neg, Sub, SubAssign};

use fixed::types::I16F16;

/// A signed number with 16 integer and 16 fraction bits.
///
/// Products round down and quotients toward zero. Dividing by zero gives zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Fx(I16F16);

impl Fx {
    /// 0.
    pub const ZERO: Self = Self::from_bits(0);
    /// 1.
    pub const ONE: Self = Self::from_int(1);

    /// The number `bits / 65536`.
    #[inline]
    pub const fn from_bits(bits: i32) -> Self {
        Self(I16F16::from_bits(bits))
    }

    /// A whole number.
    #[inline]
    pub const fn from_int(value: i32) -> Self {
        Self::from_bits(value << 16)
    }

    /// `numerator / denominator`.
    #[inline]
    pub const fn ratio(numerator: i32, denominator: i32) -> Self {
        if denominator == 0 {
            return Self::ZERO;
        }
        Self::from_bits((((numerator as i64) << 16) / denominator as i64) as i32)
    }

    /// The number times 65536.
    #[inline]
    pub const fn to_bits(self) -> i32 {
        self.0.to_bits()
    }

    /// The largest whole number that is not above this one.
    #[inline]
    pub const fn floor(self) -> i32 {
        self.to_bits() >> 16
    }

    /// The distance from zero.
    #[inline]
    pub const fn abs(self) -> Self {
        Self(self.0.wrapping_abs())
    }

    /// The square root, rounded down; zero for a negative number.
    #[inline]
    pub const fn sqrt(self) -> Self {
        if self.0.is_negative() { Self::ZERO } else { Self(self.0.sqrt()) }
    }

    /// The exact square times 2³², to compare with [`Vec2::length_squared`].
    #[inline]
    pub const fn squared(self) -> u64 {
        (self.to_bits() as i64).pow(2) as u64
    }
}

/// The raw bits, as digests and traces hold them.
impl From<Fx> for i64 {
    #[inline]
    fn from(value: Fx) -> Self {
        value.to_bits().into()
    }
}

macro_rules! operators {
    ($($left:ident $op:ident::$method:ident $right:ident: |$a:ident, $b:ident| $body:expr;)*) => {$(
        impl $op<$right> for $left {
            type Output = Self;
            #[inline]
            fn $method(self, $b: $right) -> Self {
                let $a = self;
                $body
            }
        }
    )*};
}

operators! {
    Fx Add::add Fx: |a, b| Fx(a.0.wrapping_add(b.0));
    Fx Sub::sub Fx: |a, b| Fx(a.0.wrapping_sub(b.0));
    Fx Mul::mul Fx: |a, b| Fx(a.0.wrapping_mul(b.0));
    Fx Div::div Fx: |a, b| Fx::ratio(a.to_bits(), b.to_bits());
    Vec2 Add::add Vec2: |a, b| Vec2::new(a.x + b.x, a.y + b.y);
    Vec2 Sub::sub Vec2: |a, b| Vec2::new(a.x - b.x, a.y - b.y);
    Vec2 Mul::mul Fx: |a, b| Vec2::new(a.x * b, a.y * b);
    Angle Add::add Angle: |a, b| Angle(a.0.wrapping_add(b.0));
    Angle Sub::sub Angle: |a, b| Angle(a.0.wrapping_sub(b.0));
}

macro_rules! additive {
    ($($type:ident)*) => {$(
        impl AddAssign for $type {
            #[inline]
            fn add_assign(&mut self, other: Self) {
                *self = *self + other;
            }
        }

        impl SubAssign for $type {
            #[inline]
            fn sub_assign(&mut self, other: Self) {
                *self = *self - other;
            }
        }

        impl Neg for $type {
            type Output = Self;
            #[inline]
            fn neg(self) -> Self {
                Self::default() - self
            }
        }
    )*};
}

additive!(Fx Vec2 Angle);

/// A point or a direction in the plane.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Vec2 {
    /// Toward angle 0.
    pub x: Fx,
    /// Toward a quarter turn.
    pub y: Fx,
}

impl Vec2 {
    /// The origin.
    pub const ZERO: Self = Self::new(Fx::ZERO, Fx::ZERO);

    /// A vector from its parts.
    #[inline]
    pub const fn new(x: Fx, y: Fx) -> Self {
        Self { x, y }
    }

    /// The dot product.
    #[inline]
    pub fn dot(self, other: Self) -> Fx {
        self.x * other.x + self.y * other.y
    }

    /// The exact squared length times 2³². An [`Fx`] would overflow from a length of 182.
    #[inline]
    pub const fn length_squared(self) -> u64 {
        self.x.squared() + self.y.squared()
    }

    /// The length, rounded down.
    #[inline]
    pub fn length(self) -> Fx {
        Fx::from_bits(self.length_squared().isqrt() as i32)
    }

    /// The same direction at another length. The zero vector stays zero.
    #[inline]
    pub fn with_length(self, length: Fx) -> Self {
        let own = self.length_squared().isqrt().max(1) as i64;
        let scale = |part: Fx| Fx::from_bits((i64::from(part) * i64::from(length) / own) as i32);
        Self::new(scale(self.x), scale(self.y))
    }

    /// The direction, within a tenth of a degree; 0 for the zero vector.
    pub fn angle(self) -> Angle {
        let (x, y) = (i64::from(self.x), i64::from(self.y));
        let (short, long) = (x.abs().min(y.abs()), x.abs().max(y.abs()));
        let t = (short << 16) / long.max(1);
        let bulge = (((t * (65536 - t)) >> 16) * (2552 + ((692 * t) >> 16))) >> 16;
        let octant = (t >> 3) + bulge;
        let quadrant = if y.abs() > x.abs() { 16384 - octant } else { octant };
        let half = if x < 0 { 32768 - quadrant } else { quadrant };
        Angle(if y < 0 { -half } else { half } as u16)
    }
}

/// An angle in 65536ths of a turn, anticlockwise.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Angle(pub u16);

impl Angle {
    /// 90°.
    pub const QUARTER: Self = Self(16384);

    /// The sine, within 0.0003, and exact at each quarter turn.
    pub fn sin(self) -> Fx {
        let within_half = i64::from(self.0 & 0x7fff);
        let t = within_half.min(32768 - within_half) << 2;
        let t2 = (t * t) >> 16;
        let sine = ((t * (102907 - ((t2 * (42055 - ((t2 * 4684) >> 16))) >> 16))) >> 16) as i32;
        Fx::from_bits(if self.0 < 32768 { sine } else { -sine })
    }

    /// The cosine, as exact as [`Angle::sin`].
    pub fn cos(self) -> Fx {
        (self + Self::QUARTER).sin()
    }

    /// The unit vector.
    pub fn direction(self) -> Vec2 {
        Vec2::new(self.cos(), self.sin())
    }
}
