//! Images and sound.

use std::fs::{self, File};
use std::thread;

use sedum::*;

use crate::{failure, fixture, model, session};

#[test]
fn a_request_keeps_its_image_alive() {
    let session = session("vision");
    let tokens = |request: Request| {
        session.chat(&request.max_tokens(1)).unwrap().finish().unwrap().usage.prompt_tokens
    };
    let image = Image::from_bytes(&fs::read(fixture("picture.png")).unwrap()).unwrap();
    let request = Request::new([Message::user("Hello").image(&image)]);
    drop(image);
    assert!(tokens(request) > tokens(Request::new([Message::user("Hello")])));
}

#[test]
fn pixels_cannot_reach_outside_their_slice() {
    let data = [0; 20];
    let make = |width, height, stride| {
        Image::from_pixels(Pixels::new(PixelFormat::Bgra, width, height, &data).stride(stride))
    };
    assert!(make(2, 2, 12).is_ok());
    for (width, height, stride) in
        [(2, 2, 13), (2, 3, 0), (2, 3, 1), (1 << 30, usize::MAX, 0), (0, 0, 0)]
    {
        assert_eq!(failure(make(width, height, stride)), ErrorKind::InvalidArgument);
    }
}

#[test]
fn a_cancelled_transcription_still_ends_with_its_result() {
    let (model, path) = (model("speech"), fixture("spoken.wav"));
    let in_memory = Recording::from_bytes(&fs::read(&path).unwrap());
    for recording in [in_memory, Recording::open_range(File::open(&path).unwrap(), 0, 0)] {
        let options = SpeechOptions::new().language("en").translate(false).prompt("Sedum");
        let options =
            options.timestamps(true).route(Route::Local).private(true).min_confidence(0.5);
        let heard = model.transcribe_with(&recording.unwrap(), options).unwrap();
        heard.cancel();
        assert_eq!(heard.finish().unwrap().finish_reason, FinishReason::Cancelled);
    }
}

#[test]
fn dropping_a_listener_ends_its_transcription() {
    let options = SpeechOptions::new().sample_rate(48_000).channels(2).partials(false);
    let (mut listener, mut heard) = model("speech").listen_with(options).unwrap();
    assert_eq!(failure(listener.push(&[0.0])), ErrorKind::InvalidArgument);
    listener.push(&vec![0.0; 96_000]).unwrap();
    assert!(matches!(heard.next(), Some(Ok(SpeechEvent::Progress(_)))));
    let reader = thread::spawn(|| heard.finish());
    drop(listener);
    let done = reader.join().unwrap().unwrap();
    assert_eq!((done.text, done.duration, done.finish_reason), (None, 1.0, FinishReason::Stop));
}

#[test]
fn a_full_listener_is_busy_even_after_its_reader_has_gone() {
    let (mut listener, heard) = model("speech").listen().unwrap();
    drop(heard);
    listener.push(&vec![0.0; 30 * 16_000]).unwrap();
    assert_eq!(failure(listener.push(&[0.0])), ErrorKind::Busy);
}
