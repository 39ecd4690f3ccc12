import 'dart:async';
import 'dart:typed_data';

import 'bridge/call.dart';
import 'bridge/handle.dart';
import 'bridge/job.dart';
import 'bridge/native.dart';
import 'exception.dart';
import 'json.dart';
import 'model.dart';
import 'reply.dart';
import 'results.dart';
import 'router.dart';

/// An audio file, in any of the common formats.
final class Recording {
  Recording.file(String path) : _path = path, _bytes = null;

  /// The bytes of such a file, which are copied when a reply starts.
  Recording.bytes(Uint8List bytes) : _path = null, _bytes = bytes;

  final String? _path;
  final Uint8List? _bytes;
}

/// Where live sound goes in, and its text comes out.
final class SedumListener {
  SedumListener._(this._sound, this.reply);

  final Handle _sound;

  /// Segments and partial texts. Until it is listened to, it is as if it were paused.
  final Reply<Transcript> reply;

  /// Copies interleaved samples, from -1 to 1, and never waits for the model.
  ///
  /// With 30 seconds waiting already, it takes none and gives false.
  bool push(Float32List samples) {
    try {
      performNow('listener.push', {'listener': _sound}, data: samples);
      return true;
    } on SedumException catch (error) {
      if (error.kind == ErrorKind.busy) return false;
      rethrow;
    }
  }

  /// Pushes all of [sound], and ends it. It waits while the model is behind, dropping nothing.
  Future<void> pipe(Stream<Float32List> sound) async {
    try {
      await for (final samples in sound) {
        while (!push(samples)) {
          await Future<void>.delayed(const Duration(milliseconds: 100));
        }
      }
    } finally {
      await finish();
    }
  }

  /// Ends the sound. The [reply] goes on to give the last of its text.
  Future<void> finish() => _sound.close();

  /// Cancels the [reply], and ends the sound.
  Future<void> close() => Future.wait([reply.cancel(), _sound.close()]);
}

Future<SedumListener> openListener(Model model, SedumRouter? router, Json options) async {
  final arguments = {...options, 'model': model.handle, 'router': router?.handle};
  final job = Job('model.listen', arguments, httpClient: router?.httpClient);
  final first = Completer<JobEvent>();
  job.read((event) {
    job.hold();
    first.complete(event);
  });
  final sound = Handle(job.check(await first.future).handle, 'listener');
  return SedumListener._(sound, adoptReply(job, Transcript.new, router));
}

extension RecordingInternals on Recording {
  String? get path => _path;
  Uint8List? get bytes => _bytes;
}
