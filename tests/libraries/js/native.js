// `node native.js CASE`: the handler, on Node.

import handler from "./src/index.js";

const result = await handler({ input: process.argv[2] });
// A host drops what is pending when the handler returns.
process.stdout.write(JSON.stringify(result), () => process.exit());
