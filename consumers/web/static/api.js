// Requests to the worker, with the token.

const STORED = "stream-nb-token";
const PATIENCE_MS = 15_000;

/** `status` is 0 if there was no answer. */
export class Refusal extends Error {
  constructor(status, cause) {
    super(cause);
    this.status = status;
  }
}

export const useToken = (token) => sessionStorage.setItem(STORED, token);

/** Move the token of the printed link out of the address bar. Return whether there was one. */
export function takeTokenFromLink() {
  const [, token] = location.hash.match(/^#token=(.+)/) ?? [];
  if (!token) return false;
  useToken(token);
  history.replaceState(null, "", location.pathname);
  return true;
}

/** POSTs if there is a body. Paths are relative, so that the page works under a proxy's prefix. */
export async function ask(path, body) {
  let response, answer;
  try {
    response = await fetch(`v1/${path}`, {
      method: body ? "POST" : "GET",
      headers: { Authorization: `Bearer ${sessionStorage.getItem(STORED) ?? ""}` },
      body: body && JSON.stringify(body),
      signal: AbortSignal.timeout(PATIENCE_MS),
    });
    answer = await response.json();
  } catch {
    throw new Refusal(0, "the worker does not answer");
  }
  if (!response.ok) throw new Refusal(response.status, answer.error);
  return answer;
}
