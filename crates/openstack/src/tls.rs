//! Which certificates a cloud may show, and which one we show it.

use std::sync::{Arc, OnceLock};

use tokio_rustls::rustls::{
    self, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_name,
    },
    crypto::{self, CryptoProvider},
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime, pem::PemObject},
    server::ParsedCertificate,
};

use crate::{CloudLogin, Error};

/// The TLS settings of a login.
pub(crate) fn config(login: &CloudLogin) -> Result<ClientConfig, Error> {
    let provider = Arc::new(crypto::aws_lc_rs::default_provider());
    let authorities = login.ca_certificate.as_deref().map(authorities).transpose()?.unwrap_or_default();
    let verifier =
        Verifier { insecure: login.insecure, authorities, provider: provider.clone(), usual: OnceLock::new() };
    let builder = ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
    let builder = builder.map_err(|error| Error::refused(format!("cannot set up TLS: {error}")))?;
    let builder = builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
    if login.client_certificate.is_none() && login.client_key.is_none() {
        return Ok(builder.with_no_client_auth());
    }
    let unusable =
        || Error::refused("a client certificate needs a PEM certificate (cert) and its unencrypted PEM key (key)");
    let chain = login.client_certificate.as_deref().and_then(certificates).ok_or_else(unusable)?;
    // The key may be in the certificate's file.
    let key = login.client_key.as_ref().or(login.client_certificate.as_ref());
    let key = key.and_then(|pem| PrivateKeyDer::from_pem_slice(pem.as_bytes()).ok()).ok_or_else(unusable)?;
    builder.with_client_auth_cert(chain, key).map_err(|_| unusable())
}

fn certificates(pem: &str) -> Option<Vec<CertificateDer<'static>>> {
    CertificateDer::pem_slice_iter(pem.as_bytes()).collect::<Result<Vec<_>, _>>().ok().filter(|all| !all.is_empty())
}

/// A bundle may hold odd certificates beside the one that matters, so those are passed over.
fn authorities(pem: &str) -> Result<Vec<CertificateDer<'static>>, Error> {
    let mut found = certificates(pem).unwrap_or_default();
    found.retain(|certificate| RootCertStore::empty().add(certificate.clone()).is_ok());
    if found.is_empty() {
        return Err(Error::refused("the certificate authority (cacert) holds no PEM certificate"));
    }
    Ok(found)
}

#[derive(Debug)]
struct Verifier {
    insecure: bool,
    authorities: Vec<CertificateDer<'static>>,
    provider: Arc<CryptoProvider>,
    /// Made at the first handshake, since it reads all of the system's certificates.
    usual: OnceLock<Result<rustls_platform_verifier::Verifier, rustls::Error>>,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        shown: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if self.insecure {
            return Ok(ServerCertVerified::assertion());
        }
        let usual = self.usual.get_or_init(|| {
            rustls_platform_verifier::Verifier::new_with_extra_roots(self.authorities.clone(), self.provider.clone())
        });
        match usual.as_ref().map_err(Clone::clone)?.verify_server_cert(shown, intermediates, name, ocsp, now) {
            // `openssl req -x509` makes one certificate that is both authority and server, and OpenSSL, and so the
            // standard client, accepts it when `cacert` names it. Its dates are checked before this error arises.
            Err(error) if self.authorities.contains(shown) && error.to_string().contains("CaUsedAsEndEntity") => {
                verify_server_name(&ParsedCertificate::try_from(shown)?, name).map(|()| ServerCertVerified::assertion())
            }
            outcome => outcome,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        shown: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        if self.insecure {
            return Ok(HandshakeSignatureValid::assertion());
        }
        crypto::verify_tls12_signature(message, shown, signed, &self.provider.signature_verification_algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        shown: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        if self.insecure {
            return Ok(HandshakeSignatureValid::assertion());
        }
        crypto::verify_tls13_signature(message, shown, signed, &self.provider.signature_verification_algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}

#[cfg(test)]
mod tests {
    use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair, date_time_ymd};

    use super::*;

    fn own_authority(last_year: i32) -> CertificateDer<'static> {
        let mut params = CertificateParams::new(["cloud.example".to_owned()]).unwrap();
        (params.is_ca, params.not_after) = (IsCa::Ca(BasicConstraints::Unconstrained), date_time_ymd(last_year, 1, 1));
        params.self_signed(&KeyPair::generate().unwrap()).unwrap().der().clone()
    }

    fn accepts(trusted: &CertificateDer<'static>, shown: &CertificateDer<'_>, name: &str) -> bool {
        let provider = Arc::new(crypto::aws_lc_rs::default_provider());
        let verifier =
            Verifier { insecure: false, authorities: vec![trusted.clone()], provider, usual: OnceLock::new() };
        verifier.verify_server_cert(shown, &[], &name.try_into().unwrap(), &[], UnixTime::now()).is_ok()
    }

    #[test]
    fn a_self_signed_certificate_is_trusted_only_as_itself_for_its_name_and_its_time() {
        let (current, other, expired) = (own_authority(3000), own_authority(3000), own_authority(2001));
        assert!(accepts(&current, &current, "cloud.example"));
        assert!(!accepts(&current, &other, "cloud.example"));
        assert!(!accepts(&current, &current, "elsewhere.example"));
        assert!(!accepts(&expired, &expired, "cloud.example"));
    }
}
