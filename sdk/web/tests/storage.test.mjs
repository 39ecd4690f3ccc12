// Getting models, and keeping them.
import assert from "node:assert/strict";
import { readFileSync, statSync } from "node:fs";
import { test } from "node:test";
import { gzipSync } from "node:zlib";
import { fixture, open } from "./hosts.mjs";
import { sendFile } from "./site.mjs";

const TINY = readFileSync(fixture("tiny.sedum"));

async function answerFrom(sedum, place) {
  const stages = new Set();
  const model = await sedum.Model.open(place, { onProgress: ({ stage }) => stages.add(stage) });
  const session = await sedum.Session.create(model);
  const request = { prompt: "Hello", temperature: 0, max_tokens: 8, ignore_eos: true };
  const { usage } = await session.chat(request).result();
  return { tokens: usage.completion_tokens, stages: [...stages] };
}

function failureOfPull(sedum, place) {
  return new sedum.Store().pull(place).then(
    () => ({}),
    ({ kind, message }) => ({ kind, message }),
  );
}

function requestsFor(host, name) {
  return host.site.requests.filter(({ path }) => path.endsWith(name));
}

for (const name of ["chromium", "chromium-single"]) {
  test(`${name}: a model is fetched once, for later visits and other tabs`, async (t) => {
    const host = await open(t, name);
    const url = `/disk${fixture("tiny.sedum")}`;
    assert.deepEqual(await host.run(answerFrom, url), {
      tokens: 8,
      stages: ["download", "verify"],
    });
    assert.deepEqual(await (await host.newTab()).run(answerFrom, url), { tokens: 8, stages: [] });
    await host.page.reload();
    assert.deepEqual(await host.run(answerFrom, url), { tokens: 8, stages: [] });
    assert.equal(requestsFor(host, "tiny.sedum").length, 1);
  });

  test(`${name}: two tabs that pull at once share one download`, async (t) => {
    const host = await open(t, name);
    const url = `/disk${fixture("embed.sedum")}`;
    const tabs = [host, await host.newTab()];
    assert.deepEqual(await Promise.all(tabs.map((tab) => tab.run(failureOfPull, url))), [{}, {}]);
    assert.equal(requestsFor(host, "embed.sedum").length, 1);
  });

  test(`${name}: a download that is stopped goes on at the next visit`, async (t) => {
    const host = await open(t, name);
    host.site.routes["/model"] = (request, response) => {
      if (request.headers.range) return sendFile(fixture("tiny.sedum"), request, response);
      const modified = statSync(fixture("tiny.sedum")).mtime.toUTCString();
      response.writeHead(200, { "Content-Length": TINY.length, "Last-Modified": modified });
      response.write(TINY.subarray(0, 50_000));
    };
    await host.run(
      (sedum) =>
        new Promise((resolve) => {
          const onProgress = ({ done }) => done >= 50_000 && resolve();
          new sedum.Store().pull("/model", { onProgress });
        }),
    );
    await host.page.reload();
    assert.equal((await host.run(answerFrom, "/model")).tokens, 8);
    assert.match(requestsFor(host, "/model")[1].headers.range, /^bytes=[1-9]/);
  });

  test(`${name}: a model can be removed while its weights are being read`, async (t) => {
    const [alone, disturbed] = await (await open(t, name)).run(
      async (sedum, url) => {
        await sedum.setMemoryCeiling(64 << 20);
        const store = new sedum.Store({ folder: "/models" });
        const session = await sedum.Session.create(await sedum.Model.open(await store.pull(url)));
        const request = { prompt: "Once upon a time", temperature: 0, max_tokens: 8 };
        const alone = await session.chat(request).result();
        const reply = session.chat(request);
        await reply.text.next();
        await store.remove(url);
        return [alone.text, (await reply.result()).text];
      },
      `/disk${fixture("chat.sedum")}`,
    );
    assert.equal(disturbed, alone);
  });

  test(`${name}: a model can be removed while it is open`, async (t) => {
    const outcome = await (await open(t, name)).run(
      async (sedum, url) => {
        const store = new sedum.Store();
        const model = await sedum.Model.open(await store.pull(url));
        const before = (await store.list()).length;
        await store.remove(url);
        const reply = (await sedum.Session.create(model)).chat({ prompt: "A", max_tokens: 1 });
        return [
          before,
          (await store.list()).length,
          (await reply.result()).usage.prompt_tokens > 0,
        ];
      },
      `/disk${fixture("tiny.sedum")}`,
    );
    assert.deepEqual(outcome, [1, 0, true]);
  });

  test(`${name}: an index lasts, and is open in one tab at a time`, async (t) => {
    const host = await open(t, name);
    async function search(sedum, { path, adds }, tools) {
      const model = await sedum.Model.open(await tools.blob(path));
      const index = await sedum.Index.open("notes", { model, create: adds });
      globalThis.kept = index;
      if (adds) await index.addText("tea", "Steep green tea for two minutes.");
      if (adds) await index.addText("bike", "Oil the chain every month.");
      return (await index.search("a hot drink"))[0].source;
    }
    const path = fixture("embed.sedum");
    assert.equal(await host.run(search, { path, adds: true }), "tea");
    await assert.rejects((await host.newTab()).run(search, { path }), /another/);
    await host.page.reload();
    assert.equal(await host.run(search, { path }), "tea");
  });

  test(`${name}: a full quota is an error, and room mends it`, async (t) => {
    const host = await open(t, name);
    const devtools = await host.context.newCDPSession(host.page);
    const setQuota = (quota) =>
      devtools.send("Storage.overrideQuotaForOrigin", { origin: host.site.url, ...quota });
    await setQuota({ quotaSize: 4e6 });
    host.site.routes["/unmeasured"] = (_, response) => {
      response.write(readFileSync(fixture("embed.sedum")));
      response.end();
    };
    for (const url of [`/disk${fixture("embed.sedum")}`, "/unmeasured"]) {
      const { kind, message } = await host.run(failureOfPull, url);
      assert.equal(kind, "io");
      assert.match(message, /free some disk space/);
    }
    await setQuota({});
    assert.deepEqual(await host.run(failureOfPull, "/unmeasured"), {});
  });
}

