//! Turns the `tls-*` settings, and the files that they name, into what rustls serves with.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use mooli_config::{ClientAuth, Config};
use rustls::crypto::ring;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::server::{NoServerSessionStorage, ServerSessionMemoryCache, WebPkiClientVerifier};
use rustls::version::{TLS12, TLS13};
use rustls::{RootCertStore, ServerConfig};

/// rustls sets aside room for the whole cache at once.
const MAX_CACHED_SESSIONS: usize = 1 << 20;

/// Reads the files afresh. An error names the setting at fault.
pub fn server_config(config: &Config) -> Result<Arc<ServerConfig>, String> {
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but builds in seconds")]
    let provider = Arc::new(ring::default_provider());
    let versions = [(config.tls_protocols.v1_2, &TLS12), (config.tls_protocols.v1_3, &TLS13)];
    let versions: Vec<_> = versions.into_iter().filter_map(|(on, v)| on.then_some(v)).collect();
    let builder = ServerConfig::builder_with_provider(provider.clone())
        .with_protocol_versions(&versions)
        .map_err(|error| format!("tls-protocols: {error}"))?;

    let chain = certificates("tls-cert-file", required("tls-cert-file", &config.tls_cert_file)?)?;
    let key_file = required("tls-key-file", &config.tls_key_file)?;
    let key = PrivateKeyDer::from_pem_file(key_file).map_err(|error| {
        fault("tls-key-file", key_file, format_args!("no unencrypted key in PEM: {error}"))
    })?;

    let verifier = match config.tls_auth_clients {
        ClientAuth::No => Ok(WebPkiClientVerifier::no_client_auth()),
        asked => {
            let verifier =
                WebPkiClientVerifier::builder_with_provider(authorities(config)?, provider);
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

fn authorities(config: &Config) -> Result<Arc<RootCertStore>, String> {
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
        return Err(
            "tls-auth-clients needs an authority in tls-ca-cert-file or tls-ca-cert-dir".into()
        );
    }
    Ok(Arc::new(roots))
}
