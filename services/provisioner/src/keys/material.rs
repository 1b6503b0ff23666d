//! Making and reading SSH keys.

use ssh_key::{HashAlg, LineEnding, PrivateKey, PublicKey, private::Ed25519Keypair};

/// A checked key pair in OpenSSH's formats.
pub(super) struct Material {
    pub private: Option<String>,
    pub public: String,
    pub fingerprint: String,
}

/// A new Ed25519 pair: the private key in OpenSSH's format, and the public key's line.
pub fn generate() -> (String, String) {
    let key = PrivateKey::from(Ed25519Keypair::from_seed(&rand::random()));
    let private = key.to_openssh(LineEnding::LF).expect("an Ed25519 key can be encoded");
    (private.to_string(), key.public_key().to_openssh().expect("an Ed25519 key can be encoded"))
}

/// The public key's line for a private key in OpenSSH's format or PEM.
pub fn public_half(private: &str) -> Result<String, String> {
    read(None, Some(private)).map(|material| material.public)
}

/// Checks the halves that were uploaded, or generates both if there are none.
pub(super) fn read(public: Option<&str>, private: Option<&str>) -> Result<Material, String> {
    let private = private.map(read_private).transpose()?;
    let public = match (public.map(read_public).transpose()?, &private) {
        (Some(public), Some(private)) if public.key_data() != private.public_key().key_data() => {
            return Err("the public key does not belong to the private key".into());
        }
        (Some(public), _) => public,
        (None, Some(private)) => private.public_key().clone(),
        (None, None) => return read(None, Some(&generate().0)),
    };
    let unusable = |error| format!("the key cannot be used: {error}");
    let line = public.to_openssh().map_err(unusable)?;
    // The line goes into `authorized_keys` files, where a break in its comment would start another entry.
    if line.contains(char::is_control) {
        return Err("the key's comment has a control character".into());
    }
    let private = private.map(|key| key.to_openssh(LineEnding::LF)).transpose().map_err(unusable)?;
    let fingerprint = public.fingerprint(HashAlg::Sha256).to_string();
    Ok(Material { private: private.map(|text| text.to_string()), public: line, fingerprint })
}

fn read_public(text: &str) -> Result<PublicKey, String> {
    if text.contains("PRIVATE KEY") {
        return Err("a private key was given as the public key".into());
    }
    if text.trim().lines().count() > 1 {
        return Err("the public key must be one line, as in a .pub file of OpenSSH".into());
    }
    PublicKey::from_openssh(&text.split_whitespace().collect::<Vec<_>>().join(" "))
        .map_err(|error| format!("the public key is not in OpenSSH's format (`ssh-ed25519 AAAA...`): {error}"))
}

fn read_private(text: &str) -> Result<PrivateKey, String> {
    let text = text.trim().lines().map(|line| format!("{}\n", line.trim())).collect::<String>();
    russh::keys::decode_secret_key(&text, None).map_err(|error| match error {
        russh::keys::Error::KeyIsEncrypted => {
            "the private key has a passphrase; remove it from a copy with `ssh-keygen -p`, or let Runnel generate a key"
                .into()
        }
        error => format!("the private key is neither in OpenSSH's format nor PEM: {error}"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_public_half_follows_from_the_private_one() {
        let (private, public) = generate();
        let material = read(None, Some(&private.replace('\n', "\r\n"))).unwrap();
        assert_eq!((material.public, material.private), (public, Some(private)));
    }

    #[test]
    fn wrong_halves_are_refused_by_name() {
        let ((private, public), (_, other)) = (generate(), generate());
        let refusal = |public: &str, private| read(Some(public), private).err().unwrap();
        assert!(refusal(&other, Some(private.as_str())).contains("does not belong"));
        assert!(refusal(&private, None).contains("a private key was given"));
        assert!(refusal(&format!("{public}\n{other}"), None).contains("one line"));
        assert!(refusal("ssh-rsa nonsense", None).contains("not in OpenSSH's format"));
    }
}
