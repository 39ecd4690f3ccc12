import 'dart:convert' show jsonDecode;
import 'dart:typed_data';

import 'bridge/call.dart';
import 'bridge/handle.dart';
import 'bridge/job.dart';
import 'bridge/native.dart';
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
    final made = await perform('model.open', {
      'path': path,
      // With a range, even an empty one, the engine's messages would not name the path.
      if (offset != 0) 'offset': offset,
      if (length != 0) 'length': length,
      'threads': threads,
      'backend': backend,
      'cache_folder': cacheFolder,
    });
    return Model._(Handle(made.handle, 'model', bytes: 16 << 20));
  }

  final Handle _handle;

  /// The state of one conversation, of at most [context] tokens. Memory is taken as it fills.
  Future<Session> createSession({int? context}) => openSession(this, context);

  Future<ModelInfo> describe() async => ModelInfo(await _run('model.describe', const {}).object);

  /// [addSpecial] adds what the model puts around raw text. With [plain], text that spells a
  /// control token stays text.
  Future<Int32List> tokenize(String text, {bool addSpecial = false, bool plain = false}) async {
    final arguments = {'text': text, 'add_special': addSpecial, 'plain': plain};
    final done = await _run('model.tokenize', arguments);
    return Int32List.fromList((jsonDecode(done.text) as List<Object?>).cast());
  }

  /// A character that the tokens end inside becomes U+FFFD.
  Future<String> detokenize(List<int> tokens) =>
      _run('model.detokenize', {'tokens': tokens}).string;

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
    final done = await perform(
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
      onProgress: onProgress,
      cancelWhen: cancelWhen,
    );
    return Embeddings._(done.object, Float32List.sublistView(done.bytes));
  }

  /// With a [router], segments that the model is unsure of may go to its cloud.
  Reply<Transcript> transcribe(
    Recording recording, {
    SpeechRequest request = const SpeechRequest(),
    SedumRouter? router,
  }) => createReply(
    () => Job(
      'model.transcribe',
      {'model': _handle, 'router': router?.handle, 'request': request, 'path': recording.path},
      data: recording.bytes,
      owner: _handle,
      httpClient: router?.httpClient,
    ),
    Transcript.new,
    router,
  );

  /// Starts to transcribe live sound, which has [channels] interleaved.
  Future<SedumListener> listen({
    int sampleRate = 16000,
    int channels = 1,
    SpeechRequest request = const SpeechRequest(),
    SedumRouter? router,
  }) => openListener(this, router, {
    'request': request,
    'sample_rate': sampleRate,
    'channels': channels,
  });

  /// For heat or the background: all that computes with it sleeps, but can still be cancelled.
  void pause() => performNow('model.pause', {'model': _handle});

  void resume() => performNow('model.resume', {'model': _handle});

  /// A LoRA adapter as PEFT saves it. A request chooses it by this name, as its `adapter`.
  Future<void> addAdapter(String name, String folder) =>
      perform('model.add_adapter', {'model': _handle, 'name': name, 'folder': folder});

  Future<void> removeAdapter(String name) =>
      perform('model.remove_adapter', {'model': _handle, 'name': name});

  /// A smaller model with the same tokenizer, which speeds replies up and never changes them.
  Future<void> setDraft(Model? draft) =>
      perform('model.set_draft', {'model': _handle, 'draft': draft?._handle});

  /// Uses fewer threads than it was opened with, or with null all of them. No result changes.
  void setThreads(int? threads) =>
      performNow('model.set_threads', {'model': _handle, 'threads': threads});

  /// Resumes it, and cancels [embed] and [transcribe].
  ///
  /// Its memory is freed once its sessions and indexes are closed too, and its listeners are over.
  Future<void> close() => _handle.close();

  Future<JobEvent> _run(String operation, Json arguments) =>
      perform(operation, {'model': _handle, ...arguments}, owner: _handle);
}

/// A model's shape and sizes.
final class ModelInfo extends JsonView {
  const ModelInfo(super.json);

  /// `chat`, `speech`, `embed` or `draft`.
  String get task => json.at('task');
  String get family => json.at('family');
  bool get takesImages => json.at<bool?>('takes_images') ?? false;
  bool get takesSound => json.at<bool?>('takes_sound') ?? false;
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
