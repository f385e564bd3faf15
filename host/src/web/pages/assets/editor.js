// The editor: checks a job as it is typed, deploys it, and stays until the hosts have taken it.

import { element, sleep } from "./dom.js";
import { refreshNow } from "./live.js";
import { once, whyNotDone } from "./orders.js";
import { Failure, request, sentence } from "./requests.js";
import { onBothClocks } from "./times.js";

const PAUSE_MS = 200;
/** Each check sends the chosen handler, so a large one waits for a longer pause in the typing. */
const BYTES_PER_MS = 10_000;
const GIVE_UP_MS = 600_000;
/** What the API takes in `replaces` for a job that must not be deployed yet. */
const NOT_DEPLOYED = "none";

/** @typedef {{description: string, timezone: string, next: string[], warnings: string[]}} Preview */

/** @param {Blob} file */
async function base64(file) {
  const reader = new FileReader();
  await new Promise((resolve, reject) => {
    reader.addEventListener("load", resolve);
    reader.addEventListener("error", () => reject(new Failure("the handler has changed or gone; choose it again", 400)));
    reader.readAsDataURL(file);
  });
  return String(reader.result).split(",")[1] ?? "";
}

/** @param {string} text */
function notice(text) {
  return element("p", { class: "notice" }, text);
}

/** @param {Preview} preview */
function slots({ description, timezone, next }) {
  const items = next.map((slot) => element("li", {}, ...onBothClocks(slot, timezone)));
  return [element("strong", {}, description), element("ol", {}, ...items)];
}

/** @param {HTMLFormElement} form */
export function edit(form) {
  const field = (/** @type {string} */ name) => /** @type {HTMLInputElement} */ (form.elements.namedItem(name));
  const [name, jobFile, handler] = [field("job"), field("job_file"), field("handler")];
  const part = (/** @type {string} */ id) => /** @type {HTMLElement} */ (document.getElementById(id));
  const [problem, preview, forgetHandler] = [part("problem"), part("preview"), part("forget-handler")];
  const job = () => encodeURIComponent(name.value.trim() || "job");

  /** @type {(route: string, body?: object) => Promise<any>} */
  const call = async (route, body) => {
    const options = body ? { method: "POST", body: JSON.stringify(body) } : {};
    return (await request(`/api/v1/jobs/${job()}/${route}`, options, GIVE_UP_MS)).json;
  };
  const files = async () => ({ job_file: jobFile.value, handler: handler.files?.[0] && (await base64(handler.files[0])) });

  /** Counts the edits, so that an answer about an older text is dropped. */
  let edits = 0;
  /** The latest check, which resolves to whether the text may be deployed. Each waits for the one before. */
  let checked = { edits: -1, isSound: Promise.resolve(false) };
  /** The etag of what was deployed, unless it has been edited since. */
  let sent = "";

  function check() {
    const [turn, before] = [edits, checked];
    const ask = async () => {
      if ((await before.isSound) && before.edits === turn) return true;
      if (turn !== edits) return false;
      let [shown, problems] = [/** @type {HTMLElement[]} */ ([]), /** @type {string[]} */ ([])];
      try {
        const found = /** @type {Preview} */ (await call("check", await files()));
        [shown, problems] = [slots(found), found.warnings];
      } catch (failure) {
        const isAboutText = failure instanceof Failure && failure.status === 400;
        problems = [isAboutText ? failure.message : sentence("The job could not be checked", failure)];
      }
      if (turn !== edits) return false;
      preview.replaceChildren(...shown);
      problem.replaceChildren(...problems.map(notice));
      return problems.length === 0;
    };
    checked = { edits: turn, isSound: ask() };
    return checked.isSound;
  }

  async function onEdit() {
    const turn = ++edits;
    sent = "";
    forgetHandler.hidden = !handler.files?.length;
    await sleep(PAUSE_MS + (handler.files?.[0]?.size ?? 0) / BYTES_PER_MS);
    if (turn === edits && checked.edits !== turn) void check();
  }

  async function deploy() {
    const [turn, named] = [edits, name.value];
    if (!(await check())) return;
    problem.replaceChildren(element("p", { class: "faint" }, "Deploying…"));
    try {
      const { etag } = await call("deploy", { ...(await files()), replaces: form.dataset.replaces });
      form.dataset.replaces = etag;
      sent = turn === edits ? etag : "";
      Object.assign(name, { value: named, readOnly: true });
      problem.replaceChildren();
      history.replaceState(null, "", `?job=${job()}`);
    } catch (failure) {
      problem.replaceChildren(notice(whyNotDone(failure)));
      if (failure instanceof Failure && failure.status === 409) problem.append(...(await waysOn()));
    }
  }

  /** What to offer when someone else's release is in the way. */
  async function waysOn() {
    if (form.dataset.replaces === NOT_DEPLOYED) {
      return [element("p", {}, element("a", { href: `/editor?job=${job()}`, target: "_blank" }, "Open that job in a new tab"))];
    }
    const theirs = await call("deployment").catch(() => ({ etag: NOT_DEPLOYED, job_file: null }));
    const insist = element("button", { type: "button", class: "danger", disabled: "" }, "Deploy mine anyway");
    insist.addEventListener("click", () => {
      form.dataset.replaces = theirs.etag;
      form.requestSubmit();
    });
    if (theirs.job_file === null) return [insist];
    return [element("p", {}, "Your text is kept above. This is theirs:"), element("pre", { class: "log" }, theirs.job_file), insist];
  }

  form.addEventListener("input", onEdit);
  forgetHandler.addEventListener("click", () => {
    handler.value = "";
    void onEdit();
  });
  form.addEventListener("submit", async (event) => {
    event.preventDefault();
    await once(async () => {
      await deploy();
      problem.scrollIntoView({ block: "nearest" });
      return undefined;
    });
    refreshNow();
  });
  document.addEventListener("refreshed", () => {
    const verdict = document.querySelector(`#rollout [data-etag="${sent}"]:not(:has([data-hurry]))`);
    const taken = verdict?.querySelector("#taken");
    if (taken) location.assign(taken.getAttribute("href") ?? "/");
    verdict?.scrollIntoView({ block: "nearest" });
    if (verdict) sent = "";
  });
  void check();
}
