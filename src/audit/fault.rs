//! What the audit can find: each fault's code, figures and words.

use std::sync::Arc;

use serde::Serialize;

use crate::ledger::Flaw;

/// Every code that a finding can have.
pub const CODES: [&str; 22] = [
    "over-delivery",
    "over-refund",
    "credit-leak",
    "credit-overflow",
    "credit-after-disable",
    "starved",
    "hogging",
    "unknown-consumer",
    "producer-blocked",
    "stale-credit",
    "accidental-reset",
    "accidental-disable",
    "never-granted",
    "out-of-credit",
    "refunds-stopped",
    "tap-fault",
    "late-start",
    "capture-gap",
    "cut-off",
    "bad-frame",
    "other-protocol",
    "ignored-packet",
];

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
}

impl Severity {
    pub fn name(self) -> &'static str {
        match self {
            Self::Error => "error",
            Self::Warning => "warning",
        }
    }
}

/// Serialises to its figures. A duration is `None` in a trace without times.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(untagged)]
pub(super) enum Fault {
    OverDelivery {
        size: u32,
        best_balance: i32,
    },
    OverRefund {
        refunded: i64,
        charged: i64,
        excess: i64,
    },
    Leak {
        owed: i64,
        window: i64,
        seconds: Option<f64>,
    },
    LateRefund {
        owed: i64,
        window: i64,
        seconds: Option<f64>,
    },
    Overflow {
        before: i32,
        credits: i32,
        after: i32,
    },
    CreditAfterDisable {
        credits: i32,
    },
    Starved {
        balance: i32,
        messages: u64,
        bytes: i64,
        seconds: Option<f64>,
    },
    Hogging {
        messages: u64,
        bytes: i64,
        idle_consumers: usize,
        seconds: Option<f64>,
    },
    UnknownConsumer {
        credits: i32,
    },
    ProducerWaited {
        address: Arc<String>,
        credits: i32,
        seconds: Option<f64>,
    },
    ProducerRefused {
        address: Arc<String>,
        credits: i32,
    },
    StaleCredit {
        messages: u64,
        seconds: Option<f64>,
    },
    AccidentalReset {
        window: i64,
    },
    AccidentalDisable {
        window: i64,
    },
    NeverGranted {
        seconds: Option<f64>,
    },
    OutOfCredit {
        balance: i32,
    },
    RefundsStopped {
        bytes: i64,
        seconds: Option<f64>,
    },
    Injected {
        action: Arc<String>,
    },
    Notice {
        #[serde(skip)]
        flaw: Flaw,
        #[serde(skip)]
        text: Arc<String>,
    },
}

/// What all faults of a kind share.
pub(super) struct Kind {
    pub code: &'static str,
    pub severity: Severity,
    /// Who is at fault.
    pub side: &'static str,
    pub advice: &'static str,
}

impl Fault {
    #[rustfmt::skip]
    pub fn kind(&self) -> Kind {
        use Severity::{Error, Warning};
        let (code, severity, side, advice) = match self {
            Self::OverDelivery { .. } => ("over-delivery", Error, "broker",
                "Check whether something between this point and the broker adds credit; if not, report a broker bug."),
            Self::OverRefund { .. } => ("over-refund", Error, "client",
                "Make the client refund each frame once, by its size on the wire, or say that it manages credit by hand."),
            Self::Leak { .. } => ("credit-leak", Error, "client",
                "Make the client refund every frame whole, also those that it discards as expired or on rollback."),
            Self::LateRefund { .. } => ("credit-leak", Warning, "client",
                "Find what holds up the client's refunds, such as a busy thread pool or a blocked connection."),
            Self::Overflow { .. } => ("credit-overflow", Error, "client",
                "Keep the balance within 32 bits: refund only what was charged, and send -1 for no limit."),
            Self::CreditAfterDisable { .. } => ("credit-after-disable", Error, "client",
                "Send no credit to a consumer after -1."),
            Self::Starved { .. } => ("starved", Warning, "application",
                "Take a thread dump of the client to see why its application is not taking messages; if it is, and acknowledges in batches, its refunds were lost."),
            Self::Hogging { .. } => ("hogging", Warning, "application",
                "Lower this consumer's consumerWindowSize, so that the backlog stays on the queue for the others."),
            Self::UnknownConsumer { .. } => ("unknown-consumer", Warning, "client",
                "Send credit on the session's own channel, with the id that the consumer was created with."),
            Self::ProducerWaited { .. } | Self::ProducerRefused { .. } => ("producer-blocked", Warning, "broker",
                "Free space on the address, or check its max-size-bytes and the broker's max-disk-usage."),
            Self::StaleCredit { .. } => ("stale-credit", Warning, "client",
                "Make the client send a credit of 0 after a receive that finds nothing."),
            Self::AccidentalReset { .. } => ("accidental-reset", Warning, "client",
                "Make the client send a refund only if it is above 0."),
            Self::AccidentalDisable { .. } => ("accidental-disable", Warning, "client",
                "Make the client send a refund only if it is above 0."),
            Self::NeverGranted { .. } => ("never-granted", Warning, "client",
                "If the application is waiting for a message, make the client grant credit, after a failover too."),
            Self::OutOfCredit { .. } => ("out-of-credit", Warning, "recording",
                "If the consumer seems stuck, record for 30 seconds longer: a stuck connection is silent until its next ping."),
            Self::RefundsStopped { .. } => ("refunds-stopped", Warning, "client",
                "Take a thread dump of the client: if its application is waiting for a message, its refunds were lost."),
            Self::Injected { .. } => ("tap-fault", Warning, "recording",
                "Expect other findings to blame the client or the broker for what the tap did."),
            Self::Notice { flaw: Flaw::LateStart, .. } => ("late-start", Warning, "recording",
                "Keep recording while the client reconnects: that gives its balance, and a consumer that has already stalled is silent."),
            Self::Notice { flaw: Flaw::Gap, .. } => ("capture-gap", Warning, "recording",
                "Capture both directions, with a larger buffer (tcpdump -B) and a filter for the broker's port."),
            Self::Notice { flaw: Flaw::CutOff, .. } => ("cut-off", Warning, "recording",
                "Copy the file again once its writer has stopped, if what came after matters."),
            Self::Notice { flaw: Flaw::BadFrame, .. } => ("bad-frame", Warning, "recording",
                "List the packets around this one with `artemis-flow dump` to see what was sent."),
            Self::Notice { flaw: Flaw::IgnoredPacket, .. } => ("ignored-packet", Warning, "client",
                "Create a session first, and put its channel on every packet that is meant for it."),
            Self::Notice { flaw: Flaw::OtherProtocol, .. } => ("other-protocol", Warning, "recording",
                "Check that the consumer you are looking for is a Core client."),
        };
        Kind { code, severity, side, advice }
    }

