//! Management samples to findings: why a queue on a live broker is stuck.
//!
//! [`survey`] asks a broker's management for two samples, and [`Diagnosis::new`] judges them.

mod cause;
mod listing;
mod pace;
mod report;
mod sample;
mod sampler;
mod wording;

pub use report::{Diagnosis, Finding};
pub use sample::{Address, Client, Consumer, Disk, History, Queue, Sample, Survey};
pub use sampler::{SurveyError, survey};
