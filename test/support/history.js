// Gives a Redis a past.
import { execFileSync } from "node:child_process";
import Redis from "ioredis";

/** Stores the usage that these holds would have left. pastusage/main.go names their fields. */
export async function storeHistory(redisURL, holds) {
  const options = { cwd: new URL(".", import.meta.url), input: JSON.stringify(holds), maxBuffer: Infinity };
  const redis = new Redis(redisURL);
  for (const [pool, fields] of Object.entries(JSON.parse(execFileSync("go", ["run", "./pastusage"], options)))) {
    await redis.hset(`capsvc:{${pool}}:usage`, ...Object.entries(fields).flatMap(([field, value]) => [field, Buffer.from(value, "base64")]));
    await redis.sadd("capsvc:pools-with-usage", pool);
  }
  redis.disconnect();
}
