//! The in-process `Queue`, `ServerConsumer` and `ServerSession`.

mod consumer;
mod queue;
mod session;

use pyo3::prelude::*;

pub use consumer::ServerConsumer;
pub use queue::Queue;

use super::delivery::{Delivery, Stall};

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Queue>()?;
    module.add_class::<ServerConsumer>()?;
    module.add_class::<session::ServerSession>()?;
    module.add_class::<Delivery>()?;
    module.add_class::<Stall>()
}
