internal import CSedum
import Foundation

extension Model {
  /// Starts to write down an audio file of any common format, and returns at once. Any
  /// error is thrown when the transcription is read.
  public func transcribe(
    _ file: URL, request: SpeechRequest = SpeechRequest(), router: Router? = nil
  ) -> Transcription {
    let job = Job(router?.questions ?? Questions()) {
      var arguments = speechArguments(request, router)
      arguments["path"] = try JSON(path: file)
      return Call("model.transcribe", arguments)
    }
    return Transcription(Owner(job))
  }

  /// The same, for the bytes of such a file.
  public func transcribe(
    _ data: Data, request: SpeechRequest = SpeechRequest(), router: Router? = nil
  ) -> Transcription {
    let job = Job(router?.questions ?? Questions()) {
      Call("model.transcribe", speechArguments(request, router), data: data)
    }
    return Transcription(Owner(job))
  }

  /// Starts to write down live sound. Push it to the listener, and read the transcription.
  public func listen(
    sampleRate: Int = 16_000, channels: Int = 1, request: SpeechRequest = SpeechRequest(),
    router: Router? = nil
  ) async throws -> (listener: Listener, transcription: Transcription) {
    var arguments = speechArguments(request, router)
    arguments["sample_rate"] = JSON(sampleRate)
    arguments["channels"] = JSON(channels)
    let owner = Owner(Job(router?.questions ?? Questions()) { Call("model.listen", arguments) })
    // Its first event brings the listener.
    guard let started = try await owner.next() else { throw CancellationError() }
    return (Listener(try started.handle), Transcription(owner))
  }

  private func speechArguments(_ request: SpeechRequest, _ router: Router?) -> JSON {
    ["model": handle.json, "request": request.json, "router": router?.handle.json ?? .null]
  }
}

/// Where live sound goes in. Dropping it ends the sound.
public final class Listener: Sendable {
  private let handle: Handle

  init(_ handle: Handle) { self.handle = handle }

  /// Copies interleaved samples, from -1 to 1, and never waits for the model. With 30 seconds
  /// waiting, it takes none and throws an error of the kind `busy`.
  public func push(_ samples: UnsafeBufferPointer<Float>) throws {
    try Call("listener.push", ["listener": handle.json], data: Data(buffer: samples)).runNow()
  }

  public func push(_ samples: [Float]) throws {
    try samples.withUnsafeBufferPointer { try push($0) }
  }

  /// Ends the sound. The transcription goes on to give the last of its text.
  public func close() { handle.release() }
}

/// Speech as it is written down. It is read and cancelled as a `Reply` is.
public struct Transcription: AsyncSequence, Sendable {
  public enum Event: Sendable, Hashable {
    /// Final text.
    case segment(Segment)
    /// The text since the last segment, in place of any earlier one. It may yet change.
    case partial(String)
    /// How much sound has been taken in, and what share of a file that is.
    case progress(seconds: Double, fraction: Double?)
    /// The last event.
    case done(Transcript)
    /// A kind that the engine gained later.
    case other(kind: Int, data: String)
  }

  private let owner: Owner
  private let lastPartialStart = Locked<Double?>(nil)

  init(_ owner: Owner) { self.owner = owner }

  public func makeAsyncIterator() -> EventStream<Event>.AsyncIterator {
    EventStream<Event>(owner: owner) { [lastPartialStart] event in
      switch event.kind {
      case SEDUM_EVENT_SEGMENT: return .segment(Segment(json: try event.json))
      case SEDUM_EVENT_PARTIAL:
        let json = try event.json
        lastPartialStart.with { $0 = json["start"].double }
        return .partial(json["text"].text)
      case SEDUM_EVENT_PROGRESS:
        let json = try event.json
        return .progress(seconds: json["audio_ms"].real / 1000, fraction: json["share"].double)
      case SEDUM_EVENT_DONE: return .done(Transcript(json: try event.json))
      default: return .other(kind: event.kind, data: event.text)
      }
    }.makeAsyncIterator()
  }

  /// When the speech of the `partial` that was read last starts, in seconds.
  public var partialStart: Double? { lastPartialStart.with { $0 } }

  /// The final text alone.
  public var segments: EventStream<Segment> {
    EventStream(owner: owner) {
      $0.kind == SEDUM_EVENT_SEGMENT ? Segment(json: try $0.json) : nil
    }
  }

  /// Waits for the end, whether or not the events are read.
  public var transcript: Transcript {
    get async throws { Transcript(json: try await owner.result()) }
  }

  /// Stops the model. The events still end with a transcript, whose reason is `cancelled`.
  public func cancel() { owner.job.cancel() }

  /// Cancels the transcription, and ends any loop over it at once.
  public func close() { owner.job.close() }
}

/// Times are in seconds from the start of the sound.
public struct Segment: JSONBacked {
  public struct Word: JSONBacked {
    public let json: JSON
    public init(json: JSON) { self.json = json }

    public var text: String { json["word"].text }
    public var start: Double { json["start"].real }
    public var end: Double { json["end"].real }
  }

  public let json: JSON
  public init(json: JSON) { self.json = json }

  public var text: String { json["text"].text }
  public var start: Double { json["start"].real }
  public var end: Double { json["end"].real }
  public var language: String? { json["language"].string }
  /// If timestamps were asked for, and the model times words.
  public var words: [Word] { json["words"].list() }
  /// Whisper's probability that there was no speech.
  public var noSpeech: Double? { json["no_speech"].double }
  /// Of the text. A high one shows repetition.
  public var compressionRatio: Double { json["compression_ratio"].real }
  public var route: RouteInfo { RouteInfo(json: json["route"]) }
}

public struct Transcript: JSONBacked {
  public let json: JSON
  public init(json: JSON) { self.json = json }

  /// Empty for live sound, whose text is only in its segments.
  public var text: String { json["text"].text }
  public var language: String? { json["language"].string }
  /// In seconds.
  public var duration: Double { json["duration"].real }
  public var finishReason: FinishReason { FinishReason(rawValue: json["finish_reason"].text) }
  /// What was wrong with a file that could be read only in part.
  public var damage: String? { json["damage"].string }
  /// The times of any speech that the text lacks, in seconds.
  public var untranscribed: [(start: Double, end: Double)] {
    json["untranscribed"].array?.map { ($0["start"].real, $0["end"].real) } ?? []
  }
  public var route: RouteInfo { RouteInfo(json: json["route"]) }
}
