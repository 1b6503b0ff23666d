//! Argon2 password hashes.

use argon2::Argon2;
use argon2::password_hash::phc::PasswordHash;
use argon2::password_hash::{PasswordHasher, PasswordVerifier};
use service::{Problem, Result};
use tokio::sync::{Semaphore, SemaphorePermit};

/// Each hash takes 19 MiB and a core, so a flood of logins must queue.
static HASHING: Semaphore = Semaphore::const_new(2);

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
            Ok(Argon2::default().verify_password(password, &hash).is_ok())
        })
        .await
    }

    pub async fn hash(self, password: &str) -> Result<String> {
        self.compute(password, |password| {
            Ok(Argon2::default().hash_password(password).map_err(Problem::internal)?.to_string())
        })
        .await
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

/// Checks a password that a user has chosen.
pub fn check(password: &str) -> Result<()> {
    let fits = (8..=1024).contains(&password.chars().count());
    if fits { Ok(()) } else { Err(Problem::invalid("a password has 8 to 1024 characters")) }
}

/// A random password of 96 bits.
pub fn generate() -> String {
    hex::encode(rand::random::<[u8; 12]>())
}
