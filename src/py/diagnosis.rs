//! `diagnose`, and its result.

use std::time::{Duration, Instant};

use pyo3::prelude::*;
use pyo3::types::PyString;

use super::convert::{from_json, repr_from_attributes};
use super::errors::{ArgumentError, BrokerError, OutOfRangeError};
use super::{arg, notebook, wait};
use crate::audit::diagnosis::{self, SurveyError};
use crate::net::{self, Target};
use crate::proto::client::Settings;
use crate::proto::remote::{Conversation, Interrupt};

use crate::wire::code;
use crate::wire::management::DEFAULT_ADDRESS;

/// Over a shorter time, most healthy consumers finish nothing.
const LEAST_INTERVAL: Duration = Duration::from_secs(1);

/// Says why each stuck queue on a live broker is stuck, from two samples of its management `interval` seconds apart.
/// It only reads, and the user needs the permission `manage`.
///
/// `queues` is a name or a pattern with `*` and `?`, or several, and chooses queues by their name or their address.
/// `user` and `password` win over those in the URL, and those over `ARTEMIS_USER` and `ARTEMIS_PASSWORD` in the
/// environment. The broker may take `timeout` seconds (10) for an answer. `progress` is called now and then with the
/// seconds so far.
#[pyfunction]
#[pyo3(signature = (
    url, *, interval = 10.0, queues = None, user = None, password = None, management_address = None, timeout = None,
    progress = None
))]
#[expect(clippy::too_many_arguments, reason = "Python keywords")]
fn diagnose(
    py: Python<'_>,
    url: &str,
    interval: f64,
    queues: Option<&Bound<'_, PyAny>>,
    user: Option<String>,
    password: Option<String>,
    management_address: Option<String>,
    timeout: Option<f64>,
    progress: Option<Py<PyAny>>,
) -> PyResult<Diagnosis> {
    let interval = arg::duration(interval, "interval")?;
    if interval < LEAST_INTERVAL {
        return Err(OutOfRangeError::new_err(format!("interval must be at least {LEAST_INTERVAL:?}")));
    }
    let address = management_address.as_deref().unwrap_or(DEFAULT_ADDRESS);
    let patterns = queues.map_or(Ok(Vec::new()), patterns)?;
    let (target, from_url) = Target::with_settings(url)?;
    let variable = |name| std::env::var(name).ok();
    let password =
        password.or_else(|| Some(from_url.password.as_ref()?.0.clone())).or_else(|| variable("ARTEMIS_PASSWORD"));
    let settings = Settings {
        user: user.or_else(|| from_url.user.clone()).or_else(|| variable("ARTEMIS_USER")),
        password: password.map(|password| net::check_password("password", password)).transpose()?,
        pre_acknowledge: true,
        timeout: timeout.map_or(Ok(from_url.timeout), |seconds| arg::duration(seconds, "timeout"))?,
        trace_capacity: 0,
        ..from_url
    };
    let run = |interrupt: Interrupt<'_>| {
        let session = net::connect(&target, &settings, interrupt)?;
        let url = session.settings().url.clone();
        let survey = Conversation::hold(session, address, interrupt, |management| {
            diagnosis::survey(management, &patterns, interval.as_secs_f64())
        });
        survey.map(|survey| diagnosis::Diagnosis::new(url, &survey))
    };

    let start = Instant::now();
    let show_progress = |py: Python<'_>| {
        progress.iter().try_for_each(|progress| progress.call1(py, (start.elapsed().as_secs_f64(),)).map(drop))
    };
    wait::interruptibly(py, show_progress, run)?.map(Diagnosis).map_err(|error| match error {
        SurveyError::Link(error) => error.into(),
        SurveyError::Refused { .. } => BrokerError::new_err((code::GENERIC_EXCEPTION, error.to_string())),
        SurveyError::NoSuchQueue(_) => ArgumentError::new_err(error.to_string()),
    })
}

