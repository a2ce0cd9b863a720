//! Reading the JSON that management gives, whose fields and types differ between releases.

use serde_json::Value;

use super::{Address, Client, Consumer, History, Queue};

/// Many results are JSON inside a JSON string, and an empty string stands for an empty list.
pub fn unwrapped(result: &Value) -> Value {
    result.as_str().and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default()
}

pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// The paged listings write numbers as strings. The bound keeps sums of them from overflowing.
pub fn number(value: &Value) -> Option<i64> {
    let number = value.as_i64().or_else(|| value.as_str()?.parse().ok())?;
    Some(number.clamp(-(1 << 56), 1 << 56))
}

/// Artemis writes -1 for a limit that is off.
pub fn limit(value: &Value) -> Option<i64> {
    number(value).filter(|&limit| limit > 0)
}

pub fn flag(value: &Value) -> bool {
    value == true || value == "true"
}

pub fn text(value: &Value) -> Option<String> {
    value.as_str().filter(|text| !text.is_empty()).map(String::from)
}

fn time(millis: &Value) -> Option<f64> {
    limit(millis).map(|millis| millis as f64 / 1e3)
}

/// A row of `listQueues`, with the queue's name.
pub fn queue(row: &Value) -> Option<(String, Queue)> {
    let queue = Queue {
        id: number(&row["id"])?,
        address: text(&row["address"])?,
        messages: number(&row["messageCount"])?,
        delivering: number(&row["deliveringCount"])?,
        scheduled: number(&row["scheduledCount"]).unwrap_or(0),
        consumer_count: number(&row["consumerCount"])?,
        paused: flag(&row["paused"]),
        exclusive: flag(&row["exclusive"]),
        added: number(&row["messagesAdded"])?,
        acknowledged: number(&row["messagesAcked"])?,
        killed: number(&row["messagesKilled"])?,
        expired: number(&row["messagesExpired"]),
        ..Queue::default()
    };
    Some((text(&row["name"])?, queue))
}

/// A row of `listAllConsumersAsJSON`, with the queue's name. A browser gives nothing.
pub fn consumer(row: &Value) -> Option<(String, Consumer)> {
    let history = || {
        Some(History {
            delivered: number(&row["messagesDelivered"])?,
            acknowledged: number(&row["messagesAcknowledged"])?,
            uncommitted: number(&row["messagesAcknowledgedAwaitingCommit"])?,
            last_delivered: time(&row["lastDeliveredTime"]),
            last_acknowledged: time(&row["lastAcknowledgedTime"]),
        })
    };
    let history = history();
    let consumer = Consumer {
        session: text(&row["sessionID"])?,
        id: row["consumerID"].as_i64()?,
        created: time(&row["creationTime"])?,
        selector: text(&row["filter"]),
        // A broker that keeps a history leaves the uncommitted out of this count.
        held: number(&row["deliveringCount"])? + history.map_or(0, |history| history.uncommitted),
        history,
        ..Consumer::default()
    };
    Some((text(&row["queueName"])?, consumer)).filter(|_| !flag(&row["browseOnly"]))
}

/// A row of `listConsumers`, with the session's id.
pub fn client(row: &Value) -> Option<(String, Client)> {
    // Java writes a socket address as `name/10.0.0.5:51234`, mostly without the name.
    let address = text(&row["remoteAddress"]).map(|address| address.rsplit('/').next().unwrap_or_default().into());
    let user = text(&row["validatedUser"]).or_else(|| text(&row["user"]));
    let client = Client { address, id: text(&row["clientID"]), user, protocol: text(&row["protocol"]) };
    Some((text(&row["session"])?, client))
}

/// The result of `getAddressSettingsAsJSON`, in which newer brokers leave out what is not set.
pub fn address(settings: &Value) -> Address {
    let named = ["deadLetterAddress", "DLA", "expiryAddress"];
    Address {
        policy: text(&settings["addressFullMessagePolicy"]).unwrap_or_else(|| "PAGE".into()),
        max_bytes: limit(&settings["maxSizeBytes"]),
        max_messages: limit(&settings["maxSizeMessages"]),
        max_read_messages: limit(&settings["maxReadPageMessages"]),
        max_read_bytes: limit(&settings["maxReadPageBytes"]),
        dead_letter_addresses: named.iter().filter_map(|name| text(&settings[name])).collect(),
        ..Address::default()
    }
}

/// The id in a line of `listPreparedTransactions`: `DATE base64: ID XidImpl (...)`.
pub fn transaction_id(line: &Value) -> Option<String> {
    Some(line.as_str()?.split_once(" base64: ")?.1.split(" XidImpl").next()?.into())
}

/// The addresses of the messages that a row of `listPreparedTransactionDetailsAsJSON` has acknowledged.
pub fn acknowledged_addresses(row: &Value) -> impl Iterator<Item = &str> {
    items(&row["tx_related_messages"])
        .iter()
        .filter(|message| message["message_operation_type"] == "(-) receive")
        .filter_map(|message| message["message_properties"]["address"].as_str()?.split("::").next())
}

/// Where the first message of a queue was before the broker moved it there. AMQP has its own names for the property.
pub fn original_address(first_message: &Value) -> Option<String> {
    let mut properties = first_message[0].as_object()?.iter();
    text(properties.find(|(name, _)| name.ends_with("_AMQ_ORIG_ADDRESS") || name.ends_with("x-opt-ORIG-ADDRESS"))?.1)
}
