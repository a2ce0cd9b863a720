//! A conversation with a broker's management, through a temporary queue for the replies.

use std::time::Duration;

use super::session::check_reply;
use super::{Interrupt, RemoteSession};
use crate::proto::client::Error;
use crate::wire::control::{AddressInfo, AddressQuery, CreateQueue, DeleteQueue, QueueQuery};
use crate::wire::management::{Answer, DispatchSettings, Request, read_answer};
use crate::wire::{
    Assembly, CloseConsumer, CreateConsumer, Delivery, FlowCredit, Frame, Message, Payload, QueueInfo, SendMessage,
    SendTail, SimpleString, Start, code, kind,
};

/// How many requests are on their way at once, which bounds the replies that the broker has to keep.
const PIPELINE: usize = 500;
/// How long a wait for replies goes without looking for a refusal, which does not come through the reply queue.
const GLANCE: Duration = Duration::from_millis(20);
/// How long tidying up may take after a failure, which may be Ctrl-C or a broker that has stopped answering.
const LAST_WORDS: Duration = Duration::from_secs(2);
const CONSUMER_ID: i64 = 0;

/// A way to a broker's management.
pub trait Management {
    /// The answers, in the order of the requests.
    fn ask(&mut self, requests: &[Request]) -> Result<Vec<Answer>, Error>;

    fn dispatch_settings(&mut self, queues: &[&str]) -> Result<Vec<DispatchSettings>, Error>;

    /// Whether a queue is one through which management replies, to us or to another.
    fn is_reply_queue(&self, name: &str) -> bool;

    /// Our own reply queue.
    fn reply_queue(&self) -> &str;

    /// The seconds since our consumer on the reply queue was made.
    fn elapsed(&self) -> f64;

    fn wait_until(&mut self, elapsed: f64) -> Result<(), Error>;
}

pub struct Conversation<'a> {
    session: RemoteSession,
    interrupt: Interrupt<'a>,
    address: SimpleString,
    reply_prefix: String,
    reply_queue: String,
    has_reply_queue: bool,
    /// When the consumer of the replies was made.
    start: Duration,
}

/// Puts `need` before the broker's own words, if those are about a permission.
fn explain_refusal(error: Error, need: &str) -> Error {
    match error {
        Error::Broker { code: code @ code::SECURITY_EXCEPTION, text } => {
            Error::Broker { code, text: format!("{need}. The broker said {text:?}") }
        }
        other => other,
    }
}

