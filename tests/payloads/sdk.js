// sdk.js KIND plain|streamed [MOCK]: one call through an official SDK, which is not configured.
const { Anthropic } = require("@anthropic-ai/sdk");
const { OpenAI } = require("openai");

const [kind, mode, mock] = process.argv.slice(2);
const options = { headers: { "x-mock": mock } };
const messages = [{ role: "user", content: "hi" }];
const create = {
  responses: (more) => new OpenAI().responses.create({ input: "hi", ...more }, options),
  chat: (more) => new OpenAI().chat.completions.create({ messages, ...more }, options),
  messages: (more) => new Anthropic().messages.create({ messages, max_tokens: 300, ...more }, options),
};

(async () => {
  try {
    const reply = await create[kind]({ model: "m", stream: mode === "streamed" });
    for await (const part of mode === "streamed" ? reply : [reply]) console.log(JSON.stringify(part));
  } catch (error) {
    console.log(JSON.stringify({ failed: error.status ?? true, message: error.message }));
  }
})();
