//! What an audit gives.

use std::fmt::{self, Write};

use serde::Serialize;

use super::fault::{CODES, Severity, count};
use super::repeats::Repeated;
use crate::ledger::{SessionId, Time};

/// The text of a report shows this many consumers, those with findings first.
const CONSUMERS_SHOWN: usize = 40;
const FINDINGS_SHOWN: usize = 40;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Metered,
    Unlimited,
    Unknown,
}

impl State {
    pub fn name(self) -> &'static str {
        match self {
            Self::Metered => "metered",
            Self::Unlimited => "unlimited",
            Self::Unknown => "unknown",
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct ConsumerSummary {
    pub session: SessionId,
    pub consumer_id: i64,
    /// `None` where the consumer's creation was not seen.
    pub queue: Option<String>,
    /// In that case, the address of its first message.
    pub address: Option<String>,
    pub client: Option<String>,
    pub open: bool,
    pub state: State,
    pub balance: Option<i32>,
    pub window: Option<i64>,
    pub messages: u64,
    pub charged: i64,
    /// The credit beyond the window.
    pub refunded: i64,
    /// `refunded` less `charged`.
    pub drift: i64,
    pub last_credit: Option<i32>,
    pub last_credit_time: Option<f64>,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Finding {
    pub code: &'static str,
    pub severity: Severity,
    pub side: &'static str,
    pub session: Option<SessionId>,
    pub consumer_id: Option<i64>,
    pub queue: Option<String>,
    #[serde(serialize_with = "as_seconds")]
    pub time: Time,
    pub packet: Option<u32>,
    pub count: u64,
    pub figures: serde_json::Value,
    pub message: String,
    pub advice: &'static str,
}

fn as_seconds<S: serde::Serializer>(time: &Time, out: S) -> Result<S::Ok, S::Error> {
    time.seconds().serialize(out)
}

impl Finding {
    pub(super) fn new(
        Repeated { fault, at, count, .. }: Repeated,
        session: Option<SessionId>,
        consumer_id: Option<i64>,
        queue: Option<String>,
    ) -> Self {
        let kind = fault.kind();
        Self {
            code: kind.code,
            severity: kind.severity,
            side: kind.side,
            session,
            consumer_id,
            queue,
            time: at.time,
            packet: (at.packet > 0).then_some(at.packet),
            count,
            figures: serde_json::json!(fault),
            message: fault.message(),
            advice: kind.advice,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Report {
    /// In order of creation.
    pub consumers: Vec<ConsumerSummary>,
    /// Errors first, and then by time.
    pub findings: Vec<Finding>,
}

#[derive(Debug, thiserror::Error)]
#[error("{0:?} is no finding's code; the codes are {codes}", codes = CODES.join(", "))]
pub struct UnknownCode(pub String);

/// Refuses a misspelt code, which would otherwise allow nothing without a word.
pub fn check_codes(codes: &[String]) -> Result<(), UnknownCode> {
    codes.iter().find(|code| !CODES.contains(&code.as_str())).map_or(Ok(()), |code| Err(UnknownCode(code.clone())))
}

impl Report {
    pub(super) fn new(consumers: Vec<ConsumerSummary>, mut findings: Vec<Finding>) -> Self {
        findings.sort_by_key(|finding| (finding.severity, finding.time));
        Self { consumers, findings }
    }

    /// The findings at least as severe as `least` whose codes are not allowed.
    pub fn unexpected<'a>(&'a self, least: Severity, allowed: &'a [String]) -> impl Iterator<Item = &'a Finding> {
        let is_allowed = |finding: &Finding| allowed.iter().any(|code| code == finding.code);
        self.findings.iter().filter(move |finding| finding.severity <= least && !is_allowed(finding))
    }

    /// Such as "1 error, 2 warnings".
    pub fn tally(&self) -> String {
        let errors = self.unexpected(Severity::Error, &[]).count() as u64;
        format!("{}, {}", count(errors, "error"), count(self.findings.len() as u64 - errors, "warning"))
    }

    fn write_table(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        const TEXT_COLUMNS: [usize; 3] = [2, 3, 4];
        let flagged: rustc_hash::FxHashSet<_> =
            self.findings.iter().filter_map(|finding| finding.session.zip(finding.consumer_id)).collect();
        let mut shown: Vec<_> = self.consumers.iter().enumerate().collect();
        shown.sort_by_key(|(_, consumer)| {
            (!flagged.contains(&(consumer.session, consumer.consumer_id)), !consumer.open)
        });
        shown.truncate(CONSUMERS_SHOWN);
        shown.sort_by_key(|(position, _)| *position);

        let headings = [
            "session",
            "consumer",
            "queue",
            "client",
            "state",
            "balance",
            "window",
            "charged",
            "refunded",
            "drift",
            "last credit",
        ];
        let rows: Vec<_> = [headings.map(String::from)]
            .into_iter()
            .chain(shown.iter().map(|(_, consumer)| consumer.cells()))
            .collect();
        let widths: Vec<_> =
            (0..headings.len()).map(|column| rows.iter().map(|row| row[column].chars().count()).max()).collect();
        for row in &rows {
            let mut line = String::new();
            for (column, cell) in row.iter().enumerate() {
                let width = widths[column].unwrap_or(0).min(60);
                match TEXT_COLUMNS.contains(&column) {
                    true => write!(line, "{cell:<width$}  ")?,
                    false => write!(line, "{cell:>width$}  ")?,
                }
            }
            writeln!(out, "{}", line.trim_end())?;
        }
        match self.consumers.len() - shown.len() {
            0 => Ok(()),
            hidden => writeln!(out, "({hidden} more in the JSON report)"),
        }
    }
}

impl ConsumerSummary {
    fn cells(&self) -> [String; 11] {
        let or_dash = |text: Option<String>| text.unwrap_or_else(|| "-".into());
        let address = self.address.as_ref().map(|address| format!("(address {})", address.escape_debug()));
        [
            self.session.to_string(),
            self.consumer_id.to_string(),
            or_dash(self.queue.as_ref().map(|queue| queue.escape_debug().to_string()).or(address)),
            or_dash(self.client.as_ref().map(|client| client.escape_debug().to_string())),
            if self.open { "open" } else { "closed" }.into(),
            self.balance.map_or_else(|| self.state.name().into(), |balance| balance.to_string()),
            or_dash(self.window.map(|window| window.to_string())),
            self.charged.to_string(),
            self.refunded.to_string(),
            self.drift.to_string(),
            or_dash(self.last_credit.map(|credits| credits.to_string())),
        ]
    }
}

impl fmt::Display for Finding {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = [
            self.session.map(|session| format!("session {session}")),
            self.consumer_id.map(|id| format!("consumer {id}")),
            self.queue.as_ref().map(|queue| format!("queue {queue:?}")),
            self.time.nanos().map(|_| format!("{} UTC", self.time.clock())),
            self.packet.map(|packet| format!("packet {packet}")),
            (self.count > 1).then(|| format!("{} times", self.count)),
        ];
        write!(out, "{} {} ({})", self.severity.name(), self.code, self.side)?;
        for (position, part) in place.iter().flatten().enumerate() {
            write!(out, "{} {part}", if position == 0 { ":" } else { "," })?;
        }
        write!(out, "\n  {}\n  {}", self.message, self.advice)
    }
}

impl fmt::Display for Report {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.consumers.is_empty() { writeln!(out, "No consumer was seen.") } else { self.write_table(out) }?;
        for finding in self.findings.iter().take(FINDINGS_SHOWN) {
            writeln!(out, "\n{finding}")?;
        }
        if self.findings.len() > FINDINGS_SHOWN {
            writeln!(out, "\n({} more in the JSON report)", self.findings.len() - FINDINGS_SHOWN)?;
        }
        write!(out, "\n{}", self.tally())
    }
}
