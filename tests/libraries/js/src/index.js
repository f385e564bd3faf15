// The input names the case.

const CASES = {
  async fetch(env) {
    const post = async (origin) => (await (await fetch(`${origin}/echo`, { method: "POST", body: "Grüße" })).json()).body;
    return [await post(env.HTTP_ORIGIN), await post(env.HTTPS_ORIGIN)];
  },
};

export default ({ input, env }) => CASES[input](env);
