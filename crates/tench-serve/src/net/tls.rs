//! TLS, from TF Serving's `SSLConfig`.

use std::path::Path;
use std::sync::Arc;

use tench::{Error, Result};
use tench_protocol::messages::SslConfig;
use tench_tensor::{bail, ensure, error};
use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::server::WebPkiClientVerifier;
use tokio_rustls::rustls::{RootCertStore, ServerConfig};

use super::socket::Stream;

pub struct Tls(TlsAcceptor);

impl Tls {
    pub fn from_file(path: &Path) -> Result<Tls> {
        if let Some(feature) = missing_cpu_feature() {
            bail!(Unimplemented, "TLS needs a processor with {feature}; end it at a proxy instead");
        }
        let config = server_config(&tench_protocol::read_config(path)?);
        let config = config.map_err(|error| error.context(path.display()))?;
        Ok(Tls(TlsAcceptor::from(Arc::new(config))))
    }

    pub(super) async fn accept(&self, stream: Stream) -> std::io::Result<Stream> {
        Ok(Box::pin(self.0.accept(stream).await?))
    }
}

fn server_config(ssl: &SslConfig) -> Result<ServerConfig> {
    let provider = Arc::new(rustls_graviola::default_provider());
    let verifier = if ssl.client_verify {
        let mut roots = RootCertStore::empty();
        for certificate in certificates("custom_ca", &ssl.custom_ca)? {
            roots.add(certificate).map_err(|cause| invalid("custom_ca", &cause))?;
        }
        let builder = WebPkiClientVerifier::builder_with_provider(roots.into(), provider.clone());
        builder.build().map_err(|cause| invalid("custom_ca", &cause))?
    } else {
        WebPkiClientVerifier::no_client_auth()
    };
    let chain = certificates("server_cert", &ssl.server_cert)?;
    // The parser's own message could quote a line of the key.
    let key = PrivateKeyDer::from_pem_slice(ssl.server_key.as_bytes()).map_err(|_| {
        error!(InvalidArgument, "server_key must hold the text of an unencrypted PEM private key")
    })?;
    let mut config = ServerConfig::builder_with_provider(provider)
        .with_safe_default_protocol_versions()
        .and_then(|builder| {
            builder.with_client_cert_verifier(verifier).with_single_cert(chain, key)
        })
        .map_err(|cause| invalid("server_key and server_cert", &cause))?;
    config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
    Ok(config)
}

fn certificates(field: &str, pem: &str) -> Result<Vec<CertificateDer<'static>>> {
    let chain: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(pem.as_bytes()).collect();
    let chain = chain.map_err(|cause| invalid(field, &cause))?;
    ensure!(!chain.is_empty(), "{field} must hold the text of a PEM certificate");
    Ok(chain)
}

fn invalid(field: &str, cause: &dyn std::fmt::Display) -> Error {
    error!(InvalidArgument, "{field}: {cause}")
}

/// graviola panics without these.
fn missing_cpu_feature() -> Option<&'static str> {
    macro_rules! first_missing {
        ($detect:ident: $($name:tt),+) => {
            [$(($name, std::arch::$detect!($name))),+].into_iter().find(|x| !x.1).map(|x| x.0)
        };
    }
    #[cfg(target_arch = "x86_64")]
    return first_missing!(
        is_x86_feature_detected: "aes", "pclmulqdq", "bmi1", "bmi2", "adx", "avx", "avx2"
    );
    #[cfg(target_arch = "aarch64")]
    return first_missing!(is_aarch64_feature_detected: "neon", "aes", "pmull", "sha2");
}
