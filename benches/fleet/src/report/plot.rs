//! Runs a second against slots a second, as SVG.

use std::fmt::Write;

const COLORS: [&str; 4] = ["#c2410c", "#1d4ed8", "#15803d", "#7e22ce"];
const LEFT: f64 = 70.0;
const BOTTOM: f64 = 350.0;
const WIDTH: f64 = 480.0;
const HEIGHT: f64 = 330.0;

pub struct Curve {
    pub store: String,
    pub is_peer: bool,
    /// Jobs, and the runs a second that they led to.
    pub points: Vec<(u32, u32)>,
}

pub fn svg(curves: &[Curve]) -> String {
    let most = curves.iter().flat_map(|curve| &curve.points).map(|(jobs, _)| *jobs).max().unwrap_or(1);
    let step = [100, 500, 1_000, 5_000, 10_000].into_iter().find(|step| most <= step * 6).unwrap_or(50_000);
    let top = most.next_multiple_of(step);
    let x = |jobs: u32| LEFT + WIDTH * f64::from(jobs) / f64::from(top);
    let y = |runs: u32| BOTTOM - HEIGHT * f64::from(runs) / f64::from(top);

    let mut svg = format!(
        "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 760 400' font-family='sans-serif' font-size='13'>\n\
         <rect width='760' height='400' fill='white'/>\n\
         <text x='{}' y='390' text-anchor='middle'>jobs that fire every second</text>\n\
         <text transform='translate(16 185) rotate(-90)' text-anchor='middle'>runs a second</text>\n",
        x(top / 2)
    );
    for tick in (0..=top).step_by(step as usize) {
        let (x, y) = (x(tick), y(tick));
        let _ = writeln!(
            svg,
            "<path d='M{LEFT} {y:.0}h{WIDTH}' stroke='#ddd'/><text x='64' y='{y:.0}' dy='4' text-anchor='end'>{tick}</text>\
             <text x='{x:.0}' y='368' text-anchor='middle'>{tick}</text>"
        );
    }
    for (place, Curve { store, is_peer, points }) in curves.iter().enumerate() {
        let first_of_store = curves.iter().filter(|curve| !curve.is_peer).position(|curve| curve.store == *store);
        let color = COLORS[first_of_store.unwrap_or(0) % COLORS.len()];
        let (name, dashes) = if *is_peer { ("BullMQ", "5 3") } else { ("wasmcron", "none") };
        let line: String = points.iter().map(|(jobs, runs)| format!("L{:.0} {:.0}", x(*jobs), y(*runs))).collect();
        let legend = 40 + 22 * place;
        let _ = writeln!(
            svg,
            "<path d='M{LEFT} {BOTTOM}{line}M570 {legend}h26' fill='none' stroke='{color}' stroke-width='2.5' \
             stroke-dasharray='{dashes}'/><text x='604' y='{legend}' dy='4'>{name}, {store}</text>"
        );
    }
    svg + "</svg>\n"
}
