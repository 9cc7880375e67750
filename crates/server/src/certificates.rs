//! Turns the `tls-*` settings, and the files that they name, into what rustls works with.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use mooli_config::{ClientAuth, Config};
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::verify_server_cert_signed_by_trust_anchor;
use rustls::crypto::{CryptoProvider, ring, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::{NoServerSessionStorage, ServerSessionMemoryCache, WebPkiClientVerifier};
use rustls::version::{TLS12, TLS13};
use rustls::{
    ClientConfig, DigitallySignedStruct, RootCertStore, ServerConfig, SignatureScheme,
    SupportedProtocolVersion,
};

/// rustls sets aside room for the whole cache at once.
const MAX_CACHED_SESSIONS: usize = 1 << 20;

fn provider() -> Arc<CryptoProvider> {
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds in seconds")]
    Arc::new(ring::default_provider())
}

fn versions(config: &Config) -> Vec<&'static SupportedProtocolVersion> {
    let versions = [(config.tls_protocols.v1_2, &TLS12), (config.tls_protocols.v1_3, &TLS13)];
    versions.into_iter().filter_map(|(on, version)| on.then_some(version)).collect()
}

/// The chain and key in the settings `{prefix}-cert-file` and `{prefix}-key-file`.
fn identity(
    prefix: &str,
    chain: &Option<PathBuf>,
    key: &Option<PathBuf>,
) -> Result<(Vec<CertificateDer<'static>>, PrivateKeyDer<'static>), String> {
    let (chain_setting, key_setting) =
        (format!("{prefix}-cert-file"), format!("{prefix}-key-file"));
    let chain = certificates(&chain_setting, required(&chain_setting, chain)?)?;
    let key_file = required(&key_setting, key)?;
    let key = PrivateKeyDer::from_pem_file(key_file).map_err(|error| {
        fault(&key_setting, key_file, format_args!("no unencrypted key in PEM: {error}"))
    })?;
    Ok((chain, key))
}

/// Reads the files afresh. An error names the setting at fault.
pub fn server_config(config: &Config) -> Result<Arc<ServerConfig>, String> {
    let provider = provider();
    let builder = ServerConfig::builder_with_provider(provider.clone())
        .with_protocol_versions(&versions(config))
        .map_err(|error| format!("tls-protocols: {error}"))?;
    let (chain, key) = identity("tls", &config.tls_cert_file, &config.tls_key_file)?;

    let verifier = match config.tls_auth_clients {
        ClientAuth::No => Ok(WebPkiClientVerifier::no_client_auth()),
        asked => {
            let verifier = WebPkiClientVerifier::builder_with_provider(
                authorities(config, "tls-auth-clients")?,
                provider,
            );
            if asked == ClientAuth::Optional { verifier.allow_unauthenticated() } else { verifier }
                .build()
        }
    };
    let mut tls = builder
        .with_client_cert_verifier(verifier.map_err(|error| format!("tls-auth-clients: {error}"))?)
        .with_single_cert(chain, key)
        .map_err(|error| format!("tls-cert-file and tls-key-file cannot be used: {error}"))?;
    tls.ignore_client_order = config.tls_prefer_server_ciphers;
    tls.session_storage = match config.tls_session_cache_size {
        _ if !config.tls_session_caching => Arc::new(NoServerSessionStorage {}),
        size @ 1..MAX_CACHED_SESSIONS => ServerSessionMemoryCache::new(size),
        _ => ServerSessionMemoryCache::new(MAX_CACHED_SESSIONS),
    };
    Ok(Arc::new(tls))
}

/// What this server connects to others with. It reads the files afresh.
pub fn client_config(config: &Config) -> Result<Arc<ClientConfig>, String> {
    let roots = authorities(config, "connecting to another server")?;
    let builder = ClientConfig::builder_with_provider(provider())
        .with_protocol_versions(&versions(config))
        .map_err(|error| format!("tls-protocols: {error}"))?
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(AnyName { roots, provider: provider() }));
    let (chain, key) = match (&config.tls_client_cert_file, &config.tls_cert_file) {
        (None, None) => return Ok(Arc::new(builder.with_no_client_auth())),
        (None, chain) => identity("tls", chain, &config.tls_key_file)?,
        (chain, _) => identity("tls-client", chain, &config.tls_client_key_file)?,
    };
    let tls = builder.with_client_auth_cert(chain, key);
    Ok(Arc::new(tls.map_err(|error| format!("the client certificate cannot be used: {error}"))?))
}

/// Trusts any server that one of the authorities vouches for, as Redis does. Sentinel and the
/// cluster name servers by IP address, which their certificates seldom list.
#[derive(Debug)]
struct AnyName {
    roots: Arc<RootCertStore>,
    provider: Arc<CryptoProvider>,
}

impl ServerCertVerifier for AnyName {
    fn verify_server_cert(
        &self,
        leaf: &CertificateDer,
        chain: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let algorithms = self.provider.signature_verification_algorithms.all;
        verify_server_cert_signed_by_trust_anchor(
            &leaf.try_into()?,
            &self.roots,
            chain,
            now,
            algorithms,
        )?;
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(
            message,
            leaf,
            signed,
            &self.provider.signature_verification_algorithms,
        )
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        leaf: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(
            message,
            leaf,
            signed,
            &self.provider.signature_verification_algorithms,
        )
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}

fn fault(setting: &str, path: &Path, cause: impl Display) -> String {
    format!("{setting} {}: {cause}", path.display())
}

fn required<'p>(setting: &str, path: &'p Option<PathBuf>) -> Result<&'p Path, String> {
    path.as_deref().ok_or_else(|| format!("tls-port needs {setting}"))
}

fn certificates(setting: &str, path: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    match CertificateDer::pem_file_iter(path).and_then(Iterator::collect::<Result<Vec<_>, _>>) {
        Ok(found) if found.is_empty() => Err(fault(setting, path, "no certificate in PEM")),
        outcome => outcome.map_err(|error| fault(setting, path, error)),
    }
}

fn authorities(config: &Config, user: &str) -> Result<Arc<RootCertStore>, String> {
    let mut roots = RootCertStore::empty();
    if let Some(path) = &config.tls_ca_cert_file {
        roots.add_parsable_certificates(certificates("tls-ca-cert-file", path)?);
    }
    if let Some(dir) = &config.tls_ca_cert_dir {
        let entries = dir.read_dir().map_err(|error| fault("tls-ca-cert-dir", dir, error))?;
        // Such a directory may hold other files too.
        let files = entries.flatten().map(|entry| entry.path()).filter(|path| path.is_file());
        let found = files.filter_map(|path| certificates("tls-ca-cert-dir", &path).ok());
        roots.add_parsable_certificates(found.flatten());
    }
    if roots.is_empty() {
        return Err(format!("{user} needs an authority in tls-ca-cert-file or tls-ca-cert-dir"));
    }
    Ok(Arc::new(roots))
}
