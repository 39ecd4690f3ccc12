import { type ConsentQuestion, type Progress, Router, Session, Store } from "react-native-sedum";
import { blobUse } from "../platform/blobs";
import { host } from "../platform/host";
import { openRequests } from "../platform/networking";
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
  TO_CLOUD,
  test,
  thrownBy,
  until,
} from "../support";

interface Asked {
  server: string;
  authorization?: string;
  range?: string;
  bytes?: string;
}

function askedOf(server: string): Promise<Asked[]> {
  return new Promise((resolve) => {
    const xhr = new XMLHttpRequest();
    xhr.open("GET", `${host.environment("HUB")}/log`);
    xhr.onload = () =>
      resolve(JSON.parse(xhr.responseText).filter((asked: Asked) => asked.server === server));
    xhr.send();
  });
}

const storeOf = (): Store =>
  new Store({ folder: scratch("store"), endpoint: host.environment("HUB"), token: "secret" });

test("a large file comes in ranges, and its token stays with the Hub", async () => {
  const store = storeOf();
  const path = await store.pull("plain/m/model.sedum");
  same(host.readFile(path).byteLength, host.readFile(fixture("embed.sedum")).byteLength);
  same([blobUse.largestBytes, blobUse.count()], [4 << 20, 0]);
  const credentials = async (server: string) => [
    ...new Set((await askedOf(server)).map((asked) => asked.authorization)),
  ];
  same(await credentials("hub"), ["Bearer secret"]);
  same(await credentials("storage"), [undefined]);
  same(
    (await store.list()).map((model) => [model.path, model.complete]),
    [[path, true]],
  );
  await store.remove("plain/m/model.sedum");
  same(await store.list(), []);
});

test("a download that is dropped goes on where it stopped", async () => {
  await storeOf().pull("drops/m/model.sedum");
  const ranges = (await askedOf("storage")).map((asked) => asked.range);
  same(ranges.filter((range) => range?.startsWith("bytes=0-")).length, 1);
  assert(ranges.includes(`bytes=${4 << 20}-`), "the engine to ask for the rest");
});

test("a stalled download is aborted by its signal, and can be resumed", async () => {
  const controller = new AbortController();
  const store = storeOf();
  const pull = () => store.pull("stalls/m/model.sedum", { signal: controller.signal });
  const aborted = fails("cancelled", pull);
  await until(async () => (await askedOf("storage")).some((asked) => asked.range?.[6] === "4"));
  controller.abort();
  await aborted;
  await until(() => openRequests() === 0);
  same((await store.list())[0]?.complete, false);
  await store.pull("stalls/m/model.sedum");
});

test("a progress callback that throws stops its download", async () => {
  const problem = new Error("no more");
  const onProgress = ({ done }: Progress) => {
    if (done > 0) throw problem;
  };
  const thrown = await thrownBy(() => storeOf().pull("stalls/m/model.sedum", { onProgress }));
  assert(thrown === problem, `the callback's own error, not ${thrown}`);
});

test("a large file is refused by a server without ranges, and never held whole", async () => {
  const { message } = await fails("network", () => storeOf().pull("rangeless/m/model.sedum"));
  assert(message.includes("ranges"), `the reason, not ${message}`);
  assert(blobUse.largestBytes < 1000, "no large body");
});

test("consent may take its time, and nothing leaves meanwhile", async () => {
  const questions: ConsentQuestion[] = [];
  const router = await routerOf({
    async consent(question) {
      questions.push(question);
      await sleep(100);
      same(openRequests(), 0);
      return true;
    },
  });
  const { route, text } = await (await sessionOf("tiny")).chat(TO_CLOUD, { router }).result();
  same([route.served_by, questions.length], ["cloud", 1]);
  assert(JSON.stringify(questions[0]?.body).includes(text), "the body in the question");
  assert((await router.describe()).used_tokens > 0, "tokens to be counted");
});

test("a consent that throws or never answers lets nothing leave", async () => {
  const session = await sessionOf("tiny");
  const url = host.environment("CLOUD");
  const throwing = await routerOf({ url, consent: () => Promise.reject("broken") });
  same(await thrownBy(() => collect(session.chat(TO_CLOUD, { router: throwing }))), "broken");
  const consent = () => new Promise<boolean>(() => reply.cancel());
  const reply = session.chat(TO_CLOUD, { router: await routerOf({ url, consent }) });
  same((await reply.result()).finish_reason, "cancelled");
  same(await askedOf("cloud"), []);
  same((await session.chat(SHORT).result()).finish_reason, "length");
});

