import 'dart:io';

import 'bridge/call.dart';
import 'json.dart';
import 'progress.dart';

/// A folder of downloaded and converted models. It holds nothing open.
final class Store {
  /// On a phone, give a [folder] of the app's own.
  ///
  /// Elsewhere the defaults are the `sedum` command's: `SEDUM_HOME` or the XDG cache, `HF_ENDPOINT`
  /// and `HF_TOKEN`. [httpClient] makes a new client for each request, for an app's own proxies or
  /// certificates.
  Store({String? folder, Uri? endpoint, String? token, HttpClient Function()? httpClient})
    : _folder = folder,
      _endpoint = endpoint,
      _token = token,
      _httpClient = httpClient;

  final String? _folder;
  final Uri? _endpoint;
  final String? _token;
  final HttpClient Function()? _httpClient;

  /// Gives the path of a .sedum file, and first downloads and converts it if need be.
  ///
  /// [name] is a short name, a Hugging Face repository, a checkpoint folder or a GGUF file.
  /// [quant] is such as `int4` or `int8`. Once [cancelWhen] completes, the pull fails as cancelled,
  /// and the next goes on from where it stopped.
  Future<String> pull(
    String name, {
    String? quant,
    ProgressCallback? onProgress,
    Future<void>? cancelWhen,
  }) =>
      perform(
        'store.pull',
        {
          'folder': _folder,
          'endpoint': _endpoint?.toString(),
          'token': _token,
          'name': name,
          'quant': quant,
        },
        httpClient: _httpClient,
        onProgress: onProgress,
        cancelWhen: cancelWhen,
      ).string;

  Future<List<StoredModel>> list() =>
      perform('store.list', {'folder': _folder}).list(StoredModel.new);

  /// Removes one precision of a model, or all that is stored under its name.
  Future<void> remove(String name, {String? quant}) =>
      perform('store.remove', {'folder': _folder, 'name': name, 'quant': quant});
}

/// A model in a [Store].
final class StoredModel extends JsonView {
  const StoredModel(super.json);

  String get name => json.at('name');
  String get quant => json.at('quant');
  String get path => json.at('path');
  int get bytes => json.at('bytes');

  /// False for a download that has not finished.
  bool get isComplete => json.at('complete');
}
