//! Draws the ratios in Markdown tables as bars in SVG, a panel for each table.
//!
//! It reads the printed tables, so those of several runs can be pasted into one chart. The scale
//! is logarithmic and bars start at 1x, so half as good is as long as twice as good.

use crate::Result;
use crate::report::MEAN;

const WIDTH: f64 = 760.0;
const ROW: f64 = 20.0;
/// The edges of the bars, with room for names to the left and figures on both sides.
const LEFT: f64 = 290.0;
const RIGHT: f64 = WIDTH - 60.0;
/// These read on white and on near black.
const INK: &str = "#747d88";
const AHEAD: &str = "#3b82d6";
const BEHIND: &str = "#e0662b";

struct Panel<'a> {
    title: &'a str,
    bars: Vec<(&'a str, f64)>,
}

pub fn draw(markdown: &str) -> Result<String> {
    let panels: Vec<_> = markdown.split("\n#").filter_map(panel).collect();
    if panels.is_empty() {
        return Err("there is no table with a Ratio column to draw".into());
    }
    let doublings = || panels.iter().flat_map(|panel| &panel.bars).map(|(_, ratio)| ratio.log2());
    let (low, high) = (doublings().fold(0.0, f64::min), doublings().fold(1.0, f64::max));
    let x = |ratio: f64| LEFT + (RIGHT - LEFT) * (ratio.log2() - low) / (high - low);

    let (mut shapes, mut y) = (Vec::new(), 0.0);
    for Panel { title, bars } in &panels {
        shapes.push(text(8.0, y + ROW, "font-weight='bold' font-size='14'", title));
        y += 1.5 * ROW;
        let bottom = y + ROW * bars.len() as f64;
        for doubling in low.ceil() as i32..=high.floor() as i32 {
            let ratio = 2_f64.powi(doubling);
            let (at, opacity) = (x(ratio), if doubling == 0 { 1.0 } else { 0.3 });
            shapes.push(format!(
                "<path d='M{at:.1} {y}V{bottom}' stroke='{INK}' stroke-opacity='{opacity}'/>"
            ));
            shapes.push(text(at, bottom + 15.0, "text-anchor='middle'", &format!("{ratio}x")));
        }
        for &(name, ratio) in bars {
            let (start, end) = (x(ratio.min(1.0)), x(ratio.max(1.0)));
            let (colour, weight) = match name {
                MEAN => (INK, "font-weight='bold'"),
                _ => (if ratio < 1.0 { BEHIND } else { AHEAD }, ""),
            };
            shapes.extend([
                text(LEFT - 8.0, y + 14.0, &format!("text-anchor='end' {weight}"), name),
                format!(
                    "<rect x='{start:.1}' y='{}' width='{:.1}' height='14' fill='{colour}'/>",
                    y + 3.0,
                    end - start
                ),
                text(end + 5.0, y + 14.0, weight, &format!("{ratio:.2}x")),
            ]);
            y += ROW;
        }
        y += 1.5 * ROW;
    }
    let caption =
        "Times better than the better peer, on a logarithmic scale. At 1x they are level.";
    shapes.push(text(8.0, y + 10.0, "", caption));
    Ok(format!(
        "<svg xmlns='http://www.w3.org/2000/svg' width='{WIDTH}' viewBox='0 0 {WIDTH} {}' \
         font-family='sans-serif' font-size='13' fill='{INK}'>\n{}\n</svg>\n",
        y + ROW,
        shapes.join("\n")
    ))
}

/// Reads a heading and the table under it. The weakest row comes first and the mean last.
fn panel(section: &str) -> Option<Panel<'_>> {
    let title = section.lines().next()?.trim_start_matches('#').trim();
    let mut rows = section.lines().filter_map(|line| {
        let cells = line.strip_prefix('|')?.split('|');
        Some(cells.map(|cell| cell.trim().trim_matches(['`', '*'])).collect::<Vec<_>>())
    });
    let column = rows.next()?.iter().position(|heading| *heading == "Ratio")?;
    let mut bars: Vec<_> = rows
        .filter_map(|cells| Some((cells[0], cells.get(column)?.strip_suffix('x')?.parse().ok()?)))
        .filter(|(_, ratio): &(_, f64)| ratio.is_normal() && *ratio > 0.0)
        .collect();
    bars.sort_by(|a, b| (a.0 == MEAN).cmp(&(b.0 == MEAN)).then(a.1.total_cmp(&b.1)));
    (!bars.is_empty()).then_some(Panel { title, bars })
}

fn text(x: f64, y: f64, attributes: &str, words: &str) -> String {
    let words = words.replace('&', "&amp;").replace('<', "&lt;");
    format!("<text x='{x:.1}' y='{y}' {attributes}>{words}</text>")
}

#[cfg(test)]
mod tests {
    use super::*;

    const TABLE: &str = "### Speed\n\n| Row | Ratio |\n| - | - |\n| `a<b` | 4.00x |\n\
        | Geometric mean | 1.41x |\n| failed | |\n| slow | 0.50x |\n";

    #[test]
    fn the_weakest_row_is_first_and_points_the_other_way() {
        assert_eq!(panel(TABLE).unwrap().bars, [("slow", 0.5), ("a<b", 4.0), (MEAN, 1.41)]);
        let svg = draw(TABLE).unwrap();
        assert!(
            svg.contains(&format!("x='290.0' y='33' width='136.7' height='14' fill='{BEHIND}'"))
        );
        assert!(
            svg.contains(&format!("x='426.7' y='53' width='273.3' height='14' fill='{AHEAD}'"))
        );
        assert!(svg.contains(">a&lt;b<"));
        assert!(draw("### Nothing\n").is_err());
    }
}
