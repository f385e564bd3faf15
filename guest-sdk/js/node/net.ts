// `node:net`, for clients of the hosts and ports in `allow.tcp`.

import { lacking } from "../runtime/errors.js";
import { isIP, isIPv4, isIPv6 } from "./net/addresses.js";
import { callable, normalize, Socket, start } from "./net/socket.js";

function connect(...args: unknown[]): Socket {
  const [options, listener] = normalize(args);
  const socket = new Socket(options);
  return start(listener ? socket.once("connect", listener) : socket, options);
}

export default {
  Socket: callable(Socket),
  Stream: callable(Socket),
  connect,
  createConnection: connect,
  isIP,
  isIPv4,
  isIPv6,
  getDefaultAutoSelectFamily: (): boolean => true,
  ...lacking("net", "Server createServer", "a job cannot accept connections"),
  ...lacking("net", "BlockList SocketAddress", "the job file's `allow.tcp` limits where a job connects"),
};
