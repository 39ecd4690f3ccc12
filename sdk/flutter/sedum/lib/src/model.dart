import 'dart:typed_data';

import 'bridge/handle.dart';
import 'bridge/job.dart';
import 'bridge/message.dart';
import 'json.dart';
import 'progress.dart';
import 'reply.dart';
import 'request.dart';
import 'results.dart';
import 'router.dart';
import 'session.dart';
import 'speech.dart';

/// A chat, speech or embedding model. Any number of calls can use it at once.
final class Model {
  Model._(this._handle);

  /// Opens a .sedum file, or one that lies at [offset] inside another file, such as an APK.
  ///
  /// [threads] defaults to the device's big cores. [cacheFolder] keeps accelerators'
  /// measurements and compiled graphs; give one on a phone.
  static Future<Model> open(
    String path, {
    int? threads,
    String? backend,
    String? cacheFolder,
    int? offset,
    int? length,
  }) async {
    final handle = Handle('model', bytes: 16 << 20);
    await Job('model.open', {
      'path': path,
      'threads': threads,
      'backend': backend,
      'cacheFolder': cacheFolder,
      'offset': offset,
      'length': length,
      'result': handle,
    }).result;
    return Model._(handle);
  }

  final Handle _handle;

  /// The state of one conversation, of at most [context] tokens. Memory is taken as it fills.
  Future<Session> createSession({int? context}) => openSession(this, context);

  Future<ModelInfo> describe() async => ModelInfo(await _run('model.describe', const {}).object);

  /// [addSpecial] adds what the model puts around raw text. With [plain], text that spells a
  /// control token stays text.
  Future<Int32List> tokenize(String text, {bool addSpecial = false, bool plain = false}) async {
    final job = _run('model.tokenize', {'text': text, 'add_special': addSpecial, 'plain': plain});
    return Int32List.sublistView(await job.result);
  }

  /// A character that the tokens end inside becomes U+FFFD.
  Future<String> detokenize(List<int> tokens) async =>
      _run('model.detokenize', {'tokens': Int32List.fromList(tokens)}).text;

  /// Gives a vector for each text.
  ///
  /// Before each goes the model's prompt [promptName], such as `query` or `document`, or else
  /// [prompt]. A text that is too long is an error, unless [truncate] is set.
  Future<Embeddings> embed(
    List<String> texts, {
    String? promptName,
    String? prompt,
    int? dimensions,
    bool truncate = false,
    bool normalize = false,
    ProgressCallback? onProgress,
    Future<void>? cancelWhen,
  }) async {
    late final Json usage;
    final job = Job(
      'model.embed',
      {
        'model': _handle,
        'texts': texts,
        'prompt_name': promptName,
        'prompt': prompt,
        'dimensions': dimensions,
        'truncate': truncate,
        'normalize': normalize,
      },
      owner: _handle,
      onEvent: (_, data) => usage = decodeObject(decodeText(data)),
      onProgress: onProgress,
      cancelWhen: cancelWhen,
    );
    final values = Float32List.sublistView(await job.result);
    return Embeddings._(usage, values);
  }

  /// With a [router], segments that the model is unsure of may go to its cloud.
  Reply<Transcript> transcribe(
    Recording recording, {
    SpeechRequest request = const SpeechRequest(),
    SedumRouter? router,
  }) => createReply(
    'model.transcribe',
    {
      'model': _handle,
      'request': encodeRequest(request),
      'router': router?.handle,
      ...recording.fields,
    },
    Transcript.new,
    owner: _handle,
    router: router,
  );

  /// Starts to transcribe live sound, which has [channels] interleaved.
  Future<SedumListener> listen({
    int sampleRate = 16000,
    int channels = 1,
    SpeechRequest request = const SpeechRequest(),
    SedumRouter? router,
  }) async => openListener(this, router, {
    'request': encodeRequest(request),
    'sample_rate': sampleRate,
    'channels': channels,
  });

  /// For heat or the background: all that computes with it sleeps, but can still be cancelled.
  void pause() => callNow('model.set_paused', {'model': _handle, 'paused': true});

  void resume() => callNow('model.set_paused', {'model': _handle, 'paused': false});

  /// Uses fewer threads than it was opened with, or with null all of them. No result changes.
  void setThreads(int? threads) =>
      callNow('model.set_threads', {'model': _handle, 'threads': threads});

  /// Resumes it, and cancels [embed] and [transcribe].
  ///
  /// Its memory is freed once its sessions and indexes are closed too, and its listeners are over.
  Future<void> close() => _handle.close();

  Job _run(String operation, Fields fields) =>
      Job(operation, {'model': _handle, ...fields}, owner: _handle);
}

/// A model's shape and sizes.
final class ModelInfo extends JsonView {
  const ModelInfo(super.json);

  /// `chat`, `speech` or `embed`.
  String get task => json.at('task');
  String get family => json.at('family');
  bool get takesImages => json.at<bool?>('takes_images') ?? false;
  int get parameters => json.at('parameters');
  int get contextLength => json.at('context_length');
  String get quant => json.at('quant');
  int get fileBytes => json.at('file_bytes');
}

/// A vector for each of some texts.
final class Embeddings extends JsonView {
  Embeddings._(super.json, Float32List values) {
    vectors = [
      for (var start = 0; start < values.length; start += dimensions)
        Float32List.sublistView(values, start, start + dimensions),
    ];
  }

  late final List<Float32List> vectors;

  int get dimensions => json.at('dimensions');
  int get tokens => json.at('tokens');

  /// How many of the texts were cut.
  int get truncated => json.at('truncated');
}

extension ModelInternals on Model {
  Handle get handle => _handle;
}
