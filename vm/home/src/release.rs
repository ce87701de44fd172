//! The feature releases of the JDK that the VM can run under.

/// Ordered by age. Where the releases differ, code asks for the first that has the newer form.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Release {
    Jdk17 = 17,
    Jdk21 = 21,
    Jdk25 = 25,
}

impl Release {
    pub const ALL: [Release; 3] = [Release::Jdk17, Release::Jdk21, Release::Jdk25];

    /// The releases, for messages.
    pub const NAMES: &str = "17, 21 or 25";

    /// The release of a version such as `21.0.10` or `25-ea`.
    pub fn of_version(version: &str) -> Option<Release> {
        let feature = version.split(['.', '-']).next()?.parse::<u16>().ok()?;
        Release::ALL.into_iter().find(|release| release.number() == feature)
    }

    pub fn number(self) -> u16 {
        self as u16
    }

    /// The newest major version of class files.
    pub fn class_version(self) -> u16 {
        self.number() + 44
    }

    /// The one of three choices, oldest first, that holds for this release.
    pub fn pick<T>(self, [jdk17, jdk21, jdk25]: [T; 3]) -> T {
        match self {
            Release::Jdk17 => jdk17,
            Release::Jdk21 => jdk21,
            Release::Jdk25 => jdk25,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Release;

    #[test]
    fn a_version_names_its_release() {
        let found = ["17.0.15", "21", "25-ea", "1.8.0_392", "11.0.2", "22.0.1", "170", ""].map(Release::of_version);
        assert_eq!(found[..3], Release::ALL.map(Some));
        assert_eq!(found[3..], [None; 5]);
    }
}
