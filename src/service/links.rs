//! Where a run's page is, for comments to link to.

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;
use subtle::ConstantTimeEq;

use crate::store::{Run, RunId, Store};

pub struct Links {
    /// The server's address as others reach it, without a final slash.
    pub base: Option<String>,
    /// Set where students can't sign in, so that a link must itself open the run.
    keys: Option<Hmac<Sha256>>,
}

impl Links {
    pub async fn new(
        store: &Store,
        base: Option<String>,
        students_sign_in: bool,
    ) -> anyhow::Result<Self> {
        let keys = Hmac::new_from_slice(store.secret("link_secret").await?.as_bytes())?;
        Ok(Self { base, keys: (!students_sign_in).then_some(keys) })
    }

    fn key(&self, run: RunId, salt: &str) -> Option<String> {
        let signature =
            self.keys.clone()?.chain_update(run.0.to_be_bytes()).chain_update(salt).finalize();
        Some(hex::encode(&signature.into_bytes()[..16]))
    }

    pub async fn is_key_to(&self, store: &Store, run: RunId, given: &str) -> anyhow::Result<bool> {
        let salt = if given.is_empty() { None } else { store.link_salt(run).await? };
        let key = salt.and_then(|salt| self.key(run, &salt));
        Ok(key.is_some_and(|key| key.as_bytes().ct_eq(given.as_bytes()).into()))
    }

    pub fn to(&self, run: &Run) -> Option<String> {
        let key = self.key(run.id, &run.link_salt).map(|key| format!("?key={key}"));
        Some(format!("{}/runs/{}{}", self.base.as_ref()?, run.id, key.unwrap_or_default()))
    }
}
