//! The digest of an image, which Docker reads from its registry without pulling it.

use serde::Deserialize;

use super::ask::{self, Unanswered};
use super::{Package, Release};
use crate::net::Guard;

#[derive(Deserialize)]
struct Manifest {
    digest: String,
}

pub async fn release(image: &Package, version: &str, guard: &Guard) -> Result<Release, Unanswered> {
    // An image names its own registry, and a catalog's files may name no private host.
    if let Some((host, _)) = image.name.split_once('/')
        && (host.contains(['.', ':']) || host == "localhost" || host.contains(char::is_uppercase))
        && let Err(refusal) = guard.parse(&format!("https://{host}/"))
    {
        return Err(Unanswered::Refused(format!("its registry is refused: {refusal}")));
    }
    let reference = image.at(version);
    let arguments =
        ["buildx", "imagetools", "inspect", &reference, "--format", "{{json .Manifest}}"];
    let printed = ask::run(&["docker"], &arguments, "").await?;
    match serde_json::from_str(&printed.stdout) {
        Ok(Manifest { digest }) => {
            let tag = version.split('@').next().unwrap_or_default();
            Ok(Release {
                version: format!("{tag}@{digest}"),
                integrity: Vec::new(),
                can_freeze: false,
            })
        }
        Err(_)
            if printed.says(&format!("{reference}: not found"))
                || printed.says("manifest unknown") =>
        {
            Err(ask::absent())
        }
        Err(_) => Err(printed.outage()),
    }
}
