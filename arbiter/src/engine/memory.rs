//! How much memory the process has and may have. Both are read from Linux's own accounts.

use std::fs::{File, read_to_string};
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::sync::LazyLock;

/// The default limit on memory: 70% of the machine's, or of the cgroup's limit if that is lower.
/// The rest is for the battles already admitted to grow into.
pub fn default_max_memory() -> u64 {
    available(Path::new("/")).map_or(u64::MAX, |bytes| bytes / 10 * 7)
}

/// The process's resident bytes.
pub(super) fn resident() -> u64 {
    // It is read twenty times a second, and opening it would cost more than reading it.
    static STATM: LazyLock<io::Result<File>> = LazyLock::new(|| File::open("/proc/self/statm"));
    let mut text = [0; 128];
    let mut pages = || {
        let length = STATM.as_ref().ok()?.read_at(&mut text, 0).ok()?;
        str::from_utf8(&text[..length]).ok()?.split(' ').nth(1)?.parse::<u64>().ok()
    };
    pages().unwrap_or(0) * rustix::param::page_size() as u64
}

fn available(root: &Path) -> Option<u64> {
    let read = |path: &Path| read_to_string(root.join(path)).unwrap_or_default();
    let machine = read("proc/meminfo".as_ref())
        .lines()
        .find_map(|line| line.strip_prefix("MemTotal:")?.strip_suffix("kB")?.trim().parse::<u64>().ok());
    let mut limits = Vec::from_iter(machine.map(|kilobytes| kilobytes << 10));
    for line in read("proc/self/cgroup".as_ref()).lines() {
        let Some((controllers, group)) = line.split_once(':').and_then(|(_, rest)| rest.split_once(":/"))
        else {
            continue;
        };
        let (mount, file) = match controllers {
            "" => ("sys/fs/cgroup", "memory.max"),
            "memory" => ("sys/fs/cgroup/memory", "memory.limit_in_bytes"),
            _ => continue,
        };
        // Any ancestor may set the limit, and a container sees its own group at the top.
        let files = Path::new(group).ancestors().map(|group| Path::new(mount).join(group).join(file));
        limits.extend(files.filter_map(|file| read(&file).trim().parse::<u64>().ok()));
    }
    limits.into_iter().min()
}

#[cfg(test)]
mod tests {
    fn available(files: &[(&str, &str)]) -> Option<u64> {
        let root = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = root.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        super::available(root.path())
    }

    #[test]
    fn the_lowest_of_the_machine_and_its_cgroups_counts() {
        let machine = ("proc/meminfo", "MemTotal:       1000 kB\nMemFree: 5 kB\n");
        let (v1, v2) = (("proc/self/cgroup", "4:memory:/a/b\n0::/\n"), ("proc/self/cgroup", "0::/a/b\n"));
        let unlimited = ("sys/fs/cgroup/a/b/memory.max", "max\n");
        assert_eq!(available(&[]), None);
        assert_eq!(available(&[machine, v2, unlimited]), Some(1_024_000));
        assert_eq!(available(&[machine, v2, unlimited, ("sys/fs/cgroup/a/memory.max", "700\n")]), Some(700));
        assert_eq!(
            available(&[machine, v1, ("sys/fs/cgroup/memory/memory.limit_in_bytes", "90\n")]),
            Some(90)
        );
    }
}
