// Chromium as `./tests/run` found it, with nothing that reaches out.
import { chromium } from "playwright-core";

export function launch() {
  const executablePath = process.env.CHROMIUM;
  if (!executablePath) throw new Error("CHROMIUM must name the browser; ./tests/run installs it and sets that");
  return chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
}
