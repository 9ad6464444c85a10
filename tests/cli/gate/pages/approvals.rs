//! People hear of held calls, and decide them.

use super::*;
use crate::support::{Reply, Server};

#[test]
fn an_approver_reads_the_exact_call_and_the_log_names_them() {
    let (provider, mut sandbox) = reviewed();
    let rules = "--approver group:leads --no-self-approval --require 'user:ada|user:bob|user:lead'";
    let site = Site::start(&mut sandbox, rules);
    let markup = "</pre><script>alert(1)</script>\u{202e}";
    let page = site.link_in(&site.call("ada", "create_note", markup));
    let (ada, bob, lead) =
        (site.person("ada", &["leads"]), site.person("bob", &[]), site.person("lead", &["leads"]));

    bob.open(&page).says(404, "not yours");
    site.person("stranger", &["leads"]).open(&page).says(404, "not yours");
    bob.open("/approvals").says(200, "No call awaits you");
    ada.press(&page, "approve", "").says(403, "Someone else");
    for shown in [lead.open("/approvals"), lead.open(&page)] {
        shown.says(200, "&lt;script&gt;").says(200, "202e");
        assert!(!shown.text.contains("<script") && !shown.text.contains('\u{202e}'));
    }
    let token = format!("form-token={}", lead.open(&page).form_token());
    assert_eq!(lead.post(&format!("{page}/approve"), &token).location, page);
    lead.post(&format!("{page}/approve"), &token).says(409, "already approved");
    site.call("bob", "create_note", markup).failed("held");
    site.call("ada", "create_note", markup).succeeded();
    ada.open(&page).says(200, "approved on the Approvals page by lead");

    let again = site.link_in(&site.call("ada", "create_note", markup));
    ada.press(&again, "deny", "");
    site.call("ada", "create_note", markup).failed("denied");
    assert_eq!(ran(&provider), [markup]);
    let log = sandbox.ok("approvals export --user lead").json();
    assert_eq!([&log["user"], &log["approver"], &log["decision"]], ["ada", "lead", "approved"]);
}

#[test]
fn without_approvers_a_call_is_its_own_users_to_decide() {
    let (provider, mut sandbox) = reviewed();
    Agent::of(&sandbox, "").call("create_note", note("local")).failed("held");
    let local = format!("/approvals/{}", pending(&sandbox));
    let site = Site::start(&mut sandbox, "--approver notes=user:lead");
    site.person("lead", &[]).open(&local).says(404, "not yours");

    let site = Site::start(&mut sandbox, "");
    let [own, others] =
        ["ada", "bob"].map(|user| site.link_in(&site.call(user, "create_note", user)));
    let token = format!("form-token={}", site.person("ada", &[]).open(&own).form_token());
    site.person("ada", &[]).post(&format!("{others}/approve"), &token).says(404, "not yours");
    site.person("ada", &[]).post(&format!("{own}/approve"), &token);
    site.call("ada", "create_note", "ada").succeeded();
    site.call("bob", "create_note", "bob").failed("held");
    assert_eq!(ran(&provider), ["ada"]);
}

#[test]
fn neither_an_agents_token_nor_another_site_decides_anything() {
    let (provider, mut sandbox) = reviewed();
    let site = Site::start(&mut sandbox, "");
    let [page, bobs] =
        ["ada", "bob"].map(|user| site.link_in(&site.call(user, "create_note", "a")));
    let (ada, approve) = (site.person("ada", &[]), format!("{page}/approve"));
    let token = format!("form-token={}", ada.open(&page).form_token());

    let service = json!({"aud": "pages", "sub": "", "common_name": "ada"});
    for claims in [json!({}), json!({"aud": ["pages", "gate"]}), service] {
        let agent = Person(site.gate.bearing(&site.signer.token("ada", claims)));
        assert_eq!(
            [agent.open("/connections").status, agent.post(&approve, &token).status],
            [401, 401]
        );
    }
    assert_eq!(RUNTIME.block_on(ada.0.knock()).0, 401);

    let bobs_token = format!("form-token={}", site.person("bob", &[]).open(&bobs).form_token());
    assert_eq!([ada.post(&approve, "").status, ada.post(&approve, &bobs_token).status], [403, 403]);
    for (header, value) in
        [("origin", "https://other.example.com"), ("origin", "null"), ("host", "other.example.com")]
    {
        assert_eq!(Person(ada.0.clone().with(header, value)).post(&approve, &token).status, 403);
    }
    assert_eq!(ada.open(&format!("{approve}?{token}")).status, 405);
    let headers = RUNTIME.block_on(ada.0.at(&page).send(Method::GET)).headers().clone();
    assert!(
        headers["content-security-policy"].to_str().unwrap().contains("frame-ancestors 'none'")
    );
    site.call("ada", "create_note", "a").failed("held");
    assert!(ran(&provider).is_empty());
}

#[test]
fn a_webhook_hears_of_each_held_call_once_and_never_of_its_arguments() {
    let (_provider, mut sandbox) = reviewed();
    let (told, announcements) = std::sync::mpsc::channel();
    let hook = Server::start(move |request| {
        told.send(request.body.clone()).unwrap();
        Reply::status(204)
    });
    sandbox.set("CATALOG_WEBHOOK_URL", &hook.origin);
    let site = Site::start(&mut sandbox, "");
    for (user, repeats) in [("ada", 2), ("bob", 1)] {
        let pages = Vec::from_iter(
            (0..repeats).map(|_| site.link_in(&site.call(user, "create_note", "private"))),
        );
        let body = announcements.recv().unwrap();
        let announcement: Value = serde_json::from_str(&body).unwrap();
        assert_eq!(announcement["link"], format!("{}{}", site.gate.origin, pages[0]));
        assert!(announcement["user"] == user && !body.contains("private"));
    }
}
