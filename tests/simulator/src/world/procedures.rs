//! Runs the protocol's client procedures, for an operator or for a host. Each request takes a round trip, is sent again
//! when it gets no answer, and may land late, so a procedure races with the hosts.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::fmt;
use std::future::poll_fn;
use std::pin::Pin;
use std::rc::Rc;
use std::task::{Context, Poll as Polled, Waker};
use std::time::Duration;

use wasmcron_model::{Poll, Snapshot, Write};
use wasmcron_protocol::client::{Client, Connection};
use wasmcron_protocol::stored::Unreadable;
use wasmcron_protocol::{Found, Read, Refusal, Reply, Request, Tokens, Verdict};

use super::network::Asker;
use super::{Event, NAMESPACE, Pid, World};
use crate::{Branch, Checked, ms, secs};

/// How long a request is sent again before its procedure fails.
const RESEND_FOR: Duration = secs(15);

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Failure {
    Refused(Refusal),
    Unreadable(Unreadable),
    Rejected,
    /// The store was away or full.
    Store,
}

/// What the world does when a procedure has ended.
pub(super) type Ending = Box<dyn FnOnce(&mut World) -> Checked>;

pub(super) struct Procedure {
    /// The process that it dies with. An operator's has a pid of its own.
    owner: Pid,
    future: Pin<Box<dyn Future<Output = Ending>>>,
    wire: Wire,
    /// The request that is out, and when it was first sent.
    asking: Option<(Request, Duration)>,
}

/// Joins a procedure to the world.
#[derive(Clone)]
pub(super) struct Wire(Rc<RefCell<Exchange>>);

/// A procedure may have several wishes at once. They are granted one after the other.
struct Exchange {
    tokens: Tokens,
    wishes: VecDeque<Wish>,
    granted: usize,
    /// To the last wish that was granted. `None` is no answer, or the end of a sleep.
    answer: Option<Reply>,
}

enum Wish {
    Ask(Request),
    Sleep(Duration),
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{self:?}")
    }
}

impl From<Refusal> for Failure {
    fn from(refusal: Refusal) -> Failure {
        Failure::Refused(refusal)
    }
}

impl From<Unreadable> for Failure {
    fn from(unreadable: Unreadable) -> Failure {
        Failure::Unreadable(unreadable)
    }
}

impl Wire {
    async fn wish(&self, wish: Wish) -> Option<Reply> {
        self.0.borrow_mut().wishes.push_back(wish);
        let turn = self.0.borrow().granted + self.0.borrow().wishes.len();
        poll_fn(|_| if self.0.borrow().granted == turn { Polled::Ready(()) } else { Polled::Pending }).await;
        self.0.borrow_mut().answer.take()
    }
}

impl Connection for Wire {
    type Error = Failure;

    async fn snapshot(&self) -> Result<Snapshot, Failure> {
        let reply = self.wish(Wish::Ask(Request::Poll(Poll { offset: 0, limit: 0 }))).await;
        if let Some(Reply::Snapshot(snapshot, _)) = reply { Ok(snapshot) } else { Err(Failure::Store) }
    }

    async fn read(&self, read: Read) -> Result<Found, Failure> {
        let reply = self.wish(Wish::Ask(Request::Read(read))).await;
        if let Some(Reply::Found(found)) = reply { Ok(found) } else { Err(Failure::Store) }
    }

    async fn commit(&self, writes: Vec<Write>) -> Result<Vec<bool>, Failure> {
        let Some(Reply::Verdicts(verdicts)) = self.wish(Wish::Ask(Request::Commit(writes))).await else {
            return Err(Failure::Store);
        };
        let won = |verdict| match verdict {
            Verdict::Won | Verdict::Lost => Ok(verdict == Verdict::Won),
            Verdict::Rejected(_) => Err(Failure::Rejected),
            Verdict::Full => Err(Failure::Store),
        };
        verdicts.into_iter().map(won).collect()
    }

    fn is_rejection(error: &Failure) -> bool {
        *error == Failure::Rejected
    }

    async fn sleep(&self, duration: Duration) {
        self.wish(Wish::Sleep(duration)).await;
    }

    fn token(&self) -> u64 {
        self.0.borrow_mut().tokens.token()
    }
}

impl World {
    /// Returns the procedure's number.
    pub(super) fn spawn<F>(&mut self, owner: Pid, procedure: impl FnOnce(Client<Wire>) -> F) -> u64
    where
        F: Future<Output = Ending> + 'static,
    {
        self.spawn_on_wire(owner, |wire| procedure(Client::new(wire, NAMESPACE, "simulator")))
    }

    pub(super) fn spawn_on_wire<F>(&mut self, owner: Pid, procedure: impl FnOnce(Wire) -> F) -> u64
    where
        F: Future<Output = Ending> + 'static,
    {
        let (tokens, wishes) = (Tokens::new(self.dice.token()), VecDeque::new());
        let wire = Wire(Rc::new(RefCell::new(Exchange { tokens, wishes, granted: 0, answer: None })));
        let (id, future) = (self.next_serial(), Box::pin(procedure(wire.clone())));
        self.procedures.insert(id, Procedure { owner, future, wire, asking: None });
        self.schedule(Duration::ZERO, Event::Resume(id, None));
        id
    }

    pub(crate) fn has_operator(&self) -> bool {
        self.procedures.values().any(|procedure| procedure.owner.is_operator())
    }

    pub(super) fn resume(&mut self, id: u64, reply: Option<Reply>) -> Checked {
        let Some(mut procedure) =
            self.procedures.remove(&id).filter(|it| it.owner.is_operator() || self.is_alive(it.owner))
        else {
            return Ok(());
        };
        let process = self.hosts.get(procedure.owner.host).and_then(|host| host.process.as_ref());
        let frozen = process.map_or(Duration::ZERO, |process| process.frozen_until.saturating_sub(self.now));
        let unanswered =
            procedure.asking.as_ref().filter(|(_, since)| reply.is_none() && self.now < *since + RESEND_FOR);
        if !frozen.is_zero() {
            self.schedule(frozen, Event::Resume(id, reply.map(Box::new)));
        } else if let Some((request, _)) = unanswered {
            self.judge.coverage.reach_if(matches!(request, Request::Commit(_)), Branch::CommandResent);
            let (owner, request) = (procedure.owner, request.clone());
            self.later(ms(100), move |world| world.send(owner, Asker::Procedure(id), request));
        } else {
            if let Some(Reply::Snapshot(snapshot, _)) = &reply {
                self.store.believe(snapshot.now, self.now);
            }
            // The first poll of a future is the only one that no wish precedes.
            let mut exchange = procedure.wire.0.borrow_mut();
            exchange.granted += usize::from(exchange.wishes.pop_front().is_some());
            exchange.answer = reply;
            drop(exchange);
            if let Polled::Ready(ending) = procedure.future.as_mut().poll(&mut Context::from_waker(Waker::noop())) {
                return ending(self);
            }
            procedure.asking = None;
            match procedure.wire.0.borrow().wishes.front() {
                Some(Wish::Ask(request)) => {
                    procedure.asking = Some((request.clone(), self.now));
                    self.send(procedure.owner, Asker::Procedure(id), request.clone());
                }
                Some(Wish::Sleep(duration)) => self.schedule(*duration, Event::Resume(id, None)),
                None => unreachable!("a procedure waits only for its connection"),
            }
        }
        self.procedures.insert(id, procedure);
        Ok(())
    }
}
