//! Headers that come from the task or the toolkit, and not from the submission.

use std::collections::BTreeMap;

use crate::course::RepoPath;
use crate::sandbox::{Content, GivenFile};

/// Deep enough that a name may start with a few `..`.
const FOLDER: &str = "gpugrade/headers/_/_/_/_";

/// The headers of one compilation, as files in its sandbox.
#[derive(Default)]
pub struct Headers(Vec<Header>);

struct Header {
    name: String,
    path: String,
    text: String,
}

impl Headers {
    /// They all lie under it.
    pub const ROOT: &str = "/gpugrade/headers";
    /// NVRTC takes any name. The other compilers find a header by its path, so there one is left
    /// out if its name can't be a path.
    pub fn new(texts: BTreeMap<String, String>, are_found_by_path: bool) -> Self {
        let mut headers: Vec<Header> = Vec::new();
        for (index, (name, text)) in texts.into_iter().enumerate() {
            let place = if are_found_by_path { &name } else { &index.to_string() };
            let path = RepoPath::ROOT.join(FOLDER).and_then(|folder| folder.join(place));
            let Some(path) = path.map(|path| format!("/{path}")) else { continue };
            let holds =
                |outer: &str, inner: &str| format!("{inner}/").starts_with(&format!("{outer}/"));
            let clashes = |other: &Header| holds(&other.path, &path) || holds(&path, &other.path);
            if holds(Self::ROOT, &path)
                && !holds(&path, &Self::folder())
                && !headers.iter().any(clashes)
            {
                headers.push(Header { name, path, text });
            }
        }
        Self(headers)
    }

    pub fn folder() -> String {
        format!("/{FOLDER}")
    }

    pub fn names_and_paths(&self) -> Vec<(String, String)> {
        self.0.iter().map(|header| (header.name.clone(), header.path.clone())).collect()
    }

    pub fn given_files(&self) -> impl Iterator<Item = GivenFile<'_>> {
        let files = self.0.iter().map(|header| GivenFile {
            path: header.path.clone(),
            content: Content::Data(header.text.as_bytes()),
        });
        files.chain([GivenFile { path: Self::folder(), content: Content::Folder }])
    }
}