test("closing a router drops its request", async () => {
  const router = await routerOf({ model: "stall" });
  const reply = (await sessionOf("tiny")).chat(TO_CLOUD, { router });
  // Pieces that were held back for a batch arrive although nothing follows them.
  let text = "";
  while (!text.includes("there, and")) {
    const piece = await reply.text.next();
    assert(!piece.done, `more than "${text}"`);
    text += piece.value;
  }
  same(openRequests(), 1);
  await router.close();
  same((await reply.result()).finish_reason, "cancelled");
  await until(() => openRequests() === 0);
});

test("the device answers when the cloud refuses, redirects or is offline", async () => {
  const session = await sessionOf("tiny");
  const offline = await routerOf();
  offline.setOnline(false);
  same((await offline.describe()).obstacle, "offline");
  const refusing = await routerOf({ apiKey: "wrong" });
  const moved = await routerOf({ url: `${host.environment("CLOUD")}/moved` });
  for (const [router, word] of [
    [offline, "offline"],
    [refusing, "401"],
    [moved, "307"],
  ] as const) {
    const { route } = await session.chat(TO_CLOUD, { router }).result();
    same(route.served_by, "device");
    assert(route.reason?.includes(word), `${word} in ${route.reason}`);
  }
  // Neither the key nor the conversation has followed the redirect.
  same(await askedOf("elsewhere"), [{ server: "elsewhere", bytes: "2" }]);
});

test("a budget of zero sends nothing, and none is no limit", async () => {
  const session = await sessionOf("tiny");
  const routeWith = async (options: { budgetTokens?: number }) =>
    (await session.chat(TO_CLOUD, { router: await routerOf(options) }).result()).route;
  const { served_by, code } = await routeWith({ budgetTokens: 0 });
  same([served_by, code], ["device", "budget"]);
  same((await routeWith({})).served_by, "cloud");
  same((await routeWith({ budgetTokens: null as never })).served_by, "cloud");
  await fails("invalid_argument", () => routerOf({ budgetTokens: Number.NaN }));
});

test("a cloud is served while nobody reads the reply", async () => {
  const router = await routerOf();
  const reply = (await sessionOf("tiny")).chat(TO_CLOUD, { router });
  await until(async () => (await router.describe()).used_tokens > 0 && openRequests() === 0);
  same((await reply.result()).route.served_by, "cloud");
});

test("a router is prepared with progress, and that can be aborted", async () => {
  const [router, model] = [await routerOf(), await modelOf("chat")];
  const controller = new AbortController();
  const options = { signal: controller.signal, onProgress: () => controller.abort() };
  await fails("cancelled", () => router.prepare(model, options));
  await fails("not_found", () => router.prepare(model, { calibration: scratch("absent") }));
});

test("a router without a cloud stays on the device", async () => {
  const model = await modelOf("tiny");
  const router = await Router.withoutCloud({ folder: scratch("no-cloud") });
  await router.prepare(model, { background: false });
  const { calibrations } = await router.describe();
  same([calibrations.length, calibrations[0]?.ready], [1, false]);
  const request = { messages: SHORT.messages, max_tokens: 4, show_sent: true };
  const { route } = await (await Session.create(model)).chat(request, { router }).result();
  same([route.served_by, route.code], ["device", "no_cloud"]);
  await fails("not_found", () => router.report("unknown", true));
  await fails("busy", () => router.refit(model));
  await fails("invalid_argument", () => routerOf({ url: undefined as never }));
});

test("sound goes to a cloud as bytes", async () => {
  let asked = 0;
  const consent = () => ++asked > 0;
  const router = await routerOf({ url: host.environment("CLOUD"), speechModel: "ear", consent });
  const wav = host.readFile(fixture("spoken.wav"));
  const reply = (await modelOf("speech")).transcribe(wav, { route: "cloud" }, { router });
  same([(await reply.result()).text?.trim(), asked], ["Heard in the cloud é.", 1]);
});
