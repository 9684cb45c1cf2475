// What the page asks of its server. Addresses are relative, so each one carries the token.

/** The `cause` of an error for a request that the server found wrong. */
export const REFUSED = 400;

const UNREACHABLE =
  "The review server does not answer. Run the same eegclf review command again, and open the " +
  "address that it prints.";

/** With a `body`, it is a POST. */
async function request(route, query, body) {
  let response;
  try {
    response = await fetch(`api/${route}?${new URLSearchParams(query)}`, {
      method: body ? "POST" : "GET",
      body: JSON.stringify(body),
      headers: body ? { "Content-Type": "application/json" } : {},
      signal: route === "act" ? AbortSignal.timeout(60_000) : null,
    });
  } catch {
    throw new Error(UNREACHABLE);
  }
  if (!response.ok) throw new Error(await response.text(), { cause: response.status });
  return response;
}

export async function json(route, query, body) {
  const response = await request(route, query, body);
  return response.status === 204 ? null : response.json();
}

export async function bytes(route, query) {
  return (await request(route, query)).arrayBuffer();
}
