//! Argon2 password hashes.

use argon2::password_hash::phc::{Output, ParamsString, PasswordHash, Salt};
use argon2::{Algorithm, Argon2, Block, Params, Version};
use service::{Problem, Result};
use tokio::sync::{Semaphore, SemaphorePermit};

/// Each hash takes 19 MiB and a core, so a flood of logins must queue.
static HASHING: Semaphore = Semaphore::const_new(2);

/// glibc hands back to the system only what is larger than 32 MiB, and would keep a hash's memory for good. Room that
/// is never written to costs nothing.
const RESERVED_BLOCKS: usize = (33 << 20) / Block::SIZE;

/// Leave to compute a hash.
pub struct Turn(SemaphorePermit<'static>);

impl Turn {
    pub async fn wait() -> Result<Self> {
        HASHING.acquire().await.map(Self).map_err(Problem::internal)
    }

    /// Whether the password fits the hash. With no hash it does not, but takes as long to say so.
    pub async fn verify(self, password: &str, hash: Option<String>) -> Result<bool> {
        let Some(hash) = hash else { return self.hash(password).await.map(|_| false) };
        self.compute(password, move |password| {
            let hash = PasswordHash::new(&hash).map_err(Problem::internal)?;
            let (Some(salt), Ok(params)) = (hash.salt, Params::try_from(&hash)) else {
                return Err(Problem::internal("a stored password hash lacks its salt or its parameters"));
            };
            // Outputs are compared in constant time.
            Ok(digest(password, salt, params)?.hash == hash.hash)
        })
        .await
    }

    pub async fn hash(self, password: &str) -> Result<String> {
        self.compute(password, |password| Ok(digest(password, Salt::generate(), Params::default())?.to_string())).await
    }

    /// The permit goes with the work, which carries on even if the client hangs up.
    async fn compute<T: Send + 'static>(
        self,
        password: &str,
        work: impl FnOnce(&[u8]) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let password = password.to_owned();
        let task = tokio::task::spawn_blocking(move || {
            let _permit = self.0;
            work(password.as_bytes())
        });
        task.await?
    }
}

fn digest(password: &[u8], salt: Salt, params: Params) -> Result<PasswordHash> {
    let (algorithm, version) = (Algorithm::Argon2id, Version::V0x13);
    let mut blocks = Vec::with_capacity(RESERVED_BLOCKS);
    blocks.resize(params.block_count(), Block::default());
    let (stated, mut output) = (ParamsString::try_from(&params), [0; Params::DEFAULT_OUTPUT_LEN]);
    Argon2::new(algorithm, version, params)
        .hash_password_into_with_memory(password, &salt, &mut output, blocks)
        .map_err(Problem::internal)?;
    Ok(PasswordHash {
        algorithm: algorithm.ident(),
        version: Some(version.into()),
        params: stated.map_err(Problem::internal)?,
        salt: Some(salt),
        hash: Some(Output::new(&output).map_err(Problem::internal)?),
    })
}

/// Checks a password that a user has chosen.
pub fn check(password: &str) -> Result<()> {
    let fits = (8..=1024).contains(&password.chars().count());
    if fits { Ok(()) } else { Err(Problem::invalid("a password has 8 to 1024 characters")) }
}

/// A random password of 96 bits.
pub fn generate() -> String {
    hex::encode(rand::random::<[u8; 12]>())
}

#[cfg(test)]
mod tests {
    use argon2::PasswordHasher;

    use super::*;

    #[tokio::test]
    async fn hashes_are_those_of_the_library() {
        let theirs = Argon2::default().hash_password(b"open sesame").unwrap();
        assert_eq!(digest(b"open sesame", theirs.salt.unwrap(), Params::default()).unwrap(), theirs);
        for (password, fits) in [("open sesame", true), ("open barley", false)] {
            assert_eq!(Turn::wait().await.unwrap().verify(password, Some(theirs.to_string())).await.unwrap(), fits);
        }
    }
}
