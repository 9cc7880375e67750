//! TLS between the generator and a server, with a certificate made for the occasion.

use std::fs;
use std::io::{BufRead, Write};
use std::path::Path;
use std::sync::Arc;

use rustls::crypto::ring;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls::{ClientConfig, ClientConnection, RootCertStore};

use crate::Result;

const HOST: &str = "localhost";
const CERTIFICATE: &str = "bench.crt";
const KEY: &str = "bench.key";

/// The settings with which a server uses the files of [`issue_certificate`].
pub fn settings(port: u16) -> String {
    format!(
        "--tls-port {port} --tls-cert-file {CERTIFICATE} --tls-key-file {KEY} --tls-auth-clients no"
    )
}

pub fn issue_certificate(server_dir: &Path) -> Result<()> {
    let issued = rcgen::generate_simple_self_signed([HOST.to_owned()])?;
    fs::write(server_dir.join(CERTIFICATE), issued.cert.pem())?;
    Ok(fs::write(server_dir.join(KEY), issued.signing_key.serialize_pem())?)
}

/// A client's side of a connection. It does no I/O of its own.
pub struct Session {
    pub state: ClientConnection,
    /// The records of the last batch.
    pub sealed: Vec<u8>,
}

impl Session {
    pub fn new(server_dir: &Path) -> Result<Self> {
        let mut roots = RootCertStore::empty();
        roots.add(CertificateDer::from_pem_file(server_dir.join(CERTIFICATE))?)?;
        #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds in seconds")]
        let builder = ClientConfig::builder_with_provider(ring::default_provider().into());
        let builder = builder.with_safe_default_protocol_versions()?;
        let config = builder.with_root_certificates(roots).with_no_client_auth();
        let mut state = ClientConnection::new(Arc::new(config), HOST.try_into()?)?;
        state.set_buffer_limit(None);
        Ok(Self { state, sealed: Vec::new() })
    }

    pub fn seal(&mut self, batch: &[u8]) -> Result<()> {
        self.state.writer().write_all(batch)?;
        self.sealed.clear();
        while self.state.wants_write() {
            self.state.write_tls(&mut self.sealed)?;
        }
        Ok(())
    }

    /// Hands `take` the text of every record that `received` completes.
    pub fn open(
        &mut self,
        mut received: &[u8],
        mut take: impl FnMut(&[u8]) -> Result<()>,
    ) -> Result<()> {
        while !received.is_empty() {
            if self.state.read_tls(&mut received)? == 0 {
                return Err("the server ended a TLS session".into());
            }
            let mut unread = self.state.process_new_packets()?.plaintext_bytes_to_read();
            let mut reader = self.state.reader();
            while unread > 0 {
                let text = reader.fill_buf()?;
                take(text)?;
                let length = text.len();
                reader.consume(length);
                unread -= length;
            }
        }
        Ok(())
    }
}
