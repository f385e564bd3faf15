//! Hosts that drain one outbox while they are killed and frozen, while replies are lost and writes land late, and while
//! the application's commits overtake each other.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::pin::Pin;
use std::task::{Context, Waker};
use std::time::Duration;

use wasmcron_model::{Kind, Snapshot, Write};
use wasmcron_protocol::client::{Client, Connection};
use wasmcron_protocol::outbox::{Drainer, Front, MAX_BATCH_ROWS, ReadRow, Row, Table, Window};
use wasmcron_protocol::stored::{INPUT, RowId, Unreadable};
use wasmcron_protocol::{Found, Read, Refusal, Tokens};

use crate::migration::{client, migrated};
use crate::store::{NOW, Store, finish, give_way};

const JOB: &str = "mail";
const KEYS: [&str; 3] = ["a", "b", "c"];
const SEEDS: u64 = 150;
const STEPS: u32 = 1_500;
/// The store rejects a write with an input that starts with this.
const HUGE: &str = "huge";

#[derive(Clone, Debug, thiserror::Error)]
enum Fault {
    #[error("no reply")]
    Away,
    #[error("too large")]
    Rejected,
    #[error(transparent)]
    Refused(#[from] Refusal),
    #[error(transparent)]
    Unreadable(#[from] Unreadable),
}

struct World {
    store: Store,
    /// The rows that are committed, each with its error.
    table: RefCell<BTreeMap<i64, (Row, Option<String>)>>,
    /// Writes whose senders have given up on them.
    late: RefCell<Vec<Write>>,
    dice: RefCell<Tokens>,
    has_faults: Cell<bool>,
    now: Cell<Duration>,
    /// The stamp of the table's rows.
    stamp: Cell<u32>,
}

impl World {
    fn new(seed: u64) -> World {
        let (table, late, has_faults, now, stamp) = Default::default();
        World { store: migrated(), table, late, dice: RefCell::new(Tokens::new(seed)), has_faults, now, stamp }
    }

    fn roll(&self, sides: usize) -> usize {
        (self.dice.borrow_mut().token() >> 16) as usize % sides
    }

    fn strikes(&self, one_in: usize) -> bool {
        self.has_faults.get() && self.roll(one_in) == 0
    }

    /// Others work before and after each statement, and its answer may be lost.
    async fn statement<T>(
        &self,
        work: impl FnOnce(&mut BTreeMap<i64, (Row, Option<String>)>) -> T,
    ) -> Result<T, Fault> {
        give_way().await;
        let answer = work(&mut self.table.borrow_mut());
        give_way().await;
        if self.strikes(30) { Err(Fault::Away) } else { Ok(answer) }
    }

    async fn pending(&self, window: &Window, limit: usize) -> Result<Vec<ReadRow>, Fault> {
        self.statement(|table| {
            let rows = table.iter().filter(|(id, (row, error))| {
                error.is_none() && Some(**id) > window.after && !window.except.contains(&row.job)
            });
            rows.take(limit).map(|(id, (row, _))| (RowId(*id, self.stamp.get()), Ok(row.clone()))).collect()
        })
        .await
    }

    fn host(&self) -> Pin<Box<dyn Future<Output = ()> + '_>> {
        // Only after a full batch does a host read ahead.
        self.host_with([2, 5, MAX_BATCH_ROWS][self.roll(3)])
    }

    fn host_with(&self, batch_rows: usize) -> Pin<Box<dyn Future<Output = ()> + '_>> {
        Box::pin(async move {
            let (client, mut drainer) =
                (Client::new(self, "default", ""), Drainer::new(Duration::from_secs(5), batch_rows));
            loop {
                let is_loading = async |job: &str| job == "loading";
                let _ = drainer.round(&client, &mut &*self, is_loading, self.now.get()).await;
            }
        })
    }

    fn step(&self, host: &mut Pin<Box<dyn Future<Output = ()> + '_>>) {
        self.now.update(|now| now + Duration::from_millis(50));
        let _ = host.as_mut().poll(&mut Context::from_waker(Waker::noop()));
    }

    /// Until every row is done, has an error, or is for the job that never loads.
    fn drain(&self, hosts: &mut [Pin<Box<dyn Future<Output = ()> + '_>>]) {
        let is_drained = || self.table.borrow().values().all(|(row, error)| error.is_some() || row.job == "loading");
        for _ in 0..100_000 {
            if is_drained() {
                return;
            }
            hosts.iter_mut().for_each(|host| self.step(host));
        }
        panic!("rows are left, from {:?} on", self.table.borrow().first_key_value());
    }

    /// The sorted inputs of the runs that have this key.
    fn inputs(&self, key: Option<&str>) -> Vec<String> {
        let rows = self.store.rows().into_iter().filter(|row| row.job == JOB && row.key.as_deref() == key);
        let attached = rows.flat_map(|row| self.store.memory.borrow().attachments(&row.id, INPUT, None));
        let mut inputs = Vec::from_iter(attached.map(|input| String::from_utf8(input.body).unwrap()));
        inputs.retain(|input| input.starts_with("row"));
        inputs.sort();
        inputs
    }
}

impl Connection for &World {
    type Error = Fault;

