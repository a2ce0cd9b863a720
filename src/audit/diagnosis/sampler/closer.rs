//! The questions that follow the second sample.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use super::{Named, Outcome, Sampler, each, paged, since};
use crate::audit::diagnosis::cause::{Cause, verdicts};
use crate::audit::diagnosis::listing::{self, flag, items, limit, number, text, unwrapped};
use crate::audit::diagnosis::{Disk, Queue, Survey};
use crate::wire::management::Request;

/// Counting a selector's matches reads the whole queue, from disk if it is paged.
const MOST_MESSAGES_TO_MATCH: i64 = 100_000;
/// These releases 2.x count among the first `management-browse-page-size` messages only, which is 200 by default.
const COUNTS_ONE_PAGE: std::ops::Range<u32> = 18..50;
const BROWSE_PAGE_SIZE: i64 = 200;
const MOST_GROUPS_TO_LIST: i64 = 10_000;
/// A listing of one queue's consumers is not spoilt when others close, but the broker goes through them all for it.
const MOST_LISTINGS: usize = 100;

impl Sampler<'_> {
    /// What may hold producers back.
    pub(super) fn measure_space(&mut self, Survey { addresses, disk, .. }: &mut Survey) -> Outcome<()> {
        let max_percent = number(&self.ask_one(Request::broker("maxDiskUsage"))?).filter(|max| (0..100).contains(max));
        if let Some(max_percent) = max_percent
            && self.has(since::DISK_USAGE, "Whether the disk is past max-disk-usage")
        {
            let used = self.ask_one(Request::broker("diskStoreUsage"))?.as_f64();
            *disk = used.map(|share| Disk { used_percent: share * 100.0, max_percent });
        }
        if self.minor >= since::BLOCKED_BY_OPERATOR {
            self.read_addresses(addresses.iter_mut(), "blockedViaManagement", |address, blocked| {
                address.blocked_by_operator = flag(blocked);
            })?;
        }
        let limited: Vec<_> = addresses.iter_mut().filter(|(_, address)| address.stops_producers_when_full()).collect();
        if limited.is_empty() {
            return Ok(());
        }
        let used = number(&self.ask_one(Request::broker("addressMemoryUsage"))?);
        let global = used.zip(limit(&self.ask_one(Request::broker("globalMaxSize"))?));
        self.read_addresses(limited, "addressSize", |address, size| {
            (address.bytes, address.global) = (number(size), global);
        })
    }

    /// Finds the addresses whose messages are in the transactions that have stayed prepared.
    pub(super) fn read_transactions(&mut self, Survey { before, after, .. }: &mut Survey) -> Outcome<()> {
        if before.prepared.is_disjoint(&after.prepared) {
            return Ok(());
        }
        let rows = unwrapped(&self.ask_one(Request::broker("listPreparedTransactionDetailsAsJSON").call([]))?);
        let mut by_address = BTreeMap::<_, BTreeMap<_, _>>::new();
        for row in items(&rows) {
            let Some(id) = row["xid_as_base64"].as_str().filter(|id| before.prepared.contains(*id)) else { continue };
            for address in listing::acknowledged_addresses(row) {
                *by_address.entry(address).or_default().entry(id.to_owned()).or_default() += 1;
            }
        }
        for queue in after.queues.values_mut() {
            queue.transactions = by_address.get(queue.address.as_str()).cloned().unwrap_or_default();
        }
        Ok(())
    }

    /// Asks what could make the verdicts so far more specific, or overturn them.
    pub(super) fn look_closer(&mut self, survey: &mut Survey) -> Outcome<()> {
        let mut causes = BTreeMap::new();
        for (name, queue) in &survey.after.queues {
            causes.extend(verdicts(survey, name, queue).last().map(|(cause, _)| (name.clone(), *cause)));
        }
        let Survey { after, addresses, .. } = survey;
        let mut suspects: Vec<_> = after.queues.iter_mut().filter(|(name, _)| causes.contains_key(*name)).collect();
        let is_stalled = |name: &String| matches!(causes[name], Cause::NotAcknowledging | Cause::NotAsking);

        let stalled: BTreeSet<_> =
            suspects.iter().filter(|(name, _)| is_stalled(name)).map(|(_, queue)| queue.address.clone()).collect();
        let mut paging: Vec<_> = addresses.iter_mut().filter(|(name, _)| stalled.contains(*name)).collect();
        self.read_addresses(each(&mut paging), "paging", |address, paging| address.paging = flag(paging))?;
        paging.retain(|(_, address)| address.paging);
        if self.minor >= since::READ_LIMITS && !paging.is_empty() {
            self.has(since::READ_LIMITS_IN_SETTINGS, "Whether a paging address is at a max-read-page limit");
        }
        // The settings do not always have the defaults.
        if self.minor >= since::READ_LIMITS_OF_ADDRESS {
            self.read_addresses(each(&mut paging), "maxPageReadMessages", |it, most| {
                it.max_read_messages = limit(most)
            })?;
            self.read_addresses(paging, "maxPageReadBytes", |it, most| it.max_read_bytes = limit(most))?;
        }
        let is_paged = |queue: &Queue| addresses.get(&queue.address).is_some_and(|address| address.paging);
        let paged = each(&mut suspects).filter(|(_, queue)| is_paged(queue));
        self.read_queues(paged, "deliveringSize", |queue, bytes| queue.delivering_bytes = bytes)?;

        let holds = |name: &String| matches!(causes[name], Cause::NotAcknowledging | Cause::Hogging { .. });
        let holding = each(&mut suspects).filter(|(name, _)| holds(name));
        self.read_queues(holding, "groupCount", |queue, count| queue.group_count = count.unwrap_or(0))?;
        self.find_group_owners(each(&mut suspects).filter(|(name, _)| is_stalled(name)))?;
        self.count_matches(each(&mut suspects).filter(|(name, queue)| {
            queue.delivering == 0 && matches!(causes[*name], Cause::NotAsking | Cause::Undecided { .. })
        }))?;
        suspects.retain(|(_, queue)| !queue.consumers.is_empty());
        self.name_clients(suspects)?;
        if after.queues.values().any(|queue| queue.consumers.iter().any(|it| queue.hides_progress_of(it))) {
            let sentence =
                "OpenWire consumers of a non-destructive queue: the broker records no acknowledgement of theirs.";
            self.skip("OpenWire", sentence);
        }
        Ok(())
    }

    fn find_group_owners<'q>(&mut self, queues: impl Iterator<Item = Named<'q, Queue>>) -> Outcome<()> {
        let grouped = queues.filter(|(_, queue)| (1..=MOST_GROUPS_TO_LIST).contains(&queue.group_count));
        let requests = grouped.map(|(name, queue)| (Request::queue(name, "listGroupsAsJSON").call([]), queue));
        self.ask_each(requests, |queue, result| {
            let mut owned = BTreeMap::<_, Vec<_>>::new();
            for row in items(&unwrapped(&result)) {
                let owner = (text(&row["sessionID"]), row["consumerID"].as_i64());
                owned.entry(owner).or_default().extend(text(&row["groupID"]));
            }
            for consumer in &mut queue.consumers {
                consumer.groups =
                    owned.remove(&(Some(consumer.session.clone()), Some(consumer.id))).unwrap_or_default();
                consumer.groups.sort();
            }
        })
    }

    fn count_matches<'q>(&mut self, queues: impl Iterator<Item = Named<'q, Queue>>) -> Outcome<()> {
        let mut by_selector = BTreeMap::<_, Vec<_>>::new();
        for (name, queue) in queues {
            for consumer in &mut queue.consumers {
                let Some(selector) = &consumer.selector else { continue };
                if COUNTS_ONE_PAGE.contains(&self.minor) && queue.messages > BROWSE_PAGE_SIZE {
                    let sentence = format!(
                        "Whether selectors match past the first {BROWSE_PAGE_SIZE} messages of a queue such as {name:?}: \
                         this broker counts no further. If they do, its no-match is really not-asking."
                    );
                    self.skip("later matches", sentence);
                }
                if queue.messages <= MOST_MESSAGES_TO_MATCH {
                    by_selector.entry((name, selector)).or_default().push(&mut consumer.matching);
                } else {
                    let limit = format!("more than {MOST_MESSAGES_TO_MATCH} messages");
                    self.skip("matches", format!("Whether selectors match, on a queue of {limit} such as {name:?}."));
                }
            }
        }
        let requests = by_selector
            .into_iter()
            .map(|((name, selector), counts)| (Request::queue(name, "countMessages").call([json!(selector)]), counts));
        self.ask_each(requests, |counts, result| counts.into_iter().for_each(|count| *count = number(&result)))
    }

    fn name_clients(&mut self, queues: Vec<Named<'_, Queue>>) -> Outcome<()> {
        let filters = match queues.len() {
            ..=MOST_LISTINGS => {
                queues.iter().map(|(name, _)| json!({"field": "queue", "operation": "EQUALS", "value": name})).collect()
            }
            _ => vec![json!({"field": "", "operation": "", "value": ""})],
        };
        let mut by_session = BTreeMap::new();
        self.ask_each(filters.iter().map(|filter| (paged("listConsumers", filter), ())), |(), page| {
            by_session.extend(items(&unwrapped(&page)["data"]).iter().filter_map(listing::client));
        })?;
        for consumer in queues.into_iter().flat_map(|(_, queue)| &mut queue.consumers) {
            consumer.client = by_session.get(&consumer.session).cloned().unwrap_or_default();
        }
        Ok(())
    }
}
