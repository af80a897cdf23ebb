// A test's own pool at capsvc, seen as an administrator and as another user.
import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { until } from "../support/servers.js";

export async function createPool(url, cap, token, name = `p${randomUUID().slice(0, 8)}`) {
  const call = async (method, path, body) => {
    const headers = token ? { authorization: `Bearer ${token}` } : {};
    const response = await fetch(url + path, { method, headers, body: body && JSON.stringify(body) });
    const answer = await response.json();
    assert.equal(answer.error, undefined, answer.message);
    return answer;
  };
  const pool = {
    name,
    set: (settings) => call("PATCH", `/v1/pools/${name}`, settings),
    slots: async () => (await call("GET", `/slots?pool=${name}&limit=1000`)).pools[0] ?? { held: 0, waiting: 0 },
    /** Waits for these counts, and gives the pool's snapshot. */
    reaches: (held, waiting, ms) =>
      until(
        async () => {
          const slots = await pool.slots();
          return slots.held === held && slots.waiting === waiting && slots;
        },
        `${held} held and ${waiting} waiting`,
        ms,
      ),
    evict: (id) => call("POST", "/v1/evict", { pool: name, id }),
    acquire: (id, wait_ms, fields) => call("POST", "/v1/acquire", { pool: name, id, user: id, wait_ms, ...fields }),
    release: (id) => call("POST", "/v1/release", { pool: name, id }),
    /** Takes a slot as another user, and keeps it whatever the lease. Gives a function that frees it. */
    occupy: async (t, id = "other") => {
      await until(async () => (await pool.acquire(id, 500)).state === "held", `${id} to get a slot`);
      const keep = setInterval(() => pool.acquire(id).catch(() => {}), 200);
      t.after(() => clearInterval(keep));
      return () => (clearInterval(keep), pool.release(id));
    },
  };
  if (cap) await pool.set({ cap });
  return pool;
}
