import { setTimeout as sleep } from "node:timers/promises";

import { failure, steps } from "../outcomes.js";

export default () =>
  steps({
    env() {
      process.env.COUNT = 5;
      return [
        process.env.NODE_ENV,
        process.env.AWS_REGION,
        process.env.COUNT,
        "ABSENT" in process.env,
        globalThis.process === process,
      ];
    },
    identity: () => [
      String(process),
      process.platform,
      typeof process.versions.node,
      global === globalThis,
      typeof window,
    ],
    async order() {
      const seen = [];
      await new Promise((done) => {
        setImmediate(() => {
          Promise.resolve().then(() => seen.push("promise"));
          process.nextTick(() => seen.push("tick"));
        });
        setImmediate(() => seen.push("second immediate"));
        clearImmediate(setImmediate(() => seen.push("cleared")));
        setTimeout(done, 20);
      });
      process.nextTick(() => seen.push("tick after promises"));
      for (let hop = 0; hop < 5; hop++) await Promise.resolve();
      seen.push("promises");
      await sleep(1);
      return seen;
    },
    async timers() {
      const seen = [];
      clearTimeout(Number(setTimeout(() => seen.push("cleared"), 1)));
      const timer = setTimeout((word) => seen.push(word), 1, "argument").unref();
      await new Promise((done) => {
        const interval = setInterval(() => seen.push("interval") === 4 && done(clearInterval(interval)), 5);
      });
      return [seen, timer.hasRef()];
    },
    manyTimers: async () => (await Promise.all(Array.from({ length: 3000 }, (_, at) => sleep(at % 7, 1)))).length,
    async signals() {
      const controller = new AbortController();
      const either = AbortSignal.any([controller.signal, new AbortController().signal]);
      const before = either.aborted;
      controller.abort();
      const timedOut = await failure(
        () => sleep(60_000, 0, { signal: AbortSignal.timeout(1) }),
        "name",
        "code",
        "cause.name",
      );
      return [before, either.aborted, either.reason.name, either.reason.message, timedOut];
    },
    async webStreams() {
      const text = ReadableStream.from(["gr\u00fc", "\ud83d", "\ude00"])
        .pipeThrough(new TextEncoderStream())
        .pipeThrough(new TextDecoderStream());
      let all = "";
      for await (const piece of text) all += piece;
      return all;
    },
    async uncaught() {
      const caught = new Promise((done) => process.once("uncaughtException", done));
      setTimeout(() => JSON.parse("{"));
      return (await caught).name;
    },
    async unhandled() {
      const seen = [];
      const listener = (reason, promise) => seen.push([reason, promise instanceof Promise]);
      process.on("unhandledRejection", listener);
      const [soon, inTick] = [Promise.reject("soon"), Promise.reject("in a tick")];
      void Promise.reject("never");
      await Promise.resolve();
      soon.catch(() => {});
      process.nextTick(() => inTick.catch(() => {}));
      await sleep(1);
      process.off("unhandledRejection", listener);

      const caught = new Promise((done) => process.once("uncaughtException", (...values) => done(values)));
      void Promise.reject(new RangeError("no listener"));
      return [seen, (await caught).map(String)];
    },
    computedPatterns() {
      const [letter, capital] = ["\\p{L}", "\\p{Lu}"];
      const matches = (pattern, flags) => "Ärger, 𝒜b [ß] 42 😀".match(new RegExp(pattern, flags));
      return [
        matches(`${letter}+`, "gu"),
        matches(`[${capital}\\d]|\\[${letter}\\]`, "gu"),
        matches("[^\\P{Extended_Pictographic}]", "gu"),
        matches(`[${letter}--${capital}]+`, "gv"),
        matches(letter, "g"),
      ];
    },
    stack() {
      const plain = { name: "Plain", message: "captured" };
      Error.captureStackTrace(plain);
      const [first, second] = new RangeError("too far").stack.split("\n");
      return [first, /^ {4}at .*globals\.js:\d+/.test(second), plain.stack.split("\n")[0]];
    },
    callSites() {
      const { prepareStackTrace } = Error;
      Error.prepareStackTrace = (_, sites) => sites;
      const [site] = new Error().stack;
      Error.prepareStackTrace = prepareStackTrace;
      return site.getFileName().endsWith("globals.js");
    },
    manyObjects: () => Array.from({ length: 700_000 }, (_, id) => ({ id, name: `row ${id}`, tags: [id] })).length,
    urls: () => [
      URL.canParse("no"),
      URL.canParse("/a", "http://b"),
      Object.prototype.toString.call(new URLSearchParams()),
    ],
  });
