import Foundation

/// A folder of downloaded and converted models.
public final class Store: Sendable {
  /// Nil leaves it to the engine, whose own default cannot be written to on a phone.
  static var defaultFolder: URL? {
    #if os(iOS)
      URL.cachesDirectory.appending(path: "sedum")
    #else
      nil
    #endif
  }

  private let folder: JSON
  private let endpoint: URL?
  private let token: String?
  private let adapter: RequestAdapter?
  private let isClosed = Locked(false)

  /// By default the folder is `$SEDUM_HOME` or `~/.cache/sedum`, and on iOS `sedum` in Caches. The
  /// endpoint and the token are Hugging Face's, and default to `$HF_ENDPOINT` and `$HF_TOKEN`.
  public init(
    folder: URL? = nil, endpoint: URL? = nil, token: String? = nil, adapter: RequestAdapter? = nil
  ) throws {
    self.folder = try JSON(path: folder ?? Self.defaultFolder)
    self.endpoint = endpoint
    self.token = token
    self.adapter = adapter
  }

  /// Gives a model's file, which is downloaded and converted if the store lacks it.
  ///
  /// `name` is from the catalogue, or is a Hugging Face repository or a local path. `quant` is
  /// such as `int4` or `int8`. A pull whose task was cancelled goes on where it stopped next time.
  public func pull(
    _ name: String, quant: String? = nil, progress: JobProgress.Handler? = nil
  ) async throws -> URL {
    let arguments: JSON = [
      "name": JSON(name), "quant": JSON(quant), "endpoint": JSON(endpoint?.absoluteString),
      "token": JSON(token),
    ]
    let result = try await call("store.pull", arguments).run(progress: progress, adapter: adapter)
    return URL(fileURLWithPath: try result.json.text)
  }

  public func list() async throws -> [StoredModel] {
    try await call("store.list").run().json.list()
  }

  /// Removes one precision of a model, or all of them.
  public func remove(_ name: String, quant: String? = nil) async throws {
    try await call("store.remove", ["name": JSON(name), "quant": JSON(quant)]).run()
  }

  /// Calls that have begun go on.
  public func close() { isClosed.with { $0 = true } }

  private func call(_ operation: String, _ arguments: JSON = [:]) throws -> Call {
    if isClosed.with({ $0 }) { throw SedumError(.invalidArgument, "the store is closed") }
    var arguments = arguments
    arguments["folder"] = folder
    return Call(operation, arguments)
  }
}

public struct StoredModel: JSONBacked {
  public let json: JSON
  public init(json: JSON) { self.json = json }

  public var name: String { json["name"].text }
  public var quant: String { json["quant"].text }
  public var file: URL { URL(fileURLWithPath: json["path"].text) }
  public var bytes: Int { json["bytes"].whole }
  /// False for a download that has not finished.
  public var isComplete: Bool { json["complete"].flag }
}
