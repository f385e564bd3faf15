// `node:events`, which is unenv's with the gaps that jco fills.

import { completeEvents } from "@bytecodealliance/jco-std/wasi/0.2.x/node/24.x.x/events";
import Core from "unenv/node/events";

/** Old packages inherit with `EventEmitter.call(this)`, or copy the methods in a loop. A class allows neither. */
function EventEmitter(this: object, options?: object): void {
  if (!Object.hasOwn(this, "_events")) Object.assign(this, new Core(options));
}

Object.setPrototypeOf(EventEmitter, Core);
// Streams override both names of each method, so neither may call the other.
const { addListener: on, removeListener: off } = Core.prototype;
EventEmitter.prototype = Object.assign(Core.prototype, { constructor: EventEmitter, on, off });
for (const name of Object.getOwnPropertyNames(Core.prototype)) {
  Object.defineProperty(Core.prototype, name, { enumerable: name !== "constructor" });
}
// An import finds only a module's own members.
const statics = Object.getOwnPropertyNames(Core).filter((name) => !Object.hasOwn(EventEmitter, name));
const members = { ...completeEvents(EventEmitter as never), EventEmitter };
for (const name of statics) Object.defineProperty(EventEmitter, name, Object.getOwnPropertyDescriptor(Core, name)!);
Object.defineProperties(EventEmitter, Object.getOwnPropertyDescriptors(members));

export default EventEmitter as unknown as typeof import("node:events");
