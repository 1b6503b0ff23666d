//! Secrets at rest: XChaCha20-Poly1305 under a master key that is not in the database.

use std::io::Write;
use std::path::Path;

use anyhow::{Context, anyhow, ensure};
use chacha20poly1305::aead::{Aead, KeyInit};
use chacha20poly1305::{XChaCha20Poly1305, XNonce};
use serde::Serialize;
use serde::de::DeserializeOwned;
use sha2::{Digest, Sha256};

const ID_LENGTH: usize = 8;
const NONCE_LENGTH: usize = 24;

/// An encrypted value: the key's id, a nonce and the ciphertext. Keep it in a column of type `sealed`, never inside
/// a JSON document, so that key rotation finds it.
#[derive(Clone, PartialEq, sqlx::Type)]
#[sqlx(transparent)]
pub struct Sealed(Vec<u8>);

impl Sealed {
    /// The id of the key that opens it.
    pub fn key_id(&self) -> String {
        hex::encode(self.0.get(..ID_LENGTH).unwrap_or_default())
    }
}

impl std::fmt::Debug for Sealed {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "Sealed({})", self.key_id())
    }
}

/// One master key.
#[derive(Clone)]
pub struct MasterKey([u8; 32]);

impl MasterKey {
    /// A new random key.
    pub fn generate() -> Self {
        Self(rand::random())
    }

    /// A public name for the key.
    pub fn id(&self) -> String {
        hex::encode(self.id_bytes())
    }

    fn id_bytes(&self) -> Vec<u8> {
        Sha256::new().chain_update("runnel key id").chain_update(self.0).finalize()[..ID_LENGTH].to_vec()
    }

    fn cipher(&self) -> XChaCha20Poly1305 {
        XChaCha20Poly1305::new(&self.0.into())
    }
}

/// Seals with the current master key, and opens with any that it has.
#[derive(Clone)]
pub struct Sealer {
    current: MasterKey,
    /// Empty except during a rotation.
    former: Vec<MasterKey>,
}

impl Sealer {
    /// A sealer with one key.
    pub fn new(key: MasterKey) -> Self {
        Self { current: key, former: Vec::new() }
    }

    /// A sealer that seals with `key` and still opens what this one does.
    pub fn succeeded_by(&self, key: MasterKey) -> Self {
        Self { current: key, former: self.keys().cloned().collect() }
    }

    /// Reads a key file: a key of 64 hexadecimal digits on each line, the current one first.
    pub fn read(path: &Path) -> anyhow::Result<Self> {
        let text = std::fs::read_to_string(path);
        let text = text.with_context(|| format!("cannot read the master key {}", path.display()))?;
        let mut keys = text.split_whitespace().map(|line| {
            let mut key = [0; 32];
            hex::decode_to_slice(line, &mut key)
                .map(|()| MasterKey(key))
                .map_err(|_| anyhow!("{} is not a master key: it must hold 64 hexadecimal digits", path.display()))
        });
        let current = keys.next().with_context(|| format!("the master key {} is empty", path.display()))??;
        Ok(Self { current, former: keys.collect::<Result<_, _>>()? })
    }

    /// Writes the key file for its owner alone, whole or not at all.
    pub fn write(&self, path: &Path) -> anyhow::Result<()> {
        let write = || {
            let directory = std::path::absolute(path)?.with_file_name("");
            std::fs::create_dir_all(&directory)?;
            let mut file = tempfile::NamedTempFile::new_in(&directory)?;
            self.keys().try_for_each(|key| writeln!(file, "{}", hex::encode(key.0)))?;
            file.as_file().sync_all()?;
            file.persist(path)?;
            std::fs::File::open(directory)?.sync_all()
        };
        write().with_context(|| format!("cannot write the master key {}", path.display()))
    }

    /// Encrypts a value as JSON.
    pub fn seal<T: Serialize + ?Sized>(&self, value: &T) -> anyhow::Result<Sealed> {
        Ok(self.seal_bytes(&serde_json::to_vec(value)?))
    }

    /// Decrypts what [`Sealer::seal`] made.
    pub fn open<T: DeserializeOwned>(&self, sealed: &Sealed) -> anyhow::Result<T> {
        // The parser's own message would quote the secret.
        serde_json::from_slice(&self.open_bytes(sealed)?)
            .map_err(|_| anyhow!("a sealed value is not a {}", std::any::type_name::<T>()))
    }

    /// Encrypts bytes.
    pub fn seal_bytes(&self, plain: &[u8]) -> Sealed {
        let nonce: [u8; NONCE_LENGTH] = rand::random();
        let ciphertext = self.current.cipher().encrypt(&nonce.into(), plain).expect("the value is under 256 GiB");
        Sealed([&self.current.id_bytes(), nonce.as_slice(), &ciphertext].concat())
    }

    /// Decrypts what [`Sealer::seal_bytes`] made.
    pub fn open_bytes(&self, sealed: &Sealed) -> anyhow::Result<Vec<u8>> {
        ensure!(sealed.0.len() > ID_LENGTH + NONCE_LENGTH, "a sealed value is cut short");
        let (id, rest) = sealed.0.split_at(ID_LENGTH);
        let (nonce, ciphertext) = rest.split_at(NONCE_LENGTH);
        let key = self.keys().find(|key| key.id_bytes() == id).with_context(|| {
            format!("the data is sealed with key {}, and this is key {}", sealed.key_id(), self.current.id())
        })?;
        key.cipher().decrypt(&XNonce::try_from(nonce)?, ciphertext).map_err(|_| anyhow!("a sealed value is damaged"))
    }

    fn keys(&self) -> impl Iterator<Item = &MasterKey> {
        std::iter::once(&self.current).chain(&self.former)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_sealing_key_or_its_successor_opens_a_value() {
        let sealer = Sealer::new(MasterKey::generate());
        let sealed = sealer.seal("hunter2").unwrap();
        assert_ne!(sealed, sealer.seal("hunter2").unwrap());
        assert_eq!(sealer.succeeded_by(MasterKey::generate()).open::<String>(&sealed).unwrap(), "hunter2");
        let error = Sealer::new(MasterKey::generate()).open::<String>(&sealed).unwrap_err();
        assert!(error.to_string().contains(&sealed.key_id()), "{error}");
    }

    #[test]
    fn any_damage_is_noticed() {
        let sealer = Sealer::new(MasterKey::generate());
        let sealed = sealer.seal_bytes(b"hunter2");
        for index in 0..sealed.0.len() {
            let mut damaged = sealed.clone();
            damaged.0[index] ^= 1;
            assert!(sealer.open_bytes(&damaged).is_err());
            assert!(sealer.open_bytes(&Sealed(sealed.0[..index].to_vec())).is_err());
        }
    }

    #[test]
    fn an_error_does_not_quote_the_secret() {
        let sealer = Sealer::new(MasterKey::generate());
        let error = sealer.open::<u32>(&sealer.seal("hunter2").unwrap()).unwrap_err();
        assert!(!format!("{error:?}").contains("hunter2"));
    }
}
