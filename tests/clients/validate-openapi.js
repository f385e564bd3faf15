// Fails unless the document at a URL is valid OpenAPI whose references all resolve.
import assert from "node:assert/strict";

import { Validator } from "@seriousme/openapi-schema-validator";

const validator = new Validator();
const { valid, errors } = await validator.validate(await (await fetch(process.argv[2])).json());
assert.ok(valid, JSON.stringify(errors));
validator.resolveRefs();