    #[rustfmt::skip]
    pub fn message(&self) -> String {
        let lasting = |seconds: &Option<f64>| seconds.map_or(String::new(), |seconds| format!(" for {seconds:.3} s"));
        match self {
            Self::OverDelivery { size, best_balance } => format!(
                "The broker sent a frame of {size} bytes when the balance can have been at most {best_balance}."),
            Self::OverRefund { refunded, charged, excess } => format!(
                "The client refunded {refunded} bytes and was charged {charged}, so its window has grown by {excess}."),
            Self::Leak { owed, window, seconds } => format!(
                "The client has owed {owed} bytes{} for messages that it has finished with; its window is {window}.",
                lasting(seconds)),
            Self::LateRefund { owed, window, seconds } => format!(
                "The client's refund was late: it owed {owed} bytes{}; its window is {window}.", lasting(seconds)),
            Self::Overflow { before, credits, after } => format!(
                "A credit of {credits} on a balance of {before} wrapped it to {after}."),
            Self::CreditAfterDisable { credits } => format!(
                "The client sent a credit of {credits} after -1, which fails the session's next commit."),
            Self::Starved { balance, messages, bytes, seconds } => format!(
                "The consumer has been out of credit{} (balance {balance}) while it holds {} of {bytes} bytes.",
                lasting(seconds), count(*messages, "message")),
            Self::Hogging { messages, bytes, idle_consumers, seconds } => format!(
                "The consumer held a backlog{}, at most {} of {bytes} bytes, beside {} with credit on its queue.",
                lasting(seconds), count(*messages, "message"), count(*idle_consumers as u64, "idle consumer")),
            Self::UnknownConsumer { credits } => format!(
                "The broker dropped a credit of {credits} for a consumer that was never created."),
            Self::ProducerWaited { address, credits, seconds } => format!(
                "A producer's request for {credits} credits on {address:?} went unanswered{}.", lasting(seconds)),
            Self::ProducerRefused { address, credits } => format!(
                "The broker refused a producer's request for {credits} credits on {address:?}."),
            Self::StaleCredit { messages, seconds } => format!(
                "A window-0 consumer left its credit at the broker{} after an empty poll, and got {} unasked.",
                lasting(seconds), count(*messages, "message")),
            Self::AccidentalReset { window } => format!(
                "A client with a window of {window} sent a credit of 0, which wipes its balance."),
            Self::AccidentalDisable { window } => format!(
                "A client with a window of {window} sent a credit of -1, which turns flow control off."),
            Self::NeverGranted { seconds } => format!(
                "The consumer has been open{} and has never been given credit.", lasting(seconds)),
            Self::OutOfCredit { balance } => format!(
                "The recording ends with the consumer out of credit (balance {balance}), too soon to tell whether it is stuck."),
            Self::RefundsStopped { bytes, seconds } => format!(
                "The consumer was refunding, then got {bytes} more bytes, and has sent no credit{}.", lasting(seconds)),
            Self::Injected { action } => format!("The tap injected a fault: {action:?}."),
            Self::Notice { flaw, text } => format!("{}: {}.", match flaw {
                Flaw::LateStart => "The recording starts late, so earlier consumers' balances are unknown",
                Flaw::Gap => "The capture has a gap, after which that connection's balances are unknown",
                Flaw::CutOff => "The audit goes only as far as the file",
                Flaw::BadFrame => "After a bad frame, that connection's balances are unknown",
                Flaw::IgnoredPacket => "A packet had no effect",
                Flaw::OtherProtocol => "Only Core is audited",
            }, text.replace(char::is_control, " ")),
        }
    }
}

pub(super) fn count(number: u64, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
