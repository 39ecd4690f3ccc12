//! Threads, dropping, cancelling and exiting.

use std::process::{self, Command};
use std::sync::mpsc;
use std::{env, thread};

use sedum::*;

use crate::{ask, assert_is_free, endless, failure, fixture, model, routing, session, short};

// Every handle can move to a thread, and be shared with one.
const _: fn() = || {
    fn crosses<T: Send + Sync + 'static>() {}
    crosses::<(Store, Model, Session, Reply, CancelHandle, Router, Index, Error)>();
    crosses::<(Request, Event, Image, Recording, Listener, Transcription, SpeechEvent)>();
};

#[test]
fn a_reply_outlives_its_session_and_model() {
    let reply = session("tiny").chat(&short()).unwrap();
    let done = thread::spawn(|| reply.finish()).join().unwrap().unwrap();
    assert_eq!(done.finish_reason, FinishReason::Length);
}

#[test]
fn the_events_end_with_the_completion_and_stay_ended() {
    let mut reply = session("tiny").chat(&short()).unwrap();
    let last = reply.by_ref().last().unwrap().unwrap();
    assert_eq!(reply.next(), None);
    assert_eq!(last, Event::Done(Box::new(reply.finish().unwrap())));
}

#[test]
fn dropping_a_reply_frees_its_session_though_a_cancel_handle_lives() {
    let session = session("endless");
    let mut reply = session.chat(&endless()).unwrap();
    let canceller = reply.cancel_handle();
    reply.text().next().unwrap().unwrap();
    assert_eq!(failure(session.chat(&short())), ErrorKind::Busy);
    drop(reply);

    let next = session.chat(&short()).unwrap();
    canceller.cancel();
    assert_eq!(next.finish().unwrap().finish_reason, FinishReason::Length);
}

#[test]
fn a_cancelled_reply_frees_its_session_and_can_still_be_read() {
    let session = session("endless");
    let mut reply = session.chat(&endless()).unwrap();
    let first = reply.text().next().unwrap().unwrap();
    reply.cancel();
    assert_is_free(&session);
    let rest = reply.text().collect::<Result<String>>().unwrap();
    let done = reply.finish().unwrap();
    assert_eq!((done.finish_reason, done.text), (FinishReason::Cancelled, first + &rest));
}

#[test]
fn cancelling_frees_the_session_while_another_thread_reads() {
    let session = session("endless");
    for _ in 0..20 {
        let reply = session.chat(&endless()).unwrap();
        let canceller = reply.cancel_handle();
        let reader = thread::spawn(|| reply.finish());
        thread::yield_now();
        canceller.cancel();
        assert_is_free(&session);
        assert_eq!(reader.join().unwrap().unwrap().finish_reason, FinishReason::Cancelled);
    }
}

#[test]
fn cancelling_can_race_with_dropping() {
    let session = session("endless");
    thread::scope(|scope| {
        for _ in 0..50 {
            let reply = session.chat(&endless()).unwrap();
            let canceller = reply.cancel_handle();
            scope.spawn(move || (0..1000).for_each(|_| canceller.cancel()));
            thread::yield_now();
        }
    });
    assert_is_free(&session);
}

#[test]
fn a_reader_that_panics_leaves_the_session_free() {
    let session = session("endless");
    let mut reply = session.chat(&endless()).unwrap();
    assert!(thread::spawn(move || reply.next().map(|_| panic!("reader"))).join().is_err());
    assert_is_free(&session);
}

#[test]
fn a_paused_reply_computes_nothing_and_can_be_cancelled() {
    let model = model("endless");
    let session = Session::new(&model).unwrap();
    model.pause();
    drop(model.clone()); // Only the last clone resumes it.
    let reply = session.chat(&endless()).unwrap();
    let canceller = reply.cancel_handle();
    let reader = thread::spawn(|| reply.finish());
    thread::yield_now();
    canceller.cancel();
    let done = reader.join().unwrap().unwrap();
    assert_eq!((done.finish_reason, done.usage.completion_tokens), (FinishReason::Cancelled, 0));
    model.resume();
    model.set_threads(Some(1));
    trim_memory();
    assert_is_free(&session);
}

#[test]
fn a_reply_outlives_its_adapters_removal() {
    let model = model("tiny");
    let session = Session::new(&model).unwrap();
    model.add_adapter("mine", fixture("adapter")).unwrap();
    let reply = session.chat(&short().adapter("mine")).unwrap();
    model.remove_adapter("mine").unwrap();
    assert_eq!(reply.finish().unwrap().usage.completion_tokens, 4);
    assert_eq!(failure(session.chat(&short().adapter("mine"))), ErrorKind::InvalidArgument);
}

#[test]
fn a_model_keeps_its_draft_alive() {
    let large = model("tiny");
    large.set_draft(Some(&model("tiny"))).unwrap();
    let session = Session::new(&large).unwrap();
    assert_eq!(session.chat(&short()).unwrap().finish().unwrap().usage.completion_tokens, 4);
    assert_eq!(failure(large.set_draft(Some(&large))), ErrorKind::InvalidArgument);
    large.set_draft(None).unwrap();
}

#[test]
fn the_process_can_exit_in_mid_reply_and_mid_request() {
    const STATUS: i32 = 42;
    if env::var_os("SEDUM_TEST_CHILD").is_none() {
        let mut child = Command::new(env::current_exe().unwrap());
        child.arg("the_process_can_exit").env("SEDUM_TEST_CHILD", "1");
        assert_eq!(child.output().unwrap().status.code(), Some(STATUS));
        return;
    }
    let router = Router::new(routing::cloud("stall")).unwrap();
    let remote = session("tiny").chat_routed(&ask("Hello there.").route(Route::Cloud), &router);
    for reply in [remote, session("endless").chat(&endless())] {
        let (sender, pieces) = mpsc::channel();
        thread::spawn(move || reply.unwrap().for_each(|event| drop(sender.send(event))));
        pieces.recv().unwrap().unwrap();
    }
    process::exit(STATUS);
}
