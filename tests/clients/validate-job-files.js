// Judges job files by a JSON Schema. In: a JSON list of their texts. Out: for each, its first error, or null.
import { readFileSync } from "node:fs";

import Ajv from "ajv";
import { parse } from "smol-toml";

const schema = JSON.parse(readFileSync(process.argv[2], "utf8"));
const ajv = new Ajv({ allowUnionTypes: true });
const validate = ajv.compile(schema);
// Through JSON, as in an editor, a date becomes a string.
const judge = (text) => (validate(JSON.parse(JSON.stringify(parse(text)))) ? null : ajv.errorsText(validate.errors));
console.log(JSON.stringify(JSON.parse(readFileSync(0, "utf8")).map(judge)));
