import {
  describeCatalogue,
  describeDevice,
  Image,
  Index,
  Model,
  Session,
  setMemoryCeiling,
  trimMemory,
  version,
} from "react-native-sedum";
import { host } from "../platform/host";
import {
  assert,
  collect,
  fails,
  fixture,
  modelOf,
  routerOf,
  SHORT,
  same,
  scratch,
  sessionOf,
  sleep,
  test,
} from "../support";

test("the device, the catalogue and a model describe themselves", async () => {
  assert(/^\d+\.\d+/.test(version()), "a version");
  await setMemoryCeiling(5e9);
  await trimMemory();
  same((await describeDevice()).memory.ceiling_bytes, 5e9);
  const names = (await describeCatalogue()).map((entry) => entry.name);
  assert(names.includes("smollm2:135m"), "a short name");
  const model = await Model.open(`file://${fixture("%74iny.sedum")}`, { threads: 1 });
  const { task, threads } = await model.describe();
  same([task, threads], ["chat", 1]);
});

test("a request chooses an adapter", async () => {
  const model = await modelOf("tiny");
  const session = await Session.create(model);
  const request = { ...SHORT, adapter: "mine" };
  await model.addAdapter("mine", fixture("adapter"));
  same((await session.chat(request).result()).usage.completion_tokens, SHORT.max_tokens);
  await model.removeAdapter("mine");
  await fails("invalid_argument", () => session.chat(request).result());
});

test("a model cannot be its own draft", async () => {
  const model = await modelOf("tiny");
  await fails("invalid_argument", () => model.setDraft(model));
  await model.setDraft(undefined);
});

test("arguments of the wrong kind are errors", async () => {
  const model = await modelOf("embed");
  await fails("invalid_argument", () => setMemoryCeiling(-1));
  await fails("invalid_argument", () => model.setThreads(Number.NaN));
  await fails("invalid_argument", () => model.embed([1] as never));
  await fails("invalid_argument", () => model.tokenize({} as never));
  await fails("invalid_argument", () => Image.fromBytes("text" as never));
  await fails("invalid_argument", () => Index.open(scratch("i"), { model: {} as never }));
  const pixels = { data: new Uint8Array(11), width: 2, height: 2, format: "rgb" } as const;
  const { message } = await fails("invalid_argument", () => Image.fromPixels(pixels));
  assert(message.includes("need 12"), "the reason");
});

test("broken characters cross as replacements, and lose nothing after them", async () => {
  const session = await sessionOf("tiny");
  const { model } = session;
  same(await model.detokenize(await model.tokenize('a\ud83d"b\\')), 'a\ufffd"b\\');
  const tokens = await model.tokenize("🚀b");
  assert(/^\ufffd+b$/.test(await model.detokenize(tokens.slice(1))), "replacements, then b");
  const reply = session.chat({ ...SHORT, messages: [{ role: "user", content: "\ud83d" }] });
  same((await reply.result()).finish_reason, "length");
  const keyed = session.chat({ ...SHORT, chat_template_kwargs: { "\ud83d": "\\ud83d" } });
  same((await keyed.result()).finish_reason, "length");
  same(await model.detokenize(await model.tokenize("\\ud83d\\\udc00")), "\\ud83d\\\ufffd");
  await session.save(scratch("saved"), "a\udc00b");
  same(await session.restore(scratch("saved")), "a\ufffdb");
});

test("an image from a view equals its file, and lasts as long as its reply", async () => {
  const session = await sessionOf("vision");
  const file = new Uint8Array(host.readFile(fixture("picture.png")));
  const padded = Uint8Array.from([0, 0, 0, ...file]).subarray(3);
  const texts: string[] = [];
  for (const image of [await Image.open(fixture("picture.png")), await Image.fromBytes(padded)]) {
    const request = { ...SHORT, messages: [{ role: "user", content: [image] }] } as const;
    const reply = session.chat(request);
    await image.close();
    texts.push((await reply.result()).text);
    await fails("invalid_argument", () => session.chat(request).result());
  }
  same(texts[0], texts[1]);
});

