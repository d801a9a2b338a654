//! Whether a kernel uses local memory: as its driver says, or as its source does if the driver won't.

use std::collections::HashSet;
use std::sync::LazyLock;

use regex::{Captures, Regex};

use super::code::{live_code, without_comments, words};
use super::compile::Prepared;
use super::subject::Subject;

/// Drivers report a few bytes of their own.
const MIN_LOCAL_MEMORY: u64 = 16;

pub fn is_used(subject: &Subject, Prepared { facts, device, .. }: &Prepared) -> bool {
    facts.local_memory >= MIN_LOCAL_MEMORY
        || facts.has_dynamic_local_memory
        || (hides_local_memory(&device.id.platform, &device.driver)
            && subject.sources.texts().any(reads_local_array))
}

/// PoCL 5 says that no kernel has any. PoCL 3 counts it, less what the compiler dropped as unused.
fn hides_local_memory(platform: &str, driver: &str) -> bool {
    let major = driver.split('.').next().and_then(|major| major.parse::<u32>().ok());
    platform == "Portable Computing Language" && major.is_some_and(|major| major > 3)
}

/// Whether a local array is named anywhere but in its declaration and as the target of a store.
fn reads_local_array(source: &str) -> bool {
    static PATTERNS: LazyLock<[Regex; 3]> = LazyLock::new(|| {
        [
            r"\b(?:__)?local\s+[\w\s]{3,80}\[[^;]*",
            r"(\w+)\s*\[",
            r"\w+(?:\s*\[[^\[\];]*\])+\s*=[^=]",
        ]
        .map(|pattern| Regex::new(pattern).expect("a valid pattern"))
    });
    let [declaration, array, store] = &*PATTERNS;
    let (live, code) = (live_code(source).join("\n"), without_comments(source));
    let statements = declaration.replace_all(&code, "");
    let reads = store.replace_all(&statements, |found: &Captures| {
        found[0][found[0].find('[').unwrap_or(0)..].to_owned()
    });
    let read: HashSet<&str> = words(&reads).collect();
    declaration
        .find_iter(&live)
        .flat_map(|found| array.captures_iter(found.as_str()))
        .any(|name| read.contains(&name[1]))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::course::sample;

    #[test]
    fn a_driver_that_counts_local_memory_is_believed() {
        let pocl = "Portable Computing Language";
        assert!(hides_local_memory(pocl, "5.0+debian"));
        assert!(!hides_local_memory(pocl, "3.1+debian"));
        assert!(!hides_local_memory("NVIDIA CUDA", "580.95.05"));
    }

    #[test]
    fn a_local_array_is_told_from_the_mere_word() {
        let declared: Vec<bool> =
            sample::KERNELS.iter().map(|kernel| reads_local_array(kernel.solution)).collect();
        assert_eq!(declared, [false, true, false, true, false, true]);
        assert!(!reads_local_array("int local = a[0]; // __local float tile[16];"));
        assert!(!reads_local_array("__local float t[4][4]; t[y][x] = a[0]; out[0] = a[0];"));
        for read in [
            "x = b[0];",
            "f(b);",
            "out[b[0]] = 1;",
            "if (b[0] == 1) {}",
            "\n#if A\nb[0]++;\n#endif",
        ] {
            assert!(reads_local_array(&format!("local int a[4], b[4]; {read}")), "{read}");
        }
    }
}
