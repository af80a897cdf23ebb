-- Part of scripts.lua: brings a record of an earlier format up to date. The
-- indexes are then rebuilt from the tickets, so a format may lay them out as it likes.
--
-- To change what is stored, raise FORMAT, add the step from the format before it here, and
-- add what the last release stored to testdata/ (see migrate_test.go).
local steps = {}

-- Format 2 has another record and other indexes. A ticket of format 1 is one with no optional field.
steps[1] = function(old)
  return {
    format = 2, stored = old.stored, stored_at = old.stamp, flags = {}, stamp = old.stamp, epoch = old.epoch,
    revision = old.rev, changed_at = old.changed, swept_at = old.swept, heard_at = 0, heard_since = 0,
    replication_id = old.replid, live_keys = old.keys, marker_count = old.marked, markers_rotated_at = old.rotated,
    pause = old.recovered and { left_ms = flags.recovery, began_at = now },
  }
end

while steps[pool.format] do pool = steps[pool.format](pool) end
if pool.format ~= FORMAT then
  return redis.error_reply('FORMAT this pool is stored in format ' .. tostring(pool.format) .. '; upgrade capsvc to read it')
end

-- Replicas of the earlier release refuse this pool from now on. A live holder whose
-- connection stays with one of them cannot renew until that replica has been replaced.
local UPGRADE_MS = 300000
for _, member in ipairs(call('ZRANGE', K.holders, '0', '-1')) do
  local id = string.match(member, '[^\t]*$')
  if tonumber(call('ZSCORE', K.leases, id) or 0) > now + flags.grace then redis.pcall('ZADD', K.leases, now + UPGRADE_MS, id) end
end
