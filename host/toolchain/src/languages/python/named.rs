//! The paths that a module's strings name, as in `Path(__file__).parent / "templates"`.

/// On a line with one of these, even a bare word is taken for a path.
const ABOUT_FILES: [&str; 7] = ["dir", "file", "folder", "glob", "loader", "open(", "path"];

#[derive(Debug, PartialEq)]
pub struct Mention {
    /// Relative, and perhaps with wildcards.
    pub path: String,
    pub line: usize,
    /// Whether the text surely names a file. If not, it may be a key, or a pattern for some other directory.
    pub is_certain: bool,
}

pub fn mentions(module: &str) -> Vec<Mention> {
    let hints = |line: String| {
        (ABOUT_FILES.iter().any(|word| line.contains(word)), line.contains("__file__") && !line.contains(" / "))
    };
    let lines = Vec::from_iter(module.lines().map(str::to_lowercase).map(hints));
    let mention = |(number, before, text): (usize, &str, &str)| {
        // What follows the project's directory, in `f"{HERE}/sql"` or in `HERE + "/sql"`.
        let relative = match text.split_once('/') {
            Some((start, rest)) if start.ends_with('}') || (start.is_empty() && before.ends_with('+')) => rest,
            Some(("", _)) => return None,
            _ => text,
        };
        let parts = relative.split('/').skip_while(|part| [".", ".."].contains(part));
        let path =
            parts.take_while(|part| !part.is_empty() && !part.contains(['{', '%'])).collect::<Vec<_>>().join("/");
        let (is_near_files, is_beside_module) = lines.get(number).copied().unwrap_or_default();
        let is_certain = if path.starts_with('*') {
            is_beside_module || before.ends_with("glob.glob(")
        } else {
            let is_key = before.ends_with('[') || before.ends_with(".get(");
            text.contains(['/', '.']) || before.ends_with('/') || (is_near_files && !is_key)
        };
        (!path.is_empty()).then_some(Mention { path, line: number + 1, is_certain })
    };
    strings(module).into_iter().filter_map(mention).collect()
}

/// Each string in single or double quotes: its line from 0, the code before it, and its text.
fn strings(module: &str) -> Vec<(usize, &str, &str)> {
    let (mut found, mut at, mut line) = (Vec::new(), 0, 0);
    while let Some(start) = module[at..].find(['#', '"', '\'']).map(|offset| at + offset) {
        let rest = &module[start..];
        let opening = ["\"\"\"", "'''"].into_iter().find(|quotes| rest.starts_with(quotes)).unwrap_or(&rest[..1]);
        let (closing, body) = (if opening == "#" { "\n" } else { opening }, &rest[opening.len()..]);
        let is_escaped = |end: usize| body[..end].bytes().rev().take_while(|byte| *byte == b'\\').count() % 2 == 1;
        let ends = body.match_indices(closing).map(|(end, _)| end);
        let Some(end) = ends.into_iter().find(|end| opening == "#" || !is_escaped(*end)) else { break };

        line += module[at..start].matches('\n').count();
        if opening.len() == 1 && opening != "#" {
            found.push((line, module[at..start].trim_end_matches(['f', 'r']).trim_end(), &body[..end]));
        }
        at = start + opening.len() + end + closing.len();
        line += module[start..at].matches('\n').count();
    }
    found
}

#[cfg(test)]
mod tests {
    use super::*;

    fn paths(module: &str, is_certain: bool) -> Vec<String> {
        mentions(module).into_iter().filter(|found| found.is_certain == is_certain).map(|found| found.path).collect()
    }

    #[test]
    fn the_usual_ways_to_name_a_file_count() {
        let module = r#"
            env = Environment(loader=FileSystemLoader("templates"))
            rates = HERE / 'data' / "rates.csv"
            query = read(f"{HERE}/sql/{name}.sql") + read(HERE + "/more") + read("./a/*.txt")
            notes = Path(__file__).parent.glob("*.md")
        "#;
        assert_eq!(paths(module, true), ["templates", "data", "rates.csv", "sql", "more", "a/*.txt", "*.md"]);
    }

    #[test]
    fn keys_comments_and_other_directories_do_not() {
        let module = "'''open('a.txt')\n'''\n# it's 'b.txt'\npath = row['data']\nPath('/in').glob('*.csv')\nx = 'c\\''";
        assert_eq!(paths(module, true), [""; 0]);
        assert_eq!(paths(module, false), ["data", "*.csv", "c\\'"]);
        assert_eq!(mentions(module)[0].line, 4);
    }
}
