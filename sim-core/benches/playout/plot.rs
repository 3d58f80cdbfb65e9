//! The manual's figure: a column for each link, with stalls above and fast-forwards below.

use std::error::Error;

use plotters::coord::Shift;
use plotters::prelude::*;

use crate::{LINKS, POLICIES, Score};

type Area<'a> = DrawingArea<SVGBackend<'a>, Shift>;

const FONT: &str = "sans-serif";
const COLOURS: [RGBColor; POLICIES.len()] = [
    RGBColor(120, 120, 120),
    RGBColor(0, 0, 0),
    RGBColor(140, 86, 75),
    RGBColor(230, 159, 0),
    RGBColor(188, 189, 34),
    RGBColor(204, 121, 167),
    RGBColor(0, 158, 115),
    RGBColor(0, 114, 178),
    RGBColor(86, 180, 233),
    RGBColor(214, 39, 40),
];

/// Rings of different sizes, since several policies often score alike.
fn mark(area: &Area<'_>, at: (i32, i32), policy: usize) -> Result<(), Box<dyn Error>> {
    let (colour, is_adaptive) = (COLOURS[policy], POLICIES[policy] == "adaptive");
    let style = if is_adaptive { colour.filled() } else { colour.stroke_width(2) };
    Ok(area.draw(&Circle::new(at, if is_adaptive { 4 } else { [5, 8, 11][policy % 3] }, style))?)
}

pub fn draw(path: &str, scores: &[[Score; POLICIES.len()]; LINKS.len()]) -> Result<(), Box<dyn Error>> {
    let root = SVGBackend::new(path, (1200, 660)).into_drawing_area();
    root.fill(&WHITE)?;
    let mut x = 40;
    for (policy, name) in POLICIES.iter().enumerate() {
        mark(&root, (x, 24), policy)?;
        root.draw(&Text::new(*name, (x + 16, 18), (FONT, 17)))?;
        x += 46 + 8 * name.len() as i32;
    }
    for (index, panel) in root.split_vertically(48).1.split_evenly((2, LINKS.len())).iter().enumerate() {
        let (is_stalls, column) = (index < LINKS.len(), index % LINKS.len());
        let ((name, link), scores) = (LINKS[column], &scores[column]);
        let share = |score: &Score| if is_stalls { score.stall_percent } else { score.fast_percent };
        let right = scores.iter().map(|score| score.delay_ms).fold(0.0, f64::max) * 1.12;
        let top = scores.iter().map(share).fold(0.1, f64::max) * 1.12;
        let ms = |us: u32| f64::from(us) / 1e3;
        let (delay, jitter, loss) =
            (ms(link.delay_us), ms(link.jitter_us), f64::from(link.loss_permille) / 10.0);
        let mut chart = ChartBuilder::on(panel)
            .caption(format!("{name}: {delay} + {jitter} ms, {loss}% lost"), (FONT, 18))
            .margin(10)
            .x_label_area_size(42)
            .y_label_area_size(54)
            .build_cartesian_2d(0.0..right, -top / 20.0..top)?;
        chart
            .configure_mesh()
            .x_labels(5)
            .y_labels(6)
            .max_light_lines(0)
            .bold_line_style(RGBColor(228, 228, 228))
            .label_style((FONT, 15))
            .x_label_formatter(&|ms| format!("{ms:.0}"))
            .x_desc("added delay, ms")
            .y_desc(if is_stalls { "stalls, %" } else { "fast-forwards, %" })
            .draw()?;
        for (policy, score) in scores.iter().enumerate() {
            mark(&root, chart.backend_coord(&(score.delay_ms, share(score))), policy)?;
        }
    }
    Ok(root.present()?)
}
