//! Rust errors as the exceptions of `artemis_flow._errors`.

use pyo3::import_exception;
use pyo3::prelude::*;

use crate::{engine, wire};

import_exception!(artemis_flow._errors, ArgumentError);
import_exception!(artemis_flow._errors, ArgumentTypeError);
import_exception!(artemis_flow._errors, BrokerError);
import_exception!(artemis_flow._errors, ClosedError);
import_exception!(artemis_flow._errors, CreditAfterDisableError);
import_exception!(artemis_flow._errors, DecodeError);
import_exception!(artemis_flow._errors, OutOfRangeError);
import_exception!(artemis_flow._errors, UnsupportedError);
import_exception!(artemis_flow._errors, WaitTimeoutError);

impl From<wire::DecodeError> for PyErr {
    fn from(error: wire::DecodeError) -> Self {
        DecodeError::new_err((error.to_string(), error.field, error.offset, error.value))
    }
}

impl From<engine::Error> for PyErr {
    fn from(error: engine::Error) -> Self {
        let text = error.to_string();
        match error {
            engine::Error::CreditAfterDisable { .. } => CreditAfterDisableError::new_err(text),
            engine::Error::Unsupported(_) => UnsupportedError::new_err(text),
            engine::Error::SessionClosed => ClosedError::new_err(text),
            engine::Error::BadPriority(_) | engine::Error::OtherQueue(_) | engine::Error::ConsumerExists(_) => {
                ArgumentError::new_err(text)
            }
            _ => BrokerError::new_err((error.code(), text)),
        }
    }
}
