// `node:http`, for clients.

import { METHODS, STATUS_CODES } from "unenv/node/internal/http/constants";

import { agentFor } from "./http/agent.js";
import { client } from "./http/client.js";
import { ClientRequest, validateHeaderName, validateHeaderValue } from "./http/request.js";
import { IncomingMessage } from "./http/response.js";

export const Agent = agentFor(false);

export default Object.assign(client("http", Agent), {
  METHODS,
  STATUS_CODES,
  maxHeaderSize: 16384,
  ClientRequest,
  OutgoingMessage: ClientRequest,
  IncomingMessage,
  validateHeaderName,
  validateHeaderValue,
});
