use hmac::{Hmac, KeyInit, Mac};
use sha2::Sha256;

pub const HEADER: &str = "x-hub-signature-256";

/// The value of a well-formed signature header.
pub struct Signature([u8; 32]);

fn mac(secret: &str, body: &[u8]) -> Hmac<Sha256> {
    Hmac::new_from_slice(secret.as_bytes())
        .map(|mac: Hmac<Sha256>| mac.chain_update(body))
        .expect("HMAC takes any key")
}

impl Signature {
    pub fn parse(header: &str) -> Option<Self> {
        let mut bytes = [0; 32];
        hex::decode_to_slice(header.strip_prefix("sha256=")?, &mut bytes).ok()?;
        Some(Self(bytes))
    }

    /// Compares in constant time.
    pub fn covers(&self, secret: &str, body: &[u8]) -> bool {
        mac(secret, body).verify_slice(&self.0).is_ok()
    }
}

pub fn sign(secret: &str, body: &[u8]) -> String {
    format!("sha256={}", hex::encode(mac(secret, body).finalize().into_bytes()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn githubs_test_vector_holds() {
        let (secret, body) = ("It's a Secret to Everybody", b"Hello, World!");
        let header = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17";
        assert_eq!(sign(secret, body), header);
        assert!(Signature::parse(header).unwrap().covers(secret, body));
        assert!(!Signature::parse(header).unwrap().covers(secret, b"Hello, World?"));
        assert!(Signature::parse(&header[..40]).is_none());
    }
}
