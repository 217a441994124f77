import { byId } from "./dom.js";

export async function call(path, body, signal) {
  const key = byId("key").value.trim();
  const headers = { "Content-Type": "application/json", ...(key && { Authorization: `Bearer ${key}` }) };
  let response;
  try {
    response = await fetch(path.replace(/^\//, ""), { headers, signal, ...(body && { method: "POST", body: JSON.stringify(body) }) });
  } catch (error) {
    throw signal?.aborted ? error : new Error("The server cannot be reached.");
  }
  if (response.ok) return response;
  const fault = await response.json().catch(() => null);
  throw faultOf(fault) ?? new Error(`The server answered ${response.status}.`);
}

// Without the key of the request that it begins with, which means nothing on this page. Engines' shapes vary.
function faultOf(body) {
  const { message, param } = body?.error ?? body ?? {}, text = message ?? body?.error;
  if (typeof text !== "string") return null;
  const rest = text.startsWith(`${param}: `) ? text.slice(param.length + 2) : text;
  const subject = /^messages\.\d+\.content/.test(param) ? "A photo" : param === "messages" ? "The messages" : "The request";
  return new Error(rest !== text && /^[a-z]/.test(rest) ? `${subject} ${rest}` : rest);
}

// Calls onText with each piece of the answer, and resolves to its last chunk.
export async function streamAnswer(body, onText, signal) {
  const response = await call("/v1/chat/completions", { ...body, stream: true }, signal);
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", read; !(read = await reader.read()).done; ) {
    const events = (rest + read.value).split("\n\n");
    rest = events.pop();
    for (const event of events.filter(event => /^data: ?\{/.test(event))) {
      const chunk = JSON.parse(event.slice("data:".length)), choice = chunk.choices?.[0];
      if (chunk.error) throw faultOf(chunk) ?? new Error("The answer failed.");
      if (choice?.delta?.content) onText(choice.delta.content);
      if (choice?.finish_reason) return chunk;
    }
  }
  throw new Error("The answer was cut off.");
}
