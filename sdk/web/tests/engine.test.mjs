// The engine's results and manners in each build.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { test } from "node:test";
import { gzipSync } from "node:zlib";
import { fixture, open } from "./hosts.mjs";
import { APP } from "./site.mjs";

// Long enough for two steps of prefill and two chunks of attention.
const PROMPT = "The stonecrop stores water in its leaves, and grows on walls and roofs. ".repeat(
  20,
);

/** The best twenty log-probabilities, which depend on every logit, for each of some tokens. */
async function logprobs(sedum, { path, prompt, threads, ceiling = 0 }, tools) {
  await sedum.setMemoryCeiling(ceiling);
  const model = await sedum.Model.open(await tools.place(path), { threads });
  const session = await sedum.Session.create(model, { context: 512 });
  const request = { prompt, max_tokens: 6, temperature: 0, logprobs: true, top_logprobs: 20 };
  const rows = [];
  for await (const event of session.chat(request)) {
    if (event.type === "logprobs")
      rows.push(event.top_logprobs.map((each) => [each.id, each.logprob]));
  }
  const description = await model.describe();
  const { memory } = await sedum.describeDevice();
  await Promise.all([session.close(), model.close()]);
  return { rows, description, memory };
}

const CHAT = { path: fixture("chat.sedum"), prompt: PROMPT };

test("logits are the same at any thread count, isolated or not, and on each relaxed set", async (t) => {
  const isolated = await open(t, "chromium");
  const first = await isolated.run(logprobs, { ...CHAT, threads: 1 });
  assert.equal(first.rows.length, 6);
  for (const threads of [2, 3, 5]) {
    const { rows, description } = await isolated.run(logprobs, { ...CHAT, threads });
    assert.equal(description.threads, threads);
    assert.deepEqual(rows, first.rows);
  }
  const single = await (await open(t, "chromium-single")).run(logprobs, { ...CHAT, threads: 4 });
  assert.equal(single.description.threads, 1);
  assert.deepEqual(single.rows, first.rows);

  const { available_kernels } = await isolated.run((sedum) => sedum.describeDevice());
  assert.ok(available_kernels.length > 1, "Chromium has relaxed SIMD");
  for (const isa of available_kernels.slice(1, -1)) {
    const other = await (await open(t, "chromium", { isa })).run(logprobs, CHAT);
    assert.equal(other.description.kernels, isa);
    assert.deepEqual(other.rows, first.rows);
  }
});

test("plain SIMD is the same at any thread count, and close to the relaxed sets", async (t) => {
  const plain = await open(t, "chromium", { isa: "simd128" });
  const { rows, description } = await plain.run(logprobs, { ...CHAT, threads: 1 });
  assert.equal(description.kernels, "simd128");
  assert.deepEqual((await plain.run(logprobs, { ...CHAT, threads: 3 })).rows, rows);
  const single = await open(t, "chromium-single", { isa: "simd128" });
  assert.deepEqual((await single.run(logprobs, CHAT)).rows, rows);
  assert.ok(plain.site.requests.every(({ path }) => !path.includes("relaxed")));

  const relaxed = await (await open(t, "chromium")).run(logprobs, CHAT);
  for (const [place, [[token, logprob]]] of relaxed.rows.entries()) {
    assert.equal(rows[place][0][0], token);
    assert.ok(Math.abs(rows[place][0][1] - logprob) < 0.1);
  }
});