impl Conversation<'_> {
    /// Lets `talk` ask its questions, and then leaves nothing behind. The session must be one that pre-acknowledges.
    pub fn hold<T, E: From<Error>>(
        session: RemoteSession,
        address: &str,
        interrupt: Interrupt<'_>,
        talk: impl FnOnce(&mut dyn Management) -> Result<T, E>,
    ) -> Result<T, E> {
        let mut conversation = Conversation {
            session: session.clone(),
            interrupt,
            address: address.into(),
            // An address that starts with the management address is never full, so replies come when all else is.
            reply_prefix: format!("{address}."),
            reply_queue: format!("{address}.artemis-flow-{:016x}", fastrand::u64(..)),
            has_reply_queue: false,
            start: Duration::ZERO,
        };
        let outcome = conversation.open().map_err(E::from).and_then(|()| talk(&mut conversation));
        if outcome.is_ok() {
            conversation.close();
        } else {
            let deadline = session.link().deadline_in(LAST_WORDS);
            Conversation { interrupt: &mut || session.link().has_passed(deadline), ..conversation }.close();
        }
        outcome
    }

    fn now(&self) -> Duration {
        self.session.link().0.now().elapsed
    }

    fn open(&mut self) -> Result<(), Error> {
        let address = self.address.clone();
        // Sent to an ordinary address, a request would land in somebody's queue. This one always exists, and has none.
        if !self.is_address_without_queues(address.clone())? {
            let hint = "give the one that its broker.xml has as <management-address>";
            return Err(Error::Argument(format!("{address:?} is not this broker's management address: {hint}")));
        }
        let need = format!("the user lacks the permission `manage` on the address {address:?}");
        let probe = self.send(Request::broker("version").to_message(&address, None));
        self.call(&probe).map_err(|error| explain_refusal(error, &need))?;

        let need = format!(
            "for the replies, the user needs the permissions `createAddress`, `createNonDurableQueue`, `consume` and \
             `send` on \"{}#\"",
            self.reply_prefix.escape_debug()
        );
        self.open_reply_queue().map_err(|error| explain_refusal(error, &need))
    }

    fn open_reply_queue(&mut self) -> Result<(), Error> {
        let queue = SimpleString::from(self.reply_queue.as_str());
        self.call(&CreateQueue { temporary: true, ..CreateQueue::new(queue.clone()) }.to_frame(0))?;
        self.has_reply_queue = true;
        let (consumer_id, requires_response) = (CONSUMER_ID, true);
        let consumer =
            CreateConsumer { consumer_id, queue, filter: None, browse_only: false, requires_response, priority: 0 };
        self.call(&consumer.to_frame(0))?;
        self.start = self.now();
        let channel = self.session.channel();
        self.write([FlowCredit { consumer_id, credits: -1 }.to_frame(channel), Start {}.to_frame(channel)])?;
        self.ask(&[Request::broker("version")]).map(drop)
    }

    fn close(mut self) {
        // The queue is temporary, so if this fails the broker deletes it with the connection.
        let _ = self.delete_reply_queue();
        let _ = self.session.close(self.interrupt);
    }

    fn delete_reply_queue(&mut self) -> Result<(), Error> {
        let name = SimpleString::from(self.reply_queue.as_str());
        if !self.has_reply_queue {
            return Ok(());
        }
        self.call(&CloseConsumer { consumer_id: CONSUMER_ID }.to_frame(0))?;
        self.call(&DeleteQueue { name: name.clone() }.to_frame(0))?;
        // Older brokers keep a temporary queue's address, unless they are set to delete addresses by themselves.
        if self.is_address_without_queues(name)? {
            let request = Request::broker("deleteAddress").call([self.reply_queue.as_str().into()]);
            self.call(&self.send(request.to_message(&self.address, None)))?;
        }
        Ok(())
    }

    fn is_address_without_queues(&mut self, address: SimpleString) -> Result<bool, Error> {
        let reply = self.call(&AddressQuery { address }.to_frame(0))?;
        let info = reply.as_ref().map(AddressInfo::from_frame).transpose().map_err(Error::BadFrame)?;
        Ok(info.is_some_and(|info| info.exists && info.queues.is_empty()))
    }

    fn call(&mut self, frame: &Frame) -> Result<Option<Frame>, Error> {
        let reply = self.session.handle_frame(frame, self.interrupt)?;
        reply.iter().try_for_each(check_reply)?;
        Ok(reply)
    }

    fn send(&self, message: Message) -> Frame {
        let tail = SendTail::for_version(self.session.wire_version(), true);
        SendMessage { message: message.into(), tail }.to_frame(self.session.channel())
    }

    fn write(&mut self, frames: impl IntoIterator<Item = Frame>) -> Result<(), Error> {
        let bytes: Vec<_> = frames.into_iter().flat_map(|frame| frame.bytes().clone()).collect();
        self.session.send_raw(&bytes, self.interrupt)
    }

    /// Sends a frame for each item, and collects a result for each from the deliveries and the direct replies.
    fn pipeline<I, T>(
        &mut self,
        items: &[I],
        frame: impl Fn(&Self, &I) -> Frame,
        mut read: impl FnMut(Vec<Delivery>, Vec<Frame>, &mut Vec<T>) -> Result<(), Error>,
    ) -> Result<Vec<T>, Error> {
        let timeout = self.session.settings().timeout;
        let (mut results, mut sent, mut deadline) = (Vec::new(), 0, self.now() + timeout);
        while results.len() < items.len() {
            let had = results.len();
            let frames: Vec<_> =
                items[sent..items.len().min(had + PIPELINE)].iter().map(|it| frame(self, it)).collect();
            sent += frames.len();
            self.write(frames)?;
            let arrived = self.session.wait_for_deliveries(None, 1, GLANCE, self.interrupt)?;
            let deliveries: Vec<_> = arrived.into_iter().flatten().map(|sent| sent.delivery).collect();
            let (has_news, replies) = (!deliveries.is_empty(), self.session.take_strays());
            replies.iter().try_for_each(check_reply)?;
            read(deliveries, replies, &mut results)?;
            if has_news || results.len() > had {
                deadline = self.now() + timeout;
            } else if self.now() >= deadline {
                return Err(Error::Timeout(format!("management did not answer within {} s", timeout.as_secs_f64())));
            }
        }
        Ok(results)
    }
}

impl Management for Conversation<'_> {
    /// The broker handles a session's requests one by one, so the replies keep their order.
    fn ask(&mut self, requests: &[Request]) -> Result<Vec<Answer>, Error> {
        let reply_to = SimpleString::from(self.reply_queue.as_str());
        let mut assembly = Assembly::default();
        let frame = |this: &Self, request: &Request| this.send(request.to_message(&this.address, Some(&reply_to)));
        self.pipeline(requests, frame, |deliveries, _, answers| {
            for delivery in deliveries {
                let is_last = delivery.ends_message();
                if let Err(error) = assembly.push(0, delivery) {
                    answers.extend(is_last.then(|| Err(error.to_string())));
                } else if is_last {
                    answers.extend(std::mem::take(&mut assembly).finish().iter().flatten().map(|it| read_answer(it)));
                }
            }
            Ok(())
        })
    }

    fn dispatch_settings(&mut self, queues: &[&str]) -> Result<Vec<DispatchSettings>, Error> {
        let frame = |this: &Self, name: &&str| QueueQuery { name: (*name).into() }.to_frame(this.session.channel());
        self.pipeline(queues, frame, |_, replies, settings| {
            for reply in replies.iter().filter(|reply| reply.kind() == kind::SESS_QUEUEQUERY_RESP_V3) {
                settings.push(reply.payload::<QueueInfo>().map_err(Error::BadFrame)?.into());
            }
            Ok(())
        })
    }

    fn is_reply_queue(&self, name: &str) -> bool {
        name.starts_with(&self.reply_prefix)
    }

    fn reply_queue(&self) -> &str {
        &self.reply_queue
    }

    fn elapsed(&self) -> f64 {
        (self.now() - self.start).as_secs_f64()
    }

    fn wait_until(&mut self, elapsed: f64) -> Result<(), Error> {
        let left = (self.start + Duration::from_secs_f64(elapsed)).saturating_sub(self.now());
        self.session.link().wait(left, self.interrupt, |_| None::<()>).map(drop)
    }
}
