//! The syntax of `@argfiles`.

use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;

/// Splits a file into arguments. `#` starts a comment. Quotes protect white space and end with their line; inside
/// them a backslash escapes a character or continues the line.
pub fn split(text: &[u8]) -> Vec<OsString> {
    let is_line_end = |byte: &u8| matches!(byte, b'\n' | b'\r');
    let mut bytes = text.iter().copied().peekable();
    let mut words = Vec::new();
    let mut word: Option<Vec<u8>> = None;
    let mut quote = None;
    while let Some(byte) = bytes.next() {
        match (quote, byte) {
            (_, b'\n' | b'\r') | (None, b' ' | b'\t' | b'\x0c') => {
                quote = None;
                words.extend(word.take());
            }
            (None, b'#') => {
                word = None;
                while bytes.next_if(|byte| !is_line_end(byte)).is_some() {}
            }
            (None, b'"' | b'\'') => {
                quote = Some(byte);
                word.get_or_insert_default();
            }
            (Some(open), _) if byte == open => quote = None,
            (Some(_), b'\\') if bytes.peek().is_some_and(is_line_end) => {
                while bytes.next_if(u8::is_ascii_whitespace).is_some() {}
            }
            (Some(_), b'\\') => word.get_or_insert_default().extend(bytes.next().map(|escaped| match escaped {
                b'n' => b'\n',
                b'r' => b'\r',
                b't' => b'\t',
                b'f' => b'\x0c',
                other => other,
            })),
            _ => word.get_or_insert_default().push(byte),
        }
    }
    words.into_iter().chain(word).map(OsString::from_vec).collect()
}

#[cfg(test)]
mod tests {
    use super::split;

    #[test]
    fn quotes_comments_and_continuations() {
        let text = b"-cp \"a b\":c\\d # not this\r\n'x\\ty\\\r\n   z' \"open\r\n''";
        assert_eq!(split(text), ["-cp", "a b:c\\d", "x\tyz", "open", ""]);
    }

    #[test]
    fn any_words_survive_quoting() {
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..1000 {
            let word = |_| {
                (0..rng.usize(..6))
                    .map(|_| rng.choice("a #'\"\\\n\r\té".chars().collect::<Vec<_>>()).unwrap())
                    .collect()
            };
            let words: Vec<String> = (0..3).map(word).collect();
            // Rust's escapes for these characters are those of an argument file.
            let text: String = words.iter().map(|word| format!("{word:?}\r\n")).collect();
            assert_eq!(split(text.as_bytes()), words.iter().map(String::as_str).collect::<Vec<_>>());
        }
    }
}
