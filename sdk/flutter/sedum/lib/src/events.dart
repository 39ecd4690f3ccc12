import 'bridge/abi.dart';
import 'json.dart';

/// Something that a reply says. Later versions may add kinds, so a switch needs a default.
abstract base class ReplyEvent {
  const ReplyEvent();
}

/// An event that is a typed view of JSON.
abstract base class JsonEvent extends JsonView implements ReplyEvent {
  const JsonEvent(super.json);
}

/// The next piece of the answer, in whole characters.
final class TextDelta extends ReplyEvent {
  const TextDelta(this.text);

  final String text;
}

/// The next piece of the model's reasoning.
final class ReasoningDelta extends ReplyEvent {
  const ReasoningDelta(this.text);

  final String text;
}

/// The start of a tool call, or the next piece of its arguments.
final class ToolCallDelta extends JsonEvent {
  const ToolCallDelta(super.json);

  int get index => json.at('index');

  /// Only in a call's first event.
  String? get id => json.at('id');

  /// Only in a call's first event.
  String? get name => json.at('name');

  String get arguments => json.at<String?>('arguments') ?? '';
}

/// A token's log-probability, if the request asked for them.
final class TokenLogprob extends JsonEvent {
  const TokenLogprob(super.json);

  String get token => json.at('token');
  double get logprob => json.real('logprob');
  List<TokenLogprob> get rivals => json.all('top_logprobs', TokenLogprob.new);
}

/// All earlier events are void, and another answer follows. Only for a request with `restart`.
final class Restart extends JsonEvent {
  const Restart(super.json);

  String get code => json.at('code');
  String get reason => json.at('reason');
}

/// Final text that was heard.
final class Segment extends JsonEvent {
  const Segment(super.json);

  String get text => json.at('text');
  Duration get start => json.seconds('start');
  Duration get end => json.seconds('end');
  String? get language => json.at('language');
  Routing get routing => Routing(json.at('route'));

  /// Empty unless timestamps were asked for, of a model that times words.
  List<Word> get words => json.all('words', Word.new);

  /// Whisper's probability that there was no speech.
  double? get noSpeech => json.at<num?>('no_speech')?.toDouble();

  /// Of the text. A high one shows repetition.
  double get compressionRatio => json.real('compression_ratio');
}

/// A word of a [Segment].
final class Word extends JsonView {
  const Word(super.json);

  String get text => json.at('word');
  Duration get start => json.seconds('start');
  Duration get end => json.seconds('end');
}

/// The text since the last [Segment]. It replaces the one before, and may yet change.
final class PartialText extends JsonEvent {
  const PartialText(super.json);

  String get text => json.at('text');
  Duration get start => json.seconds('start');
}

/// How much sound has been taken in.
final class SpeechProgress extends JsonEvent {
  const SpeechProgress(super.json);

  Duration get heard => json.milliseconds('audio_ms');

  /// From 0 to 1 for a recording, and null for live sound.
  double? get fraction => json.at<num?>('share')?.toDouble();
}

/// An event that is newer than this package.
final class UnknownEvent extends ReplyEvent {
  const UnknownEvent(this.kind, this.data);

  /// Its number in the C ABI.
  final int kind;
  final String data;
}

/// Where a reply was served, and why.
final class Routing extends JsonView {
  const Routing(super.json);

  /// `device` or `cloud`, or for a transcript `both`.
  String get servedBy => json.at('served_by');

  /// Such as `confident` or `no_consent`.
  String get code => json.at('code');
  String get reason => json.at('reason');

  /// The chance that the device's answer is good, if that was judged.
  double? get confidence => json.at<num?>('confidence')?.toDouble();

  /// For a router's `report`. Only an answer of the device's with a [confidence] has one.
  String? get id => json.at('id');

  /// The body that left the device, if the request had `showSent`.
  String? get sent => json.at('sent');
}

ReplyEvent decodeEvent(int kind, String data) => switch (kind) {
  SEDUM_EVENT_TEXT => TextDelta(data),
  SEDUM_EVENT_REASONING => ReasoningDelta(data),
  SEDUM_EVENT_LOGPROBS => TokenLogprob(decodeObject(data)),
  SEDUM_EVENT_TOOL_CALL => ToolCallDelta(decodeObject(data)),
  SEDUM_EVENT_RESTART => Restart(decodeObject(data)),
  SEDUM_EVENT_SEGMENT => Segment(decodeObject(data)),
  SEDUM_EVENT_PARTIAL => PartialText(decodeObject(data)),
  SEDUM_EVENT_PROGRESS => SpeechProgress(decodeObject(data)),
  _ => UnknownEvent(kind, data),
};
