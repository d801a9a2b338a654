//! Where a run's page is, for comments to link to.

use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;
use subtle::ConstantTimeEq;

use crate::store::{RunId, Store};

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

    pub fn key(&self, run: RunId) -> Option<String> {
        let signature = self.keys.clone()?.chain_update(run.0.to_be_bytes()).finalize();
        Some(hex::encode(&signature.into_bytes()[..16]))
    }

    pub fn is_key_to(&self, run: RunId, given: &str) -> bool {
        self.key(run).is_some_and(|key| key.as_bytes().ct_eq(given.as_bytes()).into())
    }

    /// From the server's root.
    pub fn path_to(&self, run: RunId) -> String {
        format!("/runs/{run}{}", self.key(run).map(|key| format!("?key={key}")).unwrap_or_default())
    }

    pub fn to(&self, run: RunId) -> Option<String> {
        Some(format!("{}{}", self.base.as_ref()?, self.path_to(run)))
    }
}
