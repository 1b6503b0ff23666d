//! Sending a call, and the rules for repeating it.

use std::{sync::OnceLock, time::Duration};

use backon::{ExponentialBuilder, Retryable};
use reqwest::Method;
use serde_json::Value;
use tokio::time::Instant;
use tokio_util::sync::CancellationToken;

use super::{Call, Client, Shared};
use crate::{Class, Error, profile::NotFound, transport::Reply};

const ATTEMPTS: usize = 7;

/// Why one sending of a call did not succeed.
#[derive(Debug)]
enum Failure {
    Throttled(Error),
    TokenRejected(Error),
    Failed(Error),
    /// It was not sent, for a reason that has had its retries already.
    Stopped(Error),
}

impl Failure {
    fn into_error(self) -> Error {
        let (Self::Throttled(error) | Self::TokenRejected(error) | Self::Failed(error) | Self::Stopped(error)) = self;
        error
    }
}

impl Client {
    pub(super) async fn send(&self, call: Call<'_>) -> Result<(Value, Reply), Error> {
        let (first_failure, mut maybe_executed) = (OnceLock::new(), false);
        let has_time = || first_failure.get_or_init(Instant::now).elapsed() < self.shared.retry_timeout;
        let cancel = self.cancel.clone();
        let outcome = (|| self.send_until_accepted(&call, &has_time))
            .retry(backoff(ATTEMPTS))
            .sleep(move |delay| sleep_unless_cancelled(cancel.clone(), delay))
            .when(|failure: &Failure| {
                let Failure::Failed(error) = failure else { return false };
                maybe_executed |= error.class == Class::Unknown;
                call.may_follow(error) && has_time()
            })
            .notify(|failure: &Failure, _| {
                tracing::debug!(method = %call.method, url = call.url, ?failure, "repeating a call to the cloud");
            })
            .await;
        match outcome.map_err(Failure::into_error) {
            Err(error) if maybe_executed && error.class == Class::Unreachable => {
                Err(Error { class: Class::Unknown, ..error })
            }
            outcome => outcome,
        }
    }

    /// Sends a call again while the cloud turns it away unexecuted. The pace and the login do the waiting.
    async fn send_until_accepted(
        &self,
        call: &Call<'_>,
        has_time: &(dyn Fn() -> bool + Sync),
    ) -> Result<(Value, Reply), Failure> {
        let mut logged_in_again = false;
        loop {
            match self.send_once(call).await {
                Err(Failure::Throttled(_)) if has_time() => {}
                Err(Failure::TokenRejected(_)) if !logged_in_again => logged_in_again = true,
                outcome => return outcome,
            }
        }
    }

    async fn send_once(&self, call: &Call<'_>) -> Result<(Value, Reply), Failure> {
        let Shared { transport, pace, authenticator, retry_timeout, .. } = &*self.shared;
        let turn = self.unless_cancelled(pace.turn(self.priority, *retry_timeout)).await.map_err(Failure::Stopped)?;
        // The token is taken after the wait for a turn, which it might not have outlasted.
        let session = self.session().await.map_err(Failure::Stopped)?;
        let began = Instant::now();
        let reply = transport.exchange(call.request(transport, &session.token)).await.map_err(Failure::Failed)?;
        let error = || Error::from_reply(call.api, &reply);
        match reply.status {
            status if call.is_answered_by(status) => {
                turn.succeeded(&call.sort, began.elapsed());
                match serde_json::from_slice(&reply.body) {
                    Ok(document) => Ok((document, reply)),
                    Err(_) if call.is_acknowledged_by(&reply) => Ok((Value::Null, reply)),
                    Err(cause) => {
                        let message = format!("the reply of the {} service is not JSON: {cause}", call.api);
                        Err(Failure::Failed(Error { class: Class::Unknown, message, ..error() }))
                    }
                }
            }
            _ if reply.is_throttled() => {
                turn.throttled(reply.retry_after);
                Err(Failure::Throttled(Error { class: Class::Unreachable, ..error() }))
            }
            401 => {
                authenticator.forget(&session).await;
                Err(Failure::TokenRejected(error()))
            }
            // The reply to a HEAD has no body to tell by.
            404 if call.method == Method::HEAD && matches!(call.api.profile().not_found, NotFound::Body) => {
                Err(Failure::Failed(Error { class: Class::NotFound, ..error() }))
            }
            status => {
                if status == 503 && reply.retry_after.is_some() {
                    pace.pause(reply.retry_after);
                }
                Err(Failure::Failed(error()))
            }
        }
    }
}

/// The waits between so many attempts. They are spread, so that calls which failed together do not return so.
pub(crate) fn backoff(attempts: usize) -> ExponentialBuilder {
    let first = ExponentialBuilder::new().with_min_delay(Duration::from_millis(100));
    first.with_max_delay(Duration::from_millis(3200)).with_max_times(attempts - 1).with_jitter()
}

async fn sleep_unless_cancelled(cancel: CancellationToken, delay: Duration) {
    cancel.run_until_cancelled(tokio::time::sleep(delay)).await;
}
