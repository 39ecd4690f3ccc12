internal import CSedum
import Foundation

/// An open `.sedum` file, for chat, speech or embeddings. Any number of tasks can share one.
public final class Model: Sendable {
  let slot: Slot

  private init(_ handle: Handle) { slot = Slot("model", handle) }
  deinit { close() }

  /// By default it uses all the big cores, and the back end that `"measure"` found fastest.
  /// `cacheFolder` keeps such measurements and compiled graphs; the default is in the store's.
  public static func open(
    _ file: URL, threads: Int? = nil, backend: String? = nil, cacheFolder: URL? = nil
  ) async throws -> Model {
    try await offload { call in
      var options = sedum_model_options()
      options.size = MemoryLayout.size(ofValue: options)
      options.backend = call.text(backend)
      options.threads = threads ?? 0
      options.cache_folder = try call.path(
        cacheFolder ?? Store.defaultFolder?.appendingPathComponent("cache"))
      let model = try receive { sedum_model_open(try call.path(file), &options, $0) }
      return Model(Handle(model) { sedum_model_release($0) })
    }
  }

  /// Its memory is freed once its sessions, indexes and running calls are done with it too.
  public func close() {
    // A paused call would otherwise hold the handle for ever.
    slot.close { sedum_model_resume($0) }
  }

  /// For heat or the background: work sleeps where it is. Replies can still be cancelled.
  public func pause() { slot.ifOpen { sedum_model_pause($0) } }

  public func resume() { slot.ifOpen { sedum_model_resume($0) } }

  /// Uses fewer threads than it was opened with. Nil goes back to all.
  public func setThreads(_ threads: Int?) {
    slot.ifOpen { sedum_model_set_threads($0, threads ?? 0) }
  }

  public func describe() async throws -> ModelInfo {
    try await offload { [slot] call in
      ModelInfo(json: try receiveJSON { sedum_model_describe(try call.hold(slot), $0) })
    }
  }

  /// `addsSpecial` adds what the model puts around raw text, such as BOS. With `isPlain`, text that
  /// spells a control token stays text.
  public func tokenize(
    _ text: String, addsSpecial: Bool = false, isPlain: Bool = false
  ) async throws -> [Int32] {
    let flags =
      (addsSpecial ? SEDUM_TOKENIZE_ADD_SPECIAL : 0) | (isPlain ? SEDUM_TOKENIZE_PLAIN : 0)
    return try await offload { [slot] call in
      let model = try call.hold(slot)
      let tokens = try receive { sedum_model_tokenize(model, call.text(text), UInt32(flags), $0) }
      return consume(tokens, of: Int32.self)
    }
  }

  /// A character that the tokens leave unfinished becomes U+FFFD.
  public func detokenize(_ tokens: [Int32]) async throws -> String {
    try await offload { [slot] call in
      try receiveText { sedum_model_detokenize(try call.hold(slot), tokens, tokens.count, $0) }
    }
  }

  /// Gives a vector for each text.
  public func embed(
    _ texts: [String], options: EmbedOptions = EmbedOptions(), progress: JobProgress.Handler? = nil
  ) async throws -> Embeddings {
    try await Job.run(progress) { [slot] call, job in
      var raw = sedum_embed_options()
      raw.size = MemoryLayout.size(ofValue: raw)
      raw.prompt_name = call.text(options.promptName)
      raw.prompt = call.text(options.prompt)
      raw.dimensions = options.dimensions ?? 0
      if options.truncates { raw.flags |= UInt32(SEDUM_EMBED_TRUNCATE) }
      if options.normalizes { raw.flags |= UInt32(SEDUM_EMBED_NORMALIZE) }
      raw.progress = job.callback
      raw.progress_context = job.context

      let model = try call.hold(slot)
      let given = texts.map { call.text($0) }
      var rows: OpaquePointer?
      let usage = try receiveText { sedum_model_embed(model, given, given.count, &raw, &rows, $0) }
      let values = consume(rows, of: Float.self)
      return Embeddings(values: values, count: texts.count, usage: try JSON(parsing: usage))
    }
  }
}

public struct ModelInfo: JSONBacked {
  public let json: JSON
  public init(json: JSON) { self.json = json }

  /// `chat`, `speech` or `embed`.
  public var task: String { json["task"].text }
  public var takesImages: Bool { json["takes_images"].flag }
  public var family: String { json["family"].text }
  public var parameters: Int { json["parameters"].whole }
  public var contextLength: Int { json["context_length"].whole }
  public var quant: String { json["quant"].text }
  public var fileBytes: Int { json["file_bytes"].whole }
  public var backend: String { json["backend"].text }
  public var threads: Int { json["threads"].whole }
  /// Of an embedding model's vectors.
  public var dimensions: Int? { json["dimensions"].int }
}

public struct EmbedOptions: Sendable, Hashable, Codable {
  /// One of the model's prompts, to go before each text. `query` and `document` always exist.
  public var promptName: String?
  /// Or text of the app's own.
  public var prompt: String?
  /// Keeps only this many of each vector's first values.
  public var dimensions: Int?
  /// Cuts a text that is too long, instead of throwing.
  public var truncates: Bool
  /// Gives unit vectors, even if the model does not.
  public var normalizes: Bool

  public init(
    promptName: String? = nil, prompt: String? = nil, dimensions: Int? = nil,
    truncates: Bool = false, normalizes: Bool = false
  ) {
    self.promptName = promptName
    self.prompt = prompt
    self.dimensions = dimensions
    self.truncates = truncates
    self.normalizes = normalizes
  }
}

public struct Embeddings: Sendable, Hashable, Codable {
  public let vectors: [[Float]]
  public let dimensions: Int
  public let tokens: Int
  /// How many texts were cut.
  public let truncated: Int

  init(values: [Float], count: Int, usage: JSON) {
    let width = usage["dimensions"].whole
    vectors = (0..<count).map { Array(values[($0 * width)...].prefix(width)) }
    dimensions = width
    tokens = usage["tokens"].whole
    truncated = usage["truncated"].whole
  }
}
