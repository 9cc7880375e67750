//! A certificate authority that lasts for one test.

use std::fs;
use std::path::Path;

use rcgen::{BasicConstraints, Certificate, CertificateParams, CertifiedIssuer, IsCa, KeyPair};

pub struct Authority(pub CertifiedIssuer<'static, KeyPair>);

impl Authority {
    pub fn new() -> Self {
        let mut params = CertificateParams::default();
        params.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
        Self(CertifiedIssuer::self_signed(params, KeyPair::generate().unwrap()).unwrap())
    }

    pub fn issue(&self) -> (Certificate, KeyPair) {
        let (params, key) =
            (CertificateParams::new(["localhost".into()]), KeyPair::generate().unwrap());
        (params.unwrap().signed_by(&key, &self.0).unwrap(), key)
    }

    /// Writes the files `ca`, `cert` and `key` into `dir`.
    pub fn equip(&self, dir: &Path) {
        let (certificate, key) = self.issue();
        for (name, pem) in
            [("ca", self.0.pem()), ("cert", certificate.pem()), ("key", key.serialize_pem())]
        {
            fs::write(dir.join(name), pem).unwrap();
        }
    }
}
