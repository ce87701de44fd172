//! The configuration: `-Xlog:SELECTIONS:OUTPUT:DECORATORS:OUTPUT-OPTIONS`, applied one option at a time.

use std::sync::LazyLock;
use std::sync::atomic::Ordering;

use parking_lot::RwLock;

use crate::decorators::{DECORATORS, Decorators};
use crate::output::{Output, Rotation};
use crate::selection::{Selection, selects};
use crate::tag::{Level, Tag, TagSet};

/// Why an `-Xlog` option was refused.
#[derive(Debug, thiserror::Error)]
pub enum ConfigError {
    #[error("Invalid tag '{0}' in log selection.")]
    Tag(String),
    #[error("Invalid level '{0}' in log selection.")]
    Level(String),
    #[error("Invalid decorator '{0}'.")]
    Decorator(String),
    #[error("Invalid option '{0}' for log output.")]
    OutputOption(String),
    #[error("Error opening log file '{0}': {1}")]
    Open(String, std::io::Error),
}

struct Route {
    name: String,
    output: &'static Output,
    selections: Vec<Selection>,
    decorators: Decorators,
}

impl Route {
    fn new(name: &str, output: &'static Output, selections: Vec<Selection>) -> Route {
        Route { name: name.into(), output, selections, decorators: Decorators::parse("").expect("the default") }
    }
}

static ROUTES: LazyLock<RwLock<Vec<Route>>> = LazyLock::new(|| {
    let warnings = Selection::parse("all=warning").into_iter().collect();
    RwLock::new(vec![Route::new("stdout", Output::stdout(), warnings), Route::new("stderr", Output::stderr(), vec![])])
});

pub(crate) fn wants(level: Level, tags: TagSet) -> bool {
    ROUTES.read().iter().any(|route| selects(&route.selections, level, tags))
}

pub(crate) fn dispatch(level: Level, tags: &[Tag], message: &str) {
    for route in ROUTES.read().iter().filter(|route| selects(&route.selections, level, TagSet::of(tags))) {
        crate::queue::push(route.output, route.decorators.decorate(level, tags, message));
    }
}

/// Applies what follows `-Xlog:`. It may be called at any time, and adds to the earlier calls.
pub fn configure(option: &str) -> Result<(), ConfigError> {
    match option {
        // Writing is always asynchronous.
        "async" => {}
        "disable" => ROUTES.write().iter_mut().for_each(|route| route.selections.clear()),
        _ => add(option)?,
    }
    let routes = ROUTES.read();
    for level in Level::ALL {
        let selections = routes.iter().flat_map(|route| &route.selections);
        crate::FILTER[level as usize].store(selections.fold(0, |bits, s| bits | s.filter(level)), Ordering::Relaxed);
    }
    Ok(())
}

fn add(option: &str) -> Result<(), ConfigError> {
    let mut quoted = false;
    let mut parts = option.splitn(4, |c| {
        quoted ^= c == '"';
        c == ':' && !quoted
    });
    let [selections, name, decorators, options] = std::array::from_fn(|_| parts.next().unwrap_or(""));
    let selections = if selections.is_empty() { "all" } else { selections };
    let selections: Vec<_> = selections.split(',').map(Selection::parse).collect::<Result<_, _>>()?;
    let decorators = Decorators::parse(decorators)?;
    let rotation = parse_rotation(options)?;
    let name = match name {
        "" | "#0" => "stdout".into(),
        "#1" => "stderr".into(),
        "stdout" | "stderr" => name.into(),
        _ => format!("file={}", name.strip_prefix("file=").unwrap_or(name).trim_matches('"')),
    };

    let known = ROUTES.read().iter().position(|route| route.name == name);
    let index = match known {
        Some(index) => index,
        None => {
            // Opening a pipe can block, so no lock is held.
            let path = crate::expand_file_name(&name["file=".len()..]);
            let output = Output::file(path.clone(), rotation).map_err(|error| ConfigError::Open(path, error))?;
            let mut routes = ROUTES.write();
            routes.push(Route::new(&name, output, Vec::new()));
            routes.len() - 1
        }
    };
    let route = &mut ROUTES.write()[index];
    route.selections.extend(selections);
    route.decorators = decorators;
    Ok(())
}

fn parse_rotation(options: &str) -> Result<Rotation, ConfigError> {
    let mut rotation = Rotation { count: 5, size: 20 << 20 };
    for option in options.split(',').filter(|option| !option.is_empty()) {
        let invalid = || ConfigError::OutputOption(option.into());
        match option.split_once('=').ok_or_else(invalid)? {
            ("filecount", count) => rotation.count = count.parse().ok().filter(|&n| n <= 1000).ok_or_else(invalid)?,
            ("filesize", size) => rotation.size = roya_options::parse_size(size).ok_or_else(invalid)?,
            _ => return Err(invalid()),
        }
    }
    Ok(rotation)
}

/// The text of `-Xlog:help`.
pub fn help() -> String {
    let levels = Level::ALL.map(Level::name).join(", ");
    let decorators = DECORATORS.map(|(long, short, _)| format!("{long} ({short})")).join(", ");
    let tags = Tag::all().map(Tag::name).collect::<Vec<_>>().join(", ");
    format!(
        "Usage: -Xlog[:[selections][:[output][:[decorators][:output-options]]]]\n\n\
         Selections: tag1[+tag2...][*][=level][,...], or all. A star also takes lines with further tags.\n\
         Levels: off, {levels}\n\
         Outputs: stdout, stderr, file=NAME (%p is the process id, %t the time)\n\
         Output options: filecount=N, filesize=SIZE\n\
         Decorators: none, {decorators}\n\
         Tags: {tags}\n\n\
         Example: -Xlog:gc*,safepoint:file=gc.log:time,uptime:filecount=5,filesize=10m\n"
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_reach_the_file_that_selects_them() {
        let directory = tempfile::tempdir().unwrap();
        let path = format!("{}/a:b.log", directory.path().display());
        assert!(!crate::enabled!(Info, [Gc, Age]));
        configure(&format!("gc+age=debug:file=\"{path}\":level,tags")).unwrap();
        crate::log!(Debug, [Gc, Age], "age {}", 1);
        crate::log!(Trace, [Gc, Age], "too fine");
        crate::log!(Info, [Gc], "another set");
        crate::flush();
        assert_eq!(std::fs::read_to_string(path).unwrap(), "[debug][gc,age] age 1\n");
    }

    #[test]
    fn mistakes_are_named() {
        for (option, culprit) in
            [("gcc", "gcc"), ("gc=loud", "loud"), ("gc::when", "when"), ("gc:::filesize=x", "filesize=x")]
        {
            assert!(configure(option).unwrap_err().to_string().contains(&format!("'{culprit}'")));
        }
    }
}
