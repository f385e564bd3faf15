import { createPath } from "@bytecodealliance/jco-std/wasi/0.2.x/node/24.x.x/path";

import process from "./process.js";

export default createPath({ initialCwd: process.cwd, getEnvironment: () => [] });
