//! `Message`.

use std::sync::Arc;

use bytes::Bytes;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyMappingProxy};

use super::convert::{hash_of, repr_from_attributes};
use super::errors::ArgumentError;
use super::{arg, properties};
use crate::wire::{self, Properties};

/// A Core message. It is immutable.
///
/// `priority` is from 0 to 9. `expiration` and `timestamp` are milliseconds since the epoch, and an expiration of 0
/// means never. A `large` message is delivered as a header and chunks, whatever its size. A queue gives each message
/// its `message_id` and, if it has no `address`, its own.
///
/// A property's value is None, bool, int (a Java long), float (a double), str, bytes, or one of the classes in
/// `artemis_flow.properties`.
#[pyclass(module = "artemis_flow", frozen, eq)]
#[derive(PartialEq)]
pub struct Message(pub Arc<wire::Message>);

const KEYWORDS: [&str; 10] = [
    "address",
    "priority",
    "large",
    "expiration",
    "timestamp",
    "durable",
    "message_type",
    "user_id",
    "message_id",
    "properties",
];

#[pymethods]
impl Message {
    #[new]
    #[pyo3(
        signature = (
            body = Bytes::new(), *, address = None, priority = 4, large = false, expiration = 0, timestamp = 0,
            durable = false, message_type = 0, user_id = None, message_id = 0, properties = None
        ),
        text_signature = "(body=b'', *, address=None, priority=4, large=False, expiration=0, timestamp=0, \
                          durable=False, message_type=0, user_id=None, message_id=0, properties=None)"
    )]
    #[expect(clippy::too_many_arguments, reason = "Python keywords")]
    fn new(
        #[pyo3(from_py_with = arg::body)] body: Bytes,
        address: Option<&Bound<'_, PyAny>>,
        #[pyo3(from_py_with = priority_argument)] priority: i8,
        large: bool,
        #[pyo3(from_py_with = arg::expiration)] expiration: i64,
        #[pyo3(from_py_with = arg::timestamp)] timestamp: i64,
        durable: bool,
        #[pyo3(from_py_with = arg::message_type)] message_type: i8,
        user_id: Option<&Bound<'_, PyAny>>,
        #[pyo3(from_py_with = arg::message_id)] message_id: i64,
        properties: Option<&Bound<'_, PyAny>>,
    ) -> PyResult<Self> {
        let message = wire::Message {
            body,
            id: message_id,
            address: address.map(arg::address).transpose()?,
            user_id: user_id.map(user_id_argument).transpose()?,
            message_type,
            durable,
            expiration,
            timestamp,
            priority,
            properties: properties.map_or_else(|| Ok(Properties::default()), properties::from_python)?,
            large,
        };
        match message.headers_size() {
            size if size <= wire::MAX_BODY_SIZE / 2 => Ok(Self(message.into())),
            size => Err(ArgumentError::new_err(format!(
                "the address and properties take {size} bytes; the limit is {}",
                wire::MAX_BODY_SIZE / 2
            ))),
        }
    }

    /// The body. In the header of a large message it is empty: the chunks carry it.
    #[getter]
    fn body(&self) -> &[u8] {
        &self.0.body
    }

    #[getter]
    fn address(&self) -> Option<String> {
        self.0.address.as_ref().map(ToString::to_string)
    }

    #[getter]
    fn priority(&self) -> i8 {
        self.0.priority
    }

    #[getter]
    fn large(&self) -> bool {
        self.0.large
    }

    #[getter]
    fn expiration(&self) -> i64 {
        self.0.expiration
    }

    #[getter]
    fn timestamp(&self) -> i64 {
        self.0.timestamp
    }

    #[getter]
    fn durable(&self) -> bool {
        self.0.durable
    }

    /// How JMS reads the body: 0 for none, 3 for text, 4 for bytes, and so on.
    #[getter]
    fn message_type(&self) -> i8 {
        self.0.message_type
    }

    /// The 16 bytes behind a JMS message id, or None.
    #[getter]
    fn user_id(&self) -> Option<&[u8]> {
        self.0.user_id.as_ref().map(|id| &id[..])
    }

    #[getter]
    fn message_id(&self) -> i64 {
        self.0.id
    }

    /// The properties, as a read-only mapping.
    #[getter]
    fn properties<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyMappingProxy>> {
        Ok(PyMappingProxy::new(py, properties::to_python(py, &self.0.properties)?.as_mapping()))
    }

    /// The bytes that the body, headers and properties take on the wire. A regular delivery costs 25 more.
    #[getter]
    fn encoded_size(&self) -> usize {
        self.0.size()
    }

    fn __hash__(&self) -> u64 {
        hash_of(&self.0)
    }

    fn __getnewargs_ex__<'py>(this: &Bound<'py, Self>) -> PyResult<((Bound<'py, PyAny>,), Bound<'py, PyDict>)> {
        let keywords = PyDict::new(this.py());
        for name in KEYWORDS {
            keywords.set_item(name, this.getattr(name)?)?;
        }
        keywords.set_item("properties", properties::to_python(this.py(), &this.get().0.properties)?)?;
        Ok(((this.getattr("body")?,), keywords))
    }

    fn __repr__(this: &Bound<'_, Self>) -> PyResult<String> {
        let plain = Bound::new(this.py(), Self(Arc::default()))?;
        let mut names = vec!["body"];
        for name in &KEYWORDS[..KEYWORDS.len() - 1] {
            if this.getattr(name)?.ne(plain.getattr(name)?)? {
                names.push(name);
            }
        }
        let text = repr_from_attributes(this, names)?;
        Ok(match properties::to_python(this.py(), &this.get().0.properties)? {
            properties if properties.is_empty() => text,
            properties => format!("{}, properties={})", &text[..text.len() - 1], properties.repr()?),
        })
    }
}

fn priority_argument(value: &Bound<'_, PyAny>) -> PyResult<i8> {
    arg::integer(value, "priority", wire::Message::PRIORITIES)
}

fn user_id_argument(value: &Bound<'_, PyAny>) -> PyResult<[u8; 16]> {
    let bytes = arg::bytes_like(value, "user_id")?;
    let bytes = bytes.as_bytes();
    bytes.try_into().map_err(|_| ArgumentError::new_err(format!("user_id must have 16 bytes, not {}", bytes.len())))
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Message>()
}
