//! The floor for `benches/core.py`: the least that a PyO3 method can do for each call. It checks and traces nothing.

use parking_lot::Mutex;
use pyo3::prelude::*;

#[pyclass(frozen)]
struct Token([u8; 25]);

#[pymethods]
impl Token {
    #[staticmethod]
    fn decode(data: &[u8]) -> PyResult<Self> {
        Ok(Self(data.try_into()?))
    }

    fn encode(&self) -> &[u8] {
        &self.0
    }
}

#[pyclass(frozen)]
struct Consumer(Mutex<i32>);

#[pymethods]
impl Consumer {
    #[new]
    fn new() -> Self {
        Self(Mutex::new(0))
    }

    fn receive_credits(&self, credits: i32) {
        let mut balance = self.0.lock();
        *balance = balance.wrapping_add(credits);
    }
}

#[pymodule]
fn bare(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Token>()?;
    module.add_class::<Consumer>()
}
