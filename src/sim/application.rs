//! A simulated application: a thread that receives, reads and processes one message at a time.

use fastrand::Rng;

use super::{Client, ConsumerOutcome, ConsumerPlan};
use crate::wire::Delivery;

/// `TokenBucketLimiterImpl`: `rate` receives in a burst, once a second. It starts empty, so the first second has none.
struct Limiter {
    rate: u32,
    tokens: u32,
    next_refill: f64,
}

impl Limiter {
    /// Takes a token, and says when it can be used.
    fn admit(&mut self, now: f64) -> f64 {
        let now = if self.tokens == 0 { now.max(self.next_refill) } else { now };
        if now >= self.next_refill {
            (self.tokens, self.next_refill) = (self.rate, now + 1.0);
        }
        self.tokens -= 1;
        now
    }
}

#[derive(Clone, Copy)]
enum State {
    Throttled,
    Idle { since: f64 },
    Processing { message_id: i64 },
}

/// Each method that moves it on returns the time at which it must next be woken, if that has changed.
pub(super) struct Application {
    pub client: Client,
    processing_times: Vec<f64>,
    random: Rng,
    limiter: Option<Limiter>,
    state: State,
    outcome: ConsumerOutcome,
}

impl Application {
    pub fn new(plan: ConsumerPlan, random: Rng) -> Self {
        Self {
            client: Client::new(plan.window),
            processing_times: plan.processing_times,
            random,
            limiter: plan.max_rate.map(|rate| Limiter { rate, tokens: 0, next_refill: 1.0 }),
            state: State::Throttled,
            outcome: ConsumerOutcome::default(),
        }
    }

    /// Calls `receive`.
    pub fn begin_receive(&mut self, now: f64) -> Option<f64> {
        self.state = State::Throttled;
        let admitted = self.limiter.as_mut().map_or(now, |limiter| limiter.admit(now));
        if admitted > now { Some(admitted) } else { self.wake(now) }
    }

    /// The message that it finishes when next woken.
    pub fn processing(&self) -> Option<i64> {
        match self.state {
            State::Processing { message_id } => Some(message_id),
            _ => None,
        }
    }

    pub fn wake(&mut self, now: f64) -> Option<f64> {
        if self.processing().is_some() {
            self.outcome.messages += 1;
            return self.begin_receive(now);
        }
        self.state = State::Idle { since: now };
        self.take_message(now)
    }

    pub fn deliver(&mut self, delivery: Delivery, now: f64) -> Option<f64> {
        self.client.deliver(delivery);
        self.outcome.peak_buffered_bytes = self.outcome.peak_buffered_bytes.max(self.client.buffered_bytes());
        self.take_message(now)
    }

    fn take_message(&mut self, now: f64) -> Option<f64> {
        let State::Idle { since } = self.state else { return None };
        let message_id = self.client.receive(true, 0)?.message.id;
        self.outcome.idle_time += now - since;
        self.state = State::Processing { message_id };
        Some(now + self.processing_times[self.random.u32(..self.processing_times.len() as u32) as usize])
    }

    pub fn outcome(&self, end: f64) -> ConsumerOutcome {
        let last_wait = if let State::Idle { since } = self.state { end - since } else { 0.0 };
        ConsumerOutcome { idle_time: self.outcome.idle_time + last_wait, ..self.outcome }
    }
}
