import { readJson } from "./json";
import { currentToken, signOut } from "./session";
import { type Paged } from "./types";

export class Refusal extends Error {
  constructor(
    detail: string,
    readonly hint?: string,
    readonly status?: number,
  ) {
    super(detail);
  }
}

/** A path in which each inserted value is escaped. */
export const url = (parts: TemplateStringsArray, ...values: (string | number)[]) =>
  String.raw(parts, ...values.map(encodeURIComponent));

export function withParameters(path: string, values: Record<string, string | number | null>) {
  const given = Object.entries(values).flatMap(([name, value]) =>
    value === null ? [] : [url`${name}=${value}`],
  );
  return given.length ? path + (path.includes("?") ? "&" : "?") + given.join("&") : path;
}

export async function callApi(method: string, path: string, body?: object) {
  const token = currentToken();
  const reply = await fetch(path, {
    method,
    headers: { Authorization: url`Bearer ${token ?? ""}` },
    body: body && JSON.stringify(body),
  }).catch(() => {
    throw new Refusal("The server does not answer.", "Check that Tarn is still running.");
  });
  if (reply.ok) return reply;
  if (reply.status === 401 && token === currentToken()) signOut(true);
  const problem = await reply.json().catch(() => ({}));
  throw new Refusal(
    problem.detail ?? `The server answered ${reply.status}.`,
    problem.hint,
    reply.status,
  );
}

const readReply = async <T>(reply: Response) => readJson(await reply.text()) as T;

export const getJson = async <T>(path: string) => readReply<T>(await callApi("GET", path));
export const postJson = async <T>(path: string, body?: object) =>
  readReply<T>(await callApi("POST", path, body));

/** A page also ends at a size in bytes, so even a few items can take several. */
export async function getAll<T>(path: string, most = Infinity) {
  const items: T[] = [];
  let cursor: string | null = null;
  do {
    const page: Paged<T> = await getJson(
      withParameters(path, { limit: Math.min(10000, most - items.length), cursor }),
    );
    items.push(...page.items);
    cursor = page.next;
  } while (cursor && items.length < most);
  return items;
}
