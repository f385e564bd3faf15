//! The jobs that a host can run. They are spread over pages by a hash of their names, under a root that holds the hash
//! of each page, so that a changed job costs its host and every reader one page.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use wasmcron_model::{Change, Item, Kind, Name, Record, RecordId, Version};

use super::{decode, encode, is_default};
use crate::HostId;
use crate::ids::{digest, spread};

const JOB_PAGES: u8 = 128;
/// The load errors have a page of their own, after those of the jobs.
const ERROR_PAGE: u8 = JOB_PAGES;

/// A file that a host could not load.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct LoadError {
    /// The jobs that it concerns, as far as is known.
    pub jobs: Vec<String>,
    /// With the file and the line.
    pub message: String,
}

/// The root of a host's catalog. The host writes the pages as items of a write to the root.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct CatalogRecord {
    /// The hash of each page that is not empty.
    pages: BTreeMap<u8, Name>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
struct PageRecord {
    /// The revision of each job.
    #[serde(default, skip_serializing_if = "is_default")]
    jobs: BTreeMap<String, String>,
    #[serde(default, skip_serializing_if = "is_default")]
    errors: Vec<LoadError>,
}

#[derive(Debug)]
struct Page {
    hash: Name,
    content: PageRecord,
}

/// A catalog in memory. Copies share their pages.
#[derive(Clone, Debug)]
pub struct Catalog {
    hash: Name,
    pages: BTreeMap<u8, Arc<Page>>,
}

fn page_of(job: &str) -> u8 {
    (spread(job, 0) % u64::from(JOB_PAGES)) as u8
}

fn page_id(host: &str, number: u8) -> RecordId {
    RecordId::new(Kind::Catalog, format!("{host}/{number}"))
}

fn hash_of<'a>(pages: impl Iterator<Item = &'a Name>) -> Name {
    digest(pages.map(|hash| hash.as_bytes()))
}

impl CatalogRecord {
    pub fn id(host: &HostId) -> RecordId {
        RecordId::new(Kind::Catalog, host.as_str())
    }

    /// The host's lease advertises this.
    pub fn hash(&self) -> Name {
        hash_of(self.pages.values())
    }

    pub(crate) fn record(&self, id: RecordId, version: Version) -> Record {
        Record::plain(id, version, encode(self))
    }

    /// The part of the host's catalog that `held` have already, and the pages that are left to read.
    pub(crate) fn reuse(&self, host: &HostId, held: &[&Catalog]) -> (Catalog, Vec<RecordId>) {
        let (mut pages, mut unread) = (BTreeMap::new(), Vec::new());
        for (number, hash) in &self.pages {
            match held.iter().filter_map(|catalog| catalog.pages.get(number)).find(|page| page.hash == *hash) {
                Some(page) => drop(pages.insert(*number, page.clone())),
                None => unread.push(page_id(host.as_str(), *number)),
            }
        }
        (Catalog::new(pages), unread)
    }
}

impl Default for Catalog {
    fn default() -> Catalog {
        Catalog::new(BTreeMap::new())
    }
}

impl Catalog {
    fn new(pages: BTreeMap<u8, Arc<Page>>) -> Catalog {
        Catalog { hash: hash_of(pages.values().map(|page| &page.hash)), pages }
    }

    /// Every page that the host may have.
    pub fn page_ids(host: &HostId) -> Vec<RecordId> {
        (0..=ERROR_PAGE).map(|number| page_id(host.as_str(), number)).collect()
    }

    /// The pages that hold all that the host says about one job.
    pub fn page_ids_for(host: &HostId, job: &str) -> Vec<RecordId> {
        [page_of(job), ERROR_PAGE].map(|number| page_id(host.as_str(), number)).into()
    }

