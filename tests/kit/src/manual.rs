//! The README, the pages under `docs/`, and the examples in them.

use std::fs;
use std::path::{Path, PathBuf};

pub struct Page {
    /// From the repository's root.
    pub path: String,
    pub text: String,
}

impl Page {
    /// The text of each fenced block in that language.
    pub fn blocks(&self, language: &str) -> Vec<&str> {
        let fenced = self.text.split("```").skip(1).step_by(2);
        fenced.filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).collect()
    }

    /// Each line of its shell blocks, without a prompt. A line that ends in a backslash is joined to the next.
    pub fn shell_lines(&self) -> Vec<String> {
        let scripts = self.blocks("sh").join("").replace("\\\n", " ");
        let sessions = self.blocks("console").into_iter().flat_map(str::lines);
        scripts.lines().chain(sessions.filter_map(|line| line.strip_prefix("$ "))).map(str::to_owned).collect()
    }

    /// All that is outside of fenced blocks.
    pub fn prose(&self) -> String {
        self.text.split("```").step_by(2).collect()
    }
}

/// The words of the `wasmcron` command in a line for the shell, if it has one.
pub fn wasmcron_in(line: &str) -> Option<Vec<String>> {
    let words = shlex::split(line)?;
    let commands = words.split(|word| ["|", "&&", "||", "&", ">", ">>", "<"].contains(&word.as_str()));
    let bare = commands.map(|words| words.iter().skip_while(|word| word.contains('=') || *word == "sudo"));
    bare.map(|words| Vec::from_iter(words.cloned())).find(|words| words.first().is_some_and(|word| word == "wasmcron"))
}

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap()
}

pub fn page(path: &str) -> Page {
    Page { path: path.to_owned(), text: fs::read_to_string(root().join(path)).unwrap() }
}

pub fn pages() -> Vec<Page> {
    let docs = entries(&root().join("docs")).into_iter().filter(|path| path.extension().is_some_and(|end| end == "md"));
    std::iter::once(page("README.md")).chain(docs.map(|path| page(&from_root(&path)))).collect()
}

/// Each with the file that it is from: the TOML blocks of the pages, and the job files under `examples/`.
pub fn job_files() -> Vec<Page> {
    let mut files = Vec::new();
    for page in pages() {
        files.extend(page.blocks("toml").into_iter().map(|text| Page { path: page.path.clone(), text: text.into() }));
    }
    for example in entries(&root().join("examples")) {
        let file = example.join(example.file_name().unwrap()).with_extension("toml");
        files.extend(file.exists().then(|| page(&from_root(&file))));
    }
    assert!(files.len() > 20, "only {} job files were found", files.len());
    files
}

/// Sorted.
pub fn entries(dir: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> = fs::read_dir(dir).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths
}

fn from_root(path: &Path) -> String {
    path.strip_prefix(root()).unwrap().display().to_string()
}
