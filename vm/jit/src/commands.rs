//! `-XX:CompileCommand`: what the user says about particular methods.

/// What a command asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Action {
    Exclude,
    /// Once there is one of these, every method that none matches is excluded.
    CompileOnly,
    DontInline,
    Inline,
    Print,
}

/// A name in which a leading or trailing `*` stands for anything.
#[derive(Debug)]
struct Pattern {
    text: String,
    any_prefix: bool,
    any_suffix: bool,
}

impl Pattern {
    fn parse(text: &str) -> Option<Pattern> {
        let inner = text.trim_matches('*');
        (!text.is_empty() && !inner.contains('*')).then(|| Pattern {
            text: inner.replace('.', "/"),
            any_prefix: text.starts_with('*'),
            any_suffix: text.ends_with('*'),
        })
    }

    fn matches(&self, name: &[u8]) -> bool {
        let text = self.text.as_bytes();
        match (self.any_prefix, self.any_suffix) {
            (true, true) => text.is_empty() || name.windows(text.len()).any(|part| part == text),
            (true, false) => name.ends_with(text),
            (false, true) => name.starts_with(text),
            (false, false) => name == text,
        }
    }
}

#[derive(Debug)]
struct Command {
    action: Action,
    class: Pattern,
    name: Pattern,
    /// The start of a descriptor.
    descriptor: String,
}

#[derive(Debug, Default)]
pub(crate) struct Commands(Vec<Command>);

impl Commands {
    /// Takes `action,Class::method` or `action,Class.method`, each with an optional descriptor.
    pub fn add(&mut self, text: &str) -> Result<(), &'static str> {
        let (action, method) = text.split_once([',', ' ']).unwrap_or((text, ""));
        let action = match action.to_ascii_lowercase().as_str() {
            "quiet" => return Ok(()),
            "exclude" => Action::Exclude,
            "compileonly" => Action::CompileOnly,
            // A call that stays a call keeps its arguments alive, which is what a black hole is for.
            "dontinline" | "blackhole" => Action::DontInline,
            "inline" => Action::Inline,
            "print" => Action::Print,
            _ => return Err("the command is not one of exclude, compileonly, dontinline, inline, blackhole and print"),
        };
        let (method, descriptor) = method.split_at(method.find('(').unwrap_or(method.len()));
        let method = method.trim();
        let (class, name) = (method.split_once("::").or_else(|| method.rsplit_once([',', ' ', '.'])))
            .and_then(|(class, name)| Pattern::parse(class).zip(Pattern::parse(name)))
            .ok_or("expected a method such as java.lang.String::index*")?;
        self.0.push(Command { action, class, name, descriptor: descriptor.into() });
        Ok(())
    }

    pub fn has_any(&self, action: Action) -> bool {
        self.0.iter().any(|command| command.action == action)
    }

    /// `class` is in internal form.
    pub fn says(&self, action: Action, class: &[u8], name: &[u8], descriptor: &[u8]) -> bool {
        self.0.iter().any(|command| {
            command.action == action
                && command.class.matches(class)
                && command.name.matches(name)
                && descriptor.starts_with(command.descriptor.as_bytes())
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn excludes_index_of(text: &str) -> Result<bool, &'static str> {
        let mut commands = Commands::default();
        commands.add(text).map(|()| commands.says(Action::Exclude, b"java/lang/String", b"indexOf", b"(I)I"))
    }

    #[test]
    fn patterns_match_in_each_spelling() {
        for method in ["java.lang.String::indexOf", "java/lang/String.index*", "*String,*dex*", "*::*(I)", "*.indexOf"]
        {
            assert_eq!(excludes_index_of(&format!("exclude,{method}")), Ok(true), "{method}");
        }
        for text in ["exclude,String::indexOf", "exclude,*::index", "exclude,*::*(J)", "print,*::*", "quiet"] {
            assert_eq!(excludes_index_of(text), Ok(false), "{text}");
        }
    }

    #[test]
    fn nonsense_is_refused() {
        for text in ["", "exclude", "exclude,String", "exclude,a*b::c", "exclude,::", "banish,*::*"] {
            assert!(excludes_index_of(text).is_err(), "{text}");
        }
    }
}
