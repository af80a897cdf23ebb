// Each limiter that Node calls, on its defaults, behind one shape: given a process's settings it gives a
// factory, which gives each contender its `withSlot(work)`.
import Bottleneck from "bottleneck";
import Redis from "ioredis";
import { Semaphore } from "redis-semaphore";
import { connect, slots } from "./capsvc.js";

export const limiters = {
  async "capsvc through undici"({ url, name, cap }) {
    return () => slots(connect(url), { pool: name, user: `process-${process.pid}`, user_cap: cap });
  },

  async bottleneck({ redisPort, name, cap }) {
    const limiter = new Bottleneck({ id: name, maxConcurrent: cap, datastore: "ioredis", clientOptions: { port: redisPort, host: "127.0.0.1" } });
    await limiter.ready();
    return () => (work) => limiter.schedule(work);
  },

  async "redis-semaphore"({ redisPort, name, cap }) {
    const redis = new Redis(redisPort, "127.0.0.1");
    await redis.ping();
    return () => async (work) => {
      const semaphore = new Semaphore(redis, name, cap);
      while (!(await semaphore.tryAcquire())); // it gives up after ten seconds
      await work();
      await semaphore.release();
    };
  },
};
