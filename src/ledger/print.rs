//! A trace as a ledger that people read.

use std::fmt::{self, Write};

use super::{Event, EventKind, Trace};
use crate::wire::DeliveryKind;

impl fmt::Display for EventKind {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(self.name())?;
        // Names come from users, and `{:?}` keeps their control characters off the terminal.
        match self {
            Self::Open(info) => write!(out, " {:?}{}", info.queue, if info.browse_only { " to browse" } else { "" }),
            Self::DroppedCredit { credits } => write!(out, " {credits}: no such consumer"),
            Self::FailedCredit { credits } => write!(out, " {credits}: after disable"),
            Self::Prompt { route } => write!(out, " {}", route.name()),
            Self::ForceDelivery { sequence } => write!(out, " {sequence}"),
            Self::Delivery { kind: DeliveryKind::Marker, id, .. } => write!(out, " marker {id}"),
            Self::Delivery { kind, id, .. } => write!(out, " {} #{id}", kind.name()),
            Self::Acknowledge { message_id, individual: false } => write!(out, " up to #{message_id}"),
            Self::Acknowledge { message_id, .. } | Self::Expire { message_id } => write!(out, " #{message_id}"),
            _ => match (self.credits(), self.detail()) {
                (Some(credits), Some(address)) => write!(out, " {credits} on {address:?}"),
                (None, Some(detail)) => write!(out, " {}", detail.replace(char::is_control, " ")),
                (_, None) => Ok(()),
            },
        }
    }
}

const HEADINGS: [&str; 7] = ["#", "time", "session", "consumer", "event", "bytes", "balance"];
const SESSION_COLUMN: usize = 2;
const EVENT_COLUMN: usize = 4;

fn cells(number: u64, event: &Event, start: Option<i64>) -> [String; 7] {
    let bytes = match event.kind {
        EventKind::Grant { credits } => format!("{credits:+}"),
        EventKind::Delivery { kind, size, .. } if kind != DeliveryKind::Marker => format!("-{size}"),
        _ => String::new(),
    };
    let elapsed = event.time.nanos().zip(start).map(|(time, start)| time.saturating_sub(start) as f64 / 1e9);
    [
        number.to_string(),
        elapsed.map_or_else(String::new, |seconds| format!("{seconds:.6}")),
        event.session.to_string(),
        event.consumer().map_or_else(String::new, |id| id.to_string()),
        event.kind.to_string(),
        bytes,
        event.balance.map_or_else(String::new, |balance| balance.to_string()),
    ]
}

impl Trace {
    /// The last `most` events as a table, and then the totals.
    pub fn ledger(&self, most: usize) -> String {
        let skipped = self.len().saturating_sub(most);
        let first_number = self.dropped() + skipped as u64 + 1;
        let start = self.events().find_map(|event| event.time.nanos());
        let rows: Vec<_> =
            (first_number..).zip(self.events().skip(skipped)).map(|(n, event)| cells(n, event, start)).collect();

        let mut widths: [usize; 7] =
            std::array::from_fn(|column| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0));
        if rows.iter().all(|row| row[SESSION_COLUMN] == rows[0][SESSION_COLUMN]) {
            widths[SESSION_COLUMN] = 0;
        }

        let mut text = String::new();
        if self.dropped() > 0 {
            let _ = writeln!(text, "({} earlier events dropped)", self.dropped());
        }
        if skipped > 0 {
            let _ = writeln!(text, "({skipped} earlier events not shown)");
        }
        for row in [HEADINGS.map(String::from)].iter().filter(|_| !rows.is_empty()).chain(&rows) {
            let mut line = String::new();
            for (column, cell) in row.iter().enumerate().filter(|&(column, _)| widths[column] > 0) {
                // Formatting panics on a width past 65535, which a queue's name can reach.
                let width = widths[column].clamp(HEADINGS[column].len(), 80);
                let _ = match column {
                    EVENT_COLUMN => write!(line, "{cell:<width$}  "),
                    _ => write!(line, "{cell:>width$}  "),
                };
            }
            let _ = writeln!(text, "{}", line.trim_end());
        }
        let totals = self.totals();
        let _ = write!(
            text,
            "totals: {} events, {} bytes granted, {} bytes charged, {} frames delivered",
            totals.events, totals.granted, totals.charged, totals.deliveries
        );
        text
    }
}