for (const name of ["chromium", "chromium-single", "firefox", "firefox-single", "node"]) {
  test(`${name}: Blobs are kept apart by their content, and a GGUF file is converted`, async (t) => {
    const paths = ["tiny.sedum", "endless.sedum", "tiny.gguf"].map(fixture);
    const outcome = await (await open(t, name)).run(async (sedum, paths, tools) => {
      const store = new sedum.Store();
      const [tiny, endless, gguf] = await Promise.all(
        paths.map(async (path) => new File([await tools.blob(path)], "model")),
      );
      const contextOf = async (place) =>
        (await (await sedum.Model.open(place)).describe()).context_length;
      const contexts = [];
      for (const blob of [tiny, endless, tiny])
        contexts.push(await contextOf(await store.pull(blob)));
      const session = await sedum.Session.create(await sedum.Model.open(gguf));
      // Each browser's own `move` must replace a file.
      const saved = `${(await store.list())[0].path}.session`;
      for (const notes of ["first", "second"]) await session.save(saved, notes);
      if ((await session.restore(saved)) !== "second")
        throw new Error("the session was not replaced");
      const { usage } = await session
        .chat({ prompt: "A", max_tokens: 3, ignore_eos: true })
        .result();
      return [contexts, usage.completion_tokens, (await store.list()).length];
    }, paths);
    assert.deepEqual(outcome, [[2048, 1048576, 2048], 3, 3]);
  });
}

test("a broken download is an error that names its cause", async (t) => {
  const host = await open(t, "chromium");
  const damaged = Buffer.from(TINY);
  damaged[damaged.length - 9] ^= 1;
  Object.assign(host.site.routes, {
    "/page": (_, response) => response.end("<!doctype html><title>Sign in</title>"),
    "/damaged": (_, response) => response.end(damaged),
    "/cut": (_, response) => {
      response.writeHead(200, { "Content-Length": TINY.length });
      response.write(TINY.subarray(0, 1000), () => response.destroy());
    },
  });
  for (const [url, kind, message] of [
    ["/absent", "not_found", /HTTP 404/],
    ["/page", "corrupt", /is not a \.sedum file/],
    ["/damaged", "corrupt", /checksum/],
    ["/cut", "network", /try again/],
  ]) {
    const failure = await host.run(failureOfPull, url);
    assert.equal(failure.kind, kind);
    assert.match(failure.message, message);
  }
});

test("a server that compresses a model is no trouble", async (t) => {
  const host = await open(t, "chromium");
  host.site.routes["/model"] = (_, response) => {
    const body = gzipSync(TINY);
    response
      .writeHead(200, { "Content-Encoding": "gzip", "Content-Length": body.length })
      .end(body);
  };
  assert.equal((await host.run(answerFrom, "/model")).tokens, 8);
});

test("a URL's password is sent as a header, and is in no message", async (t) => {
  const host = await open(t, "chromium");
  const site = host.site.url.replace("//", "//me:p%40ss@");
  assert.deepEqual(await host.run(failureOfPull, `${site}/disk${fixture("tiny.sedum")}`), {});
  assert.equal(
    requestsFor(host, "tiny.sedum")[0].headers.authorization,
    `Basic ${btoa("me:p@ss")}`,
  );
  const { message } = await host.run(failureOfPull, `${site}/absent?key=secret`);
  assert.doesNotMatch(message, /p%40ss|secret/);
});

test("in Node, a lock that a process of the same number left is taken over", async (t) => {
  const host = await open(t, "node");
  const documents = await host.run(
    async (sedum, { folder, path }) => {
      const model = await sedum.Model.open(path);
      await (await sedum.Index.open(folder, { model, create: true })).close();
      const { readdirSync, symlinkSync } = await import("node:fs");
      // A file's lock is given up just after it is closed.
      while (readdirSync(folder).some((name) => name.endsWith(".lock"))) {
        await new Promise((resolve) => setTimeout(resolve, 5));
      }
      symlinkSync(`${process.pid} 1 0 1`, `${folder}/${readdirSync(folder)[0]}.lock`);
      return (await sedum.Index.open(folder, { model })).list();
    },
    { folder: `${host.folder}/index`, path: fixture("embed.sedum") },
  );
  assert.deepEqual(documents, []);
});

test("a picture and a recording can be URLs", async (t) => {
  const given = ["speech.sedum", "spoken.wav", "picture.png"].map(
    (name) => `/disk${fixture(name)}`,
  );
  const outcome = await (await open(t, "chromium")).run(async (sedum, [model, sound, picture]) => {
    const whisper = await sedum.Model.open(model);
    const { text } = await whisper.transcribe(sound, { language: "en" }).result();
    const local = URL.createObjectURL(await (await fetch(picture)).blob());
    const missing = await sedum.Image.open("absent.png").catch(({ kind }) => kind);
    return [text.includes("country"), typeof (await sedum.Image.open(local)).url, missing];
  }, given);
  assert.deepEqual(outcome, [true, "string", "not_found"]);
});
