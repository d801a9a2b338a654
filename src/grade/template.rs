//! The folder of the course that holds an assignment's starting files.

use super::edits::listing_of_base;
use super::{Fault, Files, Folder};
use crate::course::{Assignment, RepoPath, SampleFolders, TaskKind, Treatment};

/// With its files. The default folder is passed over if it seems to be another assignment's.
pub fn template_of(
    assignment: &Assignment,
    folders: &SampleFolders,
) -> Result<Option<(Folder, Files)>, Fault> {
    let (folder, name) = (Folder(folders.template.clone()), folders.template.display());
    if !folder.0.is_dir() {
        let why = format!("there is no folder {name}");
        let lack = || Fault::new(format!("the `template` of `{}`", assignment.id), why);
        return if folders.needs_template { Err(lack()) } else { Ok(None) };
    }
    let files = listing_of_base(&folder).map_err(|fault| Fault::new(name, fault))?;
    let policy = assignment.edits.policy().map_err(|why| Fault::new("the rules on edits", why))?;
    let kernels = assignment.tasks.iter().filter_map(|task| match &task.kind {
        TaskKind::Kernel(kernel) => Some(&kernel.sources),
        TaskKind::Program(_) => None,
    });
    let sources: Vec<&RepoPath> = kernels.flatten().collect();
    let has = |treatment| files.keys().any(|path| policy.of(path) == treatment);
    let fits = match (assignment.edits.replace.is_empty(), sources.is_empty()) {
        (false, _) => has(Treatment::Replace),
        (true, false) => sources.iter().any(|path| files.contains_key(path)),
        (true, true) => has(Treatment::Flag),
    };
    Ok((fits || folders.needs_template).then_some((folder, files)))
}
