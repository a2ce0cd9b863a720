//! Waiting without the GIL, with a deadline, and awake to Ctrl-C.

use std::time::{Duration, Instant};

use pyo3::prelude::*;

/// How long Ctrl-C may go unanswered.
pub const SLICE: Duration = Duration::from_millis(50);

/// Calls `attempt` until it gives something, or `None` once `timeout` has passed. It is called at least once, and may
/// block until the instant that it is given.
pub fn until<T: Send>(
    py: Python<'_>,
    timeout: Duration,
    mut attempt: impl FnMut(Instant) -> Option<T> + Send,
) -> PyResult<Option<T>> {
    let deadline = Instant::now() + timeout;
    loop {
        let found = py.detach(|| attempt(deadline.min(Instant::now() + SLICE)));
        if found.is_some() || Instant::now() >= deadline {
            return Ok(found);
        }
        py.check_signals()?;
    }
}

/// Releases the GIL for work on enough bytes or messages to be worth taking it back afterwards.
pub fn detach_if_bulk<T: Send>(py: Python<'_>, size: usize, work: impl FnOnce() -> T + Send) -> T {
    if size >= 16 << 10 { py.detach(work) } else { work() }
}

/// Does a quick step `count` times. A long run releases the GIL, and answers Ctrl-C between stretches.
pub fn repeat<E: Send>(py: Python<'_>, count: usize, step: impl Fn() -> Result<(), E> + Sync) -> PyResult<()>
where
    PyErr: From<E>,
{
    const STRETCH: usize = 1 << 16;
    for start in (0..count).step_by(STRETCH) {
        py.check_signals()?;
        let mut stretch = start..count.min(start + STRETCH);
        detach_if_bulk(py, stretch.len(), || stretch.try_for_each(|_| step()))?;
    }
    Ok(())
}
