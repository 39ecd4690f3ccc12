import Foundation

/// Hands a request to an OpenAI-compatible cloud where the device is unlikely to answer it well.
public final class Router: Sendable {
  /// Asked before anything leaves. Its task is cancelled if the reply is.
  public typealias Consent = @Sendable (HandOff) async -> Bool

  public struct Options: Sendable {
    /// Such as `https://api.openai.com/v1`.
    public var url: URL
    public var model: String
    public var apiKey: String?
    /// Without one, no sound ever leaves.
    public var speechModel: String?
    /// The most tokens that the router may use, in and out. With nil there is no limit, and with
    /// zero nothing is sent.
    public var budgetTokens: UInt64?
    /// Of silence from the cloud. By default, 20 seconds.
    public var timeout: Duration?
    /// For an answer to start, over all attempts. By default, 45 seconds, or 5 minutes while the
    /// cloud shows signs of life.
    public var deadline: Duration?
    /// Hides personal data and secrets from the cloud.
    public var redacts = true
    /// Where calibrations are kept. By default, as for a store.
    public var folder: URL?
    public var adapter: RequestAdapter?

    public init(url: URL, model: String, apiKey: String? = nil) {
      self.url = url
      self.model = model
      self.apiKey = apiKey
    }
  }

  let handle: Handle
  /// Each job that is given the router takes a copy.
  let questions: Questions

  /// Without `consent`, every hand-off is allowed.
  public init(_ options: Options, consent: Consent? = nil) throws {
    let arguments: JSON = [
      "url": JSON(options.url.absoluteString), "model": JSON(options.model),
      "api_key": JSON(options.apiKey), "speech_model": JSON(options.speechModel),
      "folder": try JSON(path: options.folder ?? Store.defaultFolder),
      "budget_tokens": JSON(options.budgetTokens),
      "timeout_seconds": JSON(options.timeout.map { $0 / .seconds(1) }),
      "deadline_seconds": JSON(options.deadline.map { $0 / .seconds(1) }),
      "redact": JSON(options.redacts), "asks_consent": JSON(consent != nil),
    ]
    handle = try Call("router.create", arguments).runNow().handle
    questions = Questions(adapter: options.adapter, consent: consent)
  }

  private init(handle: Handle) {
    self.handle = handle
    questions = Questions()
  }

  /// A router that only gives replies a confidence. Calibrations are kept in `folder`, which by
  /// default is as for a store.
  public static func withoutCloud(folder: URL? = nil) throws -> Router {
    let path = try JSON(path: folder ?? Store.defaultFolder)
    let arguments: JSON = ["folder": path, "no_cloud": JSON(true)]
    return Router(handle: try Call("router.create", arguments).runNow().handle)
  }

  /// Readies the router to judge a model's replies. Without a calibration, given or kept, it waits
  /// some seconds for a provisional probe. It then fits the real one in the background, unless
  /// `background` is false. Until that is ready, a reply's confidence is nil.
  public func prepare(
    _ model: Model, calibration: URL? = nil, background: Bool = true,
    progress: JobProgress.Handler? = nil
  ) async throws {
    let arguments: JSON = [
      "router": handle.json, "model": model.handle.json, "calibration": try JSON(path: calibration),
      "background": JSON(background),
    ]
    try await Call("router.prepare", arguments).run(progress: progress)
  }

  /// Says whether the device's answer was right, by the `id` of a recent reply's route.
  public func report(_ id: String, right: Bool) async throws {
    let arguments: JSON = ["router": handle.json, "id": JSON(id), "right": JSON(right)]
    try await Call("router.report", arguments).run()
  }

  /// Corrects the model's calibration by its reports, and gives their number.
  @discardableResult
  public func refit(_ model: Model, progress: JobProgress.Handler? = nil) async throws -> Int {
    let arguments: JSON = ["router": handle.json, "model": model.handle.json]
    return try await Call("router.refit", arguments).run(progress: progress).json["reports"].whole
  }

  /// For the system's word on the network, as from `NWPathMonitor`. A router starts out online.
  public func setOnline(_ isOnline: Bool) {
    _ = try? Call("router.set_online", ["router": handle.json, "online": JSON(isOnline)]).runNow()
  }

  public func describe() async throws -> RouterInfo {
    RouterInfo(json: try Call("router.describe", ["router": handle.json]).runNow().json)
  }

  /// Replies that have begun keep it.
  public func close() { handle.release() }
}

/// Where a request asks to be answered.
public struct Route: RawRepresentable, Sendable, Hashable, Codable {
  public let rawValue: String
  public init(rawValue: String) { self.rawValue = rawValue }

  public static let auto = Route(rawValue: "auto")
  public static let local = Route(rawValue: "local")
  public static let cloud = Route(rawValue: "cloud")
}

/// What is about to leave the device.
public struct HandOff: JSONBacked {
  public let json: JSON
  public init(json: JSON) { self.json = json }

  public var url: String { json["url"].text }
  public var reason: String { json["reason"].text }
  /// As it would be sent, after any redaction.
  public var body: JSON { json["body"] }
}

/// Where something was answered, and why.
public struct RouteInfo: JSONBacked {
  public let json: JSON
  public init(json: JSON) { self.json = json }

  /// `device` or `cloud`; for speech, also `both`.
  public var servedBy: String { json["served_by"].text }
  /// Such as `confident`, `offline` or `no_consent`.
  public var code: String { json["code"].text }
  public var reason: String { json["reason"].text }
  /// The chance that the device's answer is good, if it was judged.
  public var confidence: Double? { json["confidence"].double }
  /// For `Router.report`. Only an answer of the device's with a confidence has one.
  public var id: String? { json["id"].string }
  /// The body that left the device, if the request `showsSent`.
  public var sent: String? { json["sent"].string }
}

public struct RouterInfo: JSONBacked {
  public let json: JSON
  public init(json: JSON) { self.json = json }

  public var host: String { json["host"].text }
  public var model: String { json["model"].text }
  public var usedTokens: Int { json["used_tokens"].whole }
  /// What now keeps requests on the device: `no_cloud`, `offline`, `budget` or `cloud_down`.
  public var obstacle: String? { json["obstacle"].string }
  /// One for each model that the router has been prepared for.
  public var calibrations: [CalibrationState] { json["calibrations"].list() }
}

/// How far a model's calibration has come.
public struct CalibrationState: JSONBacked {
  public let json: JSON
  public init(json: JSON) { self.json = json }

  /// The model's identity.
  public var model: String { json["model"].text }
  /// Until it is, replies have no confidence.
  public var isReady: Bool { json["ready"].flag }
  /// From 0 to 1.
  public var progress: Double { json["progress"].real }
  /// What holds it up, if anything.
  public var problem: String? { json["problem"].string }
}