fn patterns(queues: &Bound<'_, PyAny>) -> PyResult<Vec<String>> {
    if queues.is_instance_of::<PyString>() {
        return Ok(vec![arg::string(queues, "queues")?]);
    }
    let names: Vec<Bound<'_, PyAny>> =
        queues.extract().map_err(|_| arg::wrong_type(queues, "queues", "a str or a list"))?;
    if names.is_empty() {
        return Err(ArgumentError::new_err("queues is empty; None chooses every queue"));
    }
    names.iter().map(|name| arg::string(name, "each of queues")).collect()
}

/// What `diagnose` found. `print()` shows it as the command does.
#[pyclass(module = "artemis_flow", frozen, eq)]
#[derive(PartialEq)]
struct Diagnosis(diagnosis::Diagnosis);

#[pymethods]
impl Diagnosis {
    /// Those about the whole broker, and then by queue. A queue's first is its most specific cause.
    #[getter]
    fn findings(&self) -> Vec<QueueFinding> {
        self.0.findings.iter().cloned().map(QueueFinding).collect()
    }

    /// By queue: why it is too early to call it stuck, though nothing moved.
    #[getter]
    fn undecided(&self) -> std::collections::BTreeMap<String, String> {
        self.0.undecided.clone()
    }

    /// What the broker could not tell, as sentences.
    #[getter]
    fn unchecked(&self) -> Vec<String> {
        self.0.unchecked.clone()
    }

    /// The broker's release.
    #[getter]
    fn version(&self) -> &str {
        &self.0.version
    }

    /// The seconds that lay between the samples.
    #[getter]
    fn interval(&self) -> f64 {
        self.0.interval
    }

    /// How many of the chosen queues had messages at the end.
    #[getter]
    fn queues_with_messages(&self) -> usize {
        self.0.queues_with_messages
    }

    /// All of it as JSON text, as `artemis-flow diagnose --json` prints it.
    fn to_json(&self) -> PyResult<String> {
        Ok(serde_json::to_string_pretty(&self.0).map_err(std::io::Error::from)?)
    }

    /// The findings as a pandas DataFrame. Needs the `notebook` extra.
    fn to_dataframe<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        notebook(this.py(), "diagnosis_dataframe")?.call1((this,))
    }

    fn _repr_html_<'py>(this: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        notebook(this.py(), "diagnosis_html")?.call1((this, this.get().0.tally()))
    }

    fn __str__(&self) -> String {
        self.0.to_string()
    }

    fn __repr__(&self) -> String {
        format!("<Diagnosis of {}: {}>", self.0.url, self.0.tally())
    }
}

/// Why one queue is stuck.
#[pyclass(module = "artemis_flow", frozen, eq)]
#[derive(PartialEq)]
struct QueueFinding(diagnosis::Finding);

#[pymethods]
impl QueueFinding {
    /// A stable name, such as "not-acknowledging".
    #[getter]
    fn code(&self) -> &str {
        self.0.code
    }

    /// None for a full disk, which concerns them all.
    #[getter]
    fn queue(&self) -> Option<&str> {
        self.0.queue.as_deref()
    }

    /// The queue's address.
    #[getter]
    fn address(&self) -> Option<&str> {
        self.0.address.as_deref()
    }

    /// What is wrong, with the figures.
    #[getter]
    fn message(&self) -> &str {
        &self.0.message
    }

    /// The next step.
    #[getter]
    fn advice(&self) -> &str {
        &self.0.advice
    }

    /// The queue's counts and the numbers in the message, by name.
    #[getter]
    fn figures<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        from_json(py, &self.0.figures)
    }

    /// A dict for each of the first 20 consumers that it is about: `client` (host and port), `client_id`, `user`,
    /// `protocol`, `selector`, `held` and `seconds_since_acknowledgement`.
    #[getter]
    fn consumers<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        from_json(py, &self.0.consumers)
    }

    fn __str__(&self) -> String {
        self.0.to_string()
    }

    fn __repr__(this: &Bound<'_, Self>) -> PyResult<String> {
        repr_from_attributes(this, ["code", "queue", "message"])
    }
}

pub fn register(module: &Bound<'_, PyModule>) -> PyResult<()> {
    module.add_function(wrap_pyfunction!(diagnose, module)?)?;
    module.add_class::<Diagnosis>()?;
    module.add_class::<QueueFinding>()
}
