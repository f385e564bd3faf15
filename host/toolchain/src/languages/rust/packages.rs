//! Names the packages of a Rust project that cannot work in the sandbox.
//!
//! Some do not compile for WASI. Others take any WebAssembly target for a browser, compile, and panic when they are called.

use std::collections::{BTreeMap, BTreeSet};

/// What `cargo tree` must print for [`Packages::parse`].
pub const TREE_FORMAT: [&str; 6] = ["--edges", "normal,no-proc-macro", "--prefix", "depth", "--format", "|{p}|{f}"];

const BINDGEN: &str = "wasm-bindgen";
/// What it puts in the place of each call into JavaScript. The linker drops those that nothing reaches.
const BINDGEN_PANICS: [&str; 2] = [" on non-wasm targets", "function not implemented on non-wasm32 targets"];
/// tokio refuses to compile with any of these.
const TOKIO_FEATURES: [&str; 6] = ["fs", "io-std", "net", "process", "rt-multi-thread", "signal"];
const INSTEAD: &str = "use wasmcron_sdk::http for HTTP, ctx.database for SQL, and std::net with wasmcron_sdk::tls for \
                       other protocols, or turn off the features that bring these in";

/// By name. The versions of one package count as one.
pub struct Packages<'a> {
    root: &'a str,
    dependencies: BTreeMap<&'a str, BTreeSet<&'a str>>,
    /// Those that cannot work, each with the reason.
    faults: BTreeMap<&'a str, String>,
}

pub fn calls_javascript(wasm: &[u8]) -> bool {
    let text = String::from_utf8_lossy(wasm);
    BINDGEN_PANICS.iter().any(|panic| text.contains(panic))
}

impl<'a> Packages<'a> {
    pub fn parse(tree: &'a str) -> Packages<'a> {
        let mut packages = Packages { root: "", dependencies: BTreeMap::new(), faults: BTreeMap::new() };
        let mut path = Vec::new();
        for (depth, name, features) in tree.lines().filter_map(fields) {
            path.truncate(depth);
            match path.last() {
                Some(parent) => _ = packages.dependencies.entry(*parent).or_default().insert(name),
                None => packages.root = name,
            }
            path.push(name);
            packages.faults.extend(fault(name, features).map(|why| (name, why)));
        }
        packages
    }

    /// Whether one of them may be why the project does not compile.
    pub fn break_the_build(&self) -> bool {
        self.faults.keys().any(|name| *name != BINDGEN)
    }

    /// Each of the project's own dependencies that leads to a fault, and what to use instead.
    pub fn refusal(&self) -> Option<String> {
        let blame = |own: &&'a str| {
            let reached = self.reached_from(own);
            let faults = Vec::from_iter(reached.iter().filter_map(|name| self.faults.get(name).map(String::as_str)));
            (!faults.is_empty()).then(|| format!("{own} ({})", faults.join("; ")))
        };
        let blamed = Vec::from_iter(self.dependencies.get(self.root)?.iter().filter_map(blame));
        (!blamed.is_empty())
            .then(|| format!("these packages cannot work in a handler: {}; {INSTEAD}", blamed.join(", ")))
    }

    fn reached_from(&self, name: &'a str) -> BTreeSet<&'a str> {
        let (mut reached, mut next) = (BTreeSet::new(), vec![name]);
        while let Some(name) = next.pop() {
            if reached.insert(name) {
                next.extend(self.dependencies.get(name).into_iter().flatten());
            }
        }
        reached
    }
}

/// A line's depth, name and features.
fn fields(line: &str) -> Option<(usize, &str, &str)> {
    let (depth, rest) = line.split_once('|')?;
    let (package, features) = rest.rsplit_once('|')?;
    Some((depth.parse().ok()?, package.split(' ').next()?, features.trim_end_matches(" (*)")))
}

fn fault(name: &str, features: &str) -> Option<String> {
    match name {
        BINDGEN => Some(format!("{BINDGEN} needs a JavaScript engine")),
        "openssl-sys" | "native-tls" => Some(format!("{name} needs the system's TLS library")),
        "tokio" => {
            let refused = Vec::from_iter(features.split(',').filter(|feature| TOKIO_FEATURES.contains(feature)));
            (!refused.is_empty()).then(|| format!("tokio lacks {} on WASI", refused.join(" and ")))
        }
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_dependency_that_leads_to_a_fault_is_named() {
        let tree = "0|report v0.1.0 (/a|b)|\n1|gloo v1.0.0|\n2|js-sys v0.3.1|std\n3|wasm-bindgen v0.2.1|std\n\
                    1|reqwest v0.12.0|json\n2|js-sys v0.3.1|std (*)\n1|serde v1.0.0|\n\
                    1|sqlx v0.9.0|\n2|tokio v1.0.0|rt,net,fs (*)\n";
        let packages = Packages::parse(tree);
        let named = "gloo (wasm-bindgen needs a JavaScript engine), reqwest (wasm-bindgen needs a JavaScript engine), \
                     sqlx (tokio lacks net and fs on WASI); use ";
        assert!(packages.break_the_build() && packages.refusal().unwrap().contains(named), "{:?}", packages.refusal());

        let sound = Packages::parse("0|report v0.1.0|\n1|tokio v1.0.0|rt,sync,time\n");
        assert!(!sound.break_the_build() && sound.refusal().is_none());
    }
}
