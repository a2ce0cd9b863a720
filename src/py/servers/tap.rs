//! `Tap`.

use pyo3::prelude::*;

use super::base::{self, Server};
use super::fault::{self, Fault};
use crate::net::tap::{self, Action};
use crate::net::url::Url;
use crate::py::arg;

/// A proxy between real clients and a real broker that forwards bytes unchanged and traces every connection.
///
/// `latency` adds that many seconds in each direction. Only the host and port of `upstream` are used: a client gives
/// its own credentials and parameters.
///
/// `drop`, `delay`, `duplicate`, `rewrite` and `cut` choose their packets alike. `packet` is a packet class or a type
/// number. `consumer_id`, `queue` (a consumer's queue, or a producer's address) and `connection` (counted from 0)
/// narrow the match. The fault hits the `nth` match from now on, and `times` in all; None means every later one.
#[pyclass(module = "artemis_flow", frozen, extends = Server)]
pub struct Tap(tap::Tap);

/// Each fault's method takes its own arguments between `packet` and the rest of the selector.
macro_rules! tap_methods {
    (
        { $($others:tt)* }
        $($(#[doc = $doc:literal])* fn $name:ident($($own:ident: $type:ty),* $(; $flag:ident)?) => $action:expr;)*
    ) => {
        #[pymethods]
        impl Tap {
            $($others)*

            $(
                $(#[doc = $doc])*
                #[pyo3(signature = (
                    packet, $($own,)* *, $($flag = false,)? nth = 1, times = 1,
                    consumer_id = None, queue = None, connection = None
                ))]
                #[allow(clippy::too_many_arguments, reason = "they are Python's keyword arguments")]
                fn $name(
                    this: &Bound<'_, Self>,
                    #[pyo3(from_py_with = fault::packet_type)] packet: i8,
                    $($own: $type,)*
                    $($flag: bool,)?
                    #[pyo3(from_py_with = fault::nth)] nth: u64,
                    #[pyo3(from_py_with = fault::times)] times: Option<u64>,
                    consumer_id: Option<&Bound<'_, PyAny>>,
                    queue: Option<&str>,
                    connection: Option<&Bound<'_, PyAny>>,
                ) -> PyResult<Fault> {
                    this.as_super().get().check_open()?;
                    let selector = fault::selector(packet, nth, times, consumer_id, queue, connection)?;
                    Ok(Fault(this.get().0.add_fault(selector, $action)))
                }
            )*
        }
    };
}

tap_methods! {
    {
        #[new]
        #[pyo3(signature = (upstream, *, latency = 0.0, host = "127.0.0.1", port = 0, trace_capacity = 100_000))]
        fn new(
            upstream: &str,
            latency: f64,
            host: &str,
            #[pyo3(from_py_with = base::port)] port: u16,
            #[pyo3(from_py_with = arg::trace_capacity)] trace_capacity: usize,
        ) -> PyResult<PyClassInitializer<Self>> {
            let trace = base::new_trace(trace_capacity);
            let (upstream, latency) = (Url::parse(upstream)?, arg::duration(latency, "latency")?);
            let tap = tap::Tap::start(upstream, host, port, latency, trace.clone())?;
            Ok(PyClassInitializer::from(Server { server: tap.server().clone(), trace }).add_subclass(Self(tap)))
        }

        /// The seconds added in each direction. A change applies to what arrives afterwards.
        #[getter]
        fn latency(&self) -> f64 {
            self.0.latency().as_secs_f64()
        }

        #[setter]
        fn set_latency(&self, latency: f64) -> PyResult<()> {
            self.0.set_latency(arg::duration(latency, "latency")?);
            Ok(())
        }

        fn __repr__(this: &Bound<'_, Self>) -> String {
            format!("<Tap to {} {}>", this.get().0.upstream(), this.as_super().get().describe())
        }
    }

    /// Loses the chosen packets.
    fn drop() => Action::Drop;
    /// Holds the chosen packets for `seconds`. Later packets wait behind them, as in TCP, unless they may `overtake`.
    fn delay(seconds: f64; overtake) => Action::Delay { by: arg::duration(seconds, "seconds")?, overtake };
    /// Sends the chosen packets twice.
    fn duplicate() => Action::Duplicate;
    /// Sends `replacement` in place of the chosen packets: a packet, which goes on the original's channel, or bytes.
    ///
    /// It may be a function from the original packet to either. That runs on a thread of the tap's; if it raises, the
    /// original goes through, and `check()` or `close()` raises the error.
    fn rewrite(replacement: &Bound<'_, PyAny>) => Action::Rewrite(fault::rewrite(replacement)?);
    /// Drops the connection in place of the chosen packet. What came before it is still forwarded.
    fn cut() => Action::Cut;
}
