//! Splitting `JAVA_TOOL_OPTIONS` and its kin into words.

use crate::OptionError;

/// Splits at white space. Single or double quotes protect it, and are removed. `source` names the text in errors.
pub fn split_words(text: &str, source: &str) -> Result<Vec<String>, OptionError> {
    let mut words = Vec::new();
    let mut word: Option<String> = None;
    let mut quote = None;
    for c in text.chars() {
        match (quote, c) {
            (Some(open), _) if c == open => quote = None,
            (None, '"' | '\'') => {
                quote = Some(c);
                word.get_or_insert_default();
            }
            (None, _) if c.is_ascii_whitespace() => words.extend(word.take()),
            _ => word.get_or_insert_default().push(c),
        }
    }
    words.extend(word);
    if quote.is_some() { Err(OptionError::UnmatchedQuote(source.into())) } else { Ok(words) }
}
