import 'dart:async';

import 'package:sedum/sedum.dart';
import 'package:sedum/src/events.dart' show decodeEvent;

import 'harness.dart';

void declare() {
  test('leaving a stream frees its session', () async {
    final session = await openSession('endless');
    final reply = session.chat(ramble());
    await for (final _ in reply.text) {
      break;
    }
    await expectIdle(session);
    expect((await reply.result).finishReason, FinishReason.cancelled);
    await session.chat(ramble()).text.first;
    await expectIdle(session);
  });

  test('a session is never busy straight after a cancellation that is not awaited', () async {
    final session = await openSession('endless');
    for (var round = 0; round < 20; round++) {
      final reply = session.chat(ramble());
      final pieces = StreamIterator(reply.text);
      await pieces.moveNext();
      unawaited(round.isEven ? reply.cancel() : pieces.cancel());
      await expectIdle(session);
    }
  });

  test('a reader that throws frees its session', () async {
    final session = await openSession('endless');
    await thrown<FormatException>(
      () => session.chat(ramble()).forEach((_) => throw const FormatException()),
    );
    await expectIdle(session);
  });

  test('a reply that is never read does not hold its session', () async {
    final session = await openSession('endless');
    session.chat(ramble());
    await expectIdle(session);
  });

  test('a reply that is cancelled before it starts still has a result', () async {
    final reply = (await openSession('endless')).chat(ramble());
    await reply.cancel();
    expect((await reply.last as Completion).finishReason, FinishReason.cancelled);
  });

  test('a paused reader holds the reply back, and loses nothing', () async {
    final session = await openSession('endless');
    final reply = session.chat(ramble());
    final pieces = StreamIterator(reply.text);
    await pieces.moveNext();
    final streamed = [pieces.current];
    await expectFailure(ErrorKind.busy, () => session.chat(ramble()).result);
    await (await openSession('endless')).chat(ramble(tokens: 1500)).result;
    await reply.cancel();
    while (await pieces.moveNext()) {
      streamed.add(pieces.current);
    }
    expect(streamed.length <= 300);
    expect(streamed.join(), (await reply.result).text);
  });

  test('a slow reader gets all of a long reply', () async {
    final reply = (await openSession('endless')).chat(ramble(tokens: 600));
    final streamed = await reply.text.asyncMap((piece) => Future(() => piece)).join();
    expect((await reply.result).usage.completionTokens, 600);
    expect(streamed, (await reply.result).text);
  });

  test('a paused reader does not hold back a result that is asked for', () async {
    final reply = (await openSession('endless')).chat(ramble(tokens: 600));
    await StreamIterator(reply).moveNext();
    expect((await reply.result).finishReason, FinishReason.length);
  });

  test('an error reaches both the stream and the result', () async {
    final reply = (await openSession('tiny')).chat(ChatRequest.fromJson({'no_such_key': 1}));
    await expectFailure(ErrorKind.invalidArgument, reply.toList);
    await expectFailure(ErrorKind.invalidArgument, () => reply.result);
  });

  test('a paused model blocks no isolate, and can be cancelled or resumed', () async {
    final session = await openSession('tiny');
    session.model.pause();
    final cancelled = session.chat(ramble(tokens: 4));
    cancelled.result.ignore();
    expect((await session.model.tokenize('Hello')).isNotEmpty);
    await cancelled.cancel();
    expect((await cancelled.result).usage.completionTokens, 0);
    final resumed = session.chat(ramble(tokens: 4)).result;
    session.model
      ..setThreads(1)
      ..resume();
    expect((await resumed).usage.completionTokens, 4);
  });

  test('a request chooses an adapter', () async {
    final session = await openSession('tiny');
    final request = ChatRequest([Message.user('Hello')], maxTokens: 1, adapter: 'mine');
    await session.model.addAdapter('mine', fixture('adapter'));
    expect((await session.chat(request).result).usage.completionTokens, 1);
    await session.model.removeAdapter('mine');
    await expectFailure(ErrorKind.invalidArgument, () => session.chat(request).result);
  });

  test('a draft model is set and removed', () async {
    final model = await openModel('tiny');
    final draft = await openModel('tiny');
    await model.setDraft(draft);
    await expectFailure(ErrorKind.invalidArgument, () => draft.setDraft(model));
    await model.setDraft(null);
    await draft.setDraft(model);
  });

  test('a leading byte-order mark is kept', () async {
    final model = await openModel('tiny');
    expect(await model.detokenize(await model.tokenize('\uFEFFa\uFEFF')), '\uFEFFa\uFEFF');
  });

  test('half of an emoji is replaced, and the rest is kept', () async {
    final half = '🚀'.substring(0, 1);
    final request = ChatRequest([Message.user('🚀 \\ud83d \\$half')], maxTokens: 1);
    expect(request.toJson()['messages'], [Message.user('🚀 \\ud83d \\\uFFFD').toJson()]);
    expect((await (await openSession('tiny')).chat(request).result).usage.completionTokens, 1);
  });

  test('a negative seed leaves the result readable', () async {
    final request = ChatRequest([Message.user('Hi')], maxTokens: 1, seed: -1);
    expect((await (await openSession('tiny')).chat(request).result).seed, null);
  });

  test('every typed option is one that the engine takes', () async {
    final request = ChatRequest(
      [
        Message.system('Be brief.'),
        Message.user('Hi'),
        Message.assistant('Yes?'),
        Message.user('No'),
      ],
      maxTokens: 3,
      stop: ['never'],
      temperature: 0.5,
      topK: 5,
      topP: 0.9,
      minP: 0.1,
      repetitionPenalty: 1.1,
      presencePenalty: 0.1,
      frequencyPenalty: 0.1,
      seed: 7,
      topLogprobs: 2,
      responseFormat: const ResponseFormat.jsonObject(),
      templateVariables: {'enable_thinking': false},
      dropOldestTurns: true,
      route: RoutePolicy.local,
      private: true,
      restart: false,
      promptCacheKey: 'ann',
      reasoningEffort: 'none',
    );
    final events = await (await openSession('tiny')).chat(request).toList();
    final token = events.whereType<TokenLogprob>().first;
    expect([token.logprob <= 0, token.rivals.length, token.token.isNotEmpty], [true, 2, true]);
    final completion = events.last as Completion;
    expect([completion.seed, completion.reasoning, completion.isContextFull], [7, null, false]);
    expect(completion.timings.firstToken > Duration.zero && completion.usage.promptTokens > 0);
  });

  test('a tool call can be answered in the next turn', () async {
    final session = await openSession('tiny');
    const tools = [
      Tool('now', parameters: {'type': 'object', 'properties': <String, Object?>{}}),
    ];
    final messages = [Message.user('What time is it?')];
    final choice = ToolChoice.named('now');
    final events =
        await session
            .chat(ChatRequest(messages, tools: tools, toolChoice: choice, parallelToolCalls: false))
            .toList();
    final completion = events.last as Completion;
    final call = completion.toolCalls.single;
    final deltas = events.whereType<ToolCallDelta>();
    expect([deltas.first.id, deltas.first.name, deltas.first.index], [call.id, 'now', 0]);
    expect(deltas.map((delta) => delta.arguments).join(), '{}');
    messages.addAll([completion.toMessage(), Message.tool('Noon', callId: call.id)]);
    final next = await session.chat(ChatRequest(messages, tools: tools, maxTokens: 1)).result;
    expect(next.usage.promptTokens > completion.usage.promptTokens);
  });

  test('a message keeps the reasoning, calls and privacy of its completion', () async {
    const call = {'id': 'one', 'name': 'now', 'arguments': <String, Object?>{}};
    const completion = Completion({
      'text': 'Yes.',
      'reasoning': 'Hmm.',
      'private': true,
      'tool_calls': [call],
    });
    final message = completion.toMessage();
    expect([message.toJson()['reasoning_content'], message.isPrivate], ['Hmm.', true]);
    expect(message.toJson()['tool_calls'], [
      {
        'id': 'one',
        'type': 'function',
        'function': {'name': 'now', 'arguments': '{}'},
      },
    ]);
  });

  test('kinds from a later engine are passed on', () async {
    expect(ErrorKind.fromCode(99), ErrorKind.unknown);
    final event = decodeEvent(99, 'not JSON') as UnknownEvent;
    expect([event.kind, event.data], [99, 'not JSON']);
  });
}
