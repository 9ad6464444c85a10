use super::*;

fn method(line: &str) -> Method {
    let entry = crate::testing::entry("", "auth = 'none'\n");
    let method = entry.methods().next().unwrap().declared.clone();
    Method { command: Some(shell_words::split(line).unwrap()), ..method }
}

fn release(version: &str) -> Release {
    Release { version: version.to_owned(), integrity: vec!["h".to_owned()], can_freeze: true }
}

#[test]
fn each_launcher_is_read_and_pinned_in_its_own_spelling() {
    #[rustfmt::skip]
    let cases = [
        ("npx -y @a/b@latest -p 80", "npx -y @a/b@2.0.0 -p 80"),
        ("C:/node/npx.cmd --loglevel error b@^1", "C:/node/npx.cmd --loglevel error b@2.0.0"),
        ("cmd /c npx --package=a -p b@1 run", "cmd /c npx --package=a@2.0.0 -p b@2.0.0 run"),
        ("npm exec -- b", "npm exec -- b@2.0.0"),
        ("NPX.CMD b", "NPX.CMD b@2.0.0"),
        ("pwsh -Command npx b", "pwsh -Command npx b@2.0.0"),
        ("npm --yes --loglevel error x b", "npm --yes --loglevel error x b@2.0.0"),
        ("pnpm --package=b dlx run", "pnpm --package=b@2.0.0 dlx run"),
        ("uv --directory d run --with b c.py", "uv --directory d run --with b==2.0.0 c.py"),
        ("docker --debug --context c run -i b", "docker --debug --context c run -i b:2.0.0"),
        ("pnpm dlx b@next", "pnpm dlx b@2.0.0"),
        ("bunx --bun b", "bunx --bun b@2.0.0"),
        ("uvx -p 3.12 a.b@latest --from c", "uvx -p 3.12 a.b@2.0.0 --from c"),
        ("uvx --with c --from 'b[x]>=1,<3' run", "uvx --with c==2.0.0 --from b[x]==2.0.0 run"),
        ("uv run --with b b", "uv run --with b==2.0.0 b"),
        ("pipx run b==1.*", "pipx run b==2.0.0"),
        ("docker run -it --rm -e A -p80 --net=x -v a:b a.test:5000/b:1 c", "docker run -it --rm -e A -p80 --net=x -v a:b a.test:5000/b:2.0.0 c"),
    ];
    for (line, expected) in cases {
        let mut method = method(line);
        for package in Package::all_of(&method) {
            assert!(matches!(package.version, Version::Floating(_)), "{package:?}");
            package.pin_to(&mut method, &release("2.0.0"), jiff::Timestamp::UNIX_EPOCH);
        }
        assert_eq!(method.command.as_ref().unwrap().join(" "), expected);
        let is_recorded = |p: &Package| p.launcher == Launcher::Docker || p.pin(&method).is_some();
        assert!(Package::all_of(&method).iter().all(is_recorded), "{line}");
    }
}

#[test]
fn only_one_version_or_a_digest_is_exact() {
    let digest = format!("@sha256:{}", "a".repeat(64));
    let version = |line: &str| Package::all_of(&method(line)).pop().map(|package| package.version);
    let exact = |text: &str| Some(Version::Exact(text.to_owned()));
    assert_eq!(version("npx b@1.0.0-rc.1"), exact("1.0.0-rc.1"));
    assert_eq!(version("uvx b==2025.1"), exact("2025.1"));
    assert_eq!(version(&format!("docker run b{digest}")), exact(&digest));
    assert_eq!(version(&format!("docker run b:1{digest}")), exact(&format!("1{digest}")));
    for line in ["npx b@1.0", "npx b@1.0.x", "uvx b~=1.0", "docker run b:1.0.0"] {
        assert!(matches!(version(line), Some(Version::Floating(_))), "{line}");
    }
    let unpinnable = [
        "npx github:a/b",
        "npx a/b",
        "npx b@npm:c",
        "npx b@{version}",
        "npx --registry https://a.test b@1.0.0",
        "uvx --from git+https://a.test/b@main b",
        "sh -c 'cd /; npx b@1.0.0'",
        "env A=1 sh -c 'cd /&&npx b@1.0.0'",
        "'C:/Program Files/Git/bin/bash.exe' -c 'npx b@1.0.0'",
        "npm --registry https://a.test exec b@1.0.0",
    ];
    for line in unpinnable {
        assert!(matches!(version(line), Some(Version::Unpinnable(_))), "{line}");
    }
    let commit = format!("uvx --from git+https://a.test/b@{} b", "a".repeat(40));
    for line in [
        "node b.js npx",
        "npx ./b",
        "uv run b.py",
        "docker exec b run c",
        "npx C:/b",
        "npx",
        &commit,
    ] {
        assert_eq!(version(line), None, "{line}");
    }
}

#[test]
fn an_older_latest_is_no_upgrade() {
    let ascending = [
        "0.9.0",
        "0.10.0-alpha.5",
        "0.10.0-beta.1",
        "0.10.0-rc.2",
        "0.10.0-rc.10",
        "0.10.0",
        "0.10.0.post1",
        "1.0.0",
    ];
    assert!(ascending.is_sorted_by(|a, b| rank(a) < rank(b)));
}
