//! TLS towards a server, which is always verified.

use std::net::TcpStream;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use rustls::crypto::ring;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName};
use rustls::{ClientConfig, ClientConnection, RootCertStore, StreamOwned};

use super::target::Tls;
use crate::text::{read_file, unreadable};

pub fn secure(
    mut socket: TcpStream,
    host: &str,
    tls: &Tls,
) -> Result<StreamOwned<ClientConnection, TcpStream>> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(match &tls.authorities {
        Some(path) => certificates(path)?,
        None => rustls_native_certs::load_native_certs().certs,
    });
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds in seconds")]
    let builder = ClientConfig::builder_with_provider(ring::default_provider().into())
        .with_safe_default_protocol_versions()?
        .with_root_certificates(roots);
    let config = match (&tls.certificate, &tls.key) {
        (None, None) => builder.with_no_client_auth(),
        (Some(certificate), Some(key)) => {
            let secret =
                PrivateKeyDer::from_pem_slice(&read_file(key)?).with_context(|| unreadable(key))?;
            builder.with_client_auth_cert(certificates(certificate)?, secret)?
        }
        _ => bail!("--cert and --key go together"),
    };
    let name = ServerName::try_from(tls.name.as_deref().unwrap_or(host).to_owned())?;
    let mut session = ClientConnection::new(Arc::new(config), name)?;
    session.complete_io(&mut socket).context("the TLS handshake failed")?;
    Ok(StreamOwned::new(session, socket))
}

fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let found: Result<_, _> = CertificateDer::pem_slice_iter(&read_file(path)?).collect();
    found.with_context(|| unreadable(path))
}
