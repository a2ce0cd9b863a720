//! `Broker` and `Tap`.

mod base;
mod broker;
mod fault;
mod tap;

use pyo3::prelude::*;

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<base::Server>()?;
    module.add_class::<broker::Broker>()?;
    module.add_class::<tap::Tap>()?;
    module.add_class::<fault::Fault>()?;
    fault::stop_callbacks_at_exit(module.py())
}
