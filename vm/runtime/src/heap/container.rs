//! The memory limit of the process's control group, version 1 or 2.

use std::fs::read_to_string;
use std::path::Path;

/// The lowest limit on the way from the process's group up to the top. `root` is the file system's root.
pub(super) fn memory_limit(root: &Path) -> Option<u64> {
    let groups = read_to_string(root.join("proc/self/cgroup")).ok()?;
    let limits_of = |line: &str| {
        let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
        let (mount, file) = match controllers {
            "" => ("sys/fs/cgroup", "memory.max"),
            _ if controllers.split(',').any(|name| name == "memory") => {
                ("sys/fs/cgroup/memory", "memory.limit_in_bytes")
            }
            _ => return None,
        };
        // A container may see its own group at the top of the mount, and then the longer paths do not exist.
        let limit = |group: &Path| read_to_string(root.join(mount).join(group).join(file)).ok()?.trim().parse().ok();
        Path::new(group.trim_start_matches('/')).ancestors().filter_map(limit).min()
    };
    groups.lines().filter_map(limits_of).min()
}

#[cfg(test)]
mod tests {
    use super::memory_limit;

    fn limit_in(files: &[(&str, &str)]) -> Option<u64> {
        let root = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = root.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        memory_limit(root.path())
    }

    #[test]
    fn version_2_takes_the_lowest_limit_of_the_ancestors() {
        let groups = ("proc/self/cgroup", "0::/pod/app\n");
        let unlimited = ("sys/fs/cgroup/pod/app/memory.max", "max\n");
        assert_eq!(limit_in(&[groups, unlimited]), None);
        assert_eq!(limit_in(&[groups, unlimited, ("sys/fs/cgroup/pod/memory.max", "4096\n")]), Some(4096));
    }

    #[test]
    fn version_1_finds_a_group_mounted_at_the_top() {
        let groups = ("proc/self/cgroup", "3:cpu,cpuacct:/docker/a\n2:memory:/docker/a\n0::/\n");
        assert_eq!(limit_in(&[groups, ("sys/fs/cgroup/memory/memory.limit_in_bytes", "8192\n")]), Some(8192));
    }

    #[test]
    fn missing_or_garbled_files_mean_no_limit() {
        assert_eq!(limit_in(&[]), None);
        assert_eq!(limit_in(&[("proc/self/cgroup", "nonsense\n0::/\n"), ("sys/fs/cgroup/memory.max", "?")]), None);
    }
}
