//! The state as a sequence of integers, which is both what is digested and what is saved.

use sim_core::{BattleRng, Fx, Vec2};

pub(crate) trait Words: Sized {
    fn put(&self, out: &mut impl FnMut(i64));
    fn get(words: &mut impl Iterator<Item = i64>) -> Option<Self>;
}

macro_rules! scalars {
    ($($type:ty: |$value:ident| $put:expr, |$word:ident| $get:expr;)*) => {$(
        impl Words for $type {
            #[inline]
            fn put(&self, out: &mut impl FnMut(i64)) {
                let $value = self;
                out($put);
            }

            fn get(words: &mut impl Iterator<Item = i64>) -> Option<Self> {
                words.next().map(|$word| $get)
            }
        }
    )*};
}

scalars! {
    i32: |value| (*value).into(), |word| word as i32;
    bool: |value| (*value).into(), |word| word != 0;
    Fx: |value| (*value).into(), |word| Fx::from_bits(word as i32);
    BattleRng: |value| value.state() as i64, |word| BattleRng::new(word as u64);
}

/// Implements [`Words`] for structs. Leaving out a field does not compile.
macro_rules! structs {
    ($($type:ident { $($field:ident)* })*) => {$(
        impl $crate::words::Words for $type {
            #[inline]
            fn put(&self, out: &mut impl FnMut(i64)) {
                $($crate::words::Words::put(&self.$field, out);)*
            }

            fn get(words: &mut impl Iterator<Item = i64>) -> Option<Self> {
                Some(Self { $($field: $crate::words::Words::get(words)?),* })
            }
        }
    )*};
}
pub(crate) use structs;

structs!(Vec2 { x y });

impl<T: Words> Words for Vec<T> {
    fn put(&self, out: &mut impl FnMut(i64)) {
        out(self.len() as i64);
        self.iter().for_each(|item| item.put(out));
    }

    fn get(words: &mut impl Iterator<Item = i64>) -> Option<Self> {
        (0..words.next()?).map(|_| T::get(words)).collect()
    }
}

impl<T: Words, const N: usize> Words for [T; N] {
    fn put(&self, out: &mut impl FnMut(i64)) {
        self.iter().for_each(|item| item.put(out));
    }

    fn get(words: &mut impl Iterator<Item = i64>) -> Option<Self> {
        (0..N).map(|_| T::get(words)).collect::<Option<Vec<T>>>()?.try_into().ok()
    }
}
