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
    CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, ServerConfig,
    SignatureScheme, SupportedProtocolVersion,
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
    let key =
        PrivateKeyDer::from_pem_slice(&read_pem(&key_setting, key_file)?).map_err(|error| {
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
        .map_err(|error| {
            format!("tls-cert-file and tls-key-file cannot be used: {}", explain(&error))
        })?;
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
    tls.map(Arc::new)
        .map_err(|error| format!("the client certificate cannot be used: {}", explain(&error)))
}

/// The cause and the cure, if `error` refuses a kind of certificate that OpenSSL would accept.
pub(crate) fn advice(error: &rustls::Error) -> Option<&'static str> {
    let rustls::Error::InvalidCertificate(CertificateError::Other(other)) = error else {
        return None;
    };
    match other.0.downcast_ref()? {
        webpki::Error::UnsupportedCertVersion => Some(
            "the certificate is not X.509 version 3; sign it again with an extension such as \
             subjectAltName",
        ),
        webpki::Error::CaUsedAsEndEntity => Some(
            "an authority's certificate cannot identify a client or server; make one with \
             basicConstraints=CA:FALSE",
        ),
        _ => None,
    }
}

pub(crate) fn explain(error: &rustls::Error) -> String {
    advice(error).map_or_else(|| error.to_string(), String::from)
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

/// The PEM parser would miss a section that follows a byte order mark.
fn read_pem(setting: &str, path: &Path) -> Result<Vec<u8>, String> {
    let text = std::fs::read(path).map_err(|error| fault(setting, path, error))?;
    Ok(Vec::from_iter(mooli_config::lines(&text)).join(&b'\n'))
}

fn certificates(setting: &str, path: &Path) -> Result<Vec<CertificateDer<'static>>, String> {
    match CertificateDer::pem_slice_iter(&read_pem(setting, path)?).collect::<Result<Vec<_>, _>>() {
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

#[cfg(test)]
mod tests {
    use rcgen::{BasicConstraints, CertificateParams, IsCa, KeyPair};

    use super::*;

    /// From `openssl x509 -req` without extensions.
    const VERSION_1: &str = "\
-----BEGIN CERTIFICATE-----
MIIB5zCCAY0CFAr1h9N3BXqnbWLim02PHFje/NbRMAoGCCqGSM49BAMCMA0xCzAJ
BgNVBAMMAmNhMB4XDTI3MDEwMjEyNDkxOFoXDTI3MDExMTEyNDkxOFowFDESMBAG
A1UEAwwJbG9jYWxob3N0MIIBIjANBgkqhkiG9w0BAQEFAAOCAQ8AMIIBCgKCAQEA
mGDqhH9NSc5b05Gm73jNvO5K4O51JWjKkUnJQud5JPuerv+d3nIKzv9FZllxSpoj
eacIGzPhxGTP+QcKBmOTJz0B4DOkMd51cUGAVErVsPvm9gdi+V5zDp9vCP9+hbUb
PMtVTgF/h4ZCacpcW7O4wXTlh/f8ejdrfHk6UlQQQb4L6T/B7Wkk6P93OI237TkY
kQ2j46rFgeqW1RnO1Q+TrksLtFhxUcLTMwOgIsVSwx4ZdEgFFe8kEqlobT3nB3eJ
UzOYXo6i1MSYFVfXVKPfM8ilVADzArCIxKxJYkApf8hdEfJi8DMRl7jLb8wLVRld
rrR6vgUyCJa/trcesnQWYwIDAQABMAoGCCqGSM49BAMCA0gAMEUCID517OC1FPeA
WaNy0RftLgM8f/Gpjp+UYgUGKmX0BEAzAiEAlF/XQmITIkXI4Ve8UcYyh0LUNzUe
1u0ZXex9aoeuRrw=
-----END CERTIFICATE-----
";

    fn serve(certificate: &str, key: &str) -> Result<(), String> {
        let (dir, mut config) = (tempfile::tempdir().unwrap(), Config::default());
        let files = [
            ("tls-cert-file", certificate),
            ("tls-key-file", key),
            ("tls-ca-cert-file", certificate),
        ];
        for (setting, text) in files {
            let path = dir.path().join(setting);
            std::fs::write(&path, text).unwrap();
            config.set(setting, path.to_str().unwrap()).unwrap();
        }
        server_config(&config).map(drop)
    }

    #[test]
    fn files_saved_on_windows_load() {
        let key = KeyPair::generate().unwrap();
        let certificate = CertificateParams::default().self_signed(&key).unwrap();
        let saved = |pem: String| format!("\u{feff}{}", pem.replace('\n', "\r\n"));
        assert_eq!(serve(&saved(certificate.pem()), &saved(key.serialize_pem())), Ok(()));
    }

    #[test]
    fn a_certificate_that_only_openssl_takes_is_explained() {
        let (key, mut params) = (KeyPair::generate().unwrap(), CertificateParams::default());
        assert!(serve(VERSION_1, &key.serialize_pem()).unwrap_err().contains("X.509 version 3"));

        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        let (authority, mut roots) = (params.self_signed(&key).unwrap(), RootCertStore::empty());
        roots.add(authority.der().clone()).unwrap();
        let verifier = WebPkiClientVerifier::builder_with_provider(roots.into(), provider());
        let outcome =
            verifier.build().unwrap().verify_client_cert(authority.der(), &[], UnixTime::now());
        assert!(explain(&outcome.unwrap_err()).contains("CA:FALSE"));
    }
}
