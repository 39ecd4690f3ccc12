//! Routers, their callbacks, and transports of the app's own.

use std::io::{self, Write};
use std::ops::ControlFlow;
use std::sync::{Arc, mpsc};

use sedum::*;

use crate::{
    ask, assert_is_free, empty_folder, failure, fixture, model, panic_of, session, variable,
};

pub fn cloud(model: &str) -> RouterOptions {
    RouterOptions::new(variable("SEDUM_TEST_CLOUD"), model).api_key("key")
}

fn remote(question: &str) -> Request {
    ask(question).max_tokens(32).route(Route::Cloud)
}

fn answer(options: RouterOptions, request: &Request) -> Completion {
    let router = Router::new(options).unwrap();
    session("tiny").chat_routed(request, &router).unwrap().finish().unwrap()
}

pub struct Panicking;

impl Transport for Panicking {
    fn perform(&self, _: &HttpRequest<'_>, _: &mut HttpResponse<'_>) -> io::Result<()> {
        panic!("transport")
    }
}

/// Answers with the last part of the URL, as a speech API would with a text.
struct Naming;

impl Transport for Naming {
    fn perform(
        &self,
        request: &HttpRequest<'_>,
        response: &mut HttpResponse<'_>,
    ) -> io::Result<()> {
        assert!(request.headers.contains(&("Authorization", "Bearer key")));
        assert!(request.body.windows(4).any(|bytes| bytes == b"RIFF"));
        response.poll()?;
        response.start(200, &[("Content-Type", "application/json")])?;
        write!(response, "{}", json!({"text": request.url.rsplit('/').next()}))
    }
}

#[test]
fn consent_sees_what_would_be_sent() {
    for (redact, sent) in [(true, "[EMAIL_1]"), (false, "ann@example.com")] {
        let (sender, questions) = mpsc::channel();
        let options =
            cloud("echo").redact(redact).consent(move |it| sender.send(it.clone()).is_ok());
        let done = answer(options, &remote("ann@example.com"));
        assert_eq!((&*done.text, done.route.served_by), ("ann@example.com", ServedBy::Cloud));
        assert_eq!(questions.try_recv().unwrap().body["messages"][0]["content"], sent);
    }
}

#[test]
fn a_panic_in_consent_sends_nothing_and_reaches_the_reader() {
    let router = Router::new(cloud("echo").consent(|_| panic!("consent"))).unwrap();
    let session = session("tiny");
    let mut reply = session.chat_routed(&remote("Hello"), &router).unwrap();
    assert_eq!(panic_of(|| reply.next()), "consent");
    assert_eq!(reply.finish().unwrap().route.code, "no_consent");
    assert_is_free(&session);
}

#[test]
fn a_panic_in_the_transport_leaves_the_device_to_answer() {
    let route = answer(cloud("echo").transport(Panicking), &remote("Hello")).route;
    assert_eq!(route.served_by, ServedBy::Device);
    assert!(route.reason.contains("the transport panicked"), "{}", route.reason);
}

#[test]
fn a_budget_of_zero_sends_nothing_and_none_has_no_limit() {
    assert_eq!(answer(cloud("echo"), &remote("Hello")).route.served_by, ServedBy::Cloud);
    let route = answer(cloud("echo").budget_tokens(0), &remote("Hello")).route;
    assert_eq!((route.served_by, &*route.code), (ServedBy::Device, "budget"));
}

#[test]
fn an_error_status_reaches_the_engine() {
    let route = answer(cloud("echo").api_key("wrong"), &remote("Hello")).route;
    assert_eq!(route.code, "cloud_failed");
    assert!(route.reason.contains("401"), "{}", route.reason);
}

#[test]
fn callbacks_are_dropped_with_the_last_reply_or_a_failure() {
    let witness = Arc::new(());
    let holding = |options: RouterOptions| {
        let held = witness.clone();
        Router::new(options.consent(move |_| Arc::strong_count(&held) > 1))
    };
    assert_eq!(failure(holding(RouterOptions::new("", ""))), ErrorKind::InvalidArgument);
    assert_eq!(Arc::strong_count(&witness), 1);

    let (session, router) = (session("tiny"), holding(cloud("stall")).unwrap());
    let mut reply = session.chat_routed(&remote("Hello there."), &router).unwrap();
    drop(router);
    reply.text().next().unwrap().unwrap();
    assert_eq!(Arc::strong_count(&witness), 2);
    drop(reply);
    assert_eq!(Arc::strong_count(&witness), 1);
    assert_is_free(&session);
}

#[test]
fn a_router_prepares_and_stays_at_home_while_offline() {
    let model = model("tiny");
    let router = Router::new(cloud("echo").folder(empty_folder("calibrations"))).unwrap();
    let (session, request) = (Session::new(&model).unwrap(), ask("Hello").max_tokens(4));
    let stopping = PrepareOptions::new().on_progress(|_| ControlFlow::Break(()));
    assert_eq!(failure(router.prepare_with(&model, stopping)), ErrorKind::Cancelled);
    assert_eq!(failure(session.chat_routed(&request, &router)), ErrorKind::InvalidArgument);
    router.prepare(&model).unwrap();
    let route = || session.chat_routed(&request, &router).unwrap().finish().unwrap().route;
    assert_eq!(route().confidence, None);

    router.set_online(false);
    assert_eq!(router.describe().unwrap().obstacle.as_deref(), Some("offline"));
    assert_eq!(route().code, "offline");
}

#[test]
fn a_router_without_a_cloud_stays_on_the_device() {
    let model = model("tiny");
    let router = Router::without_cloud_in(empty_folder("no-cloud")).unwrap();
    router.prepare_with(&model, PrepareOptions::new().background(false)).unwrap();
    let calibrations = router.describe().unwrap().calibrations;
    assert_eq!((calibrations.len(), calibrations[0].ready), (1, false));
    let (session, request) = (Session::new(&model).unwrap(), ask("Hello").max_tokens(4));
    let reply = session.chat_routed(&request.show_sent(true), &router).unwrap();
    let route = reply.finish().unwrap().route;
    assert_eq!((route.served_by, &*route.code), (ServedBy::Device, "no_cloud"));
    assert_eq!(failure(router.report("unknown", true)), ErrorKind::NotFound);
    assert_eq!(failure(router.refit(&model)), ErrorKind::Busy);
}

#[test]
fn speech_goes_through_a_transport_of_the_apps_own() {
    let router = Router::new(cloud("echo").speech_model("ear").transport(Naming)).unwrap();
    let options = SpeechOptions::new().language("en").router(&router).route(Route::Cloud);
    let recording = Recording::open(fixture("spoken.wav")).unwrap();
    let mut heard = model("speech").transcribe_with(&recording, options).unwrap();
    let segment = heard.segments().next().unwrap().unwrap();
    assert_eq!((&*segment.text, segment.route.served_by), ("transcriptions", ServedBy::Cloud));
}
