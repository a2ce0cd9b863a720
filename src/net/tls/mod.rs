//! TLS, from Artemis's own URL parameters for a client, and from a certificate and its key for a server.

mod store;
mod verifier;

use std::path::Path;
use std::sync::Arc;

use rustls::crypto::{CryptoProvider, ring};
use rustls::pki_types::ServerName;
use rustls::{AlertDescription, CertificateError, ClientConfig, ClientConnection, Error, ServerConfig};

use self::store::Store;
use self::verifier::Verifier;
use super::options::check_password;
use super::url::{Parameter, Url, UrlError};

/// How the names of Artemis's TLS parameters begin.
const TLS_PREFIXES: [&str; 8] =
    ["trust", "keyStore", "sniHost", "verifyHost", "ssl", "enabled", "crl", "useDefaultSsl"];

#[allow(deprecated, reason = "ring has no post-quantum key exchange, but builds with a C compiler alone")]
fn provider() -> Arc<CryptoProvider> {
    Arc::new(ring::default_provider())
}

#[derive(Clone)]
pub(super) struct ClientTls {
    config: Arc<ClientConfig>,
    name: ServerName<'static>,
}

impl ClientTls {
    /// Takes the URL's TLS parameters, and reads the stores that they name.
    pub fn take_from(url: &mut Url) -> Result<Option<Self>, UrlError> {
        match url.take_flag("sslEnabled")? {
            Some(true) => {}
            Some(false) => {
                url.parameters.retain(|parameter| !is_about_tls(parameter));
                return Ok(None);
            }
            None => return Ok(None),
        }
        let trust_store = take_store(url, "trustStorePath", "trustStoreType", "trustStorePassword")?;
        let key_store = take_store(url, "keyStorePath", "keyStoreType", "keyStorePassword")?;
        let (trust_all, verify_host) = (url.take_flag("trustAll")?, url.take_flag("verifyHost")?);
        let name = ServerName::try_from(url.take("sniHost").unwrap_or_else(|| url.host.clone()))
            .map_err(|_| UrlError::Value("sniHost, or else the host,", "a valid host name"))?;
        if let Some(other) = url.parameters.iter().find(|parameter| is_about_tls(parameter)) {
            return Err(other.unsupported());
        }
        let trusted = match trust_store {
            _ if trust_all == Some(true) => None,
            Some(store) => Some(store.certificates()?),
            None => Some(rustls_native_certs::load_native_certs().certs),
        };
        let builder = ClientConfig::builder_with_provider(provider())
            .with_safe_default_protocol_versions()
            .map_err(|error| UrlError::Store(error.to_string()))?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(Verifier::new(trusted, verify_host != Some(false))));
        let config = match key_store {
            None => builder.with_no_client_auth(),
            Some(store) => {
                let (chain, key) = store.identity()?;
                builder.with_client_auth_cert(chain, key).map_err(|error| store.unusable(error))?
            }
        };
        Ok(Some(Self { config: config.into(), name }))
    }

    pub fn begin(&self) -> Result<rustls::Connection, Error> {
        ClientConnection::new(self.config.clone(), self.name.clone()).map(Into::into)
    }
}

pub(super) fn is_about_tls(parameter: &Parameter) -> bool {
    TLS_PREFIXES.iter().any(|prefix| parameter.name.starts_with(prefix))
}

fn take_store(
    url: &mut Url,
    path: &'static str,
    format: &'static str,
    password: &'static str,
) -> Result<Option<Store>, UrlError> {
    let (format, secret) = (url.take(format), url.take(password).map(|it| check_password(password, it)).transpose()?);
    url.take(path).map(|file| Store::new(path, Path::new(&file), format, secret)).transpose()
}

/// Both are PEM files, and may be the same one.
pub fn server_config(certificate: &Path, key: &Path) -> Result<Arc<ServerConfig>, UrlError> {
    let pem = |name, path| Store::new(name, path, Some("PEM".into()), None);
    let (chain, key) = (pem("tls_certificate", certificate)?.certificates()?, pem("tls_key", key)?);
    let builder = ServerConfig::builder_with_provider(provider()).with_safe_default_protocol_versions();
    let private_key = key.pem_key()?;
    let config = builder.and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, private_key));
    config.map(Arc::new).map_err(|error| key.unusable(error))
}

/// What went wrong, and the parameter that mends it.
pub(super) fn explain(error: &Error) -> String {
    use AlertDescription::{BadCertificate, CertificateRequired, CertificateUnknown, UnknownCA};
    match error {
        Error::InvalidCertificate(CertificateError::UnknownIssuer) => {
            "its TLS certificate is not trusted, since its issuer is unknown: give a trustStorePath that has it".into()
        }
        Error::InvalidCertificate(cause @ CertificateError::NotValidForNameContext { .. }) => {
            format!("its TLS certificate is for another host name ({cause}): see sniHost and verifyHost")
        }
        Error::InvalidCertificate(CertificateError::BadSignature) => {
            "its TLS certificate is not trusted: another key signed it than that of the trusted issuer of the same name"
                .into()
        }
        Error::InvalidCertificate(cause) => format!("its TLS certificate is not valid: {cause}"),
        Error::AlertReceived(alert @ (BadCertificate | CertificateRequired | CertificateUnknown | UnknownCA)) => {
            format!(
                "TLS failed, since the other end needs a certificate that it trusts ({alert:?}); a client's is in its keyStorePath"
            )
        }
        Error::InvalidMessage(_) => format!("the other end does not speak TLS ({error})"),
        _ => format!("TLS failed: {error}"),
    }
}
