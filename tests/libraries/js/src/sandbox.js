// What a job does that only a host can show: being refused, and ending in Node's other ways.

import assert from "node:assert";
import { createHash, pbkdf2Sync } from "node:crypto";
import { once } from "node:events";
import fs from "node:fs";
import http from "node:http";
import net from "node:net";
import zlib from "node:zlib";

import { failure, steps } from "./outcomes.js";

const { HTTP_ORIGIN, ECHO_PORT } = process.env;

export const refusals = () =>
  steps({
    socket: () => failure(() => once(net.connect(ECHO_PORT, "127.0.0.1"), "connect"), "code", "message"),
    redirect: () =>
      failure(
        () => fetch(`${HTTP_ORIGIN}/redirect/302?to=http://127.0.0.1:${ECHO_PORT}`),
        "cause.code",
        "cause.message",
      ),
    file: () => failure(() => fs.writeFileSync("out.csv", ""), "code", "message"),
    server: () => failure(() => http.createServer(), "code", "message"),
    hash: () => failure(() => createHash("whirlpool"), "code", "message"),
  });

export const thrown = () => new Promise(() => setTimeout(() => assert.fail("thrown in a timer")));

async function save() {
  for (let hop = 0; hop < 10; hop++) await Promise.resolve();
  throw new Error("nobody awaits this");
}

export async function rejected() {
  const saving = save();
  await new Promise((done) => setTimeout(done, 1));
  await saving.catch(() => {});
}

/** No later callback comes, before which the loop could notice the rejection. */
export function rejectedWhileWaiting() {
  setTimeout(save, 1);
  return new Promise(() => {});
}

export const rejectedLast = () => void save();

export const readIfThere = (file) => fs.existsSync(file) && fs.readFileSync(file, "utf8");

export function exited() {
  try {
    process.exit(3);
  } catch {
    return "went on";
  }
}

/** More than the attempt may hold goes to the host. */
export function passing() {
  const piece = Buffer.alloc(1 << 20, "abc");
  return Array.from({ length: 600 }).reduce((sum) => zlib.crc32(piece, sum), 0);
}

export const endless = () => pbkdf2Sync("password", "salt", 2 ** 31 - 1, 32, "sha256");

export const password = (length) => pbkdf2Sync(Buffer.alloc(Number(length)), "salt", 1, 32, "sha256").toString("hex");
