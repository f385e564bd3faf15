// `http.Agent`. The host keeps and reuses the connections, so an agent only carries options.

import EventEmitter from "node:events";

import type { Socket } from "../net/socket.js";

export interface Agent extends EventEmitter {
  options: Record<string, any>;
  protocol: string;
  defaultPort: number;
  createConnection(options: object, done?: (error: Error | null, socket?: Socket) => void): Socket | undefined;
  /** What the proxy agents that are built on `agent-base` have. */
  connect?(request: object, options: object): Promise<Socket | Agent> | Socket | Agent;
}

/** Old packages inherit with `Agent.call(this)`, so it is no class. */
export function agentFor(
  secure: boolean,
  parent: { prototype: object } = EventEmitter,
): new (options?: object) => Agent {
  function Agent(this: Agent | undefined, options: Record<string, any> = {}): Agent {
    const agent: Agent = this instanceof EventEmitter ? this : Object.create(Agent.prototype);
    Reflect.apply(EventEmitter, agent, []);
    const { keepAlive = false, keepAliveMsecs = 1000, maxSockets = Infinity, maxFreeSockets = 256 } = options;
    const scheme = secure ? { protocol: "https:", defaultPort: 443 } : { protocol: "http:", defaultPort: 80 };
    const pool = { keepAlive, keepAliveMsecs, maxSockets, maxFreeSockets, requests: {}, sockets: {}, freeSockets: {} };
    return Object.assign(agent, scheme, pool, { options: { ...options } });
  }
  Agent.defaultMaxSockets = Infinity;
  Agent.prototype = Object.assign(Object.create(parent.prototype), {
    constructor: Agent,
    createConnection: (options: object): Socket =>
      (secure ? require("node:tls") : require("node:net")).connect(options),
    getName: ({ host = "localhost", port = "" } = {}): string => `${host}:${port}:`,
    destroy(): void {},
  });
  return Agent as never;
}

/** Holds requests back while `maxSockets` of them are open to one place. */
export class Limiter {
  static #all = new WeakMap<Agent, Map<string, Limiter>>();
  #open = 0;
  #waiting = new Set<() => void>();

  private constructor(readonly most: number) {}

  static of(agent: Agent, place: string): Limiter {
    const places = Limiter.#all.get(agent) ?? new Map<string, Limiter>();
    const limiter = places.get(place) ?? new Limiter(Reflect.get(agent, "maxSockets") || Infinity);
    Limiter.#all.set(agent, places.set(place, limiter));
    return limiter;
  }

  /** Returns a function to call, once, when the request is over. */
  admit(start: () => void): () => void {
    this.#waiting.add(start);
    this.#next();
    return () => {
      if (!this.#waiting.delete(start)) this.#open--;
      this.#next();
    };
  }

  #next(): void {
    const [start] = this.#waiting;
    if (!start || this.#open >= this.most) return;
    this.#waiting.delete(start);
    this.#open++;
    setImmediate(start);
  }
}
