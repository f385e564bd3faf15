// The `timeout` event, which a socket emits when no data has moved for a while.

import { Duplex } from "node:stream";

import { setTimeout, type Timeout } from "../../runtime/timers.js";

export class TimedDuplex extends Duplex {
  timeout?: number;
  #idle?: Timeout;

  setTimeout(delay: number, listener?: () => void): this {
    this.timeout = delay;
    this.stopTimer();
    this.#idle = delay > 0 && !this.destroyed ? setTimeout(() => this.emit("timeout"), delay) : undefined;
    if (listener) this[delay > 0 ? "once" : "removeListener"]("timeout", listener);
    return this;
  }

  noteActivity(): void {
    this.#idle?.refresh();
  }

  protected stopTimer(): void {
    this.#idle?.close();
  }
}
