//! A self-contained HTML page of tables and charts. Every text that it is given is escaped.

use std::fmt::Write;

use html_escape::encode_safe as escape;

const STYLE: &str = "body{font:15px system-ui,sans-serif;max-width:920px;margin:2em auto;padding:0 1em;color:#222}\
h2{font-size:1.1em;margin:1.6em 0 .4em}table{border-collapse:collapse}td,th{padding:.25em .9em;text-align:right;\
border-bottom:1px solid #ddd}td:first-child,th:first-child{text-align:left}svg{width:100%;font-size:12px}";
const COLOURS: [&str; 5] = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00"];
/// The plot's place in a picture of 900 by 290.
const LEFT: f64 = 60.0;
const TOP: f64 = 30.0;
const WIDTH: f64 = 820.0;
const HEIGHT: f64 = 215.0;

pub struct Series {
    pub name: String,
    pub points: Vec<(f64, f64)>,
    /// A line rather than dots.
    pub joined: bool,
}

pub struct Page(String);

/// Round numbers from 0 to at least `most`.
fn ticks(most: f64) -> Vec<f64> {
    let most = most.max(1e-3);
    let magnitude = 10f64.powf((most / 5.0).log10().floor());
    let step =
        [1.0, 2.0, 5.0].into_iter().find(|factor| most / (factor * magnitude) <= 6.0).unwrap_or(10.0) * magnitude;
    (0..=(most / step).ceil() as u32).map(|count| (f64::from(count) * step * 1e6).round() / 1e6).collect()
}

impl Page {
    pub fn new(title: &str) -> Page {
        Page(format!(
            "<!doctype html><html lang=en><meta charset=utf-8><title>{0}</title><style>{STYLE}</style><h1>{0}</h1>",
            escape(title)
        ))
    }

    fn element(&mut self, tag: &str, text: &str) {
        _ = write!(self.0, "<{tag}>{}</{tag}>", escape(text));
    }

    pub fn section(&mut self, heading: &str, paragraphs: &[String]) {
        self.element("h2", heading);
        paragraphs.iter().for_each(|text| self.element("p", text));
    }

    /// The first row is the head.
    pub fn table(&mut self, heading: &str, rows: &[Vec<String>]) {
        self.element("h2", heading);
        self.0 += "<table>";
        for (position, row) in rows.iter().enumerate() {
            self.0 += "<tr>";
            row.iter().for_each(|cell| self.element(if position == 0 { "th" } else { "td" }, cell));
        }
        self.0 += "</table>";
    }

    pub fn chart(&mut self, heading: &str, across: &str, all: &[Series]) {
        self.element("h2", heading);
        let points = all.iter().flat_map(|series| &series.points);
        let (right, top) = points.fold((0f64, 0f64), |(right, top), &(x, y)| (right.max(x), top.max(y)));
        let (columns, rows) = (ticks(right), ticks(top));
        let x = |value: f64| (LEFT + value / columns[columns.len() - 1] * WIDTH).round();
        let y = |value: f64| (TOP + HEIGHT - value / rows[rows.len() - 1] * HEIGHT).round();
        let svg = &mut self.0;
        *svg += "<svg viewBox='0 0 900 290'>";
        for &tick in &rows {
            _ = write!(
                svg,
                "<path d='M{LEFT} {0}h{WIDTH}' stroke='#ddd'/><text x=52 y={0} dy=4 text-anchor=end>{tick}</text>",
                y(tick)
            );
        }
        columns.iter().for_each(|&tick| _ = write!(svg, "<text x={} y=263 text-anchor=middle>{tick}</text>", x(tick)));
        _ = write!(svg, "<text x=470 y=283 text-anchor=middle>{}</text>", escape(across));
        for ((position, series), colour) in
            all.iter().filter(|series| !series.points.is_empty()).enumerate().zip(COLOURS.iter().cycle())
        {
            _ = write!(
                svg,
                "<text x={} y=14 fill='{colour}'>\u{25cf} {}</text>",
                LEFT + 160.0 * position as f64,
                escape(&series.name)
            );
            // Points that fall on one pixel are drawn once, which bounds the page's size.
            let mut seen = std::collections::HashSet::new();
            let pixels = series
                .points
                .iter()
                .map(|&(across, up)| (x(across) as i32, y(up) as i32))
                .filter(|&pixel| seen.insert(pixel));
            let step = |(at, (x, y))| if series.joined && at > 0 { format!("L{x} {y}") } else { format!("M{x} {y}h0") };
            let (path, width) =
                (pixels.enumerate().map(step).collect::<String>(), if series.joined { 1.5 } else { 6.0 });
            _ = write!(
                svg,
                "<path d='{path}' fill='none' stroke='{colour}' stroke-width='{width}' stroke-linecap='round'/>"
            );
        }
        *svg += "</svg>";
    }

    /// Replaces an earlier page of ours, and no other file.
    pub fn save(self, path: &std::path::Path) -> Result<(), String> {
        let is_foreign = |old: Vec<u8>| !String::from_utf8_lossy(&old).contains(STYLE);
        if path.is_file() && std::fs::read(path).map_or(true, is_foreign) {
            return Err(format!("{} exists, and is not a report: name another file with --output", path.display()));
        }
        std::fs::write(path, self.0).map_err(|error| format!("cannot write {}: {error}", path.display()))?;
        println!("Wrote {}", path.display());
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_stays_text() {
        let markup = "<script>'\"".to_owned();
        let mut page = Page::new(&markup);
        page.section(&markup, std::slice::from_ref(&markup));
        page.table(&markup, &[vec![markup.clone()], vec![markup.clone()]]);
        page.chart(&markup, &markup, &[Series { name: markup.clone(), points: vec![(0.0, 0.0)], joined: false }]);
        assert_eq!((page.0.matches("<script").count(), page.0.matches("&lt;script").count()), (0, 10));
    }
}
