import 'dart:async';
import 'dart:io';

import 'bridge/call.dart';
import 'bridge/handle.dart';
import 'bridge/transport.dart';
import 'json.dart';
import 'model.dart';
import 'progress.dart';

/// Asked before a request leaves the device. It may take its time, as a dialog does.
///
/// If it throws, nothing leaves, and the reply fails with that error.
typedef ConsentCallback = FutureOr<bool> Function(HandOff handOff);

/// Hands the requests that the device would answer badly to a cloud. Without one, nothing leaves.
final class SedumRouter {
  SedumRouter._(this._handle, this._consent, this._httpClient);

  /// For the OpenAI-compatible API at [url], such as `https://api.openai.com/v1`.
  ///
  /// Without [consent] every hand-off is allowed, and without [speechModel] no sound leaves.
  /// Without [budgetTokens] there is no limit, and with zero nothing is sent. Calibrations are kept
  /// in [folder], which on a phone must be one of the app's own. [timeout] is of silence, and
  /// [deadline] for an answer to start. [httpClient] makes a new client for each request, for an
  /// app's own proxies or certificates.
  static Future<SedumRouter> create({
    required Uri url,
    required String model,
    String? apiKey,
    String? speechModel,
    ConsentCallback? consent,
    String? folder,
    int? budgetTokens,
    Duration? timeout,
    Duration? deadline,
    bool redact = true,
    HttpClient Function()? httpClient,
  }) async {
    final made = performNow('router.create', {
      'url': '$url',
      'model': model,
      'api_key': apiKey,
      'speech_model': speechModel,
      'asks_consent': consent != null,
      'folder': folder,
      'budget_tokens': budgetTokens,
      'timeout_seconds': timeout,
      'deadline_seconds': deadline,
      'redact': redact,
    });
    return SedumRouter._(Handle(made.handle, 'router'), consent, httpClient);
  }

  /// A router that only gives replies a confidence.
  ///
  /// Calibrations are kept in [folder], which on a phone must be one of the app's own.
  static Future<SedumRouter> withoutCloud({String? folder}) async {
    final made = performNow('router.create', {'folder': folder, 'no_cloud': true});
    return SedumRouter._(Handle(made.handle, 'router'), null, null);
  }

  final Handle _handle;
  final ConsentCallback? _consent;
  final ClientFactory? _httpClient;

  /// Readies it to judge replies of [model], by the [calibration] file or the one in its folder.
  ///
  /// If there is none, and none came with the model, it waits some seconds for a provisional probe.
  /// It then fits the real one in the background, unless [background] is false. Until that is
  /// ready, a reply's confidence is null.
  Future<void> prepare(
    Model model, {
    String? calibration,
    bool background = true,
    ProgressCallback? onProgress,
    Future<void>? cancelWhen,
  }) => perform(
    'router.prepare',
    {
      'router': _handle,
      'model': model.handle,
      'calibration': calibration,
      'background': background,
    },
    owner: _handle,
    onProgress: onProgress,
    cancelWhen: cancelWhen,
  );

  /// Says whether the device's answer was [right], by the [id] of a recent reply's routing.
  Future<void> report(String id, {required bool right}) =>
      perform('router.report', {'router': _handle, 'id': id, 'right': right});

  /// Corrects the calibration of [model] by its reports, and gives their number.
  Future<int> refit(Model model, {ProgressCallback? onProgress, Future<void>? cancelWhen}) async {
    final done = await perform(
      'router.refit',
      {'router': _handle, 'model': model.handle},
      owner: _handle,
      onProgress: onProgress,
      cancelWhen: cancelWhen,
    );
    return done.object.at<int>('reports');
  }

  /// For the system's word on the network. A router starts out online.
  void setOnline(bool isOnline) =>
      performNow('router.set_online', {'router': _handle, 'online': isOnline});

  Future<RouterInfo> describe() async =>
      RouterInfo(performNow('router.describe', {'router': _handle}).object);

  /// Cancels any [prepare] or [refit]. Replies that have started go on to their ends.
  Future<void> close() => _handle.close();
}

/// A request that is about to leave the device.
final class HandOff extends JsonView {
  const HandOff(super.json);

  Uri get url => Uri.parse(json.at('url'));
  String get reason => json.at('reason');

  /// The very body that would be sent. For speech, the fields that go with the sound.
  Json get body => json.at('body');
}

/// A router's cloud, and its use so far.
final class RouterInfo extends JsonView {
  const RouterInfo(super.json);

  String get host => json.at('host');
  String get model => json.at('model');
  int get usedTokens => json.at('used_tokens');

  /// What now keeps requests on the device: `no_cloud`, `offline`, `budget` or `cloud_down`.
  String? get obstacle => json.at('obstacle');

  /// One for each model that the router has been prepared for.
  List<CalibrationState> get calibrations => json.all('calibrations', CalibrationState.new);
}

/// How far a model's calibration has come.
final class CalibrationState extends JsonView {
  const CalibrationState(super.json);

  /// The model's identity.
  String get model => json.at('model');

  /// Until it is, replies have no confidence.
  bool get isReady => json.at('ready');

  /// From 0 to 1.
  double get progress => json.real('progress');

  /// What holds it up, if anything.
  String? get problem => json.at('problem');
}

extension RouterInternals on SedumRouter {
  Handle get handle => _handle;
  ClientFactory? get httpClient => _httpClient;

  FutureOr<bool> ask(Json question) => _consent!(HandOff(question));
}
