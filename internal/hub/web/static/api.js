// Calls to the hub's REST API.

import * as session from './session.js';

const timeout = 35_000; // above the hub's own

// Refusal is a call that did not succeed. Its status is 0 if no answer came.
export class Refusal extends Error {
  constructor(status, reason) {
    super(reason);
    this.status = status;
  }
}

// send returns the response to a call. A session whose token the hub refuses ends.
export async function send(path, { method = 'GET', body, headers, signal, token = session.token() } = {}) {
  const refuse = (status, reason) => {
    if (status === 401 && token === session.token()) session.signOut(reason);
    return new Refusal(status, reason);
  };
  if (!/^[!-~]{1,16384}$/.test(token)) throw refuse(401, 'this is not a token: paste it whole, with nothing around it');
  let response;
  try {
    response = await fetch(`../${path}`, {
      method,
      body: JSON.stringify(body),
      headers: { Authorization: `Bearer ${token}`, 'Content-Type': 'application/json', ...headers },
      signal: AbortSignal.any([AbortSignal.timeout(timeout), signal].filter(Boolean)),
      cache: 'no-store',
      redirect: 'error',
    });
  } catch {
    throw refuse(0, 'the hub does not answer');
  }
  if (response.ok || response.status === 304) return response;
  const reply = await response.json().catch(() => null);
  throw refuse(response.status, reply?.reason ?? `a proxy in front of the hub answered ${response.status}`);
}

export const call = async (path, options) => (await send(path, options)).json();

// fleetReader returns a function that gets the fleet, or null if it is as before. The list of clusters travels only
// when it changes, and keeps its identity until then.
export function fleetReader(signal) {
  let roster = '', clusters = [], headers = {};
  return async () => {
    const response = await send(`fleet?${new URLSearchParams({ roster })}`, { signal, headers });
    if (response.status === 304) return null;
    const fleet = await response.json();
    if (fleet.roster !== roster) clusters = fleet.clusters ?? [];
    roster = fleet.roster;
    headers = { 'If-None-Match': response.headers.get('ETag') };
    return { clusters, states: fleet.states };
  };
}
