//! Errors, and how they are shown.

use std::fmt;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use itertools::Itertools;

use crate::limits;
use crate::tree::Span;

/// The errors of one file. They print as plain text, with source lines and carets.
#[derive(Clone, PartialEq, Eq)]
pub struct Diagnostics {
    text: String,
}

impl Diagnostics {
    pub(crate) fn render(errors: &[Diagnostic], source: &str, file_name: &str) -> Self {
        let shown = errors.iter().take(limits::ERRORS);
        let mut text = shown.map(|error| error.render(source, file_name)).join("\n\n");
        if errors.len() > limits::ERRORS {
            text += "\n\nerror: there are more errors than are shown";
        }
        Self { text }
    }
}

impl fmt::Display for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

/// The same as `Display`, since this is what `unwrap` and a failed `main` show.
impl fmt::Debug for Diagnostics {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Diagnostics {}

pub(crate) type Result<T> = std::result::Result<T, Diagnostic>;

/// One error.
pub(crate) struct Diagnostic {
    message: String,
    /// The first is where the carets go.
    labels: Vec<(Span, String)>,
    help: Vec<String>,
}

impl Diagnostic {
    pub fn new(span: Span, message: impl Into<String>) -> Self {
        Self { message: message.into(), labels: vec![(span, String::new())], help: vec![] }
    }

    pub fn span(&self) -> Span {
        self.labels[0].0
    }

    /// Writes beside a place, unless something is already written there.
    pub fn label(mut self, span: Span, text: impl Into<String>) -> Self {
        match self.labels.iter_mut().find(|(own, _)| *own == span) {
            Some((_, own)) if own.is_empty() => *own = text.into(),
            Some(_) => {}
            None => self.labels.push((span, text.into())),
        }
        self
    }

    pub fn help(mut self, text: impl Into<String>) -> Self {
        self.help.push(text.into());
        self
    }

    /// Offers the candidate that `name` is most likely a misspelling of.
    pub fn suggest<'a>(self, name: &str, candidates: impl IntoIterator<Item = &'a str>) -> Self {
        let allowed = if name.len() == 1 { 0 } else { name.len().div_ceil(3).min(3) };
        let distance = |other: &str| strsim::osa_distance(&name.to_lowercase(), &other.to_lowercase());
        let near = candidates.into_iter().filter(|other| other.len().abs_diff(name.len()) <= allowed);
        match near.map(|other| (distance(other), other)).min() {
            Some((distance, other)) if distance <= allowed => self.help(format!("did you mean `{other}`?")),
            _ => self,
        }
    }

    fn render(&self, source: &str, file_name: &str) -> String {
        let annotations = self.labels.iter().enumerate().map(|(number, (span, text))| {
            let kind = if number == 0 { AnnotationKind::Primary } else { AnnotationKind::Context };
            kind.span(span.range()).label((!text.is_empty()).then_some(text.as_str()))
        });
        let group = Group::with_title(Level::ERROR.primary_title(&self.message))
            .element(Snippet::source(source).path(file_name).annotations(annotations))
            .elements(self.help.iter().map(|text| Level::HELP.message(text)));
        Renderer::plain().render(&[group])
    }
}
