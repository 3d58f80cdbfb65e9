//! Where things go in a chart. Places are percentages, so a chart stretches and its text does not.

use sim_core::Frame;

use super::plot::Point;

/// How far along the battle a frame is.
pub fn across(frame: Frame, frames: Frame) -> String {
    format!("{:.1}", 100.0 * f64::from(frame.min(frames)) / f64::from(frames.max(1)))
}

/// One fact, as a seat reported it and as the shadow has it.
pub struct Chart<'a> {
    pub name: &'a str,
    pub points: &'a [Point],
    /// Other players, with the shadow's values of the same fact.
    pub rivals: Vec<(&'a str, &'a [Point])>,
    pub low: i64,
    pub high: i64,
    frames: Frame,
}

impl<'a> Chart<'a> {
    pub fn new(
        name: &'a str,
        points: &'a [Point],
        rivals: Vec<(&'a str, &'a [Point])>,
        frames: Frame,
    ) -> Self {
        let all = points.iter().chain(rivals.iter().flat_map(|(_, points)| *points));
        let values = all.flat_map(|point| point.reported.into_iter().chain([point.shadow]));
        let (low, high) = values.fold((0, 1), |(low, high), value| (value.min(low), value.max(high)));
        Self { name, points, rivals, low, high, frames }
    }

    pub fn first_difference(&self) -> Option<&Point> {
        self.points.iter().find(|point| point.differs())
    }

    pub fn is_flat(&self) -> bool {
        self.points.windows(2).all(|pair| pair[0].shadow == pair[1].shadow)
    }

    pub fn y(&self, value: i64) -> String {
        format!("{:.1}", 100.0 * self.high.abs_diff(value) as f64 / self.high.abs_diff(self.low) as f64)
    }

    fn line(&self, values: impl Iterator<Item = (Frame, i64)>) -> String {
        values.map(|(frame, value)| format!("{},{} ", across(frame, self.frames), self.y(value))).collect()
    }

    pub fn shadow_line(&self, points: &[Point]) -> String {
        self.line(points.iter().map(|point| (point.frame, point.shadow)))
    }

    /// A path of dots, one for each report that matches.
    pub fn matching_dots(&self) -> String {
        let matching = self.points.iter().filter(|point| point.reported == Some(point.shadow));
        matching
            .map(|point| format!("M{} {}h0", across(point.frame, self.frames), self.y(point.shadow)))
            .collect()
    }

    /// The reports that differ, each with its value.
    pub fn differences(&self) -> impl Iterator<Item = (Point, i64)> {
        self.points.iter().filter(|point| point.differs()).filter_map(|&point| Some((point, point.reported?)))
    }
}
