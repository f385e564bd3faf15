// `node:console`.

import { lacking } from "../runtime/errors.js";

export default Object.assign(
  Object.create(console),
  console,
  lacking("console", "Console", "use the global `console`"),
);