    /// Adds those of the records that are readable pages of this host. Pages that were read at different times are
    /// each true of their own jobs, and the hash tells whether they add up to the catalog that the host advertises.
    pub fn with_pages<'a>(mut self, host: &HostId, records: impl IntoIterator<Item = &'a Record>) -> Catalog {
        let page = |record: &Record| {
            let number = record.id.key.strip_prefix(host.as_str())?.strip_prefix('/')?.parse().ok()?;
            Some((number, Arc::new(Page { hash: digest([record.body.as_slice()]), content: decode(record).ok()? })))
        };
        self.pages.extend(records.into_iter().filter_map(page));
        Catalog::new(self.pages)
    }

    pub fn hash(&self) -> &str {
        &self.hash
    }

    pub fn revision(&self, job: &str) -> Option<&String> {
        self.pages.get(&page_of(job))?.content.jobs.get(job)
    }

    pub fn job_count(&self) -> usize {
        self.pages.values().map(|page| page.content.jobs.len()).sum()
    }

    pub fn errors(&self) -> &[LoadError] {
        self.pages.get(&ERROR_PAGE).map_or(&[], |page| &page.content.errors)
    }

    /// The jobs, with their revisions here, that `other` lacks or has in another revision.
    pub(crate) fn difference<'a>(&'a self, other: &'a Catalog) -> impl Iterator<Item = (&'a String, &'a String)> {
        let differing = self.pages.iter().filter(|(number, page)| other.page_hash(**number) != Some(&page.hash));
        let jobs = differing.flat_map(|(_, page)| &page.content.jobs);
        jobs.filter(|(job, revision)| other.revision(job) != Some(*revision))
    }

    fn page_hash(&self, number: u8) -> Option<&Name> {
        self.pages.get(&number).map(|page| &page.hash)
    }

    /// A copy with these revisions, in which `None` removes a job, and with these errors in place of the old ones.
    pub(crate) fn updated(&self, revisions: Vec<(String, Option<String>)>, errors: Vec<LoadError>) -> Catalog {
        let mut edited: BTreeMap<u8, PageRecord> = BTreeMap::new();
        for (job, revision) in revisions {
            let copy = |number: &u8| self.pages.get(number).map(|page| page.content.clone()).unwrap_or_default();
            let jobs = &mut edited.entry(page_of(&job)).or_insert_with_key(copy).jobs;
            match revision {
                Some(revision) => jobs.insert(job, revision),
                None => jobs.remove(&job),
            };
        }
        if errors != self.errors() {
            edited.insert(ERROR_PAGE, PageRecord { jobs: BTreeMap::new(), errors });
        }
        let mut pages = self.pages.clone();
        for (number, mut content) in edited {
            // A map that is built at once has full nodes, and takes a third of the memory.
            content.jobs = content.jobs.into_iter().collect();
            if is_default(&content) {
                pages.remove(&number);
            } else {
                pages.insert(number, Arc::new(Page { hash: digest([encode(&content).as_slice()]), content }));
            }
        }
        Catalog::new(pages)
    }

    pub(crate) fn root(&self) -> CatalogRecord {
        CatalogRecord { pages: self.pages.iter().map(|(number, page)| (*number, page.hash.clone())).collect() }
    }

    /// The items that turn the pages under the `stored` root into those of this catalog.
    pub(crate) fn page_changes(&self, root: &RecordId, stored: &CatalogRecord, version: Version) -> Vec<Item> {
        let numbers: BTreeSet<u8> = self.pages.keys().chain(stored.pages.keys()).copied().collect();
        let differing = numbers.into_iter().filter(|number| self.page_hash(*number) != stored.pages.get(number));
        let change = |number| match self.pages.get(&number) {
            Some(page) => Change::Put(Record::plain(page_id(&root.key, number), version, encode(&page.content))),
            None => Change::Delete(page_id(&root.key, number)),
        };
        differing.map(change).map(Item::Record).collect()
    }
}

#[cfg(test)]
mod tests {
    use wasmcron_model::{Memory, Write};

    use super::*;

    fn publish(store: &mut Memory, host: &HostId, catalog: &Catalog) {
        let (id, version) = (CatalogRecord::id(host), Version(1));
        let stored = store.get(&id).map(|root| decode(root).unwrap());
        let pages = catalog.page_changes(&id, stored.as_ref().unwrap_or(&CatalogRecord::default()), version);
        let root = Change::Put(catalog.root().record(id, version));
        assert!(store.commit(&Write::new(stored.map(|_| version), root, pages)));
    }

    /// The host's catalog, and how many pages were read for it.
    fn read(store: &Memory, host: &HostId, held: &Catalog) -> (Catalog, usize) {
        let root: CatalogRecord = decode(store.get(&CatalogRecord::id(host)).unwrap()).unwrap();
        let (catalog, unread) = root.reuse(host, &[held]);
        let catalog = catalog.with_pages(host, unread.iter().filter_map(|id| store.get(id)));
        assert_eq!(catalog.hash(), root.hash());
        (catalog, unread.len())
    }

    #[test]
    fn a_reader_fetches_one_page_for_a_changed_job_and_empty_pages_are_deleted() {
        let (store, host) = (&mut Memory::default(), &HostId::from("a/1#0#1000"));
        let all =
            |revision: Option<&str>| (0..10_000).map(|n| (format!("job-{n}"), revision.map(Into::into))).collect();
        let errors = vec![LoadError { jobs: Vec::new(), message: "broken".to_owned() }];
        let own = Catalog::default().updated(all(Some("r1")), errors.clone());
        publish(store, host, &own);
        let (old, _) = read(store, host, &Catalog::default());
        assert_eq!((old.job_count(), old.errors()), (10_000, &errors[..]));

        let (job, revision) = ("job-7".to_owned(), "r2".to_owned());
        let own = own.updated(vec![(job.clone(), Some(revision.clone()))], errors);
        publish(store, host, &own);
        let (new, pages) = read(store, host, &old);
        assert_eq!((pages, new.difference(&old).collect()), (1, vec![(&job, &revision)]));

        publish(store, host, &own.updated(all(None), Vec::new()));
        assert_eq!((read(store, host, &new).0.job_count(), store.count(Kind::Catalog, "")), (0, 1));
    }
}
