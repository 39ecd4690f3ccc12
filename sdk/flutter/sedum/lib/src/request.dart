import 'image.dart';
import 'json.dart';

/// One turn of a conversation.
final class Message {
  Message.system(String text) : this.fromJson({'role': 'system', 'content': text});

  /// The [images] go before the text, and must stay open while requests have this message.
  Message.user(String text, {List<SedumImage> images = const []})
    : this.fromJson({
        'role': 'user',
        'content':
            images.isEmpty
                ? text
                : [
                  for (final image in images)
                    {
                      'type': 'image_url',
                      'image_url': {'url': image.url},
                    },
                  {'type': 'text', 'text': text},
                ],
      }, images: images);

  Message.assistant(String text) : this.fromJson({'role': 'assistant', 'content': text});

  /// The result of the tool call that has the id [callId].
  Message.tool(String text, {required String callId})
    : this.fromJson({'role': 'tool', 'tool_call_id': callId, 'content': text});

  /// Any message of OpenAI's. It keeps alive the [images] whose URLs it has.
  Message.fromJson(this._json, {List<SedumImage> images = const []})
    : images = List.unmodifiable(images);

  final Json _json;
  final List<SedumImage> images;

  /// A conversation that holds a private message never leaves the device.
  bool get isPrivate => _json['private'] == true;

  Message asPrivate() => Message.fromJson({..._json, 'private': true}, images: images);

  Json toJson() => _json;
}

/// A function that the model may call.
final class Tool {
  /// [parameters] is a JSON Schema.
  const Tool(this.name, {this.description, this.parameters});

  final String name;
  final String? description;
  final Json? parameters;

  Json toJson() => {
    'type': 'function',
    'function': withoutNulls({'name': name, 'description': description, 'parameters': parameters}),
  };
}

/// Whether the model must call a tool.
final class ToolChoice {
  const ToolChoice._(this._json);

  /// It must call this one.
  ToolChoice.named(String name)
    : _json = {
        'type': 'function',
        'function': {'name': name},
      };

  static const ToolChoice auto = ToolChoice._('auto');
  static const ToolChoice none = ToolChoice._('none');
  static const ToolChoice required = ToolChoice._('required');

  final Object _json;

  Object toJson() => _json;
}

/// A form that the answer is held to.
final class ResponseFormat {
  const ResponseFormat.jsonObject() : _json = const {'type': 'json_object'};

  ResponseFormat.jsonSchema(Json schema)
    : _json = {
        'type': 'json_schema',
        'json_schema': {'schema': schema},
      };

  /// A whole match, in the syntax of Rust's `regex`.
  ResponseFormat.regex(String pattern) : _json = {'type': 'regex', 'regex': pattern};

  /// A sentence of a grammar in llguidance's Lark.
  ResponseFormat.grammar(String grammar) : _json = {'type': 'grammar', 'grammar': grammar};

  final Json _json;

  Json toJson() => _json;
}

/// Where a request that has a router is served.
enum RoutePolicy { auto, local, cloud }

/// A whole conversation, and how to answer it. What is left out follows the model's defaults.
final class ChatRequest {
  /// [extra] is for any other key of the engine's requests, and overrides the rest.
  ChatRequest(
    List<Message> messages, {
    int? maxTokens,
    List<String>? stop,
    double? temperature,
    int? topK,
    double? topP,
    double? minP,
    double? repetitionPenalty,
    double? presencePenalty,
    double? frequencyPenalty,
    int? seed,
    int? topLogprobs,
    List<Tool>? tools,
    ToolChoice? toolChoice,
    bool? parallelToolCalls,
    ResponseFormat? responseFormat,
    Json? templateVariables,
    bool dropOldestTurns = false,
    RoutePolicy? route,
    bool? private,
    bool? restart,
    bool? showSent,
    String? promptCacheKey,
    String? adapter,
    String? reasoningEffort,
    Json extra = const {},
  }) : this.fromJson(
         withoutNulls({
           'messages': messages,
           'max_tokens': maxTokens,
           'stop': stop,
           'temperature': temperature,
           'top_k': topK,
           'top_p': topP,
           'min_p': minP,
           'repetition_penalty': repetitionPenalty,
           'presence_penalty': presencePenalty,
           'frequency_penalty': frequencyPenalty,
           'seed': seed,
           if (topLogprobs != null) 'logprobs': true,
           'top_logprobs': topLogprobs,
           'tools': tools,
           'tool_choice': toolChoice,
           'parallel_tool_calls': parallelToolCalls,
           'response_format': responseFormat,
           'chat_template_kwargs': templateVariables,
           if (dropOldestTurns) 'truncation': 'auto',
           'route': route?.name,
           'private': private,
           'restart': restart,
           'show_sent': showSent,
           'prompt_cache_key': promptCacheKey,
           'adapter': adapter,
           'reasoning_effort': reasoningEffort,
           ...extra,
         }),
         images: [for (final message in messages) ...message.images],
       );

  /// Any request of the engine's, such as a raw `prompt`. It keeps alive the [images] whose URLs it
  /// has.
  ChatRequest.fromJson(Json json, {List<SedumImage> images = const []})
    : _text = encodeRequest(json),
      images = List.unmodifiable(images);

  final String _text;
  final List<SedumImage> images;

  /// Its turns, with their marks and images.
  List<Message> get messages =>
      toJson().all('messages', (json) => Message.fromJson(json, images: images));

  Json toJson() => decodeObject(_text);

  /// As JSON.
  @override
  String toString() => _text;
}

/// How to transcribe.
final class SpeechRequest {
  const SpeechRequest({
    this.language,
    this.translate,
    this.prompt,
    this.timestamps,
    this.partials,
    this.pause,
    this.route,
    this.private,
    this.minConfidence,
    this.extra = const {},
  });

  /// Such as `de` or `en-GB`. Whisper detects it otherwise.
  final String? language;

  /// Whether to write English, whatever is spoken.
  final bool? translate;

  /// Names and spellings to expect.
  final String? prompt;

  /// Whether to time phrases or words.
  final bool? timestamps;

  /// Whether live sound gives text that may yet change. It takes less power without.
  final bool? partials;

  /// Seconds of silence that end an utterance, in the place of the usual rule.
  final double? pause;
  final RoutePolicy? route;
  final bool? private;

  /// Below this, a router hands a segment to its cloud.
  final double? minConfidence;

  /// Any other keys of the engine's requests.
  final Json extra;

  Json toJson() => withoutNulls({
    'language': language,
    'translate': translate,
    'prompt': prompt,
    'timestamps': timestamps,
    'partials': partials,
    'pause': pause,
    'route': route?.name,
    'private': private,
    'min_confidence': minConfidence,
    ...extra,
  });
}
