import 'dart:async';
import 'dart:convert';
import 'dart:io';

import 'package:sedum/sedum.dart';

import 'harness.dart';

Future<SedumRouter> _route(
  Uri url, {
  ConsentCallback? consent,
  Duration? timeout,
  int? budgetTokens,
}) async {
  final router = await SedumRouter.create(
    url: url,
    model: 'echo',
    apiKey: 'key',
    speechModel: 'ears',
    consent: consent,
    timeout: timeout,
    budgetTokens: budgetTokens,
    folder: scratch.path,
  );
  afterwards(router.close);
  return router;
}

Future<Completion> _handOff(SedumRouter router, [String text = 'Hello']) async =>
    (await openSession('tiny')).chat(forCloud(text), router: router).result;

void declare() {
  _declareConsent();
  _declareTransport();
  _declareDownloads();
}

void _declareConsent() {
  test('consent can take its time, and sees what would be sent', () async {
    final asked = Completer<HandOff>();
    final allowed = Completer<bool>();
    final router = await _route(
      testCloud,
      consent: (handOff) {
        asked.complete(handOff);
        return allowed.future;
      },
    );
    final completion = _handOff(router);
    final handOff = await asked.future;
    expect([handOff.url.port, handOff.body['model']], [testCloud.port, 'echo']);
    expect(handOff.reason.isNotEmpty);
    allowed.complete(true);
    expect((await completion).text, 'Hello');
    expect((await router.describe()).usedTokens > 0);
  });

  test('a reply can be cancelled while consent is awaited', () async {
    final session = await openSession('tiny');
    late final Reply<Completion> reply;
    final router = await _route(
      testCloud,
      consent: (_) {
        unawaited(reply.cancel());
        return Completer<bool>().future;
      },
    );
    reply = session.chat(forCloud('Hello'), router: router);
    expect((await reply.result).finishReason, FinishReason.cancelled);
    await expectIdle(session);
  });

  test('consent that throws sends nothing, and fails the reply', () async {
    final server = await SilentServer.start();
    final router = await _route(server.url, consent: (_) => throw const FormatException('mine'));
    expect((await thrown<FormatException>(() => _handOff(router))).message, 'mine');
    expect(server.wasAsked, false);
  });

  test('an offline router stays on the device', () async {
    final router = await _route(testCloud)
      ..setOnline(false);
    expect((await router.describe()).obstacle, 'offline');
    expect((await _handOff(router)).routing.code, 'offline');
  });

  test('a budget of nothing sends nothing, and no budget is no limit', () async {
    final routing = (await _handOff(await _route(testCloud, budgetTokens: 0))).routing;
    expect([routing.servedBy, routing.code], ['device', 'budget']);
    expect((await _handOff(await _route(testCloud))).routing.servedBy, 'cloud');
  });

  test('a reply outlives its closed router', () async {
    late final SedumRouter router;
    router = await _route(testCloud, consent: (_) => router.close().then((_) => true));
    expect((await _handOff(router)).text, 'Hello');
  });

  test('preparing can be cancelled, and then lets a router judge', () async {
    final session = await openSession('tiny');
    final router = await _route(testCloud, consent: (_) => false);
    final stop = Completer<void>();
    await expectFailure(
      ErrorKind.cancelled,
      () => router.prepare(
        session.model,
        onProgress: (_) => stop.complete(),
        cancelWhen: stop.future,
      ),
    );
    await router.prepare(session.model);
    final request = ChatRequest([Message.user('Hello')], maxTokens: 12);
    expect((await session.chat(request, router: router).result).routing.confidence, null);
  });

  test('a router without a cloud stays on the device', () async {
    final session = await openSession('tiny');
    final router = await SedumRouter.withoutCloud(folder: scratch.path);
    afterwards(router.close);
    await router.prepare(session.model, background: false);
    expect([for (final each in (await router.describe()).calibrations) each.isReady], [false]);
    final request = ChatRequest([Message.user('Hello')], maxTokens: 4, showSent: true);
    final routing = (await session.chat(request, router: router).result).routing;
    expect([routing.servedBy, routing.code], ['device', 'no_cloud']);
    await expectFailure(ErrorKind.notFound, () => router.report('unknown', right: true));
    await expectFailure(ErrorKind.busy, () => router.refit(session.model));
  });

  test('a segment of speech can be handed off', () async {
    final url = await serve((request) async {
      final size = await request.fold(0, (sum, bytes) => sum + bytes.length);
      request.response.write(jsonEncode({'text': size > 50000 ? 'Heard.' : 'Too short.'}));
      await request.response.close();
    });
    final reply = (await openModel('speech')).transcribe(
      Recording.bytes(await File(fixture('spoken.wav')).readAsBytes()),
      request: const SpeechRequest(language: 'en', route: RoutePolicy.cloud),
      router: await _route(url, consent: (handOff) => handOff.body['model'] == 'ears'),
    );
    final events = await reply.toList();
    final segment = events.whereType<Segment>().single;
    expect([segment.text, segment.routing.servedBy], ['Heard.', 'cloud']);
    expect(segment.start < segment.end && segment.end <= (await reply.result).duration);
    expect(events.whereType<SpeechProgress>().every((step) => step.fraction != null));
  });
}

