//! Who a token or a session stands for, and what they may do now.

use anyhow::Result;
use subtle::ConstantTimeEq;

use super::App;
use crate::policy::Account;
use crate::store::{Credential, Scope, StudentId, hash};

pub struct Identity {
    /// As the audit log names them.
    pub actor: String,
    /// Only staff have one.
    pub scope: Option<Scope>,
    pub student: Option<StudentId>,
}

impl App {
    pub(super) async fn credential(&self, token: &str) -> Result<Option<Credential>> {
        if self
            .admin_token
            .as_ref()
            .is_some_and(|admin| admin.as_bytes().ct_eq(token.as_bytes()).into())
        {
            return Ok(Some(Credential::AdminToken { hash: hash(token) }));
        }
        Ok(self
            .service
            .store
            .token_with_secret(token)
            .await?
            .map(|token| Credential::Token { id: token.id }))
    }

    pub(super) async fn identity(
        &self,
        credential: Option<Credential>,
    ) -> Result<Option<Identity>> {
        let staff = |actor, scope| Identity { actor, scope: Some(scope), student: None };
        Ok(match credential {
            None => None,
            Some(Credential::AdminToken { hash: given }) => {
                let is_current = self.admin_token.as_ref().map(hash) == Some(given);
                is_current.then(|| staff("admin token".to_owned(), Scope::Admin))
            }
            Some(Credential::Token { id }) => {
                let token =
                    self.service.store.token(id).await?.filter(|token| token.revoked_at.is_none());
                token.map(|token| staff(format!("token:{}", token.name), token.scope))
            }
            Some(Credential::Account { id, login }) => Some(Identity {
                actor: format!("@{login}"),
                scope: self.service.is_staff(&Account { id, login }).await?.then_some(Scope::Admin),
                student: self.service.store.student_with_account(id).await?,
            }),
        })
    }
}
