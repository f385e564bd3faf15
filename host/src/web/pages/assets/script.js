// Every page works without this but the editor. Text from the fleet only ever becomes a text node.

const REFRESH_MS = 2000;
const MAX_LOG_LINES = 5000;

/**
 * @param {string} tag
 * @param {(Node | string)[]} children
 */
function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

/** Replaces each live part by its newer self, unless text in it is selected. The keyboard keeps its place. */
async function refresh() {
  const response = await fetch(location.origin + location.pathname + (location.search || "?live"));
  if (!response.ok) throw new Error(response.statusText);
  const newer = new DOMParser().parseFromString(await response.text(), "text/html");
  for (const part of document.querySelectorAll("[data-live]")) {
    const next = newer.getElementById(part.id);
    const selection = getSelection();
    const isInUse = part.matches(":active") || (!selection?.isCollapsed && selection?.containsNode(part, true));
    if (!next || isInUse || next.isEqualNode(part)) continue;
    const focused = part.contains(document.activeElement) ? document.activeElement : null;
    const href = focused?.getAttribute("href");
    part.replaceWith(next);
    const twins = [...next.querySelectorAll("a:not([tabindex]), button")];
    const twin = focused && twins.find((it) => (href ? it.getAttribute("href") === href : it.id === focused.id));
    if (twin instanceof HTMLElement) twin.focus({ preventScroll: true });
  }
}

async function keepFresh() {
  for (;;) {
    await new Promise((resume) => setTimeout(resume, REFRESH_MS));
    if (document.hidden) continue;
    const isFresh = await refresh().then(() => true, () => false);
    document.getElementById("stale")?.toggleAttribute("hidden", isFresh);
  }
}

/**
 * @param {HTMLElement} log
 * @param {string} path
 */
function follow(log, path) {
  const source = new EventSource(location.origin + path);
  source.addEventListener("message", ({ data }) => {
    const { event, at, attempt, host, level, text, outcome, error } = JSON.parse(data);
    const ending = error ? `${outcome}: ${error}` : outcome;
    const said = event === "start" ? `attempt ${attempt} on ${host}` : (text ?? ending);
    const time = new Date(at).toISOString().slice(11, 23);
    const line = element("p", element("time", time), element("b", level ?? event), element("span", said));
    line.dataset.level = level ?? event;
    const wasAtEnd = log.scrollHeight - log.scrollTop - log.clientHeight < 40;
    log.append(line);
    if (log.childElementCount > MAX_LOG_LINES) log.firstElementChild?.remove();
    if (wasAtEnd) log.scrollTop = log.scrollHeight;
  });
  for (const end of ["finished", "failed"]) source.addEventListener(end, () => source.close());
}

/** @param {Blob} file */
async function base64(file) {
  const reader = new FileReader();
  await new Promise((resolve, reject) => {
    reader.addEventListener("load", resolve);
    reader.addEventListener("error", reject);
    reader.readAsDataURL(file);
  });
  return String(reader.result).split(",")[1];
}

/**
 * @param {HTMLFormElement} form
 * @param {HTMLElement} preview
 */
function edit(form, preview) {
  const field = (/** @type {string} */ name) => new FormData(form).get(name);
  const path = () => `/jobs/${encodeURIComponent(String(field("job")).trim() || "job")}`;
  /** @type {(order: string, handler?: string) => Promise<any>} */
  const send = async (order, handler) => {
    const body = JSON.stringify({ job_file: String(field("job_file")).replaceAll("\r\n", "\n"), handler });
    const answer = await (await fetch(`${location.origin}/api/v1${path()}/${order}`, { method: "POST", body })).json();
    if (answer.error) throw new Error(answer.error);
    return answer;
  };
  const notice = (/** @type {Error} */ error) => Object.assign(element("p", error.message), { className: "notice" });
  const slots = (/** @type {{description: string, next: string[]}} */ { description, next }) =>
    element("div", element("strong", description), element("ol", ...next.map((slot) => element("li", slot))));

  let latest = 0;
  const check = async () => {
    const turn = ++latest;
    await new Promise((resume) => setTimeout(resume, 200));
    const shown = turn === latest && (await send("check").then(slots, notice));
    if (shown && turn === latest) preview.replaceChildren(shown);
  };
  form.addEventListener("input", check);
  void check();

  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    latest++;
    const file = field("handler");
    preview.replaceChildren(element("p", "Deploying…"));
    try {
      await send("deploy", file instanceof File && file.size > 0 ? await base64(file) : undefined);
    } catch (error) {
      return preview.replaceChildren(notice(/** @type {Error} */ (error)));
    }
    // The job has a page once a host has taken it.
    preview.replaceChildren(element("p", "Deployed. Waiting for a host that runs with --deployed…"));
    while (!(await fetch(`${location.origin}/api/v1${path()}`)).ok) await new Promise((go) => setTimeout(go, 500));
    location.assign(path());
  });
}

const [log, form, preview] = ["log", "editor", "preview"].map((id) => document.getElementById(id));
if (log) log.scrollTop = log.scrollHeight;
if (log?.dataset.stream) follow(log, log.dataset.stream);
if (form instanceof HTMLFormElement && preview) edit(form, preview);
if (document.querySelector("[data-live]")) void keepFresh();

document.getElementById("order-undeploy")?.addEventListener("click", (event) => {
  if (!confirm("Remove this job from every host? Its history stays.")) event.preventDefault();
});
document.addEventListener("keydown", (event) => {
  const search = document.getElementById("search");
  if (event.key !== "/" || !search || document.activeElement?.matches("input, textarea")) return;
  event.preventDefault();
  search.focus();
});
