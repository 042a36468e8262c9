//! An HTTPS proxy whose tunnels all end at the fake.
//!
//! serenity's base-URL override needs its rate limiter off; through a proxy it runs as in production.

use std::io;
use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::ServerConfig;
use rustls::pki_types::PrivatePkcs8KeyDer;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};
use tokio_rustls::TlsAcceptor;
use tokio_util::task::AbortOnDropHandle;

/// Returns the PEM of the authority that clients must trust, and the serving task.
pub fn serve(listener: TcpListener, fake: String) -> (String, AbortOnDropHandle<()>) {
    let (authority, tls) = certificates().expect("certificates for fixed names");
    let task = tokio::spawn(async move {
        while let Ok((client, _)) = listener.accept().await {
            tokio::spawn(tunnel(client, tls.clone(), fake.clone()));
        }
    });
    (authority, AbortOnDropHandle::new(task))
}

#[allow(deprecated, reason = "ring is the provider that this crate enables")]
fn certificates() -> anyhow::Result<(String, TlsAcceptor)> {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority.distinguished_name.push(DnType::CommonName, "Fake Discord authority");
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate()?)?;

    let key = KeyPair::generate()?;
    let hosts = ["discord.com", "cdn.discordapp.com"].map(String::from);
    let certificate = CertificateParams::new(hosts)?.signed_by(&key, &authority)?;
    let key = PrivatePkcs8KeyDer::from(key.serialize_der());
    let config =
        ServerConfig::builder_with_provider(rustls::crypto::ring::default_provider().into())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(vec![certificate.der().clone()], key.into())?;
    Ok((authority.pem(), Arc::new(config).into()))
}

async fn tunnel(client: TcpStream, tls: TlsAcceptor, fake: String) -> io::Result<()> {
    client.set_nodelay(true)?;
    let mut client = BufReader::new(client);
    let mut head = String::new();
    while !head.ends_with("\r\n\r\n") {
        if client.read_line(&mut head).await? == 0 {
            return Ok(());
        }
    }
    if !head.starts_with("CONNECT ") {
        return client.write_all(b"HTTP/1.1 405 Method Not Allowed\r\n\r\n").await;
    }
    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
    let mut client = tls.accept(client).await?;
    let mut fake = TcpStream::connect(fake).await?;
    fake.set_nodelay(true)?;
    copy_bidirectional(&mut client, &mut fake).await.map(drop)
}
