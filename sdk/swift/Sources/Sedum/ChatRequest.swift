/// A conversation, and how to answer it. What is left unset follows the model's own defaults.
public struct ChatRequest: JSONBacked {
  public var messages: [Message]
  private var options: JSON = [:]

  public init(
    _ messages: [Message], maxTokens: Int? = nil, temperature: Double? = nil, tools: [Tool] = [],
    format: ResponseFormat? = nil
  ) {
    self.messages = messages
    self.maxTokens = maxTokens
    self.temperature = temperature
    self.tools = tools
    self.format = format
  }

  public init(json: JSON) {
    messages = json["messages"].list()
    options = json
    options["messages"] = .null
  }

  public var json: JSON {
    var json = options
    // A raw `prompt` goes in place of messages.
    if !messages.isEmpty { json["messages"] = JSON(messages.map(\.json)) }
    return json
  }

  var images: [Image] { messages.flatMap(\.images) }

  /// Any other key of the engine's requests, such as `chat_template_kwargs` or `logit_bias`.
  public subscript(key: String) -> JSON {
    get { options[key] }
    set { options[key] = newValue }
  }

  public var maxTokens: Int? {
    get { self["max_tokens"].int }
    set { self["max_tokens"] = JSON(newValue) }
  }

  /// Zero takes the likeliest token.
  public var temperature: Double? {
    get { self["temperature"].double }
    set { self["temperature"] = JSON(newValue) }
  }

  public var topK: Int? {
    get { self["top_k"].int }
    set { self["top_k"] = JSON(newValue) }
  }

  public var topP: Double? {
    get { self["top_p"].double }
    set { self["top_p"] = JSON(newValue) }
  }

  public var minP: Double? {
    get { self["min_p"].double }
    set { self["min_p"] = JSON(newValue) }
  }

  public var repetitionPenalty: Double? {
    get { self["repetition_penalty"].double }
    set { self["repetition_penalty"] = JSON(newValue) }
  }

  public var presencePenalty: Double? {
    get { self["presence_penalty"].double }
    set { self["presence_penalty"] = JSON(newValue) }
  }

  public var frequencyPenalty: Double? {
    get { self["frequency_penalty"].double }
    set { self["frequency_penalty"] = JSON(newValue) }
  }

  public var seed: UInt64? {
    get { self["seed"].uint64 }
    set { self["seed"] = JSON(newValue) }
  }

  /// The answer ends before the first of these.
  public var stop: [String] {
    get { self["stop"].string.map { [$0] } ?? self["stop"].texts }
    set { self["stop"] = newValue.isEmpty ? .null : JSON(newValue.map { JSON($0) }) }
  }

  public var format: ResponseFormat? {
    get { self["response_format"].isNull ? nil : ResponseFormat(json: self["response_format"]) }
    set { self["response_format"] = newValue?.json ?? .null }
  }

  public var tools: [Tool] {
    get { self["tools"].list() }
    set { self["tools"] = newValue.isEmpty ? .null : JSON(newValue.map(\.json)) }
  }

  public var toolChoice: ToolChoice {
    get { self["tool_choice"].isNull ? .auto : ToolChoice(json: self["tool_choice"]) }
    set { self["tool_choice"] = newValue.json }
  }

  public var allowsParallelToolCalls: Bool {
    get { self["parallel_tool_calls"].bool ?? true }
    set { self["parallel_tool_calls"] = JSON(newValue) }
  }

  /// Asks for each token's log-probability, with this many rivals.
  public var topLogprobs: Int? {
    get { self["top_logprobs"].int }
    set { self["top_logprobs"] = JSON(newValue) }
  }

  /// Leaves out the oldest turns of a conversation that does not fit, instead of throwing.
  public var truncates: Bool {
    get { self["truncation"] == "auto" }
    set { self["truncation"] = newValue ? "auto" : .null }
  }

  /// Where a router sends it.
  public var route: Route {
    get { self["route"].string.map { Route(rawValue: $0) } ?? .auto }
    set { self["route"] = JSON(newValue.rawValue) }
  }

  /// Keeps it on the device, and makes its reply private.
  public var isPrivate: Bool {
    get { self["private"].flag }
    set { self["private"] = JSON(newValue) }
  }

  /// The name of a LoRA adapter that was added to the model.
  public var adapter: String? {
    get { self["adapter"].string }
    set { self["adapter"] = JSON(newValue) }
  }

  /// Cached state is reused only by requests that have the same key.
  public var promptCacheKey: String? {
    get { self["prompt_cache_key"].string }
    set { self["prompt_cache_key"] = JSON(newValue) }
  }

  /// Such as `none`, `low` or `high`.
  public var reasoningEffort: String? {
    get { self["reasoning_effort"].string }
    set { self["reasoning_effort"] = JSON(newValue) }
  }

  /// Lets a router take back an answer that has begun, with `Reply.Event.restart`.
  public var allowsRestart: Bool {
    get { self["restart"].flag }
    set { self["restart"] = JSON(newValue) }
  }

  /// Puts the body that left the device in `RouteInfo.sent`.
  public var showsSent: Bool {
    get { self["show_sent"].flag }
    set { self["show_sent"] = JSON(newValue) }
  }
}
