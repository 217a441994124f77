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
  throw new Error(fault?.error?.message ?? `The server answered ${response.status}.`);
}

// Calls onText with each piece of the answer, and resolves to its last chunk.
export async function streamAnswer(body, onText, signal) {
  const response = await call("/v1/chat/completions", { ...body, stream: true }, signal);
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", read; !(read = await reader.read()).done; ) {
    const events = (rest + read.value).split("\n\n");
    rest = events.pop();
    for (const event of events) {
      const chunk = JSON.parse(event.slice("data: ".length));
      if (chunk.error) throw new Error(chunk.error.message);
      if (chunk.choices[0].finish_reason) return chunk;
      onText(chunk.choices[0].delta.content);
    }
  }
  throw new Error("The answer was cut off.");
}
