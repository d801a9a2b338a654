//! Leaves out the build output and data that get committed beside a student's work.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use super::tree::{Files, Listed, MAX_FILES, MAX_TREE_BYTES, Mode};
use crate::course::RepoPath;

/// In one folder that the starting files lack, or directly in one that they have.
const MAX_NEW_FILES: usize = 2_000;
/// How many levels of new folders are searched for one.
const MAX_HEAP_DEPTH: usize = 4;
/// Tools leave these at the top of the folders that they fill.
const SIGNS_OF_OUTPUT: [&str; 3] = ["CMakeCache.txt", "CACHEDIR.TAG", "pyvenv.cfg"];

fn bytes<'a>(files: impl Iterator<Item = &'a Listed>) -> u64 {
    files.filter(|file| !file.is_too_large()).map(|file| file.size).sum()
}

pub fn is_within_limits(files: &Files) -> bool {
    files.len() <= MAX_FILES && bytes(files.values()) <= MAX_TREE_BYTES
}

/// What is left out gives way to one entry, such as `build/**`. Starting files are always kept.
pub fn without_bulk(mut files: Files, start: &Files) -> Files {
    let known: BTreeSet<RepoPath> = start.keys().flat_map(RepoPath::ancestors).collect();
    let outputs = output_folders(&files);
    let new_folders = |path: &RepoPath| -> Vec<_> {
        path.ancestors().filter(|folder| !known.contains(folder)).collect()
    };
    let is_new = |(path, file): &(&RepoPath, &Listed)| {
        !start.contains_key(path) && file.mode != Mode::LeftOut
    };
    let mut rest: Vec<RepoPath> =
        files.iter().filter(is_new).map(|(path, _)| path.clone()).collect();
    let mut groups = Vec::new();
    let mut take =
        |name_of: &dyn Fn(&RepoPath) -> Option<RepoPath>, above: usize, is_bulk: bool| {
            let mut named = BTreeMap::<_, Vec<RepoPath>>::new();
            for path in std::mem::take(&mut rest) {
                named.entry(name_of(&path)).or_default().push(path);
            }
            for (name, paths) in named {
                match name.filter(|_| paths.len() > above) {
                    Some(name) => groups.push(((name, is_bulk), paths)),
                    None => rest.extend(paths),
                }
            }
        };
    take(
        &|path| new_folders(path).iter().find(|folder| outputs.contains(folder))?.join("**"),
        0,
        true,
    );
    // The narrowest heap goes first, so that the work beside it stays.
    take(
        &|path| path.folder().join(&format!("*.{}", path.parts().last()?.rsplit_once('.')?.1)),
        MAX_NEW_FILES,
        true,
    );
    for depth in (0..MAX_HEAP_DEPTH).rev() {
        take(&|path| new_folders(path).get(depth)?.join("**"), MAX_NEW_FILES, true);
    }
    take(&|path| new_folders(path).first()?.join("**"), 0, false);
    take(&|path| path.folder().join("*"), MAX_NEW_FILES, true);
    take(&|path| path.folder().join("*"), 0, false);

    let weight = |paths: &[RepoPath]| {
        let size = bytes(paths.iter().filter_map(|path| files.get(path)));
        size.max(paths.len() as u64 * MAX_TREE_BYTES / MAX_FILES as u64)
    };
    groups.sort_by_cached_key(|((_, is_bulk), paths)| Reverse((*is_bulk, weight(paths))));
    let mut size = bytes(files.values());
    for ((name, is_bulk), paths) in groups {
        let is_over = files.len() > MAX_FILES || size > MAX_TREE_BYTES;
        if is_bulk || is_over {
            let removed: Vec<_> = paths.iter().filter_map(|path| files.remove(path)).collect();
            size -= bytes(removed.iter());
            let entry = Listed { mode: Mode::LeftOut, size: paths.len() as u64, id: None };
            files.insert(name, entry);
        }
    }
    files
}

/// For a base, which has nothing to be compared with.
pub fn without_output(mut files: Files) -> Files {
    let outputs = output_folders(&files);
    files.retain(|path, _| !path.ancestors().any(|folder| outputs.contains(&folder)));
    files
}

fn output_folders(files: &Files) -> BTreeSet<RepoPath> {
    let is_sign =
        |path: &&RepoPath| path.parts().last().is_some_and(|name| SIGNS_OF_OUTPUT.contains(&name));
    files.keys().filter(is_sign).map(RepoPath::folder).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::grade::files::tree::files_of;

    fn files(groups: &[(&str, usize, u64)]) -> Files {
        let numbered = |&(name, count, size): &(&str, usize, u64)| {
            (0..count).map(|n| (name.replace('#', &n.to_string()), size)).collect::<Vec<_>>()
        };
        let names: Vec<_> = groups.iter().flat_map(numbered).collect();
        files_of(names.iter().map(|(name, size)| (&**name, Listed::in_git("100644", "", *size))))
            .unwrap()
    }

    #[test]
    fn only_new_output_and_heaps_of_files_are_left_out() {
        let (course, own) = (("libs/#.h", 3000, 1), ("src/mine/#.cpp", 50, 1));
        let start = files(&[course, ("src/main.cpp", 1, 1)]);
        for (bulk, expected) in [
            (("out/deep/#.o", 20_000, 1), "out/deep/*.o 20000"),
            (("out/#/a.o", 20_000, 1), "out/** 20000"),
            (("src/mine/build/#/a.o", 2001, 1), "src/mine/build/** 2001"),
            (("src/mine/#.o", 2001, 1), "src/mine/*.o 2001"),
            (("src/#", 2001, 1), "src/* 2001"),
            (("src/mine/b/CMakeCache.txt", 1, 1), "src/mine/b/** 1"),
            (("data/#.bin", 30, 10 << 20), "data/** 30"),
        ] {
            let kept = without_bulk(files(&[course, own, bulk]), &start);
            let left_out = kept.iter().filter(|(_, file)| file.mode == Mode::LeftOut);
            let left_out: Vec<_> =
                left_out.map(|(path, file)| format!("{path} {}", file.size)).collect();
            assert_eq!((left_out.join(", ").as_str(), kept.len()), (expected, 3051));
            assert_eq!(without_bulk(kept.clone(), &start), kept);
        }
    }
}
