// The report, on Node.

import report from "./src/index.js";

console.log(await report());
