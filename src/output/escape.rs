//! Keeping text from a log as text, wherever it is shown.

use std::borrow::Cow;

/// Whether a terminal would act on `character`, or reorder the text around it.
fn is_active(character: char) -> bool {
    character.is_control()
        || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{2028}' | '\u{2029}')
}

/// Most text is, and Unicode's tables then need not be asked.
pub fn is_printable_ascii(text: &str) -> bool {
    text.bytes().fold(true, |is_plain, byte| is_plain & matches!(byte, b' '..=b'~'))
}

fn escaped(text: &str, keep: impl Fn(char) -> bool, write: impl Fn(char) -> String) -> Cow<'_, str> {
    let needs = |character| is_active(character) && !keep(character);
    if is_printable_ascii(text) || !text.chars().any(needs) {
        return text.into();
    }
    let mut safe = String::with_capacity(text.len() + 8);
    text.chars()
        .for_each(|character| if needs(character) { safe.push_str(&write(character)) } else { safe.push(character) });
    safe.into()
}

fn visible(character: char) -> String {
    match character {
        '\n' | '\r' | '\t' => character.escape_default().to_string(),
        '\0'..='\x7f' => format!("\\x{:02x}", u32::from(character)),
        _ => format!("\\u{:04x}", u32::from(character)),
    }
}

/// Makes control characters visible, for text that must stay on one line of a terminal.
pub fn line(text: &str) -> Cow<'_, str> {
    escaped(text, |_| false, visible)
}

/// Makes control characters visible, except for newlines and tabs.
pub fn lines(text: &str) -> Cow<'_, str> {
    escaped(text, |character| matches!(character, '\n' | '\t'), visible)
}

/// Escapes CSV or JSON for a terminal. JSON keeps its meaning, since these escapes are its own.
pub fn data(text: &str) -> Cow<'_, str> {
    escaped(text, |character| matches!(character, '\n' | '\t'), |character| format!("\\u{:04x}", u32::from(character)))
}

/// Escapes text for a cell or a paragraph of Markdown.
pub fn markdown(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    let mut characters = text.chars().peekable();
    let mut previous = ' ';
    while let Some(character) = characters.next() {
        let is_inside_word = previous.is_alphanumeric() && characters.peek().is_some_and(|next| next.is_alphanumeric());
        match character {
            '\n' => safe.push_str("<br>"),
            '<' => safe.push_str("&lt;"),
            '>' => safe.push_str("&gt;"),
            '&' => safe.push_str("&amp;"),
            '_' if is_inside_word => safe.push('_'),
            '\\' | '|' | '`' | '*' | '_' | '[' | ']' | '~' | '$' => safe.extend(['\\', character]),
            _ if is_active(character) => safe.push_str(&visible(character)),
            _ => safe.push(character),
        }
        previous = character;
    }
    safe
}

/// Quotes `word` for a shell command that the user may paste.
pub fn shell(word: &str) -> Cow<'_, str> {
    // POSIX quoting leaves control characters as they are, so those need the `$'...'` of bash and zsh.
    if let Some(quoted) = shlex::try_quote(word).ok().filter(|_| !word.chars().any(is_active)) {
        return quoted;
    }
    let byte = |byte: u8| {
        if byte.is_ascii_alphanumeric() || b"_-./ ".contains(&byte) {
            char::from(byte).to_string()
        } else {
            format!("\\x{byte:02x}")
        }
    };
    format!("$'{}'", word.bytes().map(byte).collect::<String>()).into()
}
