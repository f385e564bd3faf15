// Requests to the host. Whatever goes wrong on the way becomes a `Failure`, which people can read.

/** Its message is a clause, as the host's own errors are. */
export class Failure extends Error {
  /**
   * @param {string} clause
   * @param {number} status 0 if the host itself has not answered
   */
  constructor(clause, status = 0) {
    super(clause);
    this.status = status;
  }
}

/**
 * @param {string} lead
 * @param {unknown} failure
 */
export function sentence(lead, failure) {
  const clause = failure instanceof Error ? failure.message : String(failure);
  return `${lead}: ${clause}${/[.?]$/.test(clause) ? "" : "."}`;
}

/**
 * The answer is a page of the dashboard, or JSON.
 * @param {string} path
 * @param {RequestInit} options
 * @param {number} withinMs
 * @returns {Promise<{url: string, page: Document, json: any}>}
 */
export async function request(path, options, withinMs) {
  const signal = AbortSignal.timeout(withinMs);
  let response, text;
  try {
    // An address with a password in it cannot be the base of a request.
    response = await fetch(location.origin + path, { ...options, signal });
    text = await response.text();
  } catch {
    throw new Failure(signal.aborted ? "the host does not answer" : "the host cannot be reached");
  }
  const { ok, status, url, headers } = response;
  const isJson = headers.get("content-type")?.startsWith("application/json");
  const page = new DOMParser().parseFromString(isJson ? "" : text, "text/html");
  const json = isJson ? await new Response(text).json().catch(() => undefined) : undefined;

  if (status === 401) throw new Failure("the token or the login is missing or no longer valid; reload to sign in", status);
  const fault = page.getElementById("fault")?.textContent ?? json?.error;
  if (!ok && typeof fault === "string") throw new Failure(fault, status);
  if (status === 413) throw new Failure("a proxy before the host refuses a request of this size", status);
  if (!ok) throw new Failure(`a proxy answered with status ${status} in the host's place`);
  if (path.startsWith("/api/") ? !json : !page.getElementById("stale")) {
    throw new Failure("another page answered in the host's place; reload, and sign in if it asks");
  }
  return { url, page, json };
}