test("embeddings take their options, and report progress", async () => {
  const model = await modelOf("embed");
  const stages = new Set<string>();
  const { vectors } = await model.embed(["a cat", "a dog"], {
    dimensions: 16,
    normalize: true,
    onProgress: ({ stage }) => stages.add(stage),
  });
  same([vectors.map((vector) => vector.length), [...stages]], [[16, 16], ["embed"]]);
  same(Math.hypot(...(vectors[1] ?? [])).toFixed(4), "1.0000");
  same((await model.embed([])).vectors, []);
  await fails("context_full", () => model.embed(["word ".repeat(999)]));
  same((await model.embed(["word ".repeat(999)], { truncate: true })).truncated, 1);
});

test("an index adds, finds, grounds and removes", async () => {
  const model = await modelOf("embed");
  await fails("not_found", () => Index.open(scratch("index"), { model }));
  const index = await Index.open(scratch("index"), { model, modelName: "mini", create: true });
  same((await index.addText("tea", "Steep green tea for two minutes. 🍵")).added, 1);
  same((await index.addPath(fixture("tiny/config.json"), { format: "text" })).added, 1);
  const found = await index.search("how long to brew", { limit: 1 });
  same(
    found.map((passage) => passage.text),
    ["Steep green tea for two minutes. 🍵"],
  );

  const question = { ...SHORT, messages: [{ role: "user", content: "Green tea?" }] } as const;
  const { request, sources } = await index.ground(question, { limit: 1 });
  same([request.private, sources[0]?.source], [true, "tea"]);
  assert(!(await index.ground(question, { mayShare: true })).request.private, "it to be shared");
  same((await (await sessionOf("tiny")).chat(request).result()).finish_reason, "length");

  const { removed, sources: gone } = await index.remove("tea");
  same([removed, gone], [1, ["tea"]]);
  same([(await index.list()).length, (await index.describe()).model], [1, "mini"]);
  await index.close();
  await fails("invalid_argument", () => index.list());
});

test("work that sleeps in a paused model can be aborted", async () => {
  const [embedder, model, router] = [
    await modelOf("embed"),
    await modelOf("chat"),
    await routerOf(),
  ];
  const index = await Index.open(scratch("index"), { model: embedder, create: true });
  await index.addText("tea", "Steep green tea.");
  embedder.pause();
  model.pause();
  const controller = new AbortController();
  const options = { signal: controller.signal };
  const ends = [
    fails("cancelled", () => embedder.embed(["A cat sleeps."], options)),
    fails("cancelled", () => index.search("tea", options)),
    fails("cancelled", () => index.ground(SHORT, options)),
    fails("cancelled", () => router.prepare(model, options)),
  ];
  await sleep(100);
  controller.abort();
  await Promise.all(ends);
});

test("a grounded request keeps its images", async () => {
  const index = await Index.open(scratch("index"), { model: await modelOf("embed"), create: true });
  await index.addText("tea", "Steep green tea.");
  const image = await Image.open(fixture("picture.png"));
  const content = [image, { type: "text", text: "Tea?" }] as const;
  const { request } = await index.ground({ ...SHORT, messages: [{ role: "user", content }] });
  assert("messages" in request && request.messages[0]?.content?.[0] === image, "the very image");
  const reply = (await sessionOf("vision")).chat(request);
  await image.close();
  same((await reply.result()).finish_reason, "length");
});

test("a listener refuses a flood, and closing it cancels its reply", async () => {
  const model = await modelOf("speech");
  model.pause();
  const listener = await model.listen({ language: "en" }, { sampleRate: 48000, channels: 2 });
  await fails("invalid_argument", () => listener.push(new Int16Array(4) as never));
  const second = new Float32Array(96000);
  let seconds = 0;
  while (listener.push(second)) seconds += 1;
  assert(seconds >= 29, `room for 30 seconds, not ${seconds}`);
  await listener.close();
  await fails("invalid_argument", () => listener.push(second));
  const last = (await collect(listener.reply)).at(-1);
  same(last?.type === "done" && last.result.finish_reason, "cancelled");
});
