//! The ways to a cloud: proxies, and a front that asks for a client certificate. All of them are on loopback.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use openstack::{Api, Client, CloudLogin, Options};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, IsCa, KeyPair};
use sandbox::{Config, Sandbox};
use tokio::io::{self, AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::pki_types::PrivatePkcs8KeyDer;
use tokio_rustls::rustls::server::WebPkiClientVerifier;
use tokio_rustls::rustls::{RootCertStore, ServerConfig};

use super::login;

/// Joins each connection to the sandbox, and to nothing else, once `greet` is done with it. Counts them.
async fn relay<Greeting, Stream>(
    sandbox: &Sandbox,
    greet: impl Fn(TcpStream) -> Greeting + Send + 'static,
) -> (SocketAddr, Arc<AtomicUsize>)
where
    Greeting: Future<Output = io::Result<Stream>> + Send + 'static,
    Stream: AsyncRead + AsyncWrite + Unpin + Send,
{
    let target: SocketAddr = sandbox.url().split_once("://").unwrap().1.parse().unwrap();
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
    let (address, joined) = (listener.local_addr().unwrap(), Arc::new(AtomicUsize::new(0)));
    let counter = joined.clone();
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let (greeting, counter) = (greet(stream), counter.clone());
            tokio::spawn(async move {
                let mut stream = greeting.await?;
                counter.fetch_add(1, Ordering::SeqCst);
                io::copy_bidirectional(&mut stream, &mut TcpStream::connect(target).await?).await
            });
        }
    });
    (address, joined)
}

async fn http_connect(stream: TcpStream) -> io::Result<BufReader<TcpStream>> {
    let (mut stream, mut head) = (BufReader::new(stream), String::new());
    while stream.read_line(&mut head).await? > 2 {}
    // `me:secret`
    assert!(head.starts_with("CONNECT 127.0.0.1:") && head.contains("Basic bWU6c2VjcmV0"), "{head}");
    stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
    Ok(stream)
}

async fn socks5(mut stream: TcpStream) -> io::Result<TcpStream> {
    let (mut greeting, mut request) = ([0; 3], [0; 10]);
    stream.read_exact(&mut greeting).await?;
    stream.write_all(&[5, 0]).await?;
    stream.read_exact(&mut request).await?;
    assert_eq!(request[..8], [5, 1, 0, 1, 127, 0, 0, 1]);
    stream.write_all(&[5, 0, 0, 1, 0, 0, 0, 0, 0, 0]).await?;
    Ok(stream)
}

#[tokio::test]
async fn a_cloud_is_reached_through_either_kind_of_proxy() {
    let sandbox = Sandbox::start(Config { tls: true, ..Config::default() }).unwrap();
    let login = CloudLogin { ca_certificate: sandbox.authority_pem().map(str::to_owned), ..login(&sandbox) };
    let proxies =
        [("http://me:secret@", relay(&sandbox, http_connect).await), ("socks5://", relay(&sandbox, socks5).await)];
    for (start, (address, joined)) in proxies {
        let client = Client::new(&login, Options { proxy: Some(format!("{start}{address}")), ..Options::loopback() });
        assert!(!client.unwrap().list(Api::Image, "images", "images", &[]).await.unwrap().is_empty());
        assert!(joined.load(Ordering::SeqCst) > 0, "{start} was passed by");
    }
}

#[tokio::test]
async fn a_client_certificate_is_shown_to_a_cloud_that_asks() {
    let mut params = CertificateParams::default();
    params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    let authority = CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap();
    let issue = |name: &str| {
        let key = KeyPair::generate().unwrap();
        (CertificateParams::new([name.to_owned()]).unwrap().signed_by(&key, &authority).unwrap(), key)
    };
    let ((server, server_key), (user, user_key)) = (issue("127.0.0.1"), issue("user"));
    let mut roots = RootCertStore::empty();
    roots.add(authority.der().clone()).unwrap();
    let provider = Arc::new(tokio_rustls::rustls::crypto::aws_lc_rs::default_provider());
    let verifier = WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone()).build().unwrap();
    let config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_client_cert_verifier(verifier)
        .with_single_cert(vec![server.der().clone()], PrivatePkcs8KeyDer::from(server_key.serialize_der()).into());
    let acceptor = TlsAcceptor::from(Arc::new(config.unwrap()));
    let sandbox = Sandbox::start(Config::default()).unwrap();
    let (front, _) = relay(&sandbox, move |stream| acceptor.accept(stream)).await;

    let auth_url = format!("https://{front}/identity");
    let mut login = CloudLogin { auth_url, ca_certificate: Some(authority.pem()), ..login(&sandbox) };
    Client::new(&login, Options::loopback()).unwrap().identity().await.unwrap_err();
    (login.client_certificate, login.client_key) = (Some(user.pem()), Some(user_key.serialize_pem()));
    assert_eq!(Client::new(&login, Options::loopback()).unwrap().identity().await.unwrap().user_name, "demo");
}
