//! Draws speed-ups as an SVG bar chart.

use itertools::Itertools;

use super::report::Speedup;

// Mid-tones, which show on both a white and a dark page: an image cannot know which it is on.
const TEXT_COLOUR: &str = "#77808b";
const AHEAD_COLOUR: &str = "#3584e4";
const BEHIND_COLOUR: &str = "#d9731a";

const WIDTH: f64 = 760.0;
const BARS_LEFT: f64 = 170.0;
/// Leaves room for a label after the longest bar.
const LONGEST_BAR: f64 = 440.0;
const BARS_TOP: f64 = 60.0;
const ROW_HEIGHT: f64 = 22.0;
const BAR_HEIGHT: f64 = 15.0;
const FOOTER_HEIGHT: f64 = 28.0;
const GAP: f64 = 8.0;

pub fn bar_chart(title: &str, subtitle: &str, speedups: &[Speedup]) -> String {
    let unit_length = LONGEST_BAR / speedups.iter().map(|speedup| speedup.ratio).fold(1.0, f64::max);
    let parity = BARS_LEFT + unit_length;
    let bottom = BARS_TOP + ROW_HEIGHT * speedups.len() as f64;
    let height = bottom + FOOTER_HEIGHT;

    let mut elements = vec![
        format!("<title>{}</title>", escape(title)),
        text(GAP, 22.0, r#"font-size="17" font-weight="bold""#, title),
        text(GAP, 42.0, r#"font-size="12""#, subtitle),
    ];
    for (row, speedup) in speedups.iter().sorted_by(|a, b| b.ratio.total_cmp(&a.ratio)).enumerate() {
        let top = BARS_TOP + ROW_HEIGHT * row as f64;
        let baseline = top + BAR_HEIGHT - 3.0;
        let length = unit_length * speedup.ratio;
        let colour = if speedup.ratio >= 1.0 { AHEAD_COLOUR } else { BEHIND_COLOUR };
        let size = format!(r#"width="{length:.1}" height="{BAR_HEIGHT}""#);
        let label = format!("{:.2}x {}", speedup.ratio, speedup.peer.name());
        elements.extend([
            text(BARS_LEFT - GAP, baseline, r#"text-anchor="end""#, &speedup.kernel),
            format!(r#"<rect x="{BARS_LEFT}" y="{top}" {size} fill="{colour}"/>"#),
            text(parity.max(BARS_LEFT + length) + GAP, baseline, r#"text-anchor="start""#, &label),
        ]);
    }
    elements.extend([
        format!(
            r#"<path d="M{parity:.1} {} V{bottom}" stroke="{TEXT_COLOUR}" stroke-width="2"/>"#,
            BARS_TOP - GAP
        ),
        text(parity, bottom + 2.0 * GAP, r#"text-anchor="middle""#, "1x: as fast as the fastest peer"),
    ]);

    format!(
        "<svg xmlns=\"http://www.w3.org/2000/svg\" width=\"{WIDTH}\" height=\"{height}\" \
         viewBox=\"0 0 {WIDTH} {height}\" role=\"img\" font-family=\"sans-serif\" font-size=\"13\" \
         fill=\"{TEXT_COLOUR}\">\n{}\n</svg>\n",
        elements.join("\n")
    )
}

fn text(x: f64, y: f64, attributes: &str, content: &str) -> String {
    format!(r#"<text x="{x:.1}" y="{y:.1}" {attributes}>{}</text>"#, escape(content))
}

fn escape(content: &str) -> String {
    content.replace('&', "&amp;").replace('<', "&lt;")
}
