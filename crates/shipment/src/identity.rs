//! A name for a project that is the same in every checkout of it.

use std::path::Path;

use roxmltree::{Document, Node, ParsingOptions};

use crate::project::{ask_git, repository_of};
use crate::real_path;

/// Its Maven coordinates, or else its repository and its path in that, or else its folder's name.
pub fn project_key(dir: &Path) -> String {
    let dir = real_path(dir);
    let name = || {
        dir.file_name()
            .map_or("/".into(), |it| it.to_string_lossy())
    };
    let key = coordinates(&dir).or_else(|| place_in_repository(&dir));
    key.unwrap_or_else(|| name().into_owned())
}

fn coordinates(dir: &Path) -> Option<String> {
    fn child<'a>(parent: Node<'a, 'a>, name: &str) -> Option<Node<'a, 'a>> {
        parent.children().find(|it| it.has_tag_name(name))
    }
    let pom = std::fs::read(dir.join("pom.xml")).ok()?;
    let pom = String::from_utf8_lossy(&pom);
    let options = ParsingOptions {
        allow_dtd: true,
        ..ParsingOptions::default()
    };
    let pom = Document::parse_with_options(&pom, options).ok()?;
    let project = pom.root_element();
    let group = child(project, "groupId").or_else(|| child(child(project, "parent")?, "groupId"));
    let (group, artifact) = (group?.text()?, child(project, "artifactId")?.text()?);
    Some(format!("{}:{}", group.trim(), artifact.trim()))
}

fn place_in_repository(dir: &Path) -> Option<String> {
    let inside = dir.strip_prefix(repository_of(dir)?).ok()?;
    let url = ask_git(dir, &["config", "remote.origin.url"]).ok()?;
    let url = String::from_utf8_lossy(&url);
    let place = Path::new(repository_name(&url)).join(inside);
    Some(place.to_string_lossy().trim_end_matches('/').to_owned())
}

/// The last two parts of the path. The rest differs with the protocol, and may hold a password.
fn repository_name(url: &str) -> &str {
    let url = url.trim().split('?').next().unwrap_or_default();
    let url = url.trim_end_matches('/').trim_end_matches(".git");
    let start = url.rmatch_indices(['/', ':', '@']).nth(1);
    &url[start.map_or(0, |(at, _)| at + 1)..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_to_clone_gives_one_name() {
        for url in [
            "git@git.example:acme/shop.git\n",
            "https://ci:secret@git.example/acme/shop/",
            "ssh://git@git.example:2222/acme/shop.git",
        ] {
            assert_eq!(repository_name(url), "acme/shop");
        }
        let short = "https://ci:secret@git.example/shop";
        assert_eq!(repository_name(short), "git.example/shop");
    }
}