void _declareTransport() {
  test('redirects and error statuses reach the engine, and nothing asks for gzip', () async {
    for (final status in [303, 401]) {
      final encodings = <String?>[];
      final url = await serve((request) async {
        encodings.add(request.headers.value('accept-encoding'));
        request.response
          ..statusCode = status
          ..headers.set('location', '/elsewhere');
        await request.drain<void>();
        await request.response.close();
      });
      final routing = (await _handOff(await _route(url))).routing;
      expect([routing.code, routing.reason.contains('$status')], ['cloud_failed', true]);
      expect(encodings.single?.contains('gzip') ?? false, false);
    }
  });

  test('a response far larger than the window arrives whole', () async {
    final url = await serve((request) async {
      await request.drain<void>();
      final choice = {
        'delta': {'content': 'End'},
        'finish_reason': 'stop',
      };
      request.response
        ..headers.set('content-type', 'text/event-stream')
        ..write(': ${'x' * 1000}\n' * 20000)
        ..write('\ndata: {"choices": [${jsonEncode(choice)}]}\n\ndata: [DONE]\n\n');
      await request.response.close();
    });
    expect((await _handOff(await _route(url))).text, 'End');
  });

  test('a silent cloud is hung up on', () async {
    final server = await SilentServer.start();
    final router = await _route(server.url, timeout: const Duration(milliseconds: 200));
    expect((await _handOff(router)).routing.code, 'cloud_failed');
    await eventually(() => server.wasLeft);
  });

  test('a cloud is served while the reply is paused, and is hung up on with its session', () async {
    final server = await SilentServer.start();
    final session = await openSession('tiny');
    final reply = session.chat(forCloud('Hello'), router: await _route(server.url));
    final subscription = reply.listen(null)..pause();
    await eventually(() => server.wasAsked);
    await session.close();
    await eventually(() => server.wasLeft);
    subscription.resume();
    expect((await reply.result).finishReason, FinishReason.cancelled);
  });

  test('a client that cannot be made is a failure of the cloud', () async {
    final router = await SedumRouter.create(
      url: testCloud,
      model: 'echo',
      httpClient: () => throw StateError('no client'),
    );
    afterwards(router.close);
    expect((await _handOff(router)).routing.reason.contains('no client'));
  });
}

void _declareDownloads() {
  test('a download can be cancelled, finished, listed and removed', () async {
    final store = Store(folder: scratch.path, endpoint: testHub);
    final stop = Completer<void>();
    await expectFailure(
      ErrorKind.cancelled,
      () => store.pull(
        'tests/tiny',
        onProgress: (step) => step.item.endsWith('.safetensors') ? stop.complete() : null,
        cancelWhen: stop.future,
      ),
    );
    expect((await store.list()).single.isComplete, false);
    final path = await store.pull('tests/tiny', quant: 'int8');
    final stored = (await store.list()).single;
    expect([stored.name, stored.quant, stored.path], ['tests/tiny', 'int8', path]);
    await store.remove('tests/tiny');
    expect((await store.list()).isEmpty);
  });

  test('a download can be cancelled while the server is silent', () async {
    final server = await SilentServer.start();
    final store = Store(folder: scratch.path, endpoint: server.url);
    await expectFailure(
      ErrorKind.cancelled,
      () => store.pull('tests/tiny', cancelWhen: eventually(() => server.wasAsked)),
    );
    await eventually(() => server.wasLeft);
  });

  test('progress that throws fails the download with that error', () async {
    final store = Store(folder: scratch.path, endpoint: testHub);
    await thrown<FormatException>(
      () => store.pull('tests/tiny', onProgress: (_) => throw const FormatException()),
    );
    expect((await store.list()).any((model) => model.isComplete), false);
  });
}
