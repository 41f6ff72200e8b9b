// What the mock models say. tsc holds these against the official SDKs' own types.

/** @typedef {import("openai").OpenAI.Responses.Response} Response */
/** @typedef {import("openai").OpenAI.Responses.ResponseOutputItem} Item */
/** @typedef {import("@anthropic-ai/sdk").Anthropic.Message} Message */

/** @returns {Item} */
exports.textItem = () => ({
  type: "message",
  id: "msg_1",
  role: "assistant",
  status: "completed",
  content: [{ type: "output_text", text: "hello", annotations: [] }],
});

/** @returns {Item} */
exports.riskyItem = () => ({
  type: "computer_call",
  id: "cu_1",
  call_id: "call_1",
  status: "completed",
  action: { type: "type", text: "risky" },
  pending_safety_checks: [{ id: "sc_1", code: "malicious_instructions", message: "Look first" }],
});

/** @type {(item: Item, tokens: number) => Response} */
exports.response = (item, tokens) => ({
  id: "resp_1",
  object: "response",
  created_at: 1,
  model: "m",
  status: "completed",
  output: [item],
  output_text: "hello",
  error: null,
  incomplete_details: null,
  instructions: null,
  metadata: null,
  parallel_tool_calls: false,
  temperature: 1,
  top_p: 1,
  tool_choice: "auto",
  tools: [],
  usage: {
    input_tokens: 1000,
    input_tokens_details: { cached_tokens: 400, cache_write_tokens: 0 },
    output_tokens: tokens,
    output_tokens_details: { reasoning_tokens: 0 },
    total_tokens: 1000 + tokens,
  },
});

/** @type {(response: Response) => import("openai").OpenAI.Responses.ResponseStreamEvent[]} */
exports.responseEvents = (response) => {
  const [item] = response.output;
  const early = item.type === "computer_call" ? { ...item, pending_safety_checks: [] } : item;
  const begun = { ...response, output: [], usage: undefined };
  return [
    { type: "response.created", sequence_number: 0, response: begun },
    { type: "response.output_item.added", sequence_number: 1, output_index: 0, item: early },
    { type: "response.output_item.done", sequence_number: 2, output_index: 0, item },
    { type: "response.completed", sequence_number: 3, response },
  ];
};

const chatUsage = {
  prompt_tokens: 1000,
  prompt_tokens_details: { cached_tokens: 400 },
  completion_tokens: 200,
  total_tokens: 1200,
};
const chatHead = { id: "chat_1", created: 1, model: "m" };

/** @type {import("openai").OpenAI.ChatCompletion} */
exports.chat = {
  ...chatHead,
  object: "chat.completion",
  usage: chatUsage,
  choices: [
    {
      index: 0,
      finish_reason: "stop",
      logprobs: null,
      message: { role: "assistant", content: "hello", refusal: null },
    },
  ],
};

/** @type {import("openai").OpenAI.ChatCompletionChunk[]} */
exports.chatChunks = [
  {
    ...chatHead,
    object: "chat.completion.chunk",
    choices: [{ index: 0, finish_reason: "stop", delta: { content: "hello" } }],
  },
  { ...chatHead, object: "chat.completion.chunk", choices: [], usage: chatUsage },
];

const messageUsage = {
  input_tokens: 500,
  cache_read_input_tokens: 400,
  cache_creation_input_tokens: 100,
  output_tokens: 200,
  output_tokens_details: null,
  server_tool_use: null,
};
const ending = { stop_sequence: null, stop_details: null, container: null };

/** @type {Message} */
const message = {
  ...ending,
  id: "msg_1",
  type: "message",
  diagnostics: null,
  role: "assistant",
  model: "m",
  content: [{ type: "text", text: "hello", citations: null }],
  stop_reason: "end_turn",
  usage: { ...messageUsage, cache_creation: null, inference_geo: null, service_tier: null, speed: null },
};
exports.message = message;

/** @type {import("@anthropic-ai/sdk").Anthropic.RawMessageStreamEvent[]} */
exports.messageEvents = [
  {
    type: "message_start",
    message: { ...message, content: [], usage: { ...message.usage, output_tokens: 1 } },
  },
  { type: "content_block_start", index: 0, content_block: message.content[0] },
  { type: "content_block_stop", index: 0 },
  {
    type: "message_delta",
    delta: { ...ending, stop_reason: "end_turn" },
    usage: { ...messageUsage, input_tokens: null },
  },
  { type: "message_stop" },
];
