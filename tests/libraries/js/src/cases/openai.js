import OpenAI from "openai";

import { bothWays, failure, steps } from "../outcomes.js";

export default () =>
  bothWays((origin) => {
    const chat = (apiKey) => new OpenAI({ apiKey, baseURL: `${origin}/v1` }).chat.completions;
    const question = { model: "mock", messages: [{ role: "user", content: "Grüße aus Berlin" }] };
    return steps({
      whole: () => chat("sk-dummy").create(question),
      async streamed() {
        const words = [];
        for await (const { choices } of await chat("sk-dummy").create({ ...question, stream: true }))
          words.push(choices[0].delta.content);
        return words;
      },
      wrongKey: () => failure(() => chat("sk-wrong").create(question), "status", "code", "message"),
    });
  });
