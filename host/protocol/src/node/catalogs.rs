//! Reading the other hosts' catalogs: first the roots, and then the pages that this host has no copy of.

use wasmcron_model::Record;

use super::entry::Freshness;
use super::fleet::Regrouped;
use super::{Node, Purpose, Request};
use crate::stored::{Catalog, CatalogRecord, Cursor, decode};
use crate::{HostId, Read};

impl Node {
    pub(super) fn read_catalogs(&mut self) {
        let unknown = self.fleet.catalogs_to_read(self.registry.catalog.as_ref());
        let is_reading = |purpose: &Purpose| matches!(purpose, Purpose::CatalogRoots | Purpose::CatalogPages(_));
        if !unknown.is_empty() && !self.pending.values().any(is_reading) {
            self.ask(Request::Read(Read::Get(unknown)), Purpose::CatalogRoots);
        }
        self.regroup();
    }

    pub(super) fn read_catalog_roots(&mut self, roots: &[Record]) {
        let held: Vec<&Catalog> =
            self.fleet.catalogs().chain(&self.registry.catalog).map(|catalog| &**catalog).collect();
        let (mut catalogs, mut pages) = (Vec::new(), Vec::new());
        for record in roots {
            let Ok(root) = decode::<CatalogRecord>(record) else { continue };
            let host = HostId::from(record.id.key.as_str());
            let (catalog, unread) = root.reuse(&host, &held);
            catalogs.push((host, catalog));
            pages.extend(unread);
        }
        if pages.is_empty() {
            self.read_catalog_pages(catalogs, &[]);
        } else {
            self.ask(Request::Read(Read::Get(pages)), Purpose::CatalogPages(catalogs));
        }
    }

    pub(super) fn read_catalog_pages(&mut self, catalogs: Vec<(HostId, Catalog)>, pages: &[Record]) {
        for (host, catalog) in catalogs {
            self.fleet.set_catalog(&host, catalog.with_pages(&host, pages));
        }
        self.regroup();
    }

    /// Plans those jobs again that may now belong elsewhere.
    fn regroup(&mut self) {
        let Regrouped { hosts_changed, jobs, withdrawn } =
            self.fleet.regroup(self.lease.as_ref().map(|(host, _)| host));
        // A revision that has left the fleet may be the current one, and if its job is not due, no poll says so.
        for (job, revision) in withdrawn.iter().flat_map(|(old, new)| old.difference(new)) {
            if self.registry.get(job).is_some_and(|loaded| loaded.definition.revision != *revision) {
                self.touch(&Cursor::id(job)).outdate(Freshness::Stale);
            }
        }
        if hosts_changed {
            self.touch_all();
        }
        for id in jobs.iter().map(|job| Cursor::id(job)) {
            if self.cache.get(&id).is_some() {
                self.touch(&id);
            }
        }
    }
}
