//! Markdown tables that also line up in a terminal, and are printed there as they grow.

use itertools::Itertools;

const MIN_COLUMN_WIDTH: usize = 8;

pub struct Table {
    widths: Vec<usize>,
    markdown: String,
}

impl Table {
    /// Starts a table whose first column has room for each of `row_names`.
    pub fn new<'a>(caption: &str, headings: &[&str], row_names: impl Iterator<Item = &'a str>) -> Self {
        let mut widths = headings.iter().map(|heading| heading.len().max(MIN_COLUMN_WIDTH)).collect_vec();
        widths[0] = row_names.map(str::len).fold(widths[0], usize::max);
        let rules = widths[1..].iter().map(|&width| format!("{}:", "-".repeat(width - 1)));
        let rules = ["-".repeat(widths[0])].into_iter().chain(rules).collect_vec();

        let mut table = Self { widths, markdown: String::new() };
        table.push_line(&format!("{caption}\n"));
        table.push_row(headings);
        table.push_row(&rules);
        table
    }

    pub fn push_row(&mut self, cells: &[impl AsRef<str>]) {
        let mut cells = cells.iter().map(AsRef::as_ref).zip_eq(&self.widths).enumerate().map(
            |(column, (cell, &width))| {
                if column == 0 { format!("{cell:<width$}") } else { format!("{cell:>width$}") }
            },
        );
        let line = format!("| {} |", cells.join(" | "));
        self.push_line(&line);
    }

    /// Ends the table with a paragraph, if there is one, and returns all of it.
    pub fn finish(mut self, summary: Option<String>) -> String {
        self.push_line("");
        if let Some(summary) = summary {
            self.push_line(&format!("{summary}\n"));
        }
        self.markdown
    }

    fn push_line(&mut self, line: &str) {
        println!("{line}");
        self.markdown += line;
        self.markdown += "\n";
    }
}
