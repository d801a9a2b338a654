//! Trees that are put together in memory.

use super::tree::{Entry, Files, Listed, Mode, Tree};
use crate::api::Api;
use crate::course::RepoPath;
use crate::grade::fault::Fault;

/// A tree of one source.
pub struct SingleFile {
    pub api: Api,
    pub path: RepoPath,
    pub source: String,
}

impl SingleFile {
    /// For a kernel that is ours or the course's.
    pub fn known(api: Api, source: impl Into<String>) -> Self {
        let path = RepoPath::ROOT.join(&format!("known.{}", api.extension()));
        Self { api, path: path.unwrap_or(RepoPath::ROOT), source: source.into() }
    }
}

impl Tree for SingleFile {
    fn list(&self) -> Result<Option<Files>, Fault> {
        let listed = Listed { mode: Mode::File, size: self.source.len() as u64, id: None };
        Ok(Some([(self.path.clone(), listed)].into()))
    }

    fn content(&self, _: &RepoPath) -> Result<Vec<u8>, Fault> {
        Ok(self.source.clone().into())
    }

    fn read(&self, path: &RepoPath) -> Result<Entry, Fault> {
        Ok(if *path == self.path { Entry::File(self.source.clone().into()) } else { Entry::Absent })
    }
}

pub struct Layers<'a> {
    pub over: &'a dyn Tree,
    pub under: &'a dyn Tree,
}

impl Tree for Layers<'_> {
    fn list(&self) -> Result<Option<Files>, Fault> {
        let both = self.under.list()?.zip(self.over.list()?);
        Ok(both.map(|(under, over)| under.into_iter().chain(over).collect()))
    }

    fn content(&self, path: &RepoPath) -> Result<Vec<u8>, Fault> {
        if self.over.read(path)? == Entry::Absent { self.under } else { self.over }.content(path)
    }

    fn read(&self, path: &RepoPath) -> Result<Entry, Fault> {
        match self.over.read(path)? {
            Entry::Absent => self.under.read(path),
            entry => Ok(entry),
        }
    }
}
