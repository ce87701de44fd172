//! Which lines an output takes: `gc*=debug,gc+age=off`.

use crate::config::ConfigError;
use crate::tag::{Level, Tag, TagSet};

#[derive(Clone, Debug)]
pub(crate) struct Selection {
    tags: TagSet,
    /// Also matches lines that have further tags.
    wildcard: bool,
    /// `None` is `off`.
    level: Option<Level>,
}

impl Selection {
    pub fn parse(text: &str) -> Result<Selection, ConfigError> {
        let (names, level) = text.split_once('=').unwrap_or((text, "info"));
        let level = match Level::ALL.into_iter().find(|known| known.name().eq_ignore_ascii_case(level)) {
            None if !level.eq_ignore_ascii_case("off") => return Err(ConfigError::Level(level.into())),
            level => level,
        };
        let wildcard = names == "all" || names.ends_with('*');
        let tags: Result<Vec<Tag>, _> = match names.strip_suffix('*').unwrap_or(names) {
            "all" => Ok(Vec::new()),
            names => {
                names.split('+').map(|name| Tag::named(name).ok_or_else(|| ConfigError::Tag(name.into()))).collect()
            }
        };
        Ok(Selection { tags: TagSet::of(&tags?), wildcard, level })
    }

    /// The bits that this selection adds to the quick filter of a level.
    pub fn filter(&self, level: Level) -> u64 {
        match self.tags.summary() {
            _ if !self.takes(level) => 0,
            0 => !0,
            summary => summary,
        }
    }

    fn takes(&self, level: Level) -> bool {
        self.level.is_some_and(|least| level >= least)
    }
}

/// The last selection that matches the tags decides.
pub(crate) fn selects(selections: &[Selection], level: Level, tags: TagSet) -> bool {
    let matches = |s: &&Selection| if s.wildcard { tags.contains(s.tags) } else { tags == s.tags };
    selections.iter().rfind(matches).is_some_and(|s| s.takes(level))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(list: &str, level: Level, tags: &[Tag]) -> bool {
        let selections: Vec<_> = list.split(',').map(|text| Selection::parse(text).unwrap()).collect();
        selects(&selections, level, TagSet::of(tags))
    }

    #[test]
    fn tags_match_exactly_unless_starred() {
        assert!(check("gc", Level::Info, &[Tag::Gc]));
        assert!(!check("gc", Level::Debug, &[Tag::Gc]));
        assert!(!check("gc", Level::Info, &[Tag::Gc, Tag::Heap]));
        assert!(check("gc*", Level::Info, &[Tag::Gc, Tag::Heap]));
        assert!(check("heap+gc=trace", Level::Debug, &[Tag::Gc, Tag::Heap]));
    }

    #[test]
    fn later_selections_win() {
        assert!(!check("all=debug,gc*=off", Level::Error, &[Tag::Gc, Tag::Age]));
        assert!(check("all=debug,gc*=off", Level::Debug, &[Tag::Safepoint]));
    }

    #[test]
    fn the_filter_never_hides_a_selected_line() {
        let mut rng = fastrand::Rng::with_seed(1);
        let all: Vec<Tag> = Tag::all().collect();
        for _ in 0..2000 {
            let tags: Vec<Tag> = (0..rng.usize(1..4)).map(|_| all[rng.usize(..all.len())]).collect();
            let selection = Selection::parse(&format!("{}*=debug", tags[0].name())).unwrap();
            assert_ne!(selection.filter(Level::Info) & TagSet::of(&tags).summary(), 0);
            assert_eq!(selection.filter(Level::Trace), 0);
        }
    }
}
