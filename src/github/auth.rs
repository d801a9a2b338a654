//! Who we are to the forge: a user with a token, or an App.

use anyhow::{Result, anyhow, bail};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use jiff::Timestamp;
use ring::rand::SystemRandom;
use ring::signature::{RSA_PKCS1_SHA256, RsaKeyPair};
use rustls_pki_types::PrivateKeyDer;
use rustls_pki_types::pem::PemObject;
use serde_json::json;

pub enum Credentials {
    Token(String),
    App(Box<AppKey>),
}

pub struct AppKey {
    pub id: u64,
    key: RsaKeyPair,
}

impl AppKey {
    pub fn new(id: u64, pem: &str) -> Result<Self> {
        let key = match PrivateKeyDer::from_pem_slice(pem.as_bytes()) {
            Ok(PrivateKeyDer::Pkcs1(key)) => RsaKeyPair::from_der(key.secret_pkcs1_der()),
            Ok(PrivateKeyDer::Pkcs8(key)) => RsaKeyPair::from_pkcs8(key.secret_pkcs8_der()),
            _ => bail!("this is no private key in PEM form"),
        };
        Ok(Self { id, key: key.map_err(|error| anyhow!("this is no usable RSA key: {error}"))? })
    }

    /// Dated a minute back, and good for less than GitHub's ten, since clocks differ.
    pub fn jwt(&self) -> Result<String> {
        let now = Timestamp::now().as_second();
        let header = json!({"alg": "RS256", "typ": "JWT"});
        let claims = json!({"iat": now - 60, "exp": now + 480, "iss": self.id});
        let message =
            [header, claims].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
        let mut signature = vec![0; self.key.public().modulus_len()];
        let signed = self.key.sign(
            &RSA_PKCS1_SHA256,
            &SystemRandom::new(),
            message.as_bytes(),
            &mut signature,
        );
        signed.map_err(|_| anyhow!("cannot sign with the App's key"))?;
        Ok(format!("{message}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature)))
    }
}
