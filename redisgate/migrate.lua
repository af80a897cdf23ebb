-- Part of scripts.lua: brings a record of an earlier format up to date, in memory. The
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
