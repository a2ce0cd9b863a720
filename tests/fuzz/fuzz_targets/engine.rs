//! After any packets, to any sessions, with work held or not, each queue gives up exactly what it says that it has.
#![no_main]

use std::num::NonZeroUsize;
use std::sync::Arc;

use artemis_flow::audit::{Options, audit_trace};
use artemis_flow::engine::{ConsumerSpec, FullPolicy, SessionOptions};
use artemis_flow::sync::{Consumer, PostOffice, Session, SharedTrace};
use artemis_flow::wire::control::CreateQueue;
use artemis_flow::wire::*;

#[derive(Debug, arbitrary::Arbitrary)]
enum Action {
    Send { queue: bool, size: u8, priority: i8, expiration: u8, group: Option<bool> },
    SendLarge { queue: bool },
    SendChunk { size: u8, last: bool },
    Create { id: u8, queue: bool, browse_only: bool, priority: bool, selective: bool },
    Credit { id: u8, credits: i32 },
    SmallCredit { id: u8, credits: i8 },
    Force { id: u8 },
    Acknowledge { id: u8, message_id: u8, individual: bool },
    Expire { id: u8, message_id: u8 },
    CloseConsumer { id: u8 },
    Start,
    Stop,
    Commit,
    Rollback { last_as_delivered: bool },
    CloseSession,
    RequestCredits { queue: bool },
    Block { queue: bool, refuse: Option<bool> },
    Hold { queue: bool, holds: bool },
    Run { queue: bool, tasks: u8 },
    SetTime { queue: bool, now: u8 },
    SetWritable(bool),
}

libfuzzer_sys::fuzz_target!(|script: Vec<(u8, Action)>| {
    let (post_office, trace) = (PostOffice::default(), SharedTrace::default());
    let queues = ["a", "b"].map(|name| post_office.create_queue(CreateQueue::new(name.into())).unwrap());
    queues[1].set_exclusive(true);
    queues.iter().for_each(|queue| queue.set_fixed_time(Some(0)));
    let sessions = [0, 1, 2].map(|id| {
        let options = SessionOptions {
            id,
            min_large_message_size: NonZeroUsize::new(50).unwrap(),
            auto_commit_sends: id != 1,
            auto_commit_acks: id != 1,
            pre_acknowledge: id == 2,
            ..SessionOptions::default()
        };
        Session::new(post_office.clone(), options, Some(trace.clone()))
    });
    let of = |second: bool| &queues[usize::from(second)];
    let to = |queue| Message { address: Some(of(queue).name().clone()), ..Message::default() };
    let (id, tail, requires_response) =
        (|id: u8| i64::from(id % 3), SendTail::for_version(version::NEWEST, true), true);

    for (who, action) in script {
        let session = &sessions[usize::from(who) % 3];
        let send = |packet: Packet| drop(session.handle(&packet));
        match action {
            Action::Send { queue, size, priority, expiration, group } => {
                let properties = group.map(|group| ("_AMQ_GROUP_ID".into(), Value::Bool(group))).into_iter().collect();
                let body = vec![0; size.into()].into();
                let message =
                    Message { body, properties, priority: priority % 11, expiration: expiration.into(), ..to(queue) };
                send(SendMessage { message: Arc::new(message), tail }.into());
            }
            Action::SendLarge { queue } => send(SendLarge { message: Arc::new(to(queue)) }.into()),
            Action::SendChunk { size, last } => {
                send(SendChunk { body: vec![0; size.into()].into(), body_size: last.then_some(-1), tail }.into());
            }
            Action::Create { id: n, queue, browse_only, priority, selective } => {
                let filter = selective.then(|| format!("AMQSize % 3 = {}", id(n)).as_str().into());
                let (consumer_id, queue, priority) = (id(n), of(queue).name().clone(), priority.into());
                send(CreateConsumer { consumer_id, queue, filter, browse_only, requires_response, priority }.into());
            }
            Action::Credit { id: n, credits } => send(FlowCredit { consumer_id: id(n), credits }.into()),
            Action::SmallCredit { id: n, credits } => {
                send(FlowCredit { consumer_id: id(n), credits: credits.into() }.into())
            }
            Action::Force { id: n } => send(ForceDelivery { consumer_id: id(n), sequence: 1 }.into()),
            Action::Acknowledge { id: n, message_id, individual } => {
                let _ = session.change(|session| session.acknowledge(id(n), message_id.into(), individual));
            }
            Action::Expire { id: n, message_id } => {
                send(Expired { consumer_id: id(n), message_id: message_id.into() }.into())
            }
            Action::CloseConsumer { id: n } => send(CloseConsumer { consumer_id: id(n) }.into()),
            Action::Start => send(Start {}.into()),
            Action::Stop => send(Stop {}.into()),
            Action::Commit => send(Commit { correlation_id: None }.into()),
            Action::Rollback { last_as_delivered } => send(Rollback { last_as_delivered }.into()),
            Action::CloseSession => send(CloseSession {}.into()),
            Action::RequestCredits { queue } => {
                send(ProducerCreditsRequest { credits: 1, address: of(queue).name().clone() }.into());
            }
            Action::Block { queue, refuse } => {
                of(queue).set_full(refuse.map(|refuse| if refuse { FullPolicy::Refuse } else { FullPolicy::Block }));
            }
            Action::Hold { queue, holds } => of(queue).set_holds_work(holds),
            Action::Run { queue, tasks } => drop(of(queue).run_pending(tasks.into())),
            Action::SetTime { queue, now } => of(queue).set_fixed_time(Some(now.into())),
            Action::SetWritable(writable) => session.change(|session| session.set_writable(writable)),
        }
    }

    let report = audit_trace(&trace.lock(), Options::default());
    assert!(report.findings.iter().all(|finding| finding.code != "over-delivery"), "{report}");
    sessions.iter().for_each(|session| session.change(|session| session.close(false)));
    for queue in &queues {
        queue.set_holds_work(false);
        queue.set_fixed_time(Some(0));
        let count = queue.read(|queue| queue.message_count());
        let last = Consumer::alone(ConsumerSpec::new(0), queue, SessionOptions::default()).unwrap();
        last.receive_credits(FlowCredit::DISABLE).unwrap();
        let mut ids: Vec<_> = last
            .take_deliveries()
            .into_iter()
            .filter(|sent| sent.delivery.ends_message())
            .map(|sent| sent.message_id)
            .collect();
        assert_eq!(ids.len(), count);
        ids.sort_unstable();
        assert!(ids.is_sorted_by(|a, b| a < b), "a message was doubled");
    }
});
