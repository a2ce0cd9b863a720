//! Makes one finding of a fault that repeats.

use super::at::At;
use super::fault::Fault;

#[derive(Debug, Clone)]
pub(super) struct Repeated {
    pub fault: Fault,
    pub at: At,
    pub count: u64,
    latest: At,
}

impl Repeated {
    /// Keeps the figures that say most.
    fn add(&mut self, at: At, fault: Fault) {
        // One spell of hogging is met at every review.
        self.count += u64::from(at != self.latest || !matches!(fault, Fault::Hogging { .. }));
        self.latest = at;
        match (&mut self.fault, &fault) {
            // It stays pinned where it began, though its sums go on.
            (_, Fault::OverRefund { .. }) => self.fault = fault,
            (_, Fault::Leak { .. }) => (self.fault, self.at) = (fault, at),
            (Fault::LateRefund { seconds: known, .. }, Fault::LateRefund { seconds, .. })
            | (Fault::ProducerWaited { seconds: known, .. }, Fault::ProducerWaited { seconds, .. })
                if *seconds > *known =>
            {
                (self.fault, self.at) = (fault, at);
            }
            (
                Fault::Hogging { messages: most, bytes: most_bytes, seconds: longest, .. },
                &Fault::Hogging { messages, bytes, seconds, .. },
            ) => {
                (*most, *most_bytes) = (*most, *most_bytes).max((messages, bytes));
                *longest = if seconds > *longest { seconds } else { *longest };
            }
            _ => {}
        }
    }
}

/// The faults of one subject, one for each code.
#[derive(Debug, Clone, Default)]
pub(super) struct Faults(pub Vec<Repeated>);

impl Faults {
    #[cold]
    pub fn raise(&mut self, at: At, fault: Fault) {
        match self.0.iter_mut().find(|known| known.fault.kind().code == fault.kind().code) {
            Some(known) => known.add(at, fault),
            None => self.0.push(Repeated { fault, at, count: 1, latest: at }),
        }
    }
}
