//! Bulk results, kept in Rust.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use pyo3::IntoPyObjectExt;
use pyo3::exceptions::{PyIndexError, PyTypeError};
use pyo3::prelude::*;
use pyo3::types::{PyGenericAlias, PyList, PySequence, PySlice, PyTuple, PyType};

type MakeItem = dyn for<'py> Fn(Python<'py>, usize) -> PyResult<Bound<'py, PyAny>> + Send + Sync;

const MAX_ITEMS_IN_REPR: usize = 20;

/// A read-only sequence that makes each item when it is asked for, so that a million of them cost little.
///
/// It equals a list of the same items; slicing it or adding to it gives a list.
#[pyclass(module = "artemis_flow", frozen, sequence)]
pub struct Batch {
    len: usize,
    make: Arc<MakeItem>,
}

impl Batch {
    pub fn new<T: Send + Sync + 'static>(
        items: Vec<T>,
        make: for<'py> fn(&T, Python<'py>) -> PyResult<Bound<'py, PyAny>>,
    ) -> Self {
        Self { len: items.len(), make: Arc::new(move |py, index| make(&items[index], py)) }
    }

    fn list<'py>(&self, py: Python<'py>, indexes: impl Iterator<Item = usize>) -> PyResult<Bound<'py, PyList>> {
        PyList::new(py, indexes.map(|index| (self.make)(py, index)).collect::<PyResult<Vec<_>>>()?)
    }

    fn whole<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        self.list(py, 0..self.len)
    }
}

#[pymethods]
impl Batch {
    fn __len__(&self) -> usize {
        self.len
    }

    fn __getitem__<'py>(&self, index: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        let (py, len) = (index.py(), self.len as isize);
        if let Ok(slice) = index.cast::<PySlice>() {
            let slice = slice.indices(len)?;
            let indexes = (0..slice.slicelength as isize).map(|n| (slice.start + n * slice.step) as usize);
            return Ok(self.list(py, indexes)?.into_any());
        }
        match index.extract::<isize>()? {
            index if (-len..len).contains(&index) => (self.make)(py, index.rem_euclid(len) as usize),
            index => Err(PyIndexError::new_err(format!("index {index} is out of range for {len} items"))),
        }
    }

    fn __iter__(&self) -> BatchIterator {
        BatchIterator { next: AtomicUsize::new(0), len: self.len, make: self.make.clone() }
    }

    fn __eq__<'py>(&self, other: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        let py = other.py();
        if !(other.is_instance_of::<Self>() || other.is_instance_of::<PyList>() || other.is_instance_of::<PyTuple>()) {
            return py.NotImplemented().into_bound_py_any(py);
        }
        let equal = other.len()? == self.len && self.whole(py)?.eq(other.cast::<PySequence>()?.to_list()?)?;
        equal.into_bound_py_any(py)
    }

    fn __hash__(&self) -> PyResult<isize> {
        Err(PyTypeError::new_err("unhashable type: 'Batch'"))
    }

    fn __concat__<'py>(&self, other: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
        let py = other.py();
        let items = self.whole(py)?;
        match other.cast::<Self>() {
            Ok(batch) => items.add(batch.get().whole(py)?),
            Err(_) => items.add(other),
        }
    }

    /// The position of the first item that equals `value`.
    #[pyo3(signature = (value, start = 0, stop = isize::MAX, /))]
    fn index<'py>(&self, value: &Bound<'py, PyAny>, start: isize, stop: isize) -> PyResult<Bound<'py, PyAny>> {
        self.whole(value.py())?.call_method1("index", (value, start, stop))
    }

    /// How many items equal `value`.
    #[pyo3(signature = (value, /))]
    fn count(&self, value: &Bound<'_, PyAny>) -> PyResult<usize> {
        self.whole(value.py())?.as_sequence().count(value)
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<(Bound<'py, PyType>, (Bound<'py, PyList>,))> {
        Ok((py.get_type::<PyList>(), (self.whole(py)?,)))
    }

    fn __repr__(&self, py: Python<'_>) -> PyResult<String> {
        let shown = self.list(py, 0..self.len.min(MAX_ITEMS_IN_REPR))?.repr()?.to_string();
        Ok(match self.len.saturating_sub(MAX_ITEMS_IN_REPR) {
            0 => shown,
            more => format!("{}, ... and {more} more]", &shown[..shown.len() - 1]),
        })
    }

    #[classmethod]
    #[pyo3(signature = (item, /))]
    fn __class_getitem__<'py>(
        cls: &Bound<'py, PyType>,
        item: &Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, PyGenericAlias>> {
        PyGenericAlias::new(cls.py(), cls, item)
    }
}

/// Threads may share one, as they may a list's iterator.
#[pyclass(module = "artemis_flow", frozen)]
pub struct BatchIterator {
    next: AtomicUsize,
    len: usize,
    make: Arc<MakeItem>,
}

#[pymethods]
impl BatchIterator {
    fn __iter__(this: PyRef<'_, Self>) -> PyRef<'_, Self> {
        this
    }

    fn __next__<'py>(&self, py: Python<'py>) -> PyResult<Option<Bound<'py, PyAny>>> {
        let index = self.next.fetch_add(1, Ordering::Relaxed);
        (index < self.len).then(|| (self.make)(py, index)).transpose()
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_class::<Batch>()?;
    PySequence::register::<Batch>(module.py())
}
