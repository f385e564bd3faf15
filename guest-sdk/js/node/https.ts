// `node:https`, for clients.

import { Agent } from "./http.js";
import { agentFor } from "./http/agent.js";
import { client } from "./http/client.js";

export default client("https", agentFor(true, Agent));
