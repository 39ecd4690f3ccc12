/// How to write down speech.
public struct SpeechRequest: JSONBacked {
  public private(set) var json: JSON
  public init(json: JSON) { self.json = json }

  public init(language: String? = nil) {
    json = [:]
    self.language = language
  }

  /// Any other key of the engine's requests.
  public subscript(key: String) -> JSON {
    get { json[key] }
    set { json[key] = newValue }
  }

  /// Such as `de` or `en-GB`. Nil detects it.
  public var language: String? {
    get { self["language"].string }
    set { self["language"] = JSON(newValue) }
  }

  /// Writes English.
  public var translates: Bool {
    get { self["translate"].flag }
    set { self["translate"] = JSON(newValue) }
  }

  /// Names and spellings to expect.
  public var prompt: String? {
    get { self["prompt"].string }
    set { self["prompt"] = JSON(newValue) }
  }

  /// Gives timed phrases or words.
  public var wantsTimestamps: Bool {
    get { self["timestamps"].flag }
    set { self["timestamps"] = JSON(newValue) }
  }

  /// For live sound. Doing without them takes less power.
  public var wantsPartials: Bool {
    get { self["partials"].bool ?? true }
    set { self["partials"] = JSON(newValue) }
  }

  /// Seconds of silence that end an utterance, in the place of the usual rule.
  public var pause: Double? {
    get { self["pause"].double }
    set { self["pause"] = JSON(newValue) }
  }

  /// Where a router sends it.
  public var route: Route {
    get { self["route"].string.map { Route(rawValue: $0) } ?? .auto }
    set { self["route"] = JSON(newValue.rawValue) }
  }

  /// Keeps all sound on the device.
  public var isPrivate: Bool {
    get { self["private"].flag }
    set { self["private"] = JSON(newValue) }
  }

  /// Below this, a router hands a segment to its cloud.
  public var minConfidence: Double? {
    get { self["min_confidence"].double }
    set { self["min_confidence"] = JSON(newValue) }
  }
}
