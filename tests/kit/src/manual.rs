//! The README, the pages under `docs/`, and the examples in them.

use std::fs;
use std::path::{Path, PathBuf};

pub struct Page {
    /// From the repository's root.
    pub path: String,
    pub text: String,
}

/// One thing that a guide tells its reader to do.
pub enum Step {
    /// The text before a block ends with "this as `PATH`:".
    Save {
        path: String,
        text: String,
    },
    /// The text before a block says to press Ctrl-C.
    StopHosts,
    Type(String),
}

impl Page {
    pub fn steps(&self) -> Vec<Step> {
        let mut steps = Vec::new();
        for [prose, block] in Vec::from_iter(self.text.split("```")).as_chunks().0 {
            let (prose, (language, text)) = (prose.replace('\n', " "), block.split_once('\n').unwrap());
            steps.extend(prose.contains("Ctrl-C").then_some(Step::StopHosts));
            if let Some((_, path)) = prose.trim_end().strip_suffix("`:").and_then(|it| it.rsplit_once("this as `")) {
                steps.push(Step::Save { path: path.to_owned(), text: text.to_owned() });
            } else if language == "sh" {
                steps.extend(text.replace("\\\n", " ").lines().map(|line| Step::Type(line.to_owned())));
            }
        }
        steps
    }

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
    let files = ["docs", "docs/guides"].into_iter().flat_map(|dir| entries(&root().join(dir)));
    let docs = files.filter(|path| path.extension().is_some_and(|end| end == "md"));
    std::iter::once(page("README.md")).chain(docs.map(|path| page(&from_root(&path)))).collect()
}

/// Each with the file that it is from: the TOML blocks of the pages, and the job files under `examples/`.
pub fn job_files() -> Vec<Page> {
    let mut files = Vec::new();
    // The guides are followed whole, with the files that their jobs need.
    for page in pages().into_iter().filter(|page| !page.path.starts_with("docs/guides/")) {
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