    async fn snapshot(&self) -> Result<Snapshot, Fault> {
        Ok(self.store.snapshot().await.unwrap())
    }

    async fn read(&self, read: Read) -> Result<Found, Fault> {
        let found = self.store.read(read).await.unwrap();
        if self.strikes(40) { Err(Fault::Away) } else { Ok(found) }
    }

    async fn commit(&self, writes: Vec<Write>) -> Result<Vec<bool>, Fault> {
        let is_huge =
            |item: &_| matches!(item, wasmcron_model::Item::Attach(it) if it.body.starts_with(HUGE.as_bytes()));
        if writes.iter().flat_map(|write| &write.items).any(is_huge) {
            return Err(Fault::Rejected);
        } else if self.strikes(15) {
            self.late.borrow_mut().extend(writes);
            return Err(Fault::Away);
        } else if self.strikes(15) {
            self.store.commit(writes.clone()).await.unwrap();
        }
        let verdicts = self.store.commit(writes).await.unwrap();
        if self.strikes(15) { Err(Fault::Away) } else { Ok(verdicts) }
    }

    fn is_rejection(error: &Fault) -> bool {
        matches!(error, Fault::Rejected)
    }

    async fn sleep(&self, _: Duration) {
        give_way().await;
    }

    fn token(&self) -> u64 {
        self.dice.borrow_mut().token()
    }
}

impl Table for &World {
    type Error = Fault;

    async fn look(&mut self, window: &Window) -> Result<Front, Fault> {
        let rows = self.pending(window, window.limit).await?;
        Ok(Front { outbox: "shop".to_owned(), rows: rows.len(), first: rows.first().map(|(id, _)| id.0) })
    }

    async fn read(&mut self, window: &Window, front: &Front) -> Result<Vec<ReadRow>, Fault> {
        self.pending(window, front.rows).await
    }

    async fn find(&mut self, ids: &[i64]) -> Result<Vec<RowId>, Fault> {
        let stamped = |id: &i64| RowId(*id, self.stamp.get());
        self.statement(|table| ids.iter().filter(|id| table.contains_key(id)).map(stamped).collect()).await
    }

    async fn delete(&mut self, ids: &[i64]) -> Result<(), Fault> {
        self.statement(|table| table.retain(|id, _| !ids.contains(id))).await
    }

    async fn set_errors(&mut self, errors: &[(i64, String)]) -> Result<(), Fault> {
        self.statement(|table| {
            for (id, why) in errors {
                table.entry(*id).and_modify(|(_, error)| *error = Some(why.clone()));
            }
        })
        .await
    }
}

/// What the rows come to if each takes effect once, in order.
#[derive(Default)]
struct Expected {
    keyless: Vec<String>,
    /// For each key, the inputs of its runs, and whether the last still waits.
    keyed: BTreeMap<&'static str, (Vec<String>, bool)>,
    /// For each key, the input of its schedule.
    schedules: BTreeMap<&'static str, String>,
    /// For each bad row, a part of its error.
    errors: BTreeMap<i64, &'static str>,
}

impl Expected {
    fn next_row(&mut self, world: &World, id: i64) -> Row {
        let (input, key) = (format!("row {id:04}"), KEYS[world.roll(KEYS.len())]);
        let plain = Row { job: JOB.to_owned(), input: Some(input.clone()), ..Row::default() };
        let keyed =
            |operation: &str| Row { operation: Some(operation.into()), job_key: Some(key.into()), ..plain.clone() };
        let (runs, waits) = self.keyed.entry(key).or_default();
        match world.roll(20) {
            0..4 => {
                runs.truncate(runs.len() - usize::from(std::mem::replace(waits, true)));
                runs.push(input);
                Row { run_at: Some(NOW + Duration::from_secs(60)), ..keyed("replace") }
            }
            4..6 => {
                *waits = false;
                Row { input: None, ..keyed("cancel") }
            }
            6..8 => {
                self.schedules.insert(key, input);
                Row { schedule: Some("@daily".to_owned()), ..keyed("schedule") }
            }
            8 => {
                self.schedules.remove(key);
                Row { input: None, ..keyed("unschedule") }
            }
            9 => {
                let (row, why) = match world.roll(4) {
                    0 => (Row { job: "absent".to_owned(), ..plain.clone() }, "no job"),
                    1 => (keyed("remove"), "no operation"),
                    2 => (Row { input: Some(HUGE.to_owned()), ..plain.clone() }, "too large"),
                    _ => return Row { job: "loading".to_owned(), ..plain },
                };
                self.errors.insert(id, why);
                row
            }
            _ => {
                self.keyless.push(input);
                plain
            }
        }
    }