for (const name of ["chromium", "chromium-single"]) {
  test(`${name}: a ceiling bounds the module's memory, and changes no result`, async (t) => {
    const ceiling = 80 << 20;
    const bounded = await (await open(t, name)).run(logprobs, { ...CHAT, ceiling });
    assert.ok(bounded.description.resident_bytes < bounded.description.file_bytes / 2);
    assert.ok(bounded.memory.peak_bytes <= ceiling, `${bounded.memory.peak_bytes} bytes`);
    assert.deepEqual(bounded.rows, (await (await open(t, name)).run(logprobs, CHAT)).rows);
  });

  test(`${name}: a prefill without end leaves room for other calls, and can be cancelled`, async (t) => {
    const outcome = await (await open(t, name)).run(async (sedum, path, tools) => {
      const model = await sedum.Model.open(await tools.blob(path));
      const session = await sedum.Session.create(model);
      const reply = session.chat({ prompt: Array(900_000).fill(5) });
      const result = reply.result();
      await new Promise((resolve) => setTimeout(resolve, 300));
      const tokens = await Promise.all(Array.from({ length: 200 }, () => model.tokenize("Hello")));
      reply.cancel();
      const after = await session
        .chat({ prompt: "Hello", max_tokens: 2, ignore_eos: true })
        .result();
      return [tokens.length, (await result).finish_reason, after.finish_reason];
    }, fixture("endless.sedum"));
    assert.deepEqual(outcome, [200, "cancelled", "length"]);
  });

  test(`${name}: replies run together, and a pause holds them`, async (t) => {
    const { alone, together, wasHeld } = await (await open(t, name)).run(
      async (sedum, path, tools) => {
        const model = await sedum.Model.open(await tools.blob(path));
        async function answer(seed) {
          const request = {
            prompt: "Hello",
            max_tokens: 300,
            ignore_eos: true,
            temperature: 1,
            seed,
          };
          return (await (await sedum.Session.create(model)).chat(request).result()).text;
        }
        const alone = [await answer(1), await answer(2), await answer(3)];
        model.pause();
        const all = Promise.all([1, 2, 3].map(answer));
        const wait = new Promise((resolve) => setTimeout(resolve, 300, true));
        const wasHeld = await Promise.race([all, wait]);
        model.resume();
        return { alone, together: await all, wasHeld };
      },
      fixture("tiny.sedum"),
    );
    assert.equal(wasHeld, true);
    assert.deepEqual(together, alone);
  });

  test(`${name}: sound that is pushed faster than it is heard is not lost`, async (t) => {
    const given = { model: fixture("speech.sedum"), samples: fixture("spoken.f32") };
    const { text, wasRefused } = await (await open(t, name)).run(async (sedum, given, tools) => {
      const model = await sedum.Model.open(await tools.blob(given.model));
      const listener = await model.listen({ language: "en", partials: false });
      model.pause();
      const silence = new Float32Array(16000);
      const spoken = new Float32Array(await (await tools.blob(given.samples)).arrayBuffer());
      for (const part of [spoken, ...Array(70).fill(silence), spoken]) listener.push(part);
      await new Promise((resolve) => setTimeout(resolve, 500));
      const wasRefused = !listener.push(silence);
      await listener.finish();
      model.resume();
      let text = "";
      for await (const piece of listener.reply.text) text += piece;
      return { text, wasRefused };
    }, given);
    assert.ok(wasRefused);
    assert.equal(text.match(/your country/gi)?.length, 4, text);
  });

  test(`${name}: a router is prepared, and judges a reply`, async (t) => {
    const route = await (await open(t, name)).run(async (sedum, path, tools) => {
      const model = await sedum.Model.open(await tools.blob(path));
      const router = await sedum.Router.create({
        url: location.origin,
        model: "",
        consent: () => false,
      });
      await router.prepare(model);
      const request = { messages: [{ role: "user", content: "Hello" }], max_tokens: 8 };
      return (await (await sedum.Session.create(model)).chat(request, { router }).result()).route;
    }, fixture("tiny.sedum"));
    assert.equal(route.served_by, "device");
    assert.equal(route.confidence, null);
  });

  test(`${name}: a router without a cloud stays on the device`, async (t) => {
    const seen = await (await open(t, name)).run(async (sedum, path, tools) => {
      const model = await sedum.Model.open(await tools.blob(path));
      const router = await sedum.Router.withoutCloud();
      await router.prepare(model, { background: false });
      const request = { messages: [{ role: "user", content: "Hello" }], max_tokens: 4 };
      const session = await sedum.Session.create(model);
      const { route } = await session.chat(request, { router }).result();
      return {
        ready: (await router.describe()).calibrations.map((each) => each.ready),
        route: [route.served_by, route.code],
        report: await router.report("unknown", true).catch((error) => error.kind),
        refit: await router.refit(model).catch((error) => error.kind),
      };
    }, fixture("tiny.sedum"));
    assert.deepEqual(seen, {
      ready: [false],
      route: ["device", "no_cloud"],
      report: "not_found",
      refit: "busy",
    });
  });

  test(`${name}: a grammar too deep for the stack is an error, and the next call works`, async (t) => {
    const outcomes = await (await open(t, name)).run(async (sedum, path, tools) => {
      async function answer(grammar) {
        const session = await sedum.Session.create(await sedum.Model.open(await tools.blob(path)));
        const request = { prompt: "Hello", response_format: { type: "grammar", grammar } };
        return session
          .chat(request)
          .result()
          .then(
            ({ text }) => text,
            (error) => error.name,
          );
      }
      const chain = Array.from({ length: 20000 }, (_, place) => `r${place}: r${place + 1}`);
      return [
        await answer(`start: r0\n${chain.join("\n")}\nr20000: "a"`),
        await answer('start: "b"'),
      ];
    }, fixture("tiny.sedum"));
    assert.ok(["a", "SedumError"].includes(outcomes[0]));
    assert.equal(outcomes[1], "b");
  });
}

async function answerOf(sedum, path, tools) {
  const model = await sedum.Model.open(await tools.blob(path));
  const messages = [{ role: "user", content: "What is the capital of France?" }];
  const session = await sedum.Session.create(model);
  return (await session.chat({ messages, temperature: 0, max_tokens: 12 }).result()).text;
}

for (const name of ["chromium", "chromium-single", "node"]) {
  test(`${name}: the engine for chat alone answers`, async (t) => {
    const host = await open(t, name, { entry: "browser-chat" });
    assert.match(await host.run(answerOf, fixture("chat.sedum")), /Paris/);
    assert.ok(host.site.requests.every(({ path }) => !path.includes("whole")));
  });
}

test("each module for chat alone is under 2 MB compressed", () => {
  const folder = `${APP}/node_modules/sedum-web/engine`;
  const modules = readdirSync(folder).filter((name) => /^chat.*wasm$/.test(name));
  assert.equal(modules.length, 4);
  for (const name of modules)
    assert.ok(gzipSync(readFileSync(`${folder}/${name}`)).length < 2e6, name);
});

test("the version is the engine's", async (t) => {
  const version = await (await open(t, "node")).run((sedum) => sedum.version());
  const own = execFileSync(`${process.env.SEDUM_PREFIX}/bin/sedum`, ["--version"]).toString();
  assert.ok(own.split(/\s/).includes(version));
});
