//! A bounded set of label values that favours those in most use.

use std::collections::BTreeMap;

/// Stands for every name that has no place.
pub const OTHER: &str = "other";
/// A longer name gets no place, which bounds the page's size.
const NAME_BYTES: usize = 100;

#[derive(Default)]
struct Place<T> {
    /// Halved at each thinning, so that the past fades.
    uses: u64,
    value: T,
}

/// A `T` for each of up to `PLACES` lists of `N` names, and one for all the rest.
#[derive(Default)]
pub struct Roster<T, const N: usize, const PLACES: usize> {
    places: BTreeMap<[String; N], Place<T>>,
    pub other: T,
    turned_away: bool,
}

impl<T: Default, const N: usize, const PLACES: usize> Roster<T, N, PLACES> {
    /// The value for these names, which gain `uses` toward keeping their place.
    pub fn get(&mut self, names: [&str; N], uses: u64) -> &mut T {
        if names == [OTHER; N] || names.iter().any(|name| name.len() > NAME_BYTES) {
            return &mut self.other;
        }
        let names = names.map(String::from);
        if self.places.len() >= PLACES && !self.places.contains_key(&names) {
            self.turned_away = true;
            return &mut self.other;
        }
        let place = self.places.entry(names).or_default();
        place.uses += uses;
        &mut place.value
    }

    pub fn values(&self) -> impl Iterator<Item = &T> {
        self.places.values().map(|place| &place.value).chain([&self.other])
    }

    pub fn iter_mut(&mut self) -> impl Iterator<Item = ([&str; N], &mut T)> {
        let places = self.places.iter_mut();
        let places = places.map(|(names, place)| (names.each_ref().map(String::as_str), &mut place.value));
        places.chain([([OTHER; N], &mut self.other)])
    }

    /// If names have been turned away since the last call, frees the least used quarter of the places
    /// whose values are `spent`.
    pub fn thin(&mut self, spent: impl Fn(&T) -> bool) {
        if std::mem::take(&mut self.turned_away) {
            let mut ranked: Vec<_> = std::mem::take(&mut self.places).into_iter().collect();
            ranked.sort_by_key(|(_, place)| place.uses);
            ranked.extract_if(.., |(_, place)| spent(&place.value)).take(PLACES / 4).for_each(drop);
            self.places = ranked.into_iter().collect();
        }
        self.places.values_mut().for_each(|place| place.uses /= 2);
    }
}