    #[track_caller]
    fn assert_met(&self, world: &World, seed: u64) {
        assert_eq!(world.inputs(None), self.keyless, "seed {seed}");
        for key in KEYS {
            let runs = self.keyed.get(key).map(|(runs, _)| runs.clone()).unwrap_or_default();
            assert_eq!(world.inputs(Some(key)), runs, "seed {seed}, key {key}");
            let schedule = finish(client(&world.store).schedule(JOB, key)).unwrap();
            assert_eq!(schedule.and_then(|it| it.input).as_ref(), self.schedules.get(key), "seed {seed}, key {key}");
        }
        let table = world.table.borrow();
        let failed = BTreeMap::from_iter(table.iter().filter_map(|(id, (_, error))| Some((id, error.as_ref()?))));
        assert!(failed.keys().copied().eq(self.errors.keys()), "seed {seed}: {failed:?}");
        assert!(self.errors.iter().all(|(id, why)| failed[id].contains(why)), "seed {seed}: {failed:?}");
    }
}

#[test]
fn each_row_takes_effect_once_and_in_the_order_of_its_key() {
    for seed in 0..SEEDS {
        let (world, mut expected) = (World::new(seed), Expected::default());
        let (mut hosts, mut thaws) = ([(); 3].map(|()| world.host()), [0; 3]);
        let (mut uncommitted, mut last_id) = (Vec::<(i64, Row)>::new(), 0);
        let commit = |(id, row)| _ = world.table.borrow_mut().insert(id, (row, None));
        world.has_faults.set(true);
        for step in 0..STEPS {
            let host = world.roll(hosts.len());
            match world.roll(200) {
                0 => hosts[host] = world.host(),
                1 => thaws[host] = step + 300,
                2..6 => world.late.take().iter().for_each(|write| _ = world.store.memory.borrow_mut().commit(write)),
                6..9 => uncommitted.pop().into_iter().for_each(commit),
                9..22 => {
                    last_id += 1;
                    let row = expected.next_row(&world, last_id);
                    // The rows of one key are in order only if each commits before the next is inserted.
                    if row.job_key.is_none() && world.roll(3) == 0 {
                        uncommitted.push((last_id, row))
                    } else {
                        commit((last_id, row))
                    }
                }
                _ if thaws[host] <= step => world.step(&mut hosts[host]),
                _ => {}
            }
        }
        world.has_faults.set(false);
        uncommitted.into_iter().for_each(commit);
        world.drain(&mut hosts);
        world.late.take().iter().for_each(|write| _ = world.store.memory.borrow_mut().commit(write));
        (0..200).for_each(|_| hosts.iter_mut().for_each(|host| world.step(host)));

        expected.assert_met(&world, seed);
    }
}

#[test]
fn a_new_row_with_the_id_of_one_that_was_done_is_not_taken_for_it() {
    let world = World::new(0);
    let row = |input: &str| (Row { job: JOB.to_owned(), input: Some(input.to_owned()), ..Row::default() }, None);
    world.table.borrow_mut().insert(1, row("row before"));
    let mut doomed = world.host();
    while !world.table.borrow().is_empty() {
        world.step(&mut doomed);
    }
    drop(doomed);

    world.stamp.set(1);
    world.table.borrow_mut().insert(1, row("row after"));
    world.drain(&mut [world.host()]);

    assert_eq!(world.inputs(None), ["row after", "row before"]);
    assert_eq!(world.store.records(Kind::Receipt, "/ticket/"), []);
}

#[test]
fn a_row_that_commits_late_goes_before_the_later_rows_of_its_key_that_were_read_ahead() {
    let world = World::new(0);
    let insert = |id: i64, key: Option<&str>| {
        let (operation, job_key) = (key.map(|_| "replace".to_owned()), key.map(str::to_owned));
        let row = Row { job: JOB.to_owned(), input: Some(format!("row {id}")), operation, job_key, ..Row::default() };
        world.table.borrow_mut().insert(id, (row, None));
    };
    [2, 3].into_iter().for_each(|id| insert(id, None));
    let mut host = world.host_with(2);
    while world.store.records(Kind::Receipt, "/ticket/").is_empty() {
        world.step(&mut host);
    }

    [1, 4].into_iter().for_each(|id| insert(id, Some("a")));
    world.drain(&mut [host]);

    assert_eq!(world.inputs(Some("a")), ["row 4"]);
}

#[test]
fn rows_that_were_read_ahead_are_dropped_once_another_host_has_had_a_batch() {
    let world = World::new(0);
    let row = |id: i64| (Row { job: JOB.to_owned(), input: Some(format!("row {id}")), ..Row::default() }, None);
    let round = |drainer: &mut Drainer| {
        let client = Client::new(&world, "default", "");
        finish(drainer.round(&client, &mut &world, async |_: &str| false, Duration::ZERO)).unwrap().done
    };
    let [mut slow, mut other] = [(); 2].map(|()| Drainer::new(Duration::from_secs(5), 2));
    world.table.borrow_mut().extend((1..=4).map(|id| (id, row(id))));
    assert_eq!(round(&mut slow), 2);
    assert_eq!(round(&mut other), 2);

    // The first of the ids is back, as after the table was emptied.
    world.table.borrow_mut().insert(3, row(5));
    assert_eq!([round(&mut slow), round(&mut slow)], [0, 1]);

    assert_eq!(world.inputs(None), ["row 1", "row 2", "row 3", "row 4", "row 5"]);
}
