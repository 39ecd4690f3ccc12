import Foundation

/// An open `.sedum` file, for chat, speech or embeddings. Any number of tasks can share one.
public final class Model: Sendable {
  let handle: Handle

  private init(_ handle: Handle) { self.handle = handle }

  /// By default it uses all the big cores, and the back end that `"measure"` found fastest.
  /// `cacheFolder` keeps such measurements and compiled graphs; the default is in the store's.
  public static func open(
    _ file: URL, threads: Int? = nil, backend: String? = nil, cacheFolder: URL? = nil
  ) async throws -> Model {
    let cacheFolder = cacheFolder ?? Store.defaultFolder?.appendingPathComponent("cache")
    let arguments: JSON = [
      "path": try JSON(path: file), "threads": JSON(threads), "backend": JSON(backend),
      "cache_folder": try JSON(path: cacheFolder),
    ]
    return Model(try await Call("model.open", arguments).run().handle)
  }

  /// Its memory is freed once its sessions, indexes and running calls are done with it too. If it
  /// is paused, they go on.
  public func close() { handle.release() }

  /// For heat or the background: work sleeps where it is, and can still be cancelled.
  public func pause() { _ = try? Call("model.pause", ["model": handle.json]).runNow() }

  public func resume() { _ = try? Call("model.resume", ["model": handle.json]).runNow() }

  /// Uses fewer threads than it was opened with. Nil goes back to all.
  public func setThreads(_ threads: Int?) {
    _ = try? Call("model.set_threads", ["model": handle.json, "threads": JSON(threads)]).runNow()
  }

  /// A LoRA adapter as PEFT saves it. A request chooses it by this name, as its `adapter`.
  public func addAdapter(_ name: String, folder: URL) async throws {
    _ = try await Call(
      "model.add_adapter",
      ["model": handle.json, "name": JSON(name), "folder": try JSON(path: folder)]
    ).run()
  }

  public func removeAdapter(_ name: String) async throws {
    _ = try await Call("model.remove_adapter", ["model": handle.json, "name": JSON(name)]).run()
  }

  /// A smaller model with the same tokenizer, which speeds replies up and never changes them.
  public func setDraft(_ draft: Model?) async throws {
    let arguments: JSON = ["model": handle.json, "draft": draft?.handle.json ?? .null]
    _ = try await Call("model.set_draft", arguments).run()
  }

  public func describe() async throws -> ModelInfo {
    ModelInfo(json: try await Call("model.describe", ["model": handle.json]).run().json)
  }

  /// `addsSpecial` adds what the model puts around raw text, such as BOS. With `isPlain`, text that
  /// spells a control token stays text.
  public func tokenize(
    _ text: String, addsSpecial: Bool = false, isPlain: Bool = false
  ) async throws -> [Int32] {
    let arguments: JSON = [
      "model": handle.json, "text": JSON(text), "add_special": JSON(addsSpecial),
      "plain": JSON(isPlain),
    ]
    return try await Call("model.tokenize", arguments).run().json.decode()
  }

  /// A character that the tokens leave unfinished becomes U+FFFD.
  public func detokenize(_ tokens: [Int32]) async throws -> String {
    let arguments: JSON = ["model": handle.json, "tokens": JSON(tokens.map { JSON($0) })]
    return try await Call("model.detokenize", arguments).run().json.text
  }

  /// Gives a vector for each text.
  public func embed(
    _ texts: [String], options: EmbedOptions = EmbedOptions(), progress: JobProgress.Handler? = nil
  ) async throws -> Embeddings {
    let arguments: JSON = [
      "model": handle.json, "texts": JSON(texts.map { JSON($0) }),
      "prompt_name": JSON(options.promptName), "prompt": JSON(options.prompt),
      "dimensions": JSON(options.dimensions), "truncate": JSON(options.truncates),
      "normalize": JSON(options.normalizes),
    ]
    let result = try await Call("model.embed", arguments).run(progress: progress)
    let values = result.bytes.withUnsafeBytes { Array($0.bindMemory(to: Float.self)) }
    return Embeddings(values: values, count: texts.count, usage: try result.json)
  }
}

public struct ModelInfo: JSONBacked {
  public let json: JSON
  public init(json: JSON) { self.json = json }

  /// `chat`, `speech`, `embed` or `draft`.
  public var task: String { json["task"].text }
  public var takesImages: Bool { json["takes_images"].flag }
  public var takesSound: Bool { json["takes_sound"].flag }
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
